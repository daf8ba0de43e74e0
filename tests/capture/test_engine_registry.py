"""An engine takes one file and one line in the registry."""

import json
import subprocess
import sys

import pytest
from extended_package import extend_package

import mica_phase
from mica_phase.capture.engines import BUILT_IN_ENGINE, ENGINES
from mica_phase.capture.outcome import Incident, Judge
from mica_phase.system.installation import built_folder

# It borrows Valgrind's front end, and differs in everything that its record says.
TOY_ENGINE = """
from .record import Engine
from .valgrind import ValgrindInstallation

ENGINE = Engine(
    name="toy",
    find=ValgrindInstallation,
    complaint_pattern="toy broke",
    hidden_features=frozenset({"sse2", "no_such_feature"}),
    check_file=lambda path: "the toy dislikes this" if path.endswith("/fork") else None,
)
"""


@pytest.fixture(scope="module")
def run_with_toy(tmp_path_factory):
    """Runs a command in a copy of the package that has one more engine."""
    return extend_package(
        tmp_path_factory.mktemp("package"),
        module="capture/engines/toy.py",
        source=TOY_ENGINE,
        registry="capture/engines/__init__.py",
        after='"pin:ENGINE",',
        entry='"toy": "toy:ENGINE"',
    )


@pytest.mark.parametrize("command", ["profile", "calibrate"])
def test_a_new_engine_is_offered(run_with_toy, command):
    assert "|toy" in run_with_toy(command, "--help")


def test_a_new_engine_profiles_as_its_record_says(run_with_toy, tmp_path):
    run_with_toy("profile", "--engine", "toy", "-o", tmp_path / "toy.h5", "--", built_folder() / "selftest" / "fork")
    facts = mica_phase.open_profile(tmp_path / "toy.h5").facts
    assert (facts.engine, facts.hidden_features, facts.untrusted) == ("toy", ["sse2"], ["the toy dislikes this"])


def test_doctor_tries_a_new_engine(run_with_toy):
    checks = {check["name"]: check for check in json.loads(run_with_toy("doctor", "--json"))["checks"]}
    assert checks["toy engine"]["detail"] == "profiles a program; hides sse2 from it"
    assert not checks[f"{BUILT_IN_ENGINE} engine"]["required"]


@pytest.mark.parametrize("name", ENGINES)
def test_a_record_has_the_name_that_it_is_registered_under(name):
    assert ENGINES[name].name == name


def test_the_command_line_loads_no_engine():
    script = """
import sys
from mica_phase.cli import commands

list(commands.commands.values())
print(*(name for name in sys.modules if '.engines.' in name))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "mica_phase.capture.engines.record"
    ]


def test_valgrinds_complaint_is_found_without_the_process_id():
    log = "==12== Warning: harmless\n--12-- valgrind: the 'impossible' happened:\n\0==12== EXEC FAILED: no recovery\n"
    assert ENGINES["valgrind"].complaint(log) == "valgrind: the 'impossible' happened: EXEC FAILED: no recovery"


@pytest.mark.parametrize("name", ENGINES)
def test_a_limit_that_the_record_lacks_means_an_overwritten_stream(name):
    incident = Incident("garbage", b"/bin/app", number=0, code=b"")
    outcome = Judge(ENGINES[name], log="", return_code=0).judge_run([incident], instructions=1, executed_files=[])
    assert not outcome.complete
    assert outcome.untrusted == ["/bin/app has overwritten the event stream; check it for wild stores"]
