"""AArch64 and RISC-V assembly whose counts follow from the instruction sets' manuals."""

import pytest
from foreign import FOREIGN, FRAME_INSTRUCTIONS, cross_assemble

import mica_phase


@pytest.fixture
def counts(tmp_path):
    def counts_of(isa, body, **options):
        profile = mica_phase.profile([cross_assemble(isa, body)], tmp_path / "a.h5", force=True, **options)
        assert (profile.facts.isa, profile.facts.engine) == (isa, "qemu")
        assert (profile.exit_status, profile.complete, list(profile.warnings)) == (0, True, [])
        found = dict(profile.whole_run_counts)
        return found | {"body": found["instructions"] - FRAME_INSTRUCTIONS}

    return counts_of


# fmt: off
KNOWN = {
    "aarch64 branches": (
        "mov w1, 1000; 1: mov w2, 11; 2: subs w2, w2, 1; b.ne 2b; sub w1, w1, 1; cbnz w1, 1b",
        {"body": 25001, "branches": 12000, "taken": 10999, "transitions": 2000},
    ),
    "riscv64 branches": (
        "li a1, 1000; 1: li a2, 11; 2: addi a2, a2, -1; bnez a2, 2b; addi a1, a1, -1; bnez a1, 1b",
        {"body": 25001, "branches": 12000, "taken": 10999, "transitions": 2000},
    ),
    # It is longer than a block of the stream, and than a page.
    "aarch64 chain": (".rept 3000; mul x20, x20, x20; .endr", {"kind_multiply": 3000, "ilp_cycles_256": 3000}),
    "riscv64 chain": (".rept 3000; mul s11, s11, s11; .endr", {"kind_multiply": 3000, "ilp_cycles_256": 3000}),
    "aarch64 flags": (".rept 500; cmp x1, 3; cset x1, lo; .endr", {"ilp_cycles_32": 1000, "reg_reads": 500 + 2}),
    "aarch64 calls": (
        "bl 1f; adr x1, 1f; blr x1; adr x1, 2f; br x1; 1: ret; 2:",
        {"body": 7, "kind_control": 5, "trait_call": 2, "trait_return": 2, "trait_indirect": 2},
    ),
    "riscv64 calls": (
        "jal 1f; lla a1, 1f; jalr a1; lla a1, 2f; jr a1; 1: ret; 2:",
        {"body": 9, "kind_control": 5, "trait_call": 2, "trait_return": 2, "trait_indirect": 2},
    ),
    "aarch64 pairs": (
        "ldp x1, x2, [x0, 56]; stp q0, q1, [x0, 128]; ldpsw x1, x2, [x0, 192]; prfm pldl1keep, [x0, 1024]; "
        "ldr w1, 1f; 1:",
        {"loads": 3, "stores": 1, "data_blocks": 5, "kind_nop": 1},
    ),
    "aarch64 atomics": (
        "ldaxr x1, [x0]; stlxr w2, x1, [x0]; cbnz w2, .; stxr w2, x1, [x0]; ldaddal w1, w2, [x0]; cas x1, x2, [x0]",
        {"body": 6, "trait_atomic": 4, "loads": 3, "stores": 3, "with_store": 3},  # the second store has no reservation
    ),
    "riscv64 atomics": (
        "lr.d a1, (a0); sc.d a2, a1, (a0); bnez a2, .; sc.d a2, a1, (a0); amoadd.w.aqrl a1, a2, (a0)",
        {"body": 5, "trait_atomic": 3, "loads": 2, "stores": 2, "with_store": 2},
    ),
    "aarch64 neon": (
        "ld4 {v0.4s-v3.4s}, [x0], 64; fmla v0.4s, v1.4s, v2.4s; fdiv d0, d0, d1; st1 {v0.s}[1], [x0]; "
        "ld1r {v0.8h}, [x0]",
        {"loads": 2, "stores": 1, "data_blocks": 2, "kind_vector": 4, "kind_float": 1, "trait_vector_float": 1},
    ),
    "aarch64 zeroing": (
        "mrs x1, dczid_el0; mov x2, 4; lsl x2, x2, x1; add x3, x0, 8192; 1: dc zva, x0; add x0, x0, x2; cmp x0, x3; "
        "b.ne 1b",
        {"loads": 0, "data_blocks": 128},
    ),
    "aarch64 tail": (  # 10 words, 4 at a time, and then none
        "mov x1, 0; mov x2, 10; .rept 4; whilelo p0.s, x1, x2; ld1w z0.s, p0/z, [x0, x1, lsl 2]; incw x1; .endr",
        {"body": 14, "loads": 3, "with_load": 3, "data_blocks": 1},
    ),
    "aarch64 gather": (
        "mov w1, 64; index z1.s, 0, w1; ptrue p0.s, vl3; ld1w z1.s, p0/z, [x0, z1.s, uxtw]",
        {"loads": 3, "with_load": 1, "data_blocks": 3},
    ),
    "riscv64 tail": (
        "li a1, 10; .rept 4; vsetvli a2, a1, e32, m1, ta, ma; vle32.v v8, (a0); sub a1, a1, a2; "
        "sh2add a0, a2, a0; .endr",
        {"body": 17, "loads": 3, "with_load": 3, "data_blocks": 1},
    ),
    "riscv64 lanes": (
        "vsetivli zero, 4, e32, m1, ta, ma; li a1, 64; vlse32.v v8, (a0), a1; vmv.v.i v0, 5; "
        "vsse32.v v8, (a0), a1, v0.t",
        {"loads": 4, "stores": 2, "with_load": 1, "data_blocks": 4},
    ),
    "aarch64 clock": ("mov x1, x0; mov x0, 1; mov x8, 113; svc 0; mov x8, 172; svc 0", {"trait_syscall": 2}),
    "riscv64 clock": ("mv a1, a0; li a0, 1; li a7, 113; ecall; li a7, 172; ecall", {"trait_syscall": 2}),
}
# fmt: on


