"""The shipped model of cloud machines: names, filters, prices, and what its seconds rest on."""

import json
import shutil
import statistics
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from command_line import refusal, run

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.models.calibrated.loading import load_measured
from mica_phase.models.calibrated.model_file import read_model
from mica_phase.models.calibrated.training import train_measured
from mica_phase.models.common.catalogue import MACHINE_MODELS
from mica_phase.models.scored.catalogue import find_table
from mica_phase.models.scored.probes import run_probes
from mica_phase.schema.features import FEATURES
from mica_phase.store.header import update_run_facts
from mica_phase.store.measurement import store_measurement


@pytest.fixture
def program(measured):
    return measured[0]


def measured_on(program, folder, seconds, **host):
    profile = mica_phase.open_profile(shutil.copy(program, folder))
    store_measurement(profile.path, replace(profile.measurements["fast"], seconds=seconds, host=host), {})
    return profile.path


def test_rank_lists_every_machine_with_its_credit(program):
    ranking = json.loads(run("rank", program, "--json").stdout)
    speeds = [machine["speed"] for machine in ranking["machines"]]
    assert len(speeds) == 506
    assert speeds == sorted(speeds, reverse=True)
    assert statistics.median(speeds) == pytest.approx(1, abs=1e-3)
    assert all(machine["low"] < machine["speed"] < machine["high"] for machine in ranking["machines"])
    assert "Spare Cores" in ranking["credit"]
    assert "Most like" in run("rank", program).stdout


def test_filters_choose_machines_and_leave_their_speeds(program):
    every = {machine.name: machine.speed for machine in mica_phase.rank(program).machines}
    some = mica_phase.rank(program, vendor="AWS", architecture="aarch64", pattern="c7g*").machines
    assert {machine.family for machine in some} == {"c7g", "c7gd", "c7gn", "hpc7g"}
    assert all(machine.speed == every[machine.name] for machine in some)
    assert "choose from alicloud, aws" in refusal("rank", program, "--vendor", "nobody")


def test_a_program_with_many_system_calls_gets_no_wild_speeds(assemble, tmp_path):
    calls = assemble("mov ebx, 20000\n1: mov eax, 110\nsyscall\n.rept 200\nadd rdx, [rsp]\n.endr\ndec ebx\njnz 1b")
    profile = mica_phase.profile([calls], tmp_path / "calls.h5")
    assert all(mica_phase.predict(profile, name).system_seconds for name in ("amd-epyc-f25-m1", "amd-epyc-f26-m2"))
    machines = mica_phase.rank(profile).machines
    assert all(1 / 2 < machine.speed / machine.baseline_speed < 2 for machine in machines)


def test_borrowed_scores_widen_the_range(program):
    def width(machines):
        return statistics.median(machine.high / machine.low for machine in machines)

    machines = mica_phase.rank(program, pattern="EPYC 7T83").machines
    assert width(m for m in machines if m.borrows_from) > width(m for m in machines if not m.borrows_from)


def test_prices_rank_by_the_cost_of_one_run(program, tmp_path):
    (prices := tmp_path / "prices.csv").write_text(
        "Instance;Price\nc7g.large;0,07\nc7g.xlarge;0,14\nc7a.large;7\nx;1\n"
    )
    ranking = mica_phase.rank(program, prices=prices)
    cheap, dear = ranking.machines
    assert (cheap.instance, cheap.relative_cost, dear.instance) == ("c7g.large", 1, "c7a.large")
    assert dear.relative_cost == pytest.approx(100 * cheap.speed / dear.speed)
    assert cheap.cost == pytest.approx(mica_phase.predict(program, "c7g.large").seconds * 0.07 / 3600)
    assert any("not throughput under load" in warning for warning in ranking.warnings)


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        ("c7g.large", "aws/c7g/neoverse-v1"),
        ("C7G", "aws/c7g/neoverse-v1"),
        ("aws/c7g/neoverse-v1", "aws/c7g/neoverse-v1"),
        ("Graviton3", "Neoverse-V1"),
        ("epyc 9r14", "AMD EPYC 9R14"),
        ("Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz", "Intel Xeon Platinum 8375C @ 2.90GHz"),
    ],
)
def test_a_machine_goes_by_instance_family_or_cpu(program, name, machine):
    assert mica_phase.predict(program, name).machine == machine


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("c5", "ambiguous; choose from alicloud/c5/.*aws/c5/"),
        ("epyc", "ambiguous.* more"),
        ("c7g.lrage", "c7g.large"),
        ("graviton", "Graviton2"),
    ],
)
def test_other_names_get_the_choices(program, name, message):
    with pytest.raises(MicaPhaseError, match=message):
        mica_phase.predict(program, name)


