"""The loads and stores that an AArch64 instruction makes. A pair or a list of registers is one access."""

import re
from collections.abc import Sequence

from ..assembly import AS_OBSERVED, Effects
from .registers import ATOMIC_OPERATION, BLOCK_OPERATION, STORE_EXCLUSIVE, registers_in

_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}

_READS_AND_WRITES = re.compile(rf"(ld|st){ATOMIC_OPERATION}|(swp|casp?)a?l?[bh]?")
_STRUCTURES = re.compile(r"(ld|st)[1-4](?P<replicates>r)?")
_REGISTERS = re.compile(r"(ld|st)[a-z]*?(?P<form>[rp])s?(?P<size>[bhw])?|ldra[ab]")
_ARRANGEMENT = re.compile(r"\.(?P<lanes>\d*)(?P<element>[bhsd])")


def add_accesses(effects: Effects, mnemonic: str, operands: Sequence[str]) -> None:
    """Adds the sizes of the loads and stores, and says if they are atomic."""
    if mnemonic == "dc" and operands[0] == "zva":
        effects.store_sizes = [AS_OBSERVED]
    elif re.fullmatch(BLOCK_OPERATION, mnemonic):
        # No emulator reports these. With a size that is certain, their absence is noticed.
        effects.load_sizes, effects.store_sizes = [1] if mnemonic.startswith("cpy") else [], [1]
    elif _READS_AND_WRITES.fullmatch(mnemonic):
        size = _BYTES[mnemonic[-1] if mnemonic[-1] in "bh" else operands[0][0]]
        effects.load_sizes = effects.store_sizes = [2 * size if mnemonic.startswith("casp") else size]
        effects.traits.append("atomic")
    elif re.fullmatch(STORE_EXCLUSIVE, mnemonic):
        effects.store_sizes = [_size_of(mnemonic, operands[1])]
        effects.traits.append("atomic")
    elif mnemonic.startswith("ld"):
        effects.load_sizes = [_size_of(mnemonic, operands[0])]
    elif mnemonic.startswith("st") and operands:
        effects.store_sizes = [_size_of(mnemonic, operands[0])]


def _size_of(mnemonic: str, value: str) -> int:
    """`value` is the first operand that is loaded or stored."""
    arrangement = _ARRANGEMENT.search(value)
    if (structures := _STRUCTURES.fullmatch(mnemonic)) and arrangement:
        lanes = 1 if structures["replicates"] else int(arrangement["lanes"] or 1)
        return len(registers_in(value)) * lanes * _BYTES[arrangement["element"]]
    if (registers := _REGISTERS.fullmatch(mnemonic)) and value[0] in _BYTES:
        size = _BYTES[registers["size"] or value[0]]
        return 2 * size if registers["form"] == "p" else size
    return AS_OBSERVED
