"""The registers that an AArch64 instruction reads and writes."""

import re
from collections.abc import Sequence

from mica_phase.system.native import core

from ..assembly import Effects

# X0 to X30 have their own numbers, and the zero register has none. A Z register has that of the V register in it.
LINK_REGISTER, STACK_POINTER, FIRST_VECTOR, _FIRST_PREDICATE, _FIRST_FAULT_REGISTER = 30, 31, 32, 64, 80
_BANK_SIZE = 32
# Linux takes the number of a system call from X8, and gives the result in X0.
CALL_NUMBER_REGISTER, _RESULT_REGISTER = 8, 0

_FIRST_OF_PREFIX = {"x": 0, "w": 0, "p": _FIRST_PREDICATE, "pn": _FIRST_PREDICATE} | dict.fromkeys(
    "bhsdqvz", FIRST_VECTOR
)
_REGISTER = re.compile(r"\b(pn|[xwbhsdqvzp])(\d+)\b|\bw?sp\b")
_OPERAND = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+")

ATOMIC_OPERATION = r"(add|clr|eor|set|[su]max|[su]min)a?l?[bh]?"
STORE_EXCLUSIVE = r"stl?x[rp][bh]?"
BLOCK_OPERATION = r"cpyf?[pme].*|setg?[pme]t?n?"  # they copy or fill memory, and move all three registers on

_HAS_NO_RESULT = re.compile(
    r"st.*|c?cm[pn]|tst|fc?cmpe?|ptest|cterm..|b|bl|bc?\...|bl?r(a[ab]z?)?|ret.*|[ct]bn?z|prf.*|[di]c|sys|msr|wrffr"
    r"|setf\d+|rmif|wf[ei]t"
)
_READS_ITS_RESULT = re.compile(
    r"movk|bf(i|xil|c|m)|f?c?ml[as].*|[su]ml[as]l.*|sqr?dc?ml[as].*|bfml[as].*|.*dot|.*mmla|[su]aba.*|[su]adalp"
    r"|[su]r?sra|s[lr]i|bsl|bi[tf]|tbx|suqadd|usqadd|(?!trn).*n2|.*(xtu?|shru?|h|cvtx?)nt|aes[de]|sha1(c|p|m|su.)"
    r"|sha(256|512).*|sm3(tt|part).*|sm4e|([su]q)?(inc|dec)[bhwdp]|insr|(pac|aut)[id]z?[ab]|xpac[id]|(ad|sb)cl[bt]"
    r"|eor(bt|tb)|cas.*"
)
_WRITES_FLAGS = re.compile(
    r"(add|sub|adc|sbc|and|bic|neg|ngc|eor|orr|orn|nand|nor|mov|not|ptrue|rdffr|brk.*)s|c?cm[pn]|tst|fc?cmpe?|while.*"
    r"|ptest|cmp..|pfirst|pnext|cterm..|n?match|fjcvtzs|setf\d+|rmif|cfinv|[ax]+flag"
)
_READS_FLAGS = re.compile(r"bc?\...|f?csel|cs?(inc|inv|neg)|csetm?|f?ccm[pn]e?|(adc|sbc|ngc)s?|rmif|cfinv|[ax]+flag")


def split_operands(text: str) -> list[str]:
    """Splits at the commas that lie outside brackets and braces."""
    return [operand.strip() for operand in _OPERAND.findall(text)]


def registers_in(*operands: str) -> list[int]:
    """Returns the numbers of the registers that these operands name."""
    numbers: list[int] = []
    for operand in operands:
        named = [
            _FIRST_OF_PREFIX[prefix] + int(n) if prefix else STACK_POINTER for prefix, n in _REGISTER.findall(operand)
        ]
        if " - " in operand and len(named) == 2:  # a range, such as { z30.s - z1.s }
            count = (named[1] - named[0]) % _BANK_SIZE + 1
            named = [FIRST_VECTOR + (named[0] + step) % _BANK_SIZE for step in range(count)]
        numbers += named
    return numbers


def values_of(operands: Sequence[str]) -> Sequence[str]:
    """Returns the operands before the address, or all if there is none."""
    for index, operand in enumerate(operands):
        if operand.startswith("["):
            return operands[:index]
    return operands


def add_registers(effects: Effects, mnemonic: str, operands: Sequence[str]) -> None:
    """Adds the registers, once the accesses are known."""
    values = values_of(operands)
    address = operands[len(values) :]
    if re.fullmatch(BLOCK_OPERATION, mnemonic):
        effects.reads = effects.writes = registers_in(*operands)
        return
    if address:
        effects.address_reads = registers_in(*address)
        effects.writes_back = len(address) > 1 or address[0].endswith("!")
    results = _result_operands(effects, mnemonic, values)
    effects.register_operands = len(registers_in(*values))
    effects.writes += registers_in(*values[results])
    effects.reads += registers_in(*values[: results.start], *values[results.stop :])
    if _keeps_part_of_result(mnemonic, values):
        effects.reads += effects.writes
    if mnemonic == "dc":
        effects.address_reads, effects.reads = effects.reads, []
    _add_implicit_registers(effects, mnemonic, operands)


def _result_operands(effects: Effects, mnemonic: str, values: Sequence[str]) -> slice:
    if re.fullmatch(STORE_EXCLUSIVE, mnemonic):  # its status
        return slice(0, 1)
    if _HAS_NO_RESULT.fullmatch(mnemonic):
        return slice(0, 0)
    if re.fullmatch(f"ld{ATOMIC_OPERATION}|swp.*", mnemonic):
        return slice(1, 2)
    is_pair = mnemonic.startswith("casp") or (effects.load_sizes and mnemonic.endswith(("p", "psw")))
    return slice(0, 2 if is_pair else 1)


def _keeps_part_of_result(mnemonic: str, values: Sequence[str]) -> bool:
    if not values:
        return False
    writes_one_lane = values[0].endswith("]")
    merges = any(value.endswith("/m") for value in values)
    changes_bits = mnemonic in ("orr", "bic") and values[1].startswith("#")
    return writes_one_lane or merges or changes_bits or bool(_READS_ITS_RESULT.fullmatch(mnemonic))


def _add_implicit_registers(effects: Effects, mnemonic: str, operands: Sequence[str]) -> None:
    names_flags = "nzcv" in operands
    if _READS_FLAGS.fullmatch(mnemonic) or (names_flags and mnemonic == "mrs"):
        effects.reads.append(core.FLAGS_REGISTER)
    if _WRITES_FLAGS.fullmatch(mnemonic) or (names_flags and mnemonic == "msr"):
        effects.writes.append(core.FLAGS_REGISTER)
    if re.fullmatch(r"bl|blr.*", mnemonic):
        effects.writes.append(LINK_REGISTER)
    if mnemonic.startswith("ret") and not operands:
        effects.reads.append(LINK_REGISTER)
    if mnemonic == "svc":
        effects.reads.append(CALL_NUMBER_REGISTER)
        effects.writes.append(_RESULT_REGISTER)
    if mnemonic.startswith(("ldff", "ldnf", "rdffr")):
        effects.reads.append(_FIRST_FAULT_REGISTER)
    if mnemonic.startswith(("ldff", "ldnf", "setffr", "wrffr")):
        effects.writes.append(_FIRST_FAULT_REGISTER)
