"""The stalls analysis on programs whose misses, mispredictions and critical paths are known."""

import pytest

RANDOM = "imul r8, r9; inc r8"
SEED = "mov r9, 6364136223846793005; mov r8d, 1"


@pytest.fixture
def steady(run_profile, assemble):
    """The characteristics of a loop, after it has warmed up."""

    def run(body, setup="", rounds=400_000):
        program = assemble(f"{SEED}; lea rsi, [rip + buffer]; {setup}\nmov ecx, {rounds}\n1: {body}\ndec ecx; jnz 1b")
        profile = run_profile(program, interval=rounds, analyses="stalls")
        return {name: values[-2] for name, values in profile.characteristics.items()}

    return run


@pytest.mark.parametrize(
    ("instruction", "latency"), [("add rax, rbx", 1), ("imul rax, rbx", 3), ("mulsd xmm0, xmm1", 4)]
)
def test_a_chain_takes_its_latency_on_every_core(steady, instruction, latency):
    values = steady(f".rept 18; {instruction}; .endr", rounds=50_000)
    assert [value for name, value in values.items() if name.startswith("cpi_")] == pytest.approx(
        [latency * 18 / 20] * 16, rel=0.02
    )


def test_independent_work_is_limited_by_width(steady):
    values = steady(".rept 98; mov eax, 1; .endr", rounds=50_000)
    assert (values["cpi_small"], values["cpi_medium"], values["cpi_large"]) == pytest.approx(
        (1 / 2, 1 / 4, 1 / 6), rel=0.03
    )
    assert values["stall_jumps"] == pytest.approx(1 / 100)


def test_a_random_branch_is_missed_half_the_time_and_a_pattern_never(steady):
    random = steady(f"{RANDOM}; test r8, r8; js 2f; nop; 2:")
    assert random["stall_conditional"] == pytest.approx(0.5 / 6.5, rel=0.05)
    assert random["cpi_branches"] > random["cpi_ideal"] + 0.5
    assert steady("inc eax; cmp eax, 20; jb 2f; xor eax, eax; 2:")["stall_conditional"] == 0


def test_random_targets_are_missed_and_targets_in_turn_are_not(steady):
    jump = "and eax, 3; lea rdx, [rip + 2f]; lea rdx, [rdx + 8 * rax]; jmp rdx; "
    jump += ".balign 8; 2: .rept 4; jmp 3f; .balign 8; .endr; 3:"
    assert steady(f"{RANDOM}; mov rax, r8; shr rax, 60; {jump}")["stall_indirect"] == pytest.approx(0.75 / 11, rel=0.05)
    assert steady(f"mov eax, ecx; {jump}")["stall_indirect"] == 0


@pytest.mark.parametrize(("access", "kind"), [("mov edx, [rsi + rax]", "load"), ("mov [rsi + rax], edx", "store")])
def test_a_sweep_misses_up_to_its_size_and_is_regular(steady, access, kind):
    values = steady(f"add eax, 64; and eax, (1 << 18) - 1; {access}")
    beyond = [values[f"miss_regular_{kind}_ge_{blocks}"] for blocks in (512, 2048, 8192)]
    assert beyond == pytest.approx([1 / 5, 1 / 5, 0], rel=0.001)


def test_dependent_misses_cost_more_than_as_many_independent_ones(steady):
    load = "mov rax, r8; shr rax, 50; shl eax, 6; mov edx, [rsi + rax]"
    independent, dependent = steady(f"{RANDOM}; {load}; add r10, rdx"), steady(f"{RANDOM}; {load}; add r8, rdx")
    assert dependent["miss_scattered_load_ge_8192"] == independent["miss_scattered_load_ge_8192"]
    assert dependent["miss_scattered_load_ge_8192"] == pytest.approx(0.5 / 9, rel=0.15)
    assert dependent["cpi_memory"] > 4 * independent["cpi_memory"]
    assert dependent["miss_page_ge_128"] > 0.3 / 9
    assert dependent["miss_page_ge_512"] == 0


def test_a_late_store_address_delays_loads_only_on_ordered_cores(steady):
    values = steady("mov eax, [rsi]; mov [rsi + rax + 64], ecx")
    assert values["cpi_medium_ordered"] == pytest.approx(5 / 4, rel=0.02)
    assert values["cpi_medium"] < 0.4


def test_code_that_is_larger_than_a_cache_misses_it(steady):
    values = steady(".rept 1000; jmp 2f; .balign 128; 2:; .endr", rounds=3000)
    assert values["miss_code_ge_512"] == pytest.approx(1, rel=0.01)
    assert values["miss_code_ge_2048"] == 0