@pytest.mark.parametrize("name", KNOWN)
def test_known_counts(counts, name):
    body, expected = KNOWN[name]
    found = counts(name.split()[0], body, interval=1000)
    assert {count: found[count] for count in expected} == expected


def test_a_base_that_moves_on_waits_for_no_data(counts):
    """Each turn has a chain of six instructions. Only the base leads from one turn to the next."""
    turns = "mov x3, 60000; 1: ldr x1, [x0]; .rept 4; mul x1, x1, x1; .endr; {}; subs x3, x3, 1; b.ne 1b"
    written_back, added = turns.format("str x1, [x0], 8"), turns.format("str x1, [x0]; add x0, x0, 8")
    found, expected = counts("aarch64", written_back), counts("aarch64", added)
    assert found["ilp_cycles_256"] == pytest.approx(60000, rel=0.01)
    assert found["sampled_cycles_ideal"] <= 1.1 * expected["sampled_cycles_ideal"]
    assert counts("aarch64", written_back, definitions="mica")["ilp_cycles_256"] >= 6 * 59000


# With 128-bit vectors, each instruction and the bytes after its base that it touches, as (offset, length). P1 has the
# lanes at bytes 0 and 8. X1 is 3, Z1 has the words 40, -8, 100 and 7, Z2 the doubles 9 and 50, and Z3 the base
# plus those.
# fmt: off
LANES = {
    "aarch64": {
        "ld1b z0.b, p1/z, [x0, x1]": [(3, 1), (11, 1)],
        "ld1sh z0.d, p1/z, [x0, x1, lsl 1]": [(6, 4)],
        "ld1sb z0.h, p1/z, [x0, -1, mul vl]": [(-8, 1), (-4, 1)],
        "ldff1w z0.s, p1/z, [x0, xzr, lsl 2]": [(0, 4), (8, 4)],
        "ld3w {z4.s-z6.s}, p1/z, [x0, 3, mul vl]": [(48, 12), (72, 12)],
        "ld1rqw z0.s, p1/z, [x0, 32]": [(32, 4), (40, 4)],
        "ld1rw z0.s, p1/z, [x0, 12]": [(12, 4)],
        "ld1h z0.s, p0/z, [x0, z1.s, sxtw 1]": [(80, 2), (-16, 2), (200, 2), (14, 2)],
        "ld1d z0.d, p1/z, [x0, z2.d, lsl 3]": [(72, 8), (400, 8)],
        "ld1w z0.d, p1/z, [x0, z1.d, uxtw]": [(40, 4), (100, 4)],
        "ld1w z3.d, p1/z, [z3.d, 8]": [(17, 4), (58, 4)],
        "ldnt1b z0.d, p1/z, [z3.d, x1]": [(12, 1), (53, 1)],
        "st1b z0.s, p1, [x0, 2, mul vl]": [(8, 1), (10, 1)],
        "st1w z0.d, p1, [x0, x1, lsl 2]": [(12, 8)],
        "st2h {z4.h, z5.h}, p1, [x0, x1, lsl 1]": [(6, 4), (22, 4)],
        "st1w z0.s, p1, [x0, z1.s, uxtw 2]": [(160, 4), (400, 4)],
        "st1d z0.d, p0, [z3.d, 16]": [(25, 8), (66, 8)],
        "str z0, [x0, 2, mul vl]": [(32, 16)],
        "prfw pldl1keep, p0, [x0, z1.s, uxtw 2]": [],
    },
    # Four words, of which the mask has the first and the third. A1 is 24, and V4 has the words 0, 40, 80 and 120.
    "riscv64": {
        "vle32.v v8, (a0), v0.t": [(0, 4), (8, 4)],
        "vse8.v v8, (a0)": [(0, 4)],
        "vlse16.v v8, (a0), a1": [(0, 2), (24, 2), (48, 2), (72, 2)],
        "vsoxei32.v v8, (a0), v4, v0.t": [(0, 4), (80, 4)],
        "vlseg3e32.v v8, (a0), v0.t": [(0, 12), (24, 12)],
        "vl2re8.v v8, (a0)": [(0, 32)],
    },
}
SET_UP = {
    "aarch64": "add x0, x0, 1024; mov x1, 3; ptrue p0.b; ptrue p1.d; setffr; mov w2, 7; insr z1.s, w2; mov w2, 100; "
    "insr z1.s, w2; mov w2, -8; insr z1.s, w2; mov w2, 40; insr z1.s, w2; mov x2, 41; index z2.d, 9, x2; "
    "dup z3.d, x0; add z3.d, z3.d, z2.d",
    "riscv64": "addi a0, a0, 1024; li a1, 40; vsetivli zero, 4, e32, m1, ta, ma; vmv.v.i v0, 5; vid.v v4; "
    "vmul.vx v4, v4, a1; li a1, 24",
}
# fmt: on
LOAD_BYTE = {"aarch64": "mov x2, {}; ldrb w2, [x0, x2]", "riscv64": "lb a2, {}(a0)"}


