"""What an AArch64 instruction does."""

import capstone

from ..assembly import Effects, TextDecoder
from ..generic_linux import CLOCK_CALLS
from .classes import kind_of, traits_of
from .memory import add_accesses
from .registers import CALL_NUMBER_REGISTER, add_registers, split_operands

# The encodings of `mov x8, #0`, `mov w8, #0` and `movk xzr, #0`, whose constant starts at this bit.
_MOVES_TO_X8, _MOVE_KEEP_TO_ZERO = (0xD2800008, 0x52800008), 0xF280001F
_CONSTANT_SHIFT = 5

# pintool/include/mica_phase.h has the region marks.
_TRAIT_OF_ENCODING = {
    _MOVE_KEEP_TO_ZERO | 0x4D51 << _CONSTANT_SHIFT: "region_start",
    _MOVE_KEEP_TO_ZERO | 0x4D52 << _CONSTANT_SHIFT: "region_stop",
    **{move | number << _CONSTANT_SHIFT: "selects_clock_call" for move in _MOVES_TO_X8 for number in CLOCK_CALLS},
}


def _effects_of(mnemonic: str, text: str) -> Effects:
    operands = split_operands(text.lower())
    effects = Effects()
    add_accesses(effects, mnemonic, operands)
    add_registers(effects, mnemonic, operands)
    effects.kind = kind_of(effects, mnemonic, operands)
    effects.traits += traits_of(effects, mnemonic, operands)
    return effects


DECODER = TextDecoder(
    disassembler=capstone.Cs(capstone.CS_ARCH_AARCH64, capstone.CS_MODE_ARM),
    effects_of=_effects_of,
    call_number_register=CALL_NUMBER_REGISTER,
    trait_of_encoding=_TRAIT_OF_ENCODING,
)
