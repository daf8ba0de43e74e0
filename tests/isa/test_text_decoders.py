"""What the decoders of AArch64 and RISC-V say of instructions, against the manuals. GNU as makes the encodings."""

import re
import subprocess

import pytest
from foreign import FOREIGN, cross_assemble
from hypothesis import given, settings
from hypothesis import strategies as st

from mica_phase.isa import generic_linux
from mica_phase.isa.aarch64 import decode as aarch64
from mica_phase.isa.decoded import KIND, TRAIT
from mica_phase.isa.decoders import find_spin_loops
from mica_phase.isa.riscv64 import decode as riscv64
from mica_phase.system.elf import section_bytes
from mica_phase.system.native import core

DECODERS = {"aarch64": aarch64.DECODER, "riscv64": riscv64.DECODER}
# By the first number of each bank. The flags are F.
BANKS = {"aarch64": {0: "x", 32: "v", 64: "p"}, "riscv64": {0: "x", 32: "f", 64: "v"}}

# Each has "kind and traits: reads > writes". Addresses come first among the reads.
# fmt: off
EXPECTED = {
    "aarch64": {
        "add x1, xzr, x2, lsl 3": "integer: x2 > x1",
        "mov w1, w2": "move register_move: x2 > x1",
        "movk x1, 7, lsl 16": "move: x1 > x1",
        "bfi x1, x2, 3, 4": "shift: x2 x1 > x1",
        "ccmp x1, x2, 0, eq": "integer: x1 x2 F > F",
        "csel x1, x2, x3, lo": "move: x2 x3 F > x1",
        "umaddl x1, w2, w3, x4": "multiply: x2 x3 x4 > x1",
        "tbnz w1, 3, .": "control conditional: x1 >",
        "blr x1": "control indirect call: x1 > x30",
        "ret": "control return: x30 >",
        "paciasp": "nop: >",
        "mrs x1, tpidr_el0": "move: > x1",
        "ldr x1, [x2, w3, sxtw 3]": "move: x2 x3 > x1",
        "stp x29, x30, [sp, -16]!": "stack: x31 x29 x30 > x31",
        "ldp q1, q2, [x3], 32": "vector: x3 > v1 v2 x3",
        "stlxp w1, x2, x3, [x4]": "move atomic: x4 x2 x3 > x1",
        "swpal x1, x2, [x3]": "integer atomic: x3 x1 > x2",
        "casp x2, x3, x4, x5, [x6]": "integer atomic: x6 x4 x5 x2 x3 > x2 x3",
        "fsqrt d1, d2": "float float_divide: v2 > v1",
        "fmov x1, d2": "move: v2 > x1",
        "fmla v1.4s, v2.4s, v3.s[1]": "vector vector_float: v2 v3 v1 > v1",
        "trn2 v1.4s, v2.4s, v3.4s": "vector: v2 v3 > v1",
        "xtn2 v1.4s, v2.2d": "vector: v2 v1 > v1",
        "ld2 {v1.s, v2.s}[1], [x3], x4": "vector: x3 x4 v1 v2 > v1 v2 x3",
        "whilelo p1.s, x2, x3": "vector sve: x2 x3 > p1 F",
        "fcvtzs z1.s, p2/m, z3.s": "vector vector_float sve: p2 v3 v1 > v1",
        "ld4w {z30.s, z31.s, z0.s, z1.s}, p1/z, [x2]": "vector sve: x2 p1 > v30 v31 v0 v1",
        "incw x1": "integer sve: x1 > x1",
    },
    "riscv64": {
        "c.addi a0, 1": "integer: x10 > x10",
        "c.mv a0, s11": "move register_move: x27 > x10",
        "li a0, 1000": "move: > x10",
        "nop": "nop: >",
        "sraiw a0, a1, 3": "shift: x11 > x10",
        "remu a0, a1, a2": "divide: x11 x12 > x10",
        "sd ra, 8(sp)": "move: x2 x1 >",
        "c.beqz a0, .": "control conditional: x10 >",
        "jalr a0": "control indirect call: x10 > x1",
        "jr t1": "control indirect: x6 >",
        "ret": "control return: x1 >",
        "sc.w a0, a1, (a2)": "move atomic: x12 x11 > x10",
        "fmadd.d ft11, fs0, fa0, fs11": "float: f8 f10 f27 > f31",
        "fmv.d fa0, fa1": "move register_move: f11 > f10",
        "flt.s a0, fa0, fa1": "float: f10 f11 > x10",
        "vsetvli a0, a1, e32, m2, ta, ma": "vector: x11 > x10 F",
        "vfmacc.vf v8, fa0, v4, v0.t": "vector vector_float: f10 v4 v0 v8 F > v8",
        "vluxseg2ei8.v v8, (a0), v4": "vector: x10 v4 F > v8 v9",
        "vse8.v v8, (a0), v0.t": "vector: x10 v8 v0 F >",
    },
}
# fmt: on


