"""Miss rates of loops whose misses follow from arithmetic, and the work of each thread."""

import pytest
from command_line import run

import mica_phase


def misses_of(profile):
    """By kind and size, as counts."""
    return {
        kind: {entry.get("bytes") or entry["entries"]: entry["mpki"] * profile.instructions / 1000 for entry in entries}
        for kind, entries in mica_phase.show(profile)["misses"].items()
    }


def test_sweeps_over_data_miss_in_the_caches_that_are_too_small(assemble, run_profile):
    sweep = "lea rsi, [rip + buffer]; mov ecx, 16384\n2: mov al, [rsi]; add rsi, 64; dec ecx; jnz 2b"
    profile = run_profile(assemble(f"mov edx, 10\n1: {sweep}; dec edx; jnz 1b"))
    misses = misses_of(profile)
    assert misses["data"][32 << 10] == misses["data"][128 << 10] == pytest.approx(10 * 16384)
    assert misses["data"][8 << 20] == misses["data"][32 << 20] == pytest.approx(16384)
    assert (misses["tlb"][128], misses["tlb"][512]) == pytest.approx((10 * 256, 256))
    rate = f"{1000 * 10 * 16384 / profile.instructions:.3f}"
    assert any(
        line.split()[:5] == ["data", "cache,", "8", "ways", rate]
        for line in run("show", profile.path).stdout.splitlines()
    )


def test_straight_code_misses_on_every_line(assemble, run_profile):
    misses = misses_of(run_profile(assemble("mov edx, 10\n1: .rept 8192; .nops 8; .endr; dec edx; jnz 1b")))["code"]
    assert misses[32 << 10] == pytest.approx(10 * 1024, abs=20)
    assert misses[2 << 20] == pytest.approx(1024, abs=2)


def test_each_thread_has_its_work(build, run_profile):
    profile = run_profile(build("threads.c", "-pthread"), "private", 3)
    threads = mica_phase.show(profile)["thread_work"]
    assert len(threads) == profile.threads > 1
    for thread in threads:
        assert (
            thread["instructions"]
            == profile.intervals["instructions"][profile.intervals["thread"] == thread["thread"]].sum()
        )
    assert "of the run" in run("show", profile.path).stdout
