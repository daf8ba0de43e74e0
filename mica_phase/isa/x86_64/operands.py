"""The registers and the memory that an x86-64 instruction reads and writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import OpAccess, OpKind, Register, RflagsBits

from mica_phase.system.native import core

_READS = {OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_WRITES = {OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}

# iced lists the condition codes of the x87 unit among the flags.
_X87_CONDITIONS = RflagsBits.C0 | RflagsBits.C1 | RflagsBits.C2 | RflagsBits.C3

# In bytes. A write to a smaller part of a register keeps the rest; one to 32 bits clears it.
_SMALLEST_WHOLE_WRITE = 4

# In bytes. Larger registers make an instruction "wide".
_XMM_SIZE = 16


class _Bank(NamedTuple):
    first_register: int  # as iced numbers it
    ids: range  # as the analyses and traces do


# The instruction pointer and the segment registers have no ids.
_GENERAL = _Bank(Register.RAX, range(16))
_VECTOR = _Bank(Register.ZMM0, range(16, 48))
_X87 = _Bank(Register.ST0, range(48, 56))
_MMX = _Bank(Register.MM0, range(56, 64))
_MASK = _Bank(Register.K0, range(64, 72))

# An instruction that uses one of these, and has no kind by its name, is a vector instruction.
VECTOR_IDS = frozenset((*_VECTOR.ids, *_X87.ids, *_MMX.ids, *_MASK.ids))


class _TrackedRegister(NamedTuple):
    id: int  # that of the whole register, of which this may be a part
    merges: bool  # a write keeps the rest of the whole register, and so reads it
    wide: bool


def _tracked_registers() -> dict[int, _TrackedRegister]:
    tracked = {}
    for name, register in vars(Register).items():
        if not name.isupper():
            continue
        info = iced.RegisterInfo(register)
        for bank in (_GENERAL, _VECTOR, _X87, _MMX, _MASK):
            index = info.full_register - bank.first_register
            if 0 <= index < len(bank.ids):
                tracked[register] = _TrackedRegister(
                    id=bank.ids[index], merges=info.size < _SMALLEST_WHOLE_WRITE, wide=info.size > _XMM_SIZE
                )
    return tracked


_REGISTERS = _tracked_registers()
_STACK_POINTER = _REGISTERS[Register.RSP].id
_TOP_OF_X87_STACK = _REGISTERS[Register.ST0].id

# Linux takes the number of a system call from this register.
CALL_NUMBER_REGISTER = _REGISTERS[Register.RAX].id


@dataclass(slots=True)
class RegisterUse:
    reads: set[int]
    writes: set[int]


@dataclass(slots=True)
class MemoryUse:
    # In bytes. 0 leaves the size to the front end: an xsave area, the part that `bt` selects.
    load_sizes: list[int]
    store_sizes: list[int]
    address_registers: set[int]


_NO_MEMORY_USE = MemoryUse([], [], set())


def register_use(instruction: iced.Instruction, info: iced.InstructionInfo, name: str) -> RegisterUse:
    """Returns the ids of the registers that the instruction uses, by MICA's definitions. `name` is its mnemonic."""
    reads: set[int] = set()
    writes: set[int] = set()
    if name == "vzeroupper":  # it leaves every live value as it is
        return RegisterUse(reads, writes)
    for used in info.used_registers():
        register = _REGISTERS.get(used.register)
        if register is None:
            continue
        access = used.access
        if access in _READS:
            reads.add(register.id)
        if access in _WRITES:
            writes.add(register.id)
            if register.merges or access == OpAccess.COND_WRITE:  # the old value may live on
                reads.add(register.id)
    pushes_on_x87_stack = name[0] == "f" and instruction.fpu_stack_increment_info().increment < 0
    if pushes_on_x87_stack:
        writes.add(_TOP_OF_X87_STACK)
    return RegisterUse(reads, writes)


def drop_implicit_stack_pointer(use: RegisterUse, instruction: iced.Instruction, operand_kinds: Sequence[int]) -> None:
    """Takes the stack pointer out of a push, pop, call or return, unless that names it as an operand."""
    increment = instruction.stack_pointer_increment
    if not increment:
        return
    has_register_operand = bool(operand_kinds) and operand_kinds[0] == OpKind.REGISTER
    names_it = has_register_operand and instruction.op0_register == Register.RSP
    pops_it = names_it and increment > 0
    pushes_it = names_it and increment < 0
    if not pops_it:
        use.writes.discard(_STACK_POINTER)
    if not pushes_it and instruction.memory_base != Register.RSP:
        use.reads.discard(_STACK_POINTER)


def add_flags(use: RegisterUse, instruction: iced.Instruction) -> None:
    """Adds the flags, as one register, where the instruction reads or changes any of them."""
    if instruction.rflags_read & ~_X87_CONDITIONS:
        use.reads.add(core.FLAGS_REGISTER)
    if instruction.rflags_modified & ~_X87_CONDITIONS:
        use.writes.add(core.FLAGS_REGISTER)


def has_wide_operand(instruction: iced.Instruction, name: str) -> bool:
    """Says whether the instruction names a YMM or ZMM register."""
    if name[0] != "v":
        return False
    for index in range(instruction.op_count):
        register = _REGISTERS.get(instruction.op_register(index))
        if register is not None and register.wide:
            return True
    return False


def memory_use(
    instruction: iced.Instruction, info: iced.InstructionInfo, name: str, operand_kinds: Sequence[int]
) -> MemoryUse:
    """Returns the loads and stores that the instruction makes, and the registers in their addresses."""
    accesses = info.used_memory()
    if not accesses:
        return _NO_MEMORY_USE
    use = MemoryUse([], [], set())
    selects_word = name in ("bt", "bts", "btr", "btc") and operand_kinds[1] == OpKind.REGISTER
    for used in accesses:
        access = used.access
        # Of a string instruction with a REP prefix, it is the size of one element.
        memory_size = instruction.memory_size if instruction.is_string_instruction else used.memory_size
        size = 0 if selects_word else iced.MemorySizeExt.size(memory_size)
        if access in _READS and not name.startswith(("clflush", "clwb")):  # to iced, a flush reads its line
            use.load_sizes.append(size)
        if access in _WRITES:
            use.store_sizes.append(size)
        for register in (used.base, used.index):
            if register in _REGISTERS:
                use.address_registers.add(_REGISTERS[register].id)
    return use
