"""The measurements that ship, and the accuracy of the models that are fitted to them."""

import numpy as np
import pytest

import mica_phase
from mica_phase.models.calibrated.dataset import REAL, SET_ASIDE, SYNTHETIC
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kept_runs import kept_paths, read_runs, write_runs
from mica_phase.models.calibrated.kernel_costs import KernelCosts
from mica_phase.models.calibrated.kinds import BASELINES, MODELS
from mica_phase.models.calibrated.model_file import read_model
from mica_phase.models.calibrated.validation import cross_validate, predict_set_aside, summarise
from mica_phase.models.common.catalogue import MACHINE_MODELS
from mica_phase.suite.applications import APPLICATIONS_SET_ASIDE

# The run error and the interval error that a linear model must stay below.
LIMITS = {"amd-epyc-f25-m1": (0.085, 0.13), "amd-epyc-f26-m2": (0.11, 0.16)}
MACHINES = list(LIMITS)


@pytest.fixture(scope="module", params=MACHINES)
def measured(request):
    return load_kept(kept_paths()[request.param])


def test_every_kept_file_is_guarded():
    assert list(kept_paths()) == MACHINES


def test_counts_survive_the_file_within_a_percent(tmp_path):
    circumstances, (run, *_) = read_runs(kept_paths()[MACHINES[0]])
    random = np.random.default_rng(0)
    for name in run.counts:
        run.counts[name] = (2 ** random.uniform(0, 40, run.record.rows)).astype(np.int64) - 1
    write_runs(tmp_path / "kept.h5", circumstances, [run, run])
    found_circumstances, (_, found) = read_runs(tmp_path / "kept.h5")
    assert (found_circumstances, found.record) == (circumstances, run.record)
    assert (found.counts["instructions"] == run.counts["instructions"]).all()
    for name, counts in run.counts.items():
        assert found.counts[name] == pytest.approx(counts, rel=0.008)


def test_a_refitted_model_predicts_unseen_families_far_better_than_the_baselines(measured):
    def errors(kind):
        return summarise(cross_validate(kind, measured.dataset, 5), [])

    linear = errors(MODELS["linear"])
    most_run_error, most_interval_error = LIMITS[measured.machine]
    assert linear["run_error"] < most_run_error
    assert linear["interval_error"] < most_interval_error
    assert linear["run_error"] < 0.6 * min(errors(kind)["run_error"] for kind in BASELINES.values())


def test_the_shipped_model_is_that_of_the_kept_runs(measured):
    model = read_model(MACHINE_MODELS.shipped_paths()[measured.machine])
    data = measured.dataset
    assert model.card.families == data.families
    assert set(model.card.set_aside) == {example.family for example in data.with_role(SET_ASIDE).examples}
    assert not {*APPLICATIONS_SET_ASIDE, *model.card.set_aside} & set(model.card.families)
    assert not set(APPLICATIONS_SET_ASIDE) & {example.family for example in data.examples}
    assert model.time.kernel.costs == pytest.approx(KernelCosts.fit(data.with_role(REAL, SYNTHETIC)).costs, rel=0.01)
    found = summarise(predict_set_aside(model.time, data), [])
    stated = model.card.errors[model.kind]["set_aside"]
    for key in ("run_error", "interval_error"):
        assert found[key] == pytest.approx(stated[key], rel=1e-4)


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("pause", 65),
        ("mfence", 60),
        ("fld1; fsin; fstp st(0)", 60),
        ("mov edx, ecx; lea rdi, [rip + buffer]; mov ecx, 4096; rep stosb; mov ecx, edx", 4096 / 32),
    ],
)
def test_a_tight_loop_of_a_slow_instruction_gets_a_sane_time(run_profile, assemble, body, cycles):
    """The cycles are about those of a Zen 3, which stores 32 bytes in each."""
    profile = run_profile(assemble(f"mov ecx, 100000\n1: {body}\ndec ecx; jnz 1b"))
    prediction = mica_phase.predict(profile, "amd-epyc-f25-m1")
    assert cycles / 2 < profile.instructions / prediction.ipc / 100000 < 2 * cycles
