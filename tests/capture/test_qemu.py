"""Whole programs under QEMU, and what users are told when it cannot run one."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from command_line import refusal
from foreign import FOREIGN, cross_assemble, cross_build

import mica_phase
from mica_phase.capture.engines.qemu import find_qemu
from mica_phase.capture.self_test import run_self_test
from mica_phase.isa import decoders

each_isa = pytest.mark.parametrize("isa", FOREIGN)


def portable(isa, *flags):
    return cross_build(isa, "portable.c", "-pthread", "-fno-math-errno", "-g", *flags)


@pytest.fixture
def profile(tmp_path):
    def run(*command, **options):
        options = {"force": True, "stdout": subprocess.DEVNULL} | options
        return mica_phase.profile([str(word) for word in command], tmp_path / "a.h5", **options)

    return run


def roots_by_stream(profile):
    frame = profile.to_frame().assign(roots=profile.counts["trait_float_divide"], stream=profile.intervals["stream"])
    return frame.groupby("stream")["roots"].sum().tolist()


@each_isa
def test_children_threads_and_signals_are_followed(profile, isa, tmp_path):
    (script := tmp_path / "script").write_text(f"#!{portable(isa)} 11\n")
    script.chmod(0o755)
    steps = (2, "fork", "spawn", "threads", "signals", "exec", "/missing", "exec", script, 13)
    result = profile(portable(isa), *steps, regions=False)
    assert (result.exit_status, result.complete, list(result.warnings)) == (0, True, [])
    assert sorted(roots_by_stream(result)) == [0, 5, 7, 2 + 3 + 3, 11 + 13, 20000, 40000, 60000, 80000]
    assert (result.processes, result.threads) == (3, 7)
    assert roots_by_stream(profile(script, 13, regions=False)) == [11 + 13]


@each_isa
def test_region_marks(profile, isa):
    assert roots_by_stream(profile(portable(isa), 100, "start", 30, "stop", 100, regions=True)) == [30]


@each_isa
def test_a_thread_that_spins_does_no_work_and_ends_with_its_process(profile, isa):
    result = profile(portable(isa), "spinner", 1_000_000, regions=False)
    assert result.complete
    of_spinner = result.intervals["instructions"][result.intervals["stream"] == 1].sum()
    assert result.intervals["spinning"].sum() == pytest.approx(of_spinner, abs=1000)
    assert of_spinner > 10_000


def test_a_server_is_loaded_by_the_hosts_shell(profile):
    result = profile(portable("aarch64"), 10**12, load="sleep 1", regions=False, analyses="itypes")
    assert result.facts.server
    assert result.whole_run_counts["trait_float_divide"] > 0


def test_a_crash_keeps_what_ran_before_it(profile):
    result = profile(portable("aarch64"), 9, "abort", regions=False, stderr=subprocess.DEVNULL)
    assert (result.exit_status, result.complete, roots_by_stream(result)) == (134, False, [9])


def test_a_sampled_run_has_the_intervals_of_an_exact_one(profile):
    command, options = (portable("riscv64"), 1_000_000, "chase"), {"interval": 100_000, "regions": False}
    exact = profile(*command, **options)
    instructions, loads = exact.intervals["instructions"].tolist(), exact.whole_run["mix_load"]
    sampled = profile(*command, sample=True, **options)
    assert sampled.intervals["instructions"].tolist() == instructions
    assert sampled.estimated.mean() > 0.3
    assert sampled.whole_run["mix_load"] == pytest.approx(loads, rel=0.01)


def test_one_program_uses_its_data_alike_on_all_three(profile):
    def data_use(isa):
        counts = profile(portable(isa), "chase", regions=False, interval="full").whole_run_counts
        far_reuses = counts["reuse_lt_262144"] - counts["reuse_lt_4096"]
        return counts["data_blocks"], counts["data_pages"], far_reuses

    expected = data_use("x86_64")
    assert min(expected) > 2000
    for isa in FOREIGN:
        assert data_use(isa) == pytest.approx(expected, rel=0.05)


def test_on_x86_64_it_agrees_with_valgrind(profile):
    assert set(run_self_test("qemu", mica_phase.profile).values()) == {None}
    # The C library's start is left out, since it depends on the CPU. Its comparisons of strings depend on addresses.
    command = (portable("x86_64", "-static"), "start", 100_000, "signals", "fork", "stop")
    names = ("instructions", "loads", "stores", "branches", "taken", "kind_integer", "trait_call", "reg_reads")
    by_engine = [profile(*command, engine=engine).whole_run_counts for engine in ("valgrind", "qemu")]
    assert [by_engine[1][name] for name in names] == pytest.approx([by_engine[0][name] for name in names], abs=50)


@each_isa
def test_the_decoder_agrees_with_qemu_on_every_access_of_real_code(profile, isa, monkeypatch):
    """The C library is a program too. Any disagreement would be a warning, as it is for a wrong decoder."""
    library = f"/usr/{isa}-linux-gnu/lib/libc.so.6"
    assert not profile(library).warnings
    assert not profile(portable(isa), "chase", "threads", regions=False).warnings

    def wrong_decoder(settings, make=decoders.DECODERS[isa]):
        decode = make(settings)
        return lambda code: decode(code)._replace(load_sizes=[min(size, 4) for size in decode(code).load_sizes])

    monkeypatch.setitem(decoders.DECODERS, isa, wrong_decoder)
    assert "the emulator and the decoder disagree" in profile(library).warnings[0]


def test_a_program_of_the_host_runs_unprofiled(profile):
    result = profile(portable("aarch64"), 4, "exec", shutil.which("true"), regions=False)
    assert (result.exit_status, result.complete, roots_by_stream(result)) == (0, False, [4])
    assert "true was not profiled: it is of another instruction set" in result.warnings[0]


def test_a_program_finds_the_sysroot_that_it_lies_in_and_its_children_there(profile, tmp_path):
    (root := tmp_path / "my root").mkdir()
    (root / "lib").symlink_to("/usr/riscv64-linux-gnu/lib")
    (root / "bin").mkdir()
    program = shutil.copy(portable("riscv64"), root / "bin" / "true")
    assert roots_by_stream(profile(program, 1, "exec", "/usr/bin/true", 2, regions=False)) == [1, 2]
    assert roots_by_stream(profile(portable("riscv64"), "exec", "/bin/true", 2, sysroot=root, regions=False)) == [0, 2]


def test_profiling_the_emulator_is_noticed(profile):
    result = profile(find_qemu("riscv64"), cross_assemble("riscv64", ""), analyses="itypes")
    assert "a profile of the emulator qemu-riscv64, not of the riscv64 program" in result.warnings[0]


def test_an_instruction_that_the_cpu_lacks(profile):
    environment = {"QEMU_CPU": "neoverse-n1"}
    result = profile(
        cross_assemble("aarch64", "b 1f; 1: b 2f; 2: ptrue p0.b"), env=environment, stderr=subprocess.DEVNULL
    )
    assert result.facts.emulated_cpu == "neoverse-n1"
    assert any("set QEMU_CPU" in warning for warning in result.warnings)


def test_each_obstacle_has_its_cause_and_remedy(tmp_path, monkeypatch):
    def refusal_of(*options, program=None):
        return refusal("profile", "-o", tmp_path / "a.h5", *options, "--", program or portable("aarch64"))

    assert "has no /lib/ld-linux-aarch64.so.1" in refusal_of("--sysroot", tmp_path)
    assert "use --engine qemu" in refusal_of("--engine", "valgrind")
    assert "cannot be timed on this machine" in refusal_of("--measure")
    other_loader = portable("aarch64", "-Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1")
    assert "needs /lib/ld-musl-aarch64.so.1" in refusal_of(program=other_loader)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("MICA_PHASE_QEMU", raising=False)
    assert "run `apt install qemu-user`" in refusal_of()
    Path(tmp_path, "qemu-aarch64").write_text("#!/bin/sh\necho usage\n")
    os.chmod(tmp_path / "qemu-aarch64", 0o755)
    assert "cannot load plugins" in refusal_of()
    assert os.listdir(tmp_path) == ["qemu-aarch64"]
