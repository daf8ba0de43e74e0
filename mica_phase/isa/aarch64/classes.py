"""The kind and the traits of an AArch64 instruction. They are those that its nearest x86-64 instruction has."""

import re
from collections.abc import Sequence

from ..assembly import Effects, matching
from .registers import BLOCK_OPERATION, FIRST_VECTOR, STACK_POINTER, registers_in, values_of

# These hold whatever the operands are. The first pattern that matches gives the kind.
_KINDS = {
    "control": r"b|bl|bc?\...|bl?r(a[ab]z?)?|ret.*|[ct]bn?z",
    "system": r"svc|brk|udf|hlt|d[ms]b|isb|sb|p?ssbb|clrex|[di]c|sysl?|msr|mrs|wf[ei]t?|sevl?",
    # Cores without pointer authentication take its hints for no-ops.
    "nop": r"nop|hint|yield|bti|csdb|dgh|esb|prf.*|(pac|aut)i[ab](sp|z|1716)|xpaclri",
    "string": BLOCK_OPERATION,
}
_KINDS_OF_INTEGERS = {
    "multiply": r"[su]?m(ul|add|sub|neg)[lh]?",
    "divide": r"[su]div",
    "shift": r"ls[lr]|asr|ror|extr|[su]?bf(m|x|i|iz|xil|c)",
    "move": r"mov[knz]?|[su]xt[bhw]|csel",
}
_FLOAT = r"f.*|bf.*|[su]cvtf"
_TRAITS = {
    "conditional": r"bc?\...|[ct]bn?z",
    "indirect": r"bl?r(a[ab]z?)?",
    "call": r"bl|blr.*",
    "return": r"ret.*",
    "syscall": r"svc",
    "float_divide": r"fdivr?|fsqrt",
    "serializing": r"d[ms]b|isb|sb",
    "pause": r"yield|wfet?",
}
# The instructions of SVE that name none of its registers. Most give the length of a vector.
_SCALAR_SVE = r"(cnt|([su]q)?(inc|dec))[bhwd]|adds?[vp]l|rds?vl|cterm..|setffr"
# Reading these is as cheap as a move. The first holds the address of a thread's variables.
_CHEAP_SYSTEM_REGISTERS = {"tpidr_el0", "nzcv", "dczid_el0"}


def kind_of(effects: Effects, mnemonic: str, operands: Sequence[str]) -> str:
    """Returns the name of the instruction's kind, once its registers and accesses are known."""
    if (mnemonic == "dc" and effects.store_sizes) or _CHEAP_SYSTEM_REGISTERS.intersection(operands):
        return "move"
    if kinds := matching(_KINDS, mnemonic):
        return kinds[0]
    values = values_of(operands)
    has_lanes = any(re.match(r"[vzpq{]", value) and registers_in(value) for value in values)
    if effects.writes_back and effects.address_reads[0] == STACK_POINTER:
        return "stack"
    if has_lanes:
        return "vector"
    if effects.load_sizes and effects.store_sizes:
        return "integer"
    if effects.load_sizes or effects.store_sizes or mnemonic == "fmov":
        return "move"
    if any(register >= FIRST_VECTOR for register in registers_in(*values)):
        return "float" if re.fullmatch(_FLOAT, mnemonic) else "vector"
    return [*matching(_KINDS_OF_INTEGERS, mnemonic), "integer"][0]


def traits_of(effects: Effects, mnemonic: str, operands: Sequence[str]) -> list[str]:
    """Returns the names of the instruction's traits, once its kind is known."""
    traits = matching(_TRAITS, mnemonic)
    if effects.kind == "vector" and mnemonic != "fmov" and re.fullmatch(_FLOAT, mnemonic):
        traits.append("vector_float")
    if mnemonic in ("mov", "fmov") and len(operands) == 2:
        banks = [register // FIRST_VECTOR for register in registers_in(*operands)]
        if len(banks) == 2 and banks[0] == banks[1] and "[" not in "".join(operands):
            traits.append("register_move")
    if mnemonic == "mrs" and operands[1].startswith(("midr", "id_")):
        traits.append("asks_cpu")
    if re.fullmatch(_SCALAR_SVE, mnemonic) or re.search(r"\b(z|pn?)\d", " ".join(operands)):
        traits.append("sve")
    return traits
