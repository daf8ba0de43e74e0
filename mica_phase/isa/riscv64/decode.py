"""What a RISC-V instruction does. A compressed one is taken as the instruction that it stands for."""

import re

import capstone

from mica_phase.system.native import core

from ..assembly import AS_OBSERVED, Effects, TextDecoder
from ..generic_linux import CLOCK_CALLS
from .classes import kind_of, traits_of

# X1 to X31 have their own numbers, and the zero register has none.
_GENERAL = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
_FLOAT = (
    "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 "
    "fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11"
)
_NAMES = [*_GENERAL.split(), *_FLOAT.split(), *(f"v{number}" for number in range(32))]
_REGISTERS = {name: number for number, name in enumerate(_NAMES) if name != "zero"}
_ADDRESS = re.compile(r".*\((\w+)\)")

_BYTES = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16}
_LOAD = re.compile(r"(?:f?l|lr\.)([bhwdq])u?(\..*)?")
_STORE = re.compile(r"(?:f?s|sc\.)([bhwdq])(\..*)?")
_READS_AND_WRITES = re.compile(r"amo\w+\.([bhwdq])(\..*)?")
_ZEROED_BLOCK = 64  # bytes

_HAS_NO_RESULT = re.compile(r"f?s[bhwdq]|b(eq|ne|lt|ge)u?")
_READS_ITS_RESULT = re.compile(r"vf?w?n?m(acc|sac)\w*\..*|vf?n?m(add|sub)\..*|vslideup\..*|amocas\..*")
# The fields of a segment, or whole registers. Other groups of registers depend on vtype, and count as their first.
_REGISTER_COUNT = re.compile(r"v[ls]\w*seg(\d)e.*|v(?:l|s|mv)(\d)r.*")

# The encodings of `addi a7, zero, 0` and `slti zero, zero, 0`, whose constant starts at this bit.
_LOAD_TO_A7, _COMPARE_ZEROS = 0x00000893, 0x00002013
_CONSTANT_SHIFT = 20
_PAUSE = 0x0100000F
# pintool/include/mica_phase.h has the region marks.
_TRAIT_OF_ENCODING = {
    _COMPARE_ZEROS | 0x4D1 << _CONSTANT_SHIFT: "region_start",
    _COMPARE_ZEROS | 0x4D2 << _CONSTANT_SHIFT: "region_stop",
    _PAUSE: "pause",
    **{_LOAD_TO_A7 | number << _CONSTANT_SHIFT: "selects_clock_call" for number in CLOCK_CALLS},
}


def _effects_of(mnemonic: str, text: str) -> Effects:
    mnemonic = mnemonic.removeprefix("c.")  # a few compressed ones stand for no other
    operands = [operand.strip() for operand in text.split(",")]
    effects = Effects()
    _add_accesses(effects, mnemonic, has_address="(" in text)
    _add_registers(effects, mnemonic, operands)
    effects.kind = kind_of(effects, mnemonic, operands)
    effects.traits += traits_of(effects, mnemonic, operands)
    return effects


def _add_accesses(effects: Effects, mnemonic: str, *, has_address: bool) -> None:
    if not has_address:
        return
    if load := _LOAD.fullmatch(mnemonic):
        effects.load_sizes = [_BYTES[load[1]]]
    elif store := _STORE.fullmatch(mnemonic):
        effects.store_sizes = [_BYTES[store[1]]]
    elif both := _READS_AND_WRITES.fullmatch(mnemonic):
        effects.load_sizes = effects.store_sizes = [_BYTES[both[1]]]
    elif mnemonic.startswith("vl"):
        effects.load_sizes = [AS_OBSERVED]
    elif mnemonic.startswith("vs"):
        effects.store_sizes = [AS_OBSERVED]
    elif mnemonic == "cbo.zero":
        effects.store_sizes = [_ZEROED_BLOCK]


def _add_registers(effects: Effects, mnemonic: str, operands: list[str]) -> None:
    is_vector_store = mnemonic.startswith("v") and effects.store_sizes
    has_result = not (is_vector_store or _HAS_NO_RESULT.fullmatch(mnemonic))
    group = _REGISTER_COUNT.fullmatch(mnemonic)
    count = int(group[1] or group[2]) if group else 1
    for index, operand in enumerate(operands):
        address = _ADDRESS.fullmatch(operand)
        register = _REGISTERS.get(address[1] if address else operand.removesuffix(".t"))
        if register is None:
            continue
        if address or (effects.address_reads and not operand.endswith(".t")):  # a stride or an index follows the base
            effects.address_reads.append(register)
            continue
        effects.register_operands += 1
        is_group = not operand.endswith(".t") and operand.startswith("v")
        registers = [each for each in range(register, register + (count if is_group else 1)) if each < len(_NAMES)]
        (effects.writes if index == 0 and has_result else effects.reads).extend(registers)
    if _READS_ITS_RESULT.fullmatch(mnemonic):
        effects.reads += effects.writes
    if mnemonic == "ecall":
        effects.reads, effects.writes = [_REGISTERS["a7"]], [_REGISTERS["a0"]]
    # There are no flags. The vector length and type take their place: they make dependences, but hold no value.
    if mnemonic.startswith("vset"):
        effects.writes.append(core.FLAGS_REGISTER)
    elif mnemonic.startswith("v"):
        effects.reads.append(core.FLAGS_REGISTER)


def _disassembler() -> capstone.Cs:
    extensions = ("C", "FD", "A", "V", "ZBA", "ZBB", "ZBC", "ZBS", "ZBKB", "ZBKC", "ZBKX")
    mode = capstone.CS_MODE_RISCV64 | sum(getattr(capstone, f"CS_MODE_RISCV_{name}") for name in extensions)
    disassembler = capstone.Cs(capstone.CS_ARCH_RISCV, mode)
    disassembler.syntax = capstone.CS_OPT_SYNTAX_UNCOMPRESSED_REAL  # with every operand, and no aliases
    return disassembler


DECODER = TextDecoder(
    disassembler=_disassembler(),
    effects_of=_effects_of,
    call_number_register=_REGISTERS["a7"],
    trait_of_encoding=_TRAIT_OF_ENCODING,
)
