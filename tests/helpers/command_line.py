"""Runs `mica-phase` as a user does."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# These start other programs, so they get a new interpreter. So do all commands of the manual, in test_docs.py.
_STARTING_PROGRAMS = ("profile", "measure", "calibrate", "campaign", "doctor")
# For the rest, loading libraries would take far longer than the command. They are forked from a process that has them.
_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(
    [
        *("mica_phase.cli", "mica_phase.reporting.writing", "mica_phase.insight.comparison", "rich.table"),
        *("sklearn.cluster", "scipy.optimize", "pandas", "bs4.dammit"),
    ]
)


def run(*arguments, cwd=None):
    words = list(map(str, arguments))
    if words and words[0] in _STARTING_PROGRAMS:
        command = [sys.executable, "-m", "mica_phase", *words]
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, cwd=cwd)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _FORKING.Process(target=_run_forked, args=(words, cwd or os.getcwd(), dict(os.environ), outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in outputs))


def _run_forked(words, cwd, environment, outputs):
    from mica_phase.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["mica-phase", *words]
    main()


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode != 0
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