def test_a_prediction_says_what_it_rests_on_and_where_it_is_weak(program):
    prediction = json.loads(run("predict", program, "--machine", "c7g.large", "--json").stdout)
    assert prediction["low"] < prediction["seconds"] < prediction["high"]
    assert prediction["ipc"] is None
    assert prediction["intervals"][0] == {"ipc": None}
    assert "shipped model" in prediction["basis"]
    assert all(words in " ".join(prediction["warnings"]) for words in ("arm64", "no place among"))
    assert "rest on the shipped model" in run("predict", program, "--machine", "c7g.large").stdout


@pytest.mark.parametrize(
    "host",
    [
        {"cpu": "AMD EPYC 7R13 48-Core Processor"},
        {"cpu": "AMD EPYC", "vendor": "AuthenticAMD", "family": "25", "model": "1"},
    ],
)
def test_a_measurement_on_a_scored_cpu_sets_the_seconds(program, tmp_path, host):
    prediction = mica_phase.predict(measured_on(program, tmp_path, 100, **host), "EPYC 7R13")
    assert prediction.basis == "the profile's measurement on fast, placed by its CPU model"
    assert prediction.seconds == pytest.approx(100, rel=0.15)


def test_calibration_places_a_cpu_that_has_no_scores(measured, tmp_path):
    median = find_table(None).probes.median_rates
    path = measured_on(measured[0], tmp_path, 100, cpu="Imaginary CPU")
    seconds = []
    for factor in (1, 1.3):
        probes = {name: factor * rate for name, rate in median.items()}
        train_measured(load_measured(measured[:3], "fast"), probes, force=True)
        prediction = mica_phase.predict(path, "c7g.large")
        assert "`calibrate` ran there" in prediction.basis
        seconds.append(prediction.seconds * prediction.speed)
    assert seconds[0] == pytest.approx(100, rel=0.25)
    assert seconds[1] > 1.1 * seconds[0]


def test_the_probes_are_workloads_that_the_model_knows():
    rates = run_probes(b"to be or not to be " * 1000)
    assert len(rates) >= 6
    assert rates.keys() <= find_table(None).probes.median_rates.keys()


def test_a_profile_that_is_not_to_be_trusted_says_so_first_everywhere(program, tmp_path):
    path, cause = Path(shutil.copy(program, tmp_path)), "the engine ignores rounding modes"
    facts = mica_phase.open_profile(path).facts
    update_run_facts(path, msgspec.structs.replace(facts, untrusted=[cause], warnings=[cause]))
    results = [mica_phase.rank(path), mica_phase.phases(path)]
    results += [*(mica_phase.predict(path, name) for name in ("c7g.large", "amd-epyc-f25-m1"))]
    for result in results:
        assert [cause in warning for warning in result.warnings].count(True) == 1
        assert result.warnings[0].startswith("do not trust this result")
    assert cause in mica_phase.export(path, tmp_path / "out.csv")[0]
    assert "NOT TO BE TRUSTED" in run("show", path).stdout


def test_no_shipped_card_gives_the_coverage_of_the_folds_that_set_its_range():
    cards = [json.loads(machine.path.read_text())["card"] for machine in mica_phase.machines()]
    assert {errors["range_coverage"] for card in cards for errors in card["errors"].values()} == {None}


def test_the_analyses_for_predicting_give_every_prediction_and_none_is_spare(staged):
    full, short = staged("ms"), staged("ms", analyses="predict")
    assert set(short.settings.analyses) < set(full.settings.analyses)
    for machine in (*(each.name for each in mica_phase.machines()), "c7g.large"):
        expected, found = (mica_phase.predict(profile, machine) for profile in (full, short))
        assert (found.seconds, found.warnings) == (pytest.approx(expected.seconds, rel=1e-3), expected.warnings)
    models = [find_table(None), *map(read_model, MACHINE_MODELS.shipped_paths().values())]
    read = {analysis for model in models for name in model.inputs.feature_names for analysis in FEATURES[name].analyses}
    assert set(short.settings.analyses) == read
