"""What an x86-64 instruction does. This runs once per distinct encoding, and serves every front end."""

from functools import partial

import iced_x86 as iced
from iced_x86 import FlowControl, OpKind

from mica_phase.isa.decoded import KIND, TRAIT, Decoded, Decoder
from mica_phase.schema.settings import Settings

from . import operands
from .classes import MNEMONIC, kind_of, traits_of
from .groups import GroupingDecoder
from .system_call_kinds import SYSTEM_CALL_KINDS

# The system calls that the vDSO answers natively, without the kernel.
_CLOCK_CALLS = SYSTEM_CALL_KINDS["clock"] | SYSTEM_CALL_KINDS["clock_by_id"]

# The opcode of `mov eax, CONSTANT`.
_MOVE_TO_EAX = b"\xb8"

# The only encodings whose constants matter. pintool/include/mica_phase.h has the region marks.
_TRAIT_OF_ENCODING = {
    bytes.fromhex("0f1f84004d505201"): TRAIT["region_start"],
    bytes.fromhex("0f1f84004d505202"): TRAIT["region_stop"],
    **{_MOVE_TO_EAX + number.to_bytes(4, "little"): TRAIT["selects_clock_call"] for number in _CLOCK_CALLS.values()},
}

_info_factory = iced.InstructionInfoFactory()

# By an encoding without its long constants, its whole length, and whether MICA's definitions hold.
_decoded_before: dict[tuple[bytes, int, bool], Decoded] = {}


def make_decoder(settings: Settings) -> Decoder:
    """Returns the decoder that follows the definitions and the instruction groups of `settings`."""
    decoder = partial(decode, mica_definitions=settings.definitions == "mica")
    if settings.groups:
        return GroupingDecoder(decoder, settings.groups)
    return decoder


def decode(code: bytes, mica_definitions: bool = False) -> Decoded:
    """Returns what the instruction with the encoding `code` does."""
    decoder = iced.Decoder(64, code)
    instruction = decoder.decode()
    shape = _without_long_constants(code, instruction, decoder.get_constant_offsets(instruction))
    key = (shape, len(code), mica_definitions)
    decoded = _decoded_before.get(key)
    if decoded is None:
        decoded = _describe(instruction, code, mica_definitions)
        _decoded_before[key] = decoded
    return decoded


def _without_long_constants(code: bytes, instruction: iced.Instruction, constants: iced.ConstantOffsets) -> bytes:
    """Returns the bytes that matter. Most encodings differ from a known one only in an address or a long constant."""
    if code in _TRAIT_OF_ENCODING:
        return code
    displacement = constants.displacement_offset  # 0 if there is none
    if constants.immediate_size > 1 or instruction.op0_kind == OpKind.NEAR_BRANCH64:
        return code[: displacement or constants.immediate_offset]
    if displacement:
        return code[:displacement] + code[displacement + constants.displacement_size :]
    return code


def _describe(instruction: iced.Instruction, code: bytes, mica_definitions: bool) -> Decoded:
    if instruction.is_invalid:
        return Decoded(
            kind=KIND["other"], traits=0, register_operands=0, reads=[], writes=[], load_sizes=[], store_sizes=[]
        )
    name = MNEMONIC[instruction.mnemonic]
    info = _info_factory.info(instruction)
    operand_kinds = list(map(instruction.op_kind, range(instruction.op_count)))

    use = operands.register_use(instruction, info, name)
    if not mica_definitions:
        operands.drop_implicit_stack_pointer(use, instruction, operand_kinds)
        operands.add_flags(use, instruction)
    memory = operands.memory_use(instruction, info, name, operand_kinds)
    address_reads = use.reads & memory.address_registers

    uses_vector_register = not operands.VECTOR_IDS.isdisjoint(use.reads | use.writes)
    kind = kind_of(instruction, name, uses_vector_register=uses_vector_register)
    traits = traits_of(instruction, name, kind, operand_kinds) | _TRAIT_OF_ENCODING.get(code, 0)
    if operands.has_wide_operand(instruction, name):
        traits |= TRAIT["wide"]

    return Decoded(
        kind=KIND[kind],
        traits=traits,
        register_operands=operand_kinds.count(OpKind.REGISTER),
        reads=sorted(address_reads) + sorted(use.reads - address_reads),
        writes=sorted(use.writes),
        load_sizes=memory.load_sizes,
        store_sizes=memory.store_sizes,
        address_reads=len(address_reads),
        call_number_register=operands.CALL_NUMBER_REGISTER,
    )


def disassemble(code: bytes) -> str | None:
    """Returns the text of the first instruction, or None if it is meant to trap or is no instruction at all."""
    instruction = iced.Decoder(64, code).decode()
    if instruction.flow_control == FlowControl.EXCEPTION:
        return None
    return f"{instruction:n}"
