"""The kind and the traits of a RISC-V instruction. They are those that its nearest x86-64 instruction has."""

import re
from collections.abc import Sequence

from ..assembly import Effects, matching

# The first pattern that matches the whole mnemonic gives the kind.
_KINDS = {
    "control": r"jalr?|b(eq|ne|lt|ge)u?",
    "system": r"ecall|ebreak|unimp|fence.*|csr.*|cbo\..*|wrs\..*",
    "nop": r"nop|prefetch\..*",
    "vector": r"v.*",
    "multiply": r"mul.*|clmul.*",
    "divide": r"(div|rem)u?w?",
    "shift": r"(s[lr]l|sra|ro[lr])i?(w|\.uw)?",
    "move": r"f?[ls][bhwdq]u?|(lr|sc)\..*|lui|[sz]ext\..|fmv\..*|czero\..*",
    "float": r"f.*",
}
_TRAITS = {
    "conditional": r"b(eq|ne|lt|ge)u?",
    "syscall": r"ecall",
    "atomic": r"amo.*|sc\..*",
    "float_divide": r"v?f(r?div|sqrt)\..*",
    "vector_float": r"vf(?!mv|merge|irst|slide).*|vmf.*",
    "serializing": r"fence.*",
}
# A jump that links neither is a return if it goes by one of these.
_LINK_REGISTERS = ("ra", "t0")


def kind_of(effects: Effects, mnemonic: str, operands: Sequence[str]) -> str:
    """Returns the name of the instruction's kind, once its registers and accesses are known."""
    if mnemonic == "cbo.zero" or _is_move(mnemonic, operands):
        return "move" if effects.writes or effects.store_sizes else "nop"
    kind = [*matching(_KINDS, mnemonic), "integer"][0]
    is_hint = kind in ("integer", "shift") and not effects.writes and not effects.store_sizes
    return "nop" if is_hint else kind


def traits_of(effects: Effects, mnemonic: str, operands: Sequence[str]) -> list[str]:
    """Returns the names of the instruction's traits, once its kind is known."""
    traits = matching(_TRAITS, mnemonic)
    if mnemonic in ("jal", "jalr") and effects.writes:
        traits.append("call")
    if mnemonic == "jalr":
        returns = not effects.writes and any(f"({link})" in operands[-1] for link in _LINK_REGISTERS)
        traits.append("return" if returns else "indirect")
    is_copy = effects.kind == "move" and effects.reads and _is_move(mnemonic, operands)
    if is_copy or re.fullmatch(r"vmv(\dr\.v|\.v\.v)", mnemonic):
        traits.append("register_move")
    return traits


def _is_move(mnemonic: str, operands: Sequence[str]) -> bool:
    """There is no instruction for that: a move adds zero, or gives a number its own sign."""
    if mnemonic in ("add", "addi", "addiw", "add.uw"):
        return not {"zero", "0"}.isdisjoint(operands[1:])
    return mnemonic.startswith("fsgnj.") and operands[1] == operands[2]
