"""However a run is cut short, its finished rows can be read and nothing keeps running."""

import runpy
import signal
import subprocess
import sys

import pytest
from folders import ROOT

import mica_phase
from mica_phase.capture.engines.valgrind import ValgrindInstallation
from mica_phase.capture.recording import Recording

# The size limit is set once the program has started, so that it does not apply to the shared memory.
PROFILER = """
import mica_phase, resource, sys
def limit_file_size(status):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    mica_phase.profile(sys.argv[3:], "run.h5", engine=sys.argv[1], interval=5000, progress=limit_file_size)
except mica_phase.MicaPhaseError as error:
    sys.exit(str(error))
"""


def start(engine, folder, largest_file, *command):
    """The pipes reach their end only when every process of the run is gone."""
    return subprocess.Popen(
        [sys.executable, "-c", PROFILER, engine, str(largest_file), *command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_one_process_is_killed(tmp_path):
    experiment = runpy.run_path(str(ROOT / "experiments" / "kill_test.py"))
    assert [trial.problem for trial in experiment["run_trials"](3, tmp_path)] == [None] * 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt(build, engine, tmp_path, number):
    with start(engine, tmp_path, 2**40, build("processes.c", "-static"), "5000", "fork", "ready", "pause") as profiler:
        assert profiler.stdout.readline() == "ready\n"
        profiler.send_signal(number)
        profiler.communicate(timeout=60)
    profile = mica_phase.open_profile(tmp_path / "run.h5")
    assert (profiler.returncode, profile.complete) == (-number, False)
    assert profile.whole_run_counts["trait_float_divide"] == 5000
    assert [path.name for path in tmp_path.iterdir()] == ["run.h5"]


def test_killed_profiler_leaves_no_sleeping_child(build, engine, tmp_path):
    script = (
        "import mica_phase, os, sys\n"
        "def die(status): 'waiting for' in status and os.kill(os.getpid(), 9)\n"
        "mica_phase.profile(sys.argv[2:], 'run.h5', engine=sys.argv[1], progress=die)"
    )
    command = [sys.executable, "-c", script, engine, build("processes.c", "-static"), "abandon", "sleep"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60).returncode == -signal.SIGKILL
    assert not mica_phase.open_profile(tmp_path / "run.h5").complete


def test_disk_fills(build, engine, tmp_path):
    with start(engine, tmp_path, 200_000, build("processes.c", "-static"), str(10**12)) as profiler:
        (message,) = profiler.communicate(timeout=60)[1].splitlines()
    assert "make room" in message
    profile = mica_phase.open_profile(tmp_path / "run.h5")
    assert (set(profile.intervals["instructions"]), profile.complete) == ({5000}, False)


def test_an_interruption_while_the_engine_starts_is_not_its_failure(tmp_path, monkeypatch):
    # This stands for an engine that is slow to start.
    monkeypatch.setattr(ValgrindInstallation, "wrapper", lambda *_: ["/bin/sh", "-c", "exec sleep 60"])
    monkeypatch.setattr(Recording, "load_next_library", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        mica_phase.profile(["true"], tmp_path / "a.h5", engine="valgrind")
    assert not list(tmp_path.iterdir())
