"""What the decoders share that work from an instruction's assembly text.

Only that text is taken from Capstone. Its own lists of registers have mistakes, as for CAS and for loads of one lane.
The assembly of AArch64 and RISC-V is regular enough to tell them from the mnemonic and the order of the operands.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import capstone

from mica_phase.system.native import core

from .decoded import KIND, TRAIT, Decoded

AS_OBSERVED = 0  # in place of a size that depends on the CPU, the vector's length or a mask

# Any number but a lone 0, which can make an instruction a move.
_CONSTANT = re.compile(r"(?<![\w.\[])-?(0x[0-9a-f]+|[1-9]\d*)(?![\w.])")


class Assembly(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str


@dataclass(kw_only=True)
class Effects:
    """What an instruction does, as it is being worked out."""

    kind: str = "other"
    traits: list[str] = field(default_factory=list)
    register_operands: int = 0
    address_reads: list[int] = field(default_factory=list)  # the base first
    reads: list[int] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)
    load_sizes: list[int] = field(default_factory=list)
    store_sizes: list[int] = field(default_factory=list)
    writes_back: bool = False

    def decoded(self, call_number_register: int, *, mica_definitions: bool) -> Decoded:
        """By MICA's definitions, the flags are no register, and every result waits for every input."""

        def distinct(registers: Iterable[int]) -> list[int]:
            return [each for each in dict.fromkeys(registers) if not mica_definitions or each != core.FLAGS_REGISTER]

        written_back = self.address_reads[:1] if self.writes_back else []
        return Decoded(
            kind=KIND[self.kind],
            traits=sum(TRAIT[trait] for trait in set(self.traits)),
            register_operands=self.register_operands,
            reads=distinct([*self.address_reads, *self.reads]),
            writes=[*(each for each in distinct(self.writes) if each not in written_back), *written_back],
            load_sizes=self.load_sizes,
            store_sizes=self.store_sizes,
            address_reads=len(set(self.address_reads)),
            call_number_register=call_number_register,
            writes_back=self.writes_back and not mica_definitions,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TextDecoder:
    """The decoder of one instruction set."""

    disassembler: capstone.Cs
    effects_of: Callable[[str, str], Effects]  # from the mnemonic and the operands
    call_number_register: int
    trait_of_encoding: Mapping[int, str]  # the only encodings whose constants matter

    def disassemble(self, code: bytes, address: int = 0) -> list[Assembly]:
        """Returns the instructions up to the first bytes that are none."""
        return [Assembly(*each) for each in self.disassembler.disasm_lite(code, address)]

    def decode(self, code: bytes, mica_definitions: bool = False) -> Decoded:
        """Returns what the instruction with the encoding `code` does."""
        _, _, mnemonic, operands = next(self.disassembler.disasm_lite(code, 0), (0, 0, "", ""))
        decoded = _describe(self, mnemonic, _CONSTANT.sub("1", operands), mica_definitions)
        if trait := self.trait_of_encoding.get(int.from_bytes(code, "little")):
            return decoded._replace(traits=decoded.traits | TRAIT[trait])
        return decoded


@cache  # most encodings differ from a known one only in a constant
def _describe(decoder: TextDecoder, mnemonic: str, operands: str, mica_definitions: bool) -> Decoded:
    effects = decoder.effects_of(mnemonic, operands) if mnemonic else Effects()
    return effects.decoded(decoder.call_number_register, mica_definitions=mica_definitions)


def matching(patterns: Mapping[str, str], mnemonic: str) -> list[str]:
    """Returns the names of the patterns that match the whole mnemonic, in their order."""
    return [name for name, pattern in patterns.items() if re.fullmatch(pattern, mnemonic)]