def encodings(isa, lines):
    """Returns that of each line. The frame has two instructions before them."""
    code = section_bytes(cross_assemble(isa, "\n".join(lines)), ".text")
    return [code[each.address : each.address + each.size] for each in DECODERS[isa].disassemble(code)[2:]]


def described(isa, decoded):
    def names(registers):
        return ["F" if n == core.FLAGS_REGISTER else f"{BANKS[isa][n // 32 * 32]}{n % 32}" for n in registers]

    traits = [name for name, bit in TRAIT.items() if decoded.traits & bit]
    classes = " ".join([list(KIND)[decoded.kind], *traits])
    return " ".join([f"{classes}:", *names(decoded.reads), ">", *names(decoded.writes)])


@pytest.mark.parametrize("isa", FOREIGN)
def test_kinds_traits_and_registers(isa):
    decoded = map(DECODERS[isa].decode, encodings(isa, EXPECTED[isa]))
    assert {line: described(isa, each) for line, each in zip(EXPECTED[isa], decoded, strict=False)} == EXPECTED[isa]


@pytest.mark.parametrize("isa", FOREIGN)
@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True))
def test_any_bytes_give_what_the_analyses_can_take(isa, random):
    for _ in range(300):
        decoded = DECODERS[isa].decode(random.randbytes(4))
        assert all(0 <= register <= core.FLAGS_REGISTER for register in (*decoded.reads, *decoded.writes))
        assert len(set(decoded.reads)) == len(decoded.reads) >= decoded.address_reads
        assert not decoded.writes_back or decoded.reads[0] == decoded.writes[-1]


@pytest.mark.parametrize(
    ("isa", "loop", "spins"),
    [
        ("aarch64", "1: ldr w1, [x0]; cmp w1, w2; b.ne 2f; add x3, x3, 1; cmp x3, x4; b.ne 1b; 2:", True),
        ("aarch64", "1: yield; subs x3, x3, 1; b.ne 1b", True),
        ("aarch64", "1: ldr x0, [x0]; cbnz x0, 1b", False),
        ("aarch64", "1: ldr w1, [x0]; add w2, w2, w1; cmp w2, w3; b.lo 1b", False),
        ("riscv64", "1: lw a1, (a0); beqz a1, 1b", True),
        ("riscv64", "1: lw a1, (a0); sw a1, (a2); beqz a1, 1b", False),
    ],
)
def test_spin_loops(isa, loop, spins):
    code = section_bytes(cross_assemble(isa, loop), ".text")
    assert find_spin_loops(isa).is_spinning(code, 8) == spins


def test_the_numbers_of_system_calls_are_those_of_the_kernels_headers():
    calls = {name: number for of_kind in generic_linux.SYSTEM_CALL_KINDS.values() for name, number in of_kind.items()}
    source = "".join(f"{name}=__NR_{name}{'64' if name in ('pread', 'pwrite') else ''}\n" for name in calls)
    command = ["aarch64-linux-gnu-gcc", "-E", "-P", "-include", "asm/unistd.h", "-xc", "-"]
    expanded = subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout
    assert {name: int(number) for name, number in re.findall(r"(\w+)= ?(\d+)", expanded)} == calls


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True))
def test_the_trait_sve_is_that_of_its_group_of_encodings(random):
    for _ in range(300):
        code = random.randbytes(4)
        group = code[3] >> 1 & 0b1111  # bits 25 to 28
        if group and (text := aarch64.DECODER.disassemble(code)):  # group 0 is SME's
            assert bool(aarch64.DECODER.decode(code).traits & TRAIT["sve"]) == (group == 0b0010), text
