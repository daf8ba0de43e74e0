"""`calibrate` on a suite of four tiny programs."""

import shutil
from dataclasses import replace
from functools import partial

import pytest

import mica_phase
from mica_phase.models.calibrated.kept_runs import kept_paths
from mica_phase.models.calibrated.kinds import linear
from mica_phase.models.calibrated.model_file import read_model
from mica_phase.models.common.catalogue import MACHINE_MODELS
from mica_phase.suite.workload import Family
from mica_phase.workflows import calibration


@pytest.fixture(autouse=True)
def tiny_suite(build, tmp_path, monkeypatch):
    workloads = []
    for name, mix in {"a": "90", "b": "0 90", "c": "0 0 90", "d": "40 40"}.items():
        program = shutil.copy(build("behaviours.c", "-static"), tmp_path / name)
        workloads.append(Family(name, "gcc").workload(name, f"'{program}' {mix}", quick=True))
    workloads.append(Family("absent", "its-package").workload("absent", "no-such-program", quick=True))
    workloads.append(Family("failing", "coreutils").workload("failing", "false", quick=True))
    monkeypatch.setattr(calibration, "WORKLOADS", workloads)
    monkeypatch.setattr(calibration, "SET_ASIDE", ("d",))
    effort = calibration.Effort(uncrowded_runs=1, most_passes=2, seconds=60, wait_seconds=0)
    monkeypatch.setattr(calibration, "_QUICK", effort)


def test_it_resumes_and_says_what_it_skipped():
    def interrupt(message):
        if "profiling: c " in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mica_phase.calibrate("here", quick=True, progress=interrupt)
    first = mica_phase.open_profile(calibration.suite_folder() / "a.h5").facts
    messages = []
    machine = mica_phase.calibrate("here", quick=True, progress=messages.append)

    assert mica_phase.open_profile(calibration.suite_folder() / "a.h5").facts == first
    assert (machine.name, machine.programs) == ("here", 3)
    assert "apt install its-package" in machine.warnings[0]
    assert "skipped failing: it exited with status 1" in machine.warnings[1]
    assert {message[:6] for message in messages} == {"step 1", "step 2", "step 3"}
    result = mica_phase.evaluate(machine="here", models=["linear"])
    assert [program["name"] for program in result["programs"] if program["set_aside"]] == ["d"]
    with pytest.raises(mica_phase.MicaPhaseError, match="--force"):
        mica_phase.calibrate("here", quick=True)


def test_evaluating_before_calibrating_says_what_to_do():
    with pytest.raises(mica_phase.MicaPhaseError, match="calibrate --machine here"):
        mica_phase.evaluate(machine="here")


def test_programs_that_were_kept_get_a_kept_machine_as_a_base(monkeypatch):
    kept_names = dict(zip("abc", ("gzip", "xz", "bc"), strict=True))
    workloads = [replace(workload, name=kept_names[workload.name]) for workload in calibration.WORKLOADS[:3]]
    monkeypatch.setattr(calibration, "WORKLOADS", workloads)
    monkeypatch.setattr(calibration, "_USUAL", calibration._QUICK)
    monkeypatch.setattr(calibration, "train_measured", partial(calibration.train_measured, model="linear"))
    monkeypatch.setattr(linear, "_PENALTIES", linear._PENALTIES[:1])  # tuning on the kept runs is most of the time
    machine = mica_phase.calibrate("here")

    model = read_model(machine.path)
    assert machine.programs == 3
    assert model.card.base_machine in kept_paths()  # which one depends on the times here; test_transfer.py tests that
    shipped = read_model(MACHINE_MODELS.shipped_paths()[model.card.base_machine])
    assert {"a", "redis"} <= set(model.card.families)
    assert model.ranges.terms.keys() == shipped.ranges.terms.keys()
    assert mica_phase.predict(calibration.suite_folder() / "gzip.h5", "here").seconds > 0


def test_quick_and_full_exclude_each_other():
    with pytest.raises(mica_phase.MicaPhaseError, match="give one of them"):
        mica_phase.calibrate("here", quick=True, full=True)


def test_a_profile_that_lacks_counts_is_not_reused():
    task = calibration.suite_task(calibration.WORKLOADS[0], "valgrind", ["itypes"])
    with calibration.local_pool() as pool:
        assert not calibration.profile_all(pool, [task], lambda status: None)
    assert calibration._reusable_profile(task, ["itypes"])
    assert not calibration._reusable_profile(task, ["itypes", "stalls"])