@pytest.mark.parametrize(("stride", "conflicts"), [(4096, [1, 1, 0]), (4096 + 64, [0, 0, 0])])
def test_blocks_a_page_apart_crowd_into_a_few_sets(steady, stride, conflicts):
    """128 blocks would fit any cache. In one set of each page they fill 128 of the 8, 32 and 512 places."""
    values = steady(f"inc eax; and eax, 127; imul edx, eax, {stride}; mov edx, [rsi + rdx]")
    assert [6 * values[f"conflict_{blocks}"] for blocks in (512, 2048, 32768)] == pytest.approx(conflicts, abs=0.01)


@pytest.mark.parametrize(("stride", "strided"), [(64, 1 / 64), (1024 + 64, 1)])
def test_a_long_stride_is_regular_but_no_stream(steady, stride, strided):
    """A stream starts anew in each page."""
    values = steady(f"add eax, {stride}; and eax, (1 << 20) - 1; mov edx, [rsi + rax]")
    assert 5 * values["miss_regular_load_ge_8192"] == pytest.approx(1, abs=0.01)
    assert 5 * values["miss_strided_ge_8192"] == pytest.approx(strided, rel=0.01)


@pytest.mark.parametrize(
    ("store", "load", "expected"),
    [
        ("[rsi], rcx", "eax, [rsi + 4]", (1, 0, 0)),
        ("[rsi], ecx", "rax, [rsi]", (1, 1, 0)),
        ("[rsi], ecx", "eax, [rsi + 4]", (0, 0, 0)),
        ("[rsi], ecx", "rax, [rsi + 60]", (0, 0, 1)),
    ],
)
def test_a_load_that_is_wider_than_the_store_before_it_is_not_forwarded(steady, store, load, expected):
    values = steady(f"mov {store}; mov {load}")
    assert [4 * values[f"stall_{name}"] for name in ("forwards", "failed_forwards", "splits")] == pytest.approx(
        expected
    )


def test_only_the_wide_cores_wait_for_conflicts(steady):
    """Each load's address waits for the load before. 16 blocks a page apart miss a first cache of 8 ways."""
    values = steady("inc eax; and eax, 15; imul ebx, eax, 4096; add ebx, edx; mov edx, [rsi + rbx]")
    assert 7 * values["cpi_medium"] == pytest.approx(1 + 4, rel=0.02)
    assert 7 * values["cpi_wide"] == pytest.approx(1 + 14, rel=0.02)


@pytest.mark.parametrize(
    ("stride", "access", "cycles"),
    [
        (4096, "mov edx, [rsi + rdx]", 8),
        (4096, "mov [rsi + rdx], edx", 20),
        (2048, "mov [rsi + rdx], edx", 20 / 2),
        (4096 + 64, "mov [rsi + rdx], edx", 0),
    ],
)
def test_accesses_queue_for_the_sets_that_they_crowd(steady, stride, access, cycles):
    values = steady(f"inc eax; and eax, 127; imul edx, eax, {stride}; {access}")
    assert 6 * values["stall_crowded_sets"] == pytest.approx(cycles, rel=0.02)


@pytest.mark.parametrize(("pages", "share"), [(1024, 0), (2048, 0.5), (4096, 1)])
def test_misses_of_the_tlb_set_in_gradually(steady, pages, share):
    setup = "mov eax, 9; xor edi, edi; mov esi, 1 << 25; mov edx, 3; mov r10d, 0x22; syscall; mov rsi, rax"  # mmap
    setup = f"mov r8, -1; xor r9d, r9d; {setup}"
    values = steady(f"inc eax; and eax, {pages - 1}; imul edx, eax, 4096; mov edx, [rsi + rdx]", setup)
    assert 6 * values["miss_tlb"] == pytest.approx(share, abs=0.03)


def test_the_wide_cores_prefetch_a_stream_in_time(steady):
    """Each load's address waits for the load before, and every load misses the second cache."""
    values = steady("add eax, 64; and eax, (1 << 20) - 1; lea ebx, [rax + rdx]; mov edx, [rsi + rbx]")
    assert 6 * values["cpi_wide"] == pytest.approx(1 + 4, rel=0.03)
    assert 6 * values["cpi_medium"] == pytest.approx(1 + 4 + (50 - 4) / 8, rel=0.03)


def test_a_string_counts_its_blocks(steady):
    values = steady("mov edx, ecx; mov rdi, rsi; mov ecx, 4096; rep stosb; mov ecx, edx", rounds=7000)
    assert 7 * values["stall_string_blocks"] == pytest.approx(63, rel=0.01)