@pytest.mark.parametrize("isa", FOREIGN)
def test_a_vector_access_touches_just_the_bytes_of_its_active_lanes(counts, isa):
    """Its footprint has as many pairs of bytes as expected, and loading those bytes one by one adds none."""
    alone, with_bytes, expected = [], [], 0
    for instruction, runs in LANES[isa].items():
        offsets = [start + step for start, length in runs for step in range(length)]
        alone += [SET_UP[isa], instruction]
        with_bytes += [SET_UP[isa], instruction, *map(LOAD_BYTE[isa].format, offsets)]
        expected += len({offset // 2 for offset in offsets})
    for body in (alone, with_bytes):
        assert counts(isa, "\n".join(body), block_size=2, analyses="memfootprint")["data_blocks"] == expected


# It handles SIGSEGV by leaving, and then faults in the middle of a block, at a store.
FAULTS = {
    "aarch64": "adr x1, 1f; str x1, [x0]; mov x1, x0; mov x0, 11; mov x2, 0; mov x3, 8; mov x8, 134; svc 0; "
    "ldr x3, [x1]; mul x3, x3, x3; str x3, [x2]; mul x3, x3, x3; ldr x3, [x1]; udf 0; 1:",
    "riscv64": "lla a1, 1f; sd a1, (a0); mv a1, a0; li a0, 11; li a2, 0; li a3, 8; li a7, 134; ecall; "
    "ld a3, (a1); mul a3, a3, a3; sd a3, (a2); mul a3, a3, a3; ld a3, (a1); unimp; 1:",
}


@pytest.mark.parametrize("isa", FOREIGN)
def test_a_fault_ends_its_block(counts, isa):
    found = counts(isa, FAULTS[isa])
    assert (found["body"], found["kind_multiply"], found["loads"]) == (10 + (isa == "riscv64"), 1, 1)
