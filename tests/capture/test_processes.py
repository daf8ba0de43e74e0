"""Children, regions, and programs that hide or misbehave. Work is counted in `fsqrt`, which libc never runs."""

import os
import subprocess

import numpy as np
import pytest

from mica_phase import MicaPhaseError


def work_by_process(profile):
    work = np.bincount(profile.intervals["process"], profile.counts["trait_float_divide"])
    assert (profile.exit_status, profile.complete) == (0, True)
    return work.astype(int).tolist()


@pytest.mark.parametrize(
    ("steps", "work"),
    [
        ("100 fork 20 exec 3", [100, 23]),
        ("1 fork 2 fork 3 fork 4", [1, 2, 3, 4]),
        ("100 fail-exec 20", [120]),
        ("100 spawn 20", [120, 7]),
        ("100 detach 20 exec 3", [100, 23]),
        ("100 close chdir clearenv 20 exec 3 fork 4", [123, 4]),
    ],
)
def test_nothing_is_lost_or_counted_twice(build, run_profile, steps, work):
    assert work_by_process(run_profile(build("processes.c", "-static"), *steps.split(), interval=5000)) == work


@pytest.mark.parametrize(("script", "work"), [("$0 5; exec $0 60", [5, 60]), ("$0 5 | $0 60", [0, 5, 60])])
def test_shell(build, run_profile, script, work):
    assert sorted(work_by_process(run_profile("sh", "-c", script, build("processes.c", "-static")))) == work


def test_script(build, run_profile, tmp_path):
    (script := tmp_path / "my script").write_text(f"#!/bin/sh\nexec {build('processes.c', '-static')} $1\n")
    script.chmod(0o755)
    assert work_by_process(run_profile(script, 9)) == [9]


@pytest.mark.parametrize(("place", "value", "cause"), [(4, 1, "32-bit"), (18, 21, "another architecture")])
def test_foreign_program(assemble, run_profile, tmp_path, place, value, cause):
    content = bytearray(assemble("").read_bytes())
    content[place] = value
    (program := tmp_path / "foreign").write_bytes(content)
    program.chmod(0o755)
    with pytest.raises(MicaPhaseError, match=rf"^[^\n]*{cause}[^\n]*$"):
        run_profile(program)


def test_missing_program(run_profile, tmp_path):
    with pytest.raises(MicaPhaseError, match="not found"):
        run_profile(tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_missing_loader(build, run_profile):
    with pytest.raises(MicaPhaseError, match=r"^[^\n]*(could not start|cannot run)[^\n]*$"):
        run_profile(build("mirror.c", "-Wl,--dynamic-linker=/absent/ld.so"))


def test_exceptions_longjmp_and_signals(build, run_profile):
    assert work_by_process(run_profile(build("unwinding.cpp"))) == [400]


def test_library_replaced_at_the_same_address(build, run_profile):
    bodies = ("fld1; fsqrt; fstp %st(0)", "fld1; fchs; fstp %st(0)")
    roots, signs = (build("plugins.c", "-shared", "-fPIC", f'-DBODY="{body}"') for body in bodies)
    assert work_by_process(run_profile(build("plugins.c"), roots, signs, signs, roots, signs)) == [200]


@pytest.mark.parametrize(
    ("steps", "options", "work"),
    [
        ("1 start 20 stop 300 start 4000 stop 50000", {}, [4020]),
        ("1 start 20 fork 300 exec 4000 stop 50000", {}, [20, 4300]),
        ("1 start 20 stop 300", {"regions": False}, [321]),
    ],
)
def test_region_marks(build, run_profile, steps, options, work):
    assert work_by_process(run_profile(build("processes.c", "-DMARKS"), *steps.split(), **options)) == work


def test_region_that_never_starts(build, run_profile):
    with pytest.raises(MicaPhaseError, match="MICA_PHASE_START"):
        run_profile(build("processes.c", "-DMARKS"), 5)


def test_same_program_twice(build, run_profile):
    first, second = (run_profile(build("unwinding.cpp"), interval=500_000) for _ in range(2))
    assert {name: values.tolist() for name, values in first.counts.items()} == {
        name: values.tolist() for name, values in second.counts.items()
    }


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        (["mirror", "two words", "", "--tool=none"], {}),
        (["mirror"], {"LD_PRELOAD": "libm.so.6", "EMPTY": ""}),
        (["mirror"], {"VALGRIND_OPTS": "--nonsense"}),
        (["env", "-i", "A=1", "./mirror"], {}),
        (["env", "mirror"], {"LD_LIBRARY_PATH": "/opt:/srv", "LD_PRELOAD": ""}),
        (["bash", "-c", "exec -a a-name-that-is-longer-than-the-path ./mirror"], {}),
    ],
)
def test_program_sees_what_it_sees_natively(build, run_profile, tmp_path, command, variables):
    folder = build("mirror.c").parent
    options = {"cwd": folder, "env": {"PATH": f"{folder}:{os.defpath}"} | variables}
    native = subprocess.run(command, input=b"some input", capture_output=True, close_fds=False, **options)
    given, out, errors = (tmp_path / name for name in ("in", "out", "errors"))
    given.write_bytes(b"some input")
    with given.open() as stdin, out.open("w") as stdout, errors.open("w") as stderr:
        profile = run_profile(*command, stdin=stdin, stdout=stdout, stderr=stderr, **options)
    assert out.read_text().splitlines() == native.stdout.decode().splitlines()
    assert (errors.read_bytes(), profile.exit_status) == (native.stderr, 42)
