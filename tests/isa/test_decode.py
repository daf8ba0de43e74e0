"""The decoder's kinds, traits and registers, against the instruction set manual."""

import pytest

from mica_phase.isa.x86_64.decode import decode
from mica_phase.system.native import core

NAMES = dict(enumerate(["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"]))
NAMES |= {16 + n: f"v{n}" for n in range(32)} | {48 + n: f"st{n}" for n in range(8)} | {core.FLAGS_REGISTER: "flags"}

INSTRUCTIONS = [  # text, encoding, kind and traits, reads, writes
    ("add rax, rbx", "4801d8", "integer", "rax rbx", "rax flags"),
    ("adc eax, ebx", "11d8", "integer", "rax rbx flags", "rax flags"),
    ("xor eax, eax", "31c0", "integer", "", "rax flags"),
    ("lea rax, [rbx+rcx]", "488d040b", "integer", "rbx rcx", "rax"),
    ("sete al", "0f94c0", "integer", "rax flags", "rax"),
    ("popcnt eax, ebx", "f30fb8c3", "integer", "rbx", "rax flags"),
    ("mov al, bl", "88d8", "move register_move", "rax rbx", "rax"),
    ("mov eax, [rip]", "8b0500000000", "move", "", "rax"),
    ("mov rax, fs:[0]", "64488b042500000000", "move", "", "rax"),
    ("cmove eax, ebx", "0f44c3", "move", "rax rbx flags", "rax"),
    ("xchg [rbx], eax", "8703", "move atomic", "rax rbx", "rax"),
    ("mul rbx", "48f7e3", "multiply", "rax rbx", "rax rdx flags"),
    ("idiv ecx", "f7f9", "divide may_trap", "rax rcx rdx", "rax rdx flags"),
    ("shl eax, cl", "d3e0", "shift", "rax rcx", "rax flags"),
    ("rorx eax, ebx, 1", "c4e37bf0c301", "shift", "rbx", "rax"),
    ("push rbx", "53", "stack", "rbx", ""),
    ("pop rbx", "5b", "stack", "", "rbx"),
    ("push [rsp]", "ff3424", "stack", "rsp", ""),
    ("sub rsp, 8", "4883ec08", "integer", "rsp", "rsp flags"),
    ("call rax", "ffd0", "control call indirect", "rax", ""),
    ("ret", "c3", "control return", "", ""),
    ("jne", "7500", "control conditional", "flags", ""),
    ("rep stosb", "f3aa", "string repeats", "rax rcx rdi flags", "rcx rdi"),
    ("movsd", "a5", "string", "rsi rdi flags", "rsi rdi"),
    ("endbr64", "f30f1efa", "nop", "", ""),
    ("nop [rax]", "0f1f00", "nop", "", ""),
    ("mfence", "0faef0", "system serializing", "", ""),
    ("sfence", "0faef8", "system", "", ""),
    ("pause", "f390", "nop pause", "", ""),
    ("fsin", "d9fe", "float float_divide x87 transcendental", "st0", "st0"),
    ("addsd xmm0, xmm1", "f20f58c1", "float", "v0 v1", "v0"),
    ("sqrtsd xmm0, xmm1", "f20f51c1", "float float_divide", "v0 v1", "v0"),
    ("cvttsd2si eax, xmm1", "f20f2cc1", "float", "v1", "rax"),
    ("vfmadd231sd xmm0, xmm1, xmm2", "c4e2f1b9c2", "float", "v0 v1 v2", "v0"),
    ("fadd st0, st1", "d8c1", "float x87", "st0 st1", "st0"),
    ("pxor xmm0, xmm0", "660fefc0", "vector", "", "v0"),
    ("pmaxsd xmm0, xmm1", "660f383dc1", "vector", "v0 v1", "v0"),
    ("movaps xmm0, xmm1", "0f28c1", "vector register_move", "v1", "v0"),
    ("vaddps ymm0, ymm1, ymm2", "c5f458c2", "vector wide vector_float", "v1 v2", "v0"),
    ("vdivpd ymm0, ymm1, ymm2", "c5f55ec2", "vector wide vector_float float_divide", "v1 v2", "v0"),
    ("vpaddd zmm0, zmm1, zmm2", "62f17548fec2", "vector wide avx512", "v1 v2", "v0"),
]


@pytest.mark.parametrize(("text", "code", "classes", "reads", "writes"), INSTRUCTIONS, ids=[i[0] for i in INSTRUCTIONS])
def test_instruction(text, code, classes, reads, writes):
    decoded = decode(bytes.fromhex(code))
    traits = {name for name, bit in core.TRAITS.items() if decoded.traits & bit}
    assert {core.KINDS[decoded.kind], *traits} == set(classes.split())
    assert {NAMES[register] for register in decoded.reads} == set(reads.split())
    assert {NAMES[register] for register in decoded.writes} == set(writes.split())
