"""What only DynamoRIO can run, and what is hard only for it. The truth is the native run, or the manual."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from engines import needs_dynamorio

import mica_phase
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.system.host import cpu_flags

pytestmark = needs_dynamorio
needs_avx512 = pytest.mark.skipif("avx512bw" not in cpu_flags(), reason="needs AVX-512")
UNAVAILABLE = 77


@pytest.fixture
def profiled(tmp_path):
    """Gives the profile and what the program printed."""

    def run(*command, **options):
        with (tmp_path / "printed").open("w+") as printed:
            options = {"engine": "dynamorio", "analyses": "itypes", "cwd": tmp_path, "stdout": printed} | options
            profile = mica_phase.profile([str(word) for word in command], tmp_path / "run.h5", force=True, **options)
            printed.seek(0)
            return profile, printed.read()

    return run


@pytest.fixture
def unsettling(build):
    return build("unsettling.c", "-static", "-pthread")


def work_by(profile, what):
    return np.bincount(profile.intervals[what], profile.counts["trait_float_divide"]).astype(int).tolist()


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("demand", "flags"),
    [
        *((demand, ()) for demand in ("new-calls", "io-uring", "masked-wait", "exec-self", "timer", "reserve")),
        *((demand, ()) for demand in ("heap", "huge-malloc", "raised-stack", "lowered-stack", "stack-after-exec")),
        *((demand, ()) for demand in ("userfaultfd", "clone3", "rounding", "flush", "trap", "fixed", "mappings")),
        *((demand, ()) for demand in ("avx512", "avx512-probe")),
        ("static", ("-DSTATIC_BYTES=(3L << 30)", "-mcmodel=medium", "-no-pie")),
        ("name", ("-pg",)),
    ],
)
def test_runs_as_natively(build, profiled, tmp_path, demand, flags):
    program = build("demanding.c", "-pthread", "-lm", *(flags or ["-static"]))
    native = subprocess.run([program, demand], capture_output=True, text=True, cwd=tmp_path)
    if native.returncode == UNAVAILABLE:
        pytest.skip("this machine refuses it natively too")
    profile, printed = profiled(program, demand)
    status = native.returncode if native.returncode >= 0 else 128 - native.returncode
    assert (profile.exit_status, printed, profile.untrusted) == (status, native.stdout, ())


def test_counts_equal_valgrinds(build, profiled):
    bare = ["-static", "-nostdlib", "-fno-math-errno", "-fno-stack-protector", "-ffreestanding", "-O2"]
    for kernel in ("integer", "x87", "vectors", "strings", "atomics"):
        program = build("kernels.c", *bare, f"-Wl,-e,{kernel}")
        ours, theirs = (
            profiled(program, engine=engine, analyses="itypes,ppm,reg,ilp", interval=997)[0].counts
            for engine in ("dynamorio", "valgrind")
        )
        assert {name: ours[name].tolist() for name in ours} == {name: theirs[name].tolist() for name in theirs}


# k1 has the bits 0, 2 and 7, and zmm1 the indices 0, 16, 32 and so on.
MASKS = """mov eax, 0x85; kmovw k1, eax; lea rbx, [buffer]; vmovdqu32 zmm1, [1f]; jmp 2f
    .balign 64; 1: .long 0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240; 2:"""


@needs_avx512
@pytest.mark.parametrize(
    ("instruction", "loads", "stores", "size"),
    [
        ("vmovdqu64 [rbx + 64], zmm17", 0, 1, 64),
        ("vaddps zmm0, zmm0, [rbx + 128]{1to16}", 1, 0, 4),
        ("vmovdqu16 zmm0{k1}, [rbx]", 3, 0, 6),
        ("vmovupd [rbx]{k1}, zmm20", 0, 3, 24),
        ("vpgatherdd zmm0{k1}, [rbx + 4 * zmm1]", 3, 0, 12),
        ("vgatherdpd ymm0{k1}, [rbx + 8 * xmm1]", 2, 0, 16),
        ("vpscatterdq [rbx + 8 * ymm1]{k1}, zmm30", 0, 3, 24),
    ],
)
def test_avx512_accesses(assemble, profiled, instruction, loads, stores, size):
    counts = profiled(assemble(MASKS + instruction), analyses=None, block_size=2)[0].whole_run_counts
    found = counts["loads"] - 1, counts["stores"], 2 * counts["data_blocks"] - 64, counts["trait_avx512"]
    assert found == (loads, stores, size, 3)


@needs_avx512
def test_a_prediction_says_that_the_code_is_avx512(assemble, profiled):
    profile, _ = profiled(assemble("mov ecx, 9999; 1: vpaddd zmm0, zmm1, zmm2; dec ecx; jnz 1b"), analyses=None)
    warnings = mica_phase.predict(profile, mica_phase.machines()[0].name).warnings
    assert any("33% of the instructions are AVX-512" in warning for warning in warnings)


@pytest.mark.parametrize("sample", [False, True])
def test_code_that_comes_and_goes_costs_no_thread_an_instruction(profiled, unsettling, sample):
    profile, _ = profiled(unsettling, "rewrite", 200, sample=sample, interval=100_000)
    assert (work_by(profile, "thread"), profile.complete) == ([800, 600_000, 600_000, 600_000], True)


@pytest.mark.parametrize("sample", [False, True])
def test_an_exit_while_threads_are_at_work(profiled, unsettling, sample):
    profile, _ = profiled(unsettling, "exit", sample=sample, interval=100_000)
    assert (work_by(profile, "thread")[0], profile.complete, profile.exit_status) == (600_000, True, 0)


def test_posix_spawn_reports_what_it_does_natively(profiled, unsettling, tmp_path):
    os.chmod(forbidden := shutil.copy("/bin/true", tmp_path), 0o644)
    (garbage := tmp_path / "garbage").write_text("no program")
    garbage.chmod(0o755)
    command = unsettling, "spawn", "/bin/false", tmp_path / "absent", forbidden, garbage, "/bin/true"
    profile, printed = profiled(*command)
    assert printed == subprocess.check_output(command, text=True)
    assert (profile.processes, profile.warnings) == (6, ())


def test_a_shell_survives_the_execs_of_its_vfork_children(profiled):
    profile, printed = profiled("dash", "-c", "/bin/true; /bin/true; /bin/true; echo done")
    assert (printed, profile.exit_status, profile.processes, profile.complete) == ("done\n", 0, 4, True)


def test_sampling_moves_no_library(profiled):
    """Predictors index their tables by address, so a move alone changed a predicted time by 4%."""
    addresses = [
        BlockVectors(profiled("true", sample=sample)[0].path).blocks["address"].tolist() for sample in (False, True)
    ]
    assert addresses[0] == addresses[1]


def test_fexecve_is_followed(build, profiled, unsettling):
    profile, _ = profiled(unsettling, "fexecve", build("processes.c", "-static"), 25)
    assert (work_by(profile, "process"), profile.complete) == ([25], True)


def test_a_set_user_id_program_runs_natively_and_is_named(profiled, tmp_path):
    os.chmod(program := shutil.copy("/usr/bin/env", tmp_path), 0o4755)
    command = "sh", "-c", f"{program}; exit 3"
    profile, printed = profiled(*command, env={"A": "1"})
    native = subprocess.run(command, env={"A": "1"}, cwd=tmp_path, capture_output=True, text=True)
    assert (printed, profile.exit_status, profile.complete) == (native.stdout, 3, False)
    assert ["env was not profiled" in warning for warning in profile.warnings] == [True]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_user_who_cannot_read_the_client_runs_natively_and_is_told(profiled, unsettling):
    profile, printed = profiled(unsettling, "drop", "/bin/echo", "hello")  # pytest's folders are private
    assert (printed, profile.exit_status) == ("hello\n", 0)
    assert ["out of its reach" in warning for warning in profile.warnings] == [True]


def test_it_is_the_default_once_it_has_passed_the_self_test(profiled):
    assert profiled("true", engine="auto")[0].facts.engine == "dynamorio"
    lines = []
    profiled("true", engine="auto", progress=lines.append)
    assert not any("self-test" in line for line in lines)
