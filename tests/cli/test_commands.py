"""The command line: its JSON and CSV contract, and one line for each thing that goes wrong."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from command_line import refusal, run
from folders import ROOT

import mica_phase


@pytest.fixture
def copy(measured, tmp_path):
    return Path(shutil.copy(measured[0], tmp_path / "copy.h5"))


def test_the_program_keeps_its_output_and_exit_status(tmp_path):
    result = run("profile", "-q", "sh", "-c", "echo out; echo err >&2; exit 7", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (7, "out\n", "err\n")
    assert [path.name for path in tmp_path.iterdir()] == ["sh.h5"]


def test_show_and_export_keep_the_contract(copy):
    shown = json.loads(run("show", copy, "--json").stdout)
    assert (shown["threads"], shown["processes"], shown["complete"]) == (1, 1, True)
    assert shown["isa"] == "x86_64"
    assert shown["measurements"]["fast"].keys() >= {"source", "seconds", "ipc", "coverage"}
    rows = list(csv.DictReader(io.StringIO(run("export", copy, "--format", "csv").stdout)))
    machines = ["ipc.fast", "segment.fast", "ipc.slow", "segment.slow"]
    assert list(rows[0]) == [
        "process",
        "thread",
        "interval",
        "start",
        "instructions",
        *shown["characteristics"],
        *machines,
    ]
    assert (len(rows), sum(int(row["instructions"]) for row in rows)) == (shown["intervals"], shown["instructions"])
    loads = sum(float(row["mix_load"]) * int(row["instructions"]) for row in rows)
    assert loads / shown["instructions"] == pytest.approx(shown["characteristics"]["mix_load"])
    assert [row["segment.slow"] for row in rows[4:6]] == ["0", "1"]
    assert "reuse_far" in run("show", copy, "--all").stdout


@pytest.mark.parametrize(("stored", "shown"), [("aarch64", "aarch64"), (None, "x86_64")])
def test_show_names_the_instruction_set(copy, stored, shown):
    """A profile that names none is from a release that knew only x86-64."""
    with h5py.File(copy, "r+") as file:
        facts = json.loads(file.attrs["run"])
        facts.pop("isa", None)
        if stored:
            facts["isa"] = stored
        file.attrs["run"] = json.dumps(facts)
    assert json.loads(run("show", copy, "--json").stdout)["isa"] == shown
    assert f"{shown} instruction set" in run("show", copy).stdout


def test_an_interval_without_a_label_has_empty_cells(copy):
    with h5py.File(copy, "r+") as file:
        file["measurements/fast/intervals/segment"][1] = -1
    table = io.StringIO()
    mica_phase.export(copy, table)
    row = list(csv.DictReader(io.StringIO(table.getvalue())))[1]
    assert (row["ipc.fast"], row["segment.fast"]) == ("", "")


def test_train_machines_predict_and_evaluate_keep_the_contract(measured):
    for machine in ("fast", "slow"):
        assert run("train", "--machine", machine, "--model", "linear", *measured[:4]).returncode == 0
    assert [entry["name"] for entry in json.loads(run("machines", "imaginary", "--json").stdout)["machines"]] == [
        "fast",
        "slow",
    ]
    one = json.loads(run("predict", measured[-1], "--machine", "fast", "--json").stdout)
    assert one.keys() >= {"machine", "seconds", "low", "high", "ipc", "intervals", "warnings"}
    assert len([entry["ipc"] for entry in one["intervals"]]) == len(mica_phase.open_profile(measured[-1]))
    both = ("predict", measured[-1], "--machine", "fast", "--machine", "slow")
    assert json.loads(run(*both, "--json").stdout)[0] == one
    assert all(word in run(*both).stdout for word in ("slow", "90% range", "baseline", "IPC over time"))
    evaluation = ("evaluate", "--machine", "fast", "--model", "linear", *measured[:4])
    models = json.loads(run(*evaluation, "--json").stdout)["models"]
    assert all(errors.keys() >= {"run_error", "interval_error", "range_coverage"} for errors in models.values())
    assert "constant (baseline)" in run(*evaluation).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--force", "-o", "copy.h5", "--", "no-such-program"], "not found"),
        (["-o", "copy.h5", "--", "true"], "--force"),
        (["-o", "no/folder.h5", "--", "true"], "no such folder"),
        (["-o", "/proc/out.h5", "--", "true"], "cannot write"),
        (["-o", ".", "--", "true"], "is a folder"),
        (["--force", "-o", "copy.h5", "--interval", "ten", "--", "true"], "whole number"),
        (["--force", "-o", "copy.h5", "--interval", "0", "--", "true"], "at least 1"),
        (["--force", "-o", "copy.h5", "--analyses", "ipl", "--", "true"], "choose from itypes"),
        (["--force", "-o", "copy.h5", "--skip", "1G", "--", "true"], "beyond the end"),
        (["--force", "-o", "copy.h5", "--measure", "--machine", "../x", "--", "true"], "cannot name a machine"),
        (["--force", "-o", "copy.h5", "--machine", "x", "--", "true"], "only with --measure"),
        (["--force", "-o", "copy.h5", "--trace", "absent.tsv"], "cannot read the trace"),
        (["--force", "-o", "copy.h5"], "either a program"),
    ],
)
def test_a_profile_that_cannot_be_made_harms_no_file(copy, arguments, cause):
    before = copy.read_bytes()
    assert cause in refusal("profile", *arguments, cwd=copy.parent)
    assert copy.read_bytes() == before
    assert list(copy.parent.iterdir()) == [copy]


def _set_version(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


def _link_elsewhere(path):
    with h5py.File(path, "r+") as file:
        del file["counts"]
        file["counts"] = h5py.ExternalLink("other.h5", "/counts")


def _claim_terabytes(path):
    with h5py.File(path, "r+") as file:
        del file["intervals/process"]
        file.create_dataset("intervals/process", (10**12,), "i8", chunks=(1024,))


BAD_FILES = {
    "absent": (Path.unlink, "no such file"),
    "text": (lambda path: path.write_text("a,b\n"), "not a mica-phase profile"),
    "other HDF5": (lambda path: h5py.File(path, "w").close(), "not a mica-phase profile"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    "newer": (_set_version, "newer version"),
    "external link": (_link_elsewhere, "link"),
    "huge": (_claim_terabytes, "claims more data"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_file_that_is_no_profile_gets_one_line(copy, kind):
    spoil, cause = BAD_FILES[kind]
    spoil(copy)
    before = copy.exists() and copy.read_bytes()
    assert cause in refusal("show", copy)
    for call in (lambda: mica_phase.measure(copy, ["true"]), lambda: mica_phase.predict(copy, "any")):
        with pytest.raises(mica_phase.MicaPhaseError, match=cause):
            call()
    assert (copy.exists() and copy.read_bytes()) == before


def test_export_replaces_nothing_unasked(copy):
    table = copy.with_suffix(".csv")
    table.write_text("mine")
    assert "--force" in refusal("export", copy, "-o", table)
    assert "the profile itself" in refusal("export", copy, "-o", copy, "--force")
    assert table.read_text() == "mine"


def test_users_text_stays_text(tmp_path):
    mica_phase.profile(["true", "[bold]x[/red]", "\x1b[2J", "\udcff"], tmp_path / "a.h5")
    shown = run("show", tmp_path / "a.h5").stdout
    assert "[bold]x[/red]" in shown
    assert "\x1b" not in shown


def test_help_loads_no_heavy_library():
    script = """
import sys
from mica_phase.cli import commands

list(commands.commands.values())
print(*{'numpy', 'h5py', 'rich', 'lightgbm', 'sklearn'} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_every_public_name_exists():
    assert all(getattr(mica_phase, name).__name__ == name for name in mica_phase.__all__)


def test_doctor_passes_its_self_test():
    result = run("doctor", "--self-test", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (0, True)
    assert sum(check["name"].startswith("valgrind: ") for check in report["checks"]) >= 5
    assert Path(run("doctor", "--include-dir").stdout.strip(), "mica_phase.h").is_file()


def test_without_the_front_end_the_package_to_add_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("DYNAMORIO_HOME", raising=False)
    monkeypatch.setattr("mica_phase.capture.engines.valgrind.launcher_path", lambda: tmp_path / "launcher")
    with pytest.raises(mica_phase.MicaPhaseError, match="apt install valgrind"):
        mica_phase.profile(["true"], tmp_path / "a.h5")


def test_the_column_reference_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    import column_table

    assert column_table.PAGE.read_text() == column_table.page()
