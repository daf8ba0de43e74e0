"""Every model against known costs, and training, predicting and evaluating around them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from command_line import run
from measured_programs import CLOCK, true_cpi

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.base import sealed_json
from mica_phase.models.calibrated.kinds import BASELINES, MODELS
from mica_phase.models.calibrated.kinds.constant import ConstantIpc
from mica_phase.models.calibrated.loading import load_measured
from mica_phase.models.calibrated.time_model import TimeModel
from mica_phase.models.calibrated.validation import PredictedRun, cross_validate, predict_run, range_model, summarise
from mica_phase.models.common.forest import Forest
from mica_phase.schema.records import MEMORY
from mica_phase.store.measurement import store_measurement

KINDS = {**MODELS, **BASELINES}


@pytest.fixture(scope="module")
def trained(measured, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {name: mica_phase.train(measured[:-1], name, output=folder / f"{name}.json") for name in ("fast", "slow")}


@pytest.fixture
def installed(trained, tmp_path, monkeypatch):
    shutil.copytree(trained["fast"].path.parent, tmp_path / "home" / "models")
    monkeypatch.setenv("MICA_PHASE_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "models"


def test_the_command_line_offers_every_model():
    assert "|".join(MODELS) in run("evaluate", "--help").stdout


@pytest.mark.parametrize("machine", ["fast", "slow"])
@pytest.mark.parametrize("name", KINDS)
def test_every_model_learns_repeatably_and_survives_its_file(measured, name, machine):
    data = load_measured(measured, machine).dataset
    kind, train, unseen = KINDS[name], data.select(data.examples[:-1]), data.examples[-1]
    model = kind.fit(train)
    cpi = model.predict(unseen.features, unseen.instructions)
    restored = kind.from_json(json.loads(json.dumps(model.to_json())), data.feature_names)
    assert restored.predict(unseen.features, unseen.instructions) == pytest.approx(cpi, rel=0.01)
    assert kind.fit(train).to_json() == model.to_json()
    assert (model.predict(np.zeros_like(unseen.features), unseen.instructions) > 0).all()
    if name in MODELS:
        times = (
            TimeModel(model=each, kernel=None, cycles_per_second=CLOCK) for each in (model, ConstantIpc.fit(train))
        )
        error, naive_error = (predict_run(time, data.feature_names, unseen).interval_error for time in times)
        assert error < 0.3 * naive_error


def test_our_trees_give_what_lightgbm_gives():
    import lightgbm

    random = np.random.default_rng(1)
    features = random.integers(0, 20, (2000, 6)) / 7
    targets = np.sin(features[:, 0] * features[:, 1]) + (features[:, 4] > 1)
    booster = lightgbm.train(
        {"num_leaves": 16, "verbosity": -1, "num_threads": 1}, lightgbm.Dataset(features, targets), 40
    )
    queries = np.concatenate([features, random.normal(1, 2, (500, 6))])
    assert Forest(booster.model_to_string(), 6).predict(queries) == pytest.approx(booster.predict(queries), abs=1e-12)


def test_a_prediction_has_the_true_time_and_phases_and_names_the_cause(measured, installed):
    profile = mica_phase.open_profile(measured[-1])
    prediction = mica_phase.predict(profile, "fast", correct=False)
    assert prediction.seconds == pytest.approx(prediction.measured_seconds, rel=0.05)
    assert prediction.low < prediction.seconds < prediction.high
    assert prediction.ipc == pytest.approx(profile.instructions / prediction.seconds / CLOCK)
    assert np.median(abs(prediction.interval_ipc * true_cpi(profile) - 1)) < 0.05
    assert sum(prediction.causes.values()) == pytest.approx(1)
    loads, multiplies = (mica_phase.predict(measured[index], "fast").causes[MEMORY] for index in (2, 3))
    assert loads > 0.3 > multiplies
    assert not any("trained on this program" in warning for warning in prediction.warnings)
    assert any("trained on this program" in warning for warning in mica_phase.predict(measured[0], "fast").warnings)


def test_unfamiliar_behaviour_gets_a_warning_and_a_wider_range(measured, installed, run_profile, assemble):
    strange = run_profile(assemble("mov ecx, 20000\n1: divsd xmm0, xmm0; lock inc dword ptr [rip + buffer]; loop 1b"))
    far, near = mica_phase.predict(strange, "fast"), mica_phase.predict(measured[-1], "fast")
    assert (far.unfamiliar_share, near.unfamiliar_share) == pytest.approx((1, 0), abs=0.1)
    assert "unlike anything that the model of fast was trained on" in far.warnings[0]
    assert far.high / far.low > near.high / near.low
    assert any("interval is 10M and the model's 20,000" in warning for warning in far.warnings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"definitions": "mica"}, "mica definitions, not default"),
        ({"block_size": 32}, "block size of 32, not 64"),
        ({"analyses": "itypes,ppm,reg,stride,memfootprint,memstackdist"}, "lacks columns of ilp, stalls"),
        ({"ilp_windows": "16"}, "lacks columns of ilp;"),
    ],
)
def test_a_profile_that_means_something_else_is_refused(installed, run_profile, assemble, options, cause):
    with pytest.raises(MicaPhaseError, match=cause):
        mica_phase.predict(run_profile(assemble("nop"), **options), "fast")


def test_machines_are_found_by_pattern_and_a_typo_gets_the_nearest_name(measured, installed):
    assert [machine.name for machine in mica_phase.machines("imag*CPU")] == ["fast", "slow"]
    assert mica_phase.predict(measured[0], "SLOW").machine == "slow"
    assert mica_phase.predict(measured[0], installed / "slow.json").machine == "slow"
    with pytest.raises(MicaPhaseError, match="nearest names are slow,"):
        mica_phase.predict(measured[0], "slwo")


def resigned(text, **changes):
    document = json.loads(text) | changes
    return json.dumps(document | {"sha256": sealed_json._checksum(document)})


DAMAGE = {
    "cut short": (lambda text: text[: len(text) // 2], "is damaged"),
    "one digit": (lambda text: text.replace('"cycles_per_second": ', '"cycles_per_second": 1'), "checksum"),
    "other JSON": (lambda text: "[1, 2]", "not a mica-phase model"),
    "deep JSON": (lambda text: "[" * 100_000, "is damaged"),
    "newer": (lambda text: resigned(text, format_version=3), "newer version"),
    "no clock": (lambda text: resigned(text, cycles_per_second=0), "is damaged"),
    "no card": (lambda text: resigned(text, card=None), "is damaged"),
    "cyclic tree": (
        lambda text: resigned(
            text,
            model=json.loads(text)["model"] | {"lightgbm": "\nTree=0\nleaf_value=1 2\nleft_child=0\nright_child=0"},
        ),
        "cycle",
    ),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_model_is_refused_and_does_not_hide_the_others(measured, installed, kind):
    damage, cause = DAMAGE[kind]
    (installed / "slow.json").write_text(damage((installed / "slow.json").read_text()))
    with pytest.raises(MicaPhaseError, match=cause):
        mica_phase.predict(measured[0], "slow")
    problems = {machine.name: machine.problem for machine in mica_phase.machines()}
    assert problems["fast"] is None
    assert cause in problems["slow"]
    assert mica_phase.predict(measured[0], "fast").corrected_with == ()


@pytest.mark.parametrize("function", [mica_phase.train, mica_phase.evaluate])
def test_too_little_data_is_refused(measured, function, run_profile, assemble, tmp_path):
    with pytest.raises(MicaPhaseError, match=r"at least three programs.*have 2 programs"):
        function([*measured[:2], shutil.copy(measured[0], tmp_path)], "fast")
    with pytest.raises(MicaPhaseError, match="have no measurements"):
        function([run_profile(assemble("nop"))], "fast")
    with pytest.raises(MicaPhaseError, match="no measurements from other, only from fast, slow"):
        function(measured, "other")
    with pytest.raises(MicaPhaseError, match="choose one with --machine"):
        function(measured)


def test_relatives_give_no_error_estimate(measured, installed):
    families = dict.fromkeys(map(str, measured), "one")
    with pytest.raises(MicaPhaseError, match="three families"):
        mica_phase.evaluate(measured, "fast", families=families)
    with pytest.raises(MicaPhaseError, match="--force"):
        mica_phase.train(measured, "fast", families=families)
    assert mica_phase.train(measured, "fast", families=families, force=True).run_error is None
    assert mica_phase.predict(measured[0], "fast").low is None


def test_evaluation_never_trains_on_a_relative_or_on_what_is_set_aside(measured):
    data = load_measured(measured, "fast", {str(measured[0]): "twins", str(measured[1]): "twins"}).dataset
    data = data.select([*data.examples[:-1], replace(data.examples[-1], role="set aside")])
    seen = []

    class Spy(ConstantIpc):
        @classmethod
        def fit(cls, train):
            seen.append({example.name for example in train.examples})
            return super().fit(train)

    assert sorted(run.example.name for run in cross_validate(Spy, data, 99)) == list("abcdef")
    assert sorted("".join(sorted(set("abcdefg") - names)) for names in seen) == ["abg", "cg", "dg", "eg", "fg"]


def test_evaluation_reports_models_beside_both_baselines(measured):
    result = mica_phase.evaluate(measured, "fast", models=["linear"])
    assert list(result["models"]) == ["linear", "constant", "similarity-whole-program"]
    assert result["models"]["linear"]["run_error"] < result["models"]["constant"]["run_error"] / 3
    assert (len(result["programs"]), result["labelled_share"]) == (7, 1)
    errors = [
        abs(program["predictions"]["linear"]["seconds"] / program["seconds"] - 1) for program in result["programs"]
    ]
    assert result["models"]["linear"]["run_error"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("families", [4, 40])
def test_ranges_hold_nine_in_ten(measured, families):
    random = np.random.default_rng(families)
    example = load_measured(measured, "fast").dataset.examples[0]
    examples = [replace(example, family=str(number)) for number in range(families)]
    held = []
    for _ in range(1500):
        *errors, unseen = np.exp(random.normal(0, 0.2, families + 1))
        runs = [PredictedRun(example, error, 1, 0) for example, error in zip(examples, errors, strict=True)]
        factor = range_model(runs).factor({})
        unseen_elsewhere = unseen * np.exp(random.normal(0, 0.05))  # on another day
        held.append(1 / factor <= unseen_elsewhere <= factor)
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)


def test_only_programs_that_did_not_set_the_range_can_test_it(measured):
    example = load_measured(measured[:3], "fast").dataset.examples[0]
    validation = [PredictedRun(replace(example, family=str(number)), 1 + number / 100, 1, 0) for number in range(30)]
    aside = replace(example, family="other", role="set aside")
    assert summarise(validation, validation)["range_coverage"] is None
    assert (
        summarise([PredictedRun(aside, seconds, 1, 0) for seconds in (1.1, 2, 3, 0.4)], validation)["range_coverage"]
        == 0.25
    )


def test_a_fault_of_ours_is_not_called_damage(installed, monkeypatch):
    monkeypatch.setattr(ConstantIpc, "from_json", lambda: None)
    problem = mica_phase.machines("fast")[0].problem
    assert "fault in mica-phase" in problem
    assert "damaged" not in problem


@pytest.mark.parametrize(("noise", "warned"), [(0.04, False), (0.12, True)])
def test_training_on_a_busy_machine_gets_a_warning(measured, noise, warned):
    profiles = map(mica_phase.open_profile, measured[:3])
    noisy = [replace(p, measurements={"m": replace(p.measurements["fast"], noise=noise)}) for p in profiles]
    assert any("was busy" in warning for warning in mica_phase.train(noisy, model="linear").warnings) == warned


def test_a_measurement_without_any_label_is_left_out_of_training(measured, tmp_path):
    path = tmp_path / "threads.h5"
    shutil.copy(measured[3], path)
    measurement = mica_phase.open_profile(path).measurements["fast"]
    store_measurement(path, replace(measurement, segment=np.full_like(measurement.segment, -1)), {})
    runs = load_measured([*measured[:3], path], "fast")
    assert len(runs.profiles) == 3
    assert f"{path} is left out: no interval has a label from fast" in runs.warnings
