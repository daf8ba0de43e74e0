"""What `profile` loads and when, which decides how long a short run takes."""

import json
import subprocess
import sys
import typing

import pytest
from command_line import run

import mica_phase
from mica_phase.cli import commands

# Runs the command line, and prints the modules that were loaded when the program started, and at the end.
_SCRIPT = """
import atexit, json, resource, sys
from mica_phase.cli import main

def note_start(event, arguments):
    if event == "subprocess.Popen":
        loaded.setdefault("start", list(sys.modules))

loaded = {}
sys.addaudithook(note_start)
atexit.register(lambda: print(json.dumps(loaded | {"end": list(sys.modules)})))
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv.pop(1)), resource.RLIM_INFINITY))
main()
"""


def modules_of_profiling(folder, *options, address_space=-1):
    command = [sys.executable, "-c", _SCRIPT, str(address_space), "profile", "--force", *options, "true"]
    printed = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    return {moment: set(modules) for moment, modules in json.loads(printed).items()}


@pytest.mark.parametrize("options", [[], ["--engine", "valgrind"], ["--analyses", "predict"]])
def test_the_program_starts_before_numpy_is_loaded(tmp_path, options):
    modules_of_profiling(tmp_path, *options)  # the first run may build and test an engine
    assert not {"numpy", "h5py"} & modules_of_profiling(tmp_path, *options)["start"]


def test_the_annotations_of_profile_can_be_evaluated():
    assert typing.get_type_hints(mica_phase.profile)["return"] is mica_phase.Profile


def test_with_little_address_space_the_libraries_are_loaded_first(tmp_path):
    loaded = modules_of_profiling(tmp_path, "--engine", "valgrind", address_space=1 << 40)
    assert {"numpy", "h5py"} <= loaded["start"]


def test_a_plain_run_loads_nothing_that_it_does_not_use(tmp_path):
    unused = {"numpy.ma", "rich", "pandas", "capstone", "mica_phase.cli.predict", "mica_phase.capture.served_run"}
    assert not unused & modules_of_profiling(tmp_path, "--engine", "valgrind")["end"]


@pytest.mark.parametrize("value", [None, "20"])
def test_our_setting_for_openblas_reaches_no_command_of_the_user(tmp_path, monkeypatch, value):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    if value:
        monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", value)
    note = "echo ${OPENBLAS_THREAD_TIMEOUT-None} >> seen"
    options = ["--engine", "valgrind", "--measure", "--repeats", "1", "--prepare", note]
    assert run("profile", *options, "sh", "-c", note, cwd=tmp_path).returncode == 0
    seen = (tmp_path / "seen").read_text().split()
    assert len(seen) >= 3
    assert set(seen) == {str(value)}


def test_each_command_is_listed_under_its_name_with_its_options_once():
    for name in commands.commands:
        assert commands.commands[name].name == name
        options = [option.name for option in commands.commands[name].params]
        assert len(options) == len(set(options))
