"""A model reads profiles of the instruction set that it was trained on, and no others."""

import json
from dataclasses import replace

import pytest

import mica_phase
from mica_phase import MicaPhaseError


def as_aarch64(path):
    profile = mica_phase.open_profile(path)
    return replace(profile, run={**profile.run, "isa": "aarch64"})


@pytest.fixture
def table(measured, tmp_path):
    rows = [f"{machine},{path.stem},{rate}" for path in measured[:3] for machine, rate in (("a", 1), ("b", 2))]
    (tmp_path / "lab.csv").write_text("\n".join(["machine,workload,rate", *rows]))
    return tmp_path / "lab.csv"


@pytest.mark.parametrize("machine", ["amd-epyc-f25-m1", "c7i.large"])
def test_a_model_that_names_no_instruction_set_is_of_x86_64(measured, machine):
    assert mica_phase.predict(measured[0], machine).seconds > 0
    with pytest.raises(MicaPhaseError, match=r"profile of aarch64 code, (not of x86_64 code|which an x86-64 machine)"):
        mica_phase.predict(as_aarch64(measured[0]), machine)


def test_a_model_keeps_the_instruction_set_of_its_profiles(measured):
    trained = mica_phase.train(map(as_aarch64, measured[:3]), "fast", model="linear")
    assert json.loads(trained.path.read_text())["isa"] == "aarch64"
    assert mica_phase.predict(as_aarch64(measured[3]), "fast").seconds > 0
    with pytest.raises(MicaPhaseError, match="profile of x86_64 code, not of aarch64 code"):
        mica_phase.predict(measured[3], "fast")


def test_so_does_a_model_of_scores(measured, table):
    mica_phase.train_scores(table, map(as_aarch64, measured[:3]))
    assert mica_phase.rank(as_aarch64(measured[3]), table="lab").machines[0].name == "b"
    with pytest.raises(MicaPhaseError, match="profile of x86_64 code, not of aarch64 code"):
        mica_phase.rank(measured[3], table="lab")


def test_no_model_is_trained_on_two_instruction_sets(measured, table):
    mixed = [*measured[:2], as_aarch64(measured[2])]
    message = r"c\.h5 cannot be used with .*a\.h5: it is a profile of aarch64 code"
    with pytest.raises(MicaPhaseError, match=message):
        mica_phase.train(mixed, "fast")
    with pytest.raises(MicaPhaseError, match=message):
        mica_phase.train_scores(table, mixed)
