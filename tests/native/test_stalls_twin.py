"""The stalls analysis against its naive twin, and the samples of its reference cores."""

import random

import pytest
from naive_model import Instruction, trace_text
from naive_stalls import analyse_stalls
from random_streams import random_stream

import mica_phase


def check(stream, interval, folder):
    (folder / "trace.tsv").write_text(trace_text(stream))
    profile = mica_phase.profile_trace(folder / "trace.tsv", folder / "trace.h5", interval=interval, analyses="stalls")
    expected = analyse_stalls(stream, interval)
    counts = {name: values.tolist() for name, values in profile.counts.items() if name != "instructions"}
    assert counts == {name: [row[name] for row in expected] for name in counts.keys() | expected[0].keys()}
    return profile.whole_run_counts


@pytest.mark.parametrize(("seed", "interval"), list(enumerate((1000, 333, 64, 2500, 4100, 7))))
def test_random_programs(seed, interval, tmp_path):
    check(random_stream(seed, 5000), interval, tmp_path)


def test_a_run_of_several_batches_and_periods(tmp_path):
    check(random_stream(6, 20_000, widest=70) + random_stream(7, 20_000, widest=70), 33_000, tmp_path)


def test_data_and_code_beyond_the_small_caches(tmp_path):
    rng = random.Random(1)
    pages = [*range(9000), *rng.sample(range(9000), 1500)]
    stream = [
        Instruction(
            64 * rng.randrange(3000), reads=(n % 3,), writes=(n % 2,), loads=((4096 * page + page % 64 * 64, 8),)
        )
        for n, page in enumerate(pages)
    ]
    totals = check(stream, 1500, tmp_path)
    assert all(totals[f"missed_{name}"] for name in ("scattered_load_ge_8192", "page_ge_2048", "code_ge_2048"))
    assert totals["page_walks"]


def test_columns_streams_and_new_blocks_of_old_pages(tmp_path):
    columns = [stride * row + 8 * column for stride in (1024, 4096) for column in range(10) for row in range(200)]
    addresses = [*columns, *range(0, 64 * 1500, 64), *range(0, 64 * 1500, 64)]
    stream = [
        Instruction(4 * (n % 3), reads=(0,), writes=(n % 2,), **{"loads" if n % 3 else "stores": ((address, 8),)})
        for n, address in enumerate(addresses)
    ]
    assert check(stream, 1500, tmp_path)["sampled_crowded_cycles"] > 1000


@pytest.mark.parametrize("length", [2048, 16384])
@pytest.mark.parametrize("entry", [0, 0.5])
def test_a_loop_has_its_true_cpi_wherever_it_is_entered(run_profile, assemble, length, entry):
    """Half of it takes three cycles an instruction, and half a quarter; a window hides up to 256 of the quick ones."""
    loop = f".rept {length // 2}; imul rax, rax; .endr; .rept {length // 2 - 2}; nop; .endr; dec ecx; jnz 1b"
    program = assemble(f"mov ecx, {20_000_000 // length}; .rept {int(length * entry)}; nop; .endr\n1: {loop}")
    assert run_profile(program, analyses="stalls").whole_run["cpi_ideal"] == pytest.approx(1.6, rel=0.08)


@pytest.mark.parametrize("interval", [100, 1500, 10_000, 20_001])
def test_every_interval_has_a_cpi_however_short(run_profile, assemble, interval):
    program = assemble("mov ecx, 10007\n1: .rept 18; imul rax, rbx; .endr; dec ecx; jnz 1b")
    profile = run_profile(program, interval=interval, analyses="stalls")
    assert profile.counts["sampled_instructions"][:-1].all()
    assert profile.characteristics["cpi_medium"][:-1] == pytest.approx(2.7, rel=0.1)
    assert profile.characteristics["cpi_medium"][-1] > 0


def test_an_interval_without_a_sample_takes_the_cpi_before_it(run_profile, assemble):
    program = assemble("mov ecx, 5000\n1: .rept 18; imul rax, rbx; .endr; dec ecx; jnz 1b")
    profile = run_profile(program, interval=100_000, analyses="stalls")
    assert profile.counts["sampled_instructions"][1] == 0
    assert profile.characteristics["cpi_medium"].tolist() == pytest.approx([2.7, 2.7], rel=0.02)
