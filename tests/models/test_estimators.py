"""DataFrames, and scikit-learn's own checks of its conventions."""

import io

import numpy as np
import pandas as pd
import pytest
from measured_programs import true_cpi
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import mica_phase
from mica_phase import IpcRegressor, PhaseClustering


@pytest.mark.parametrize(
    "estimator", [IpcRegressor(), IpcRegressor("linear"), PhaseClustering(max_clusters=3)], ids=repr
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize(("model", "share"), [("boosted", 0.25), ("similarity", 0.8)])
def test_an_estimator_beats_the_baseline_on_unseen_families(measured, model, share):
    """Without its families, `fit` would take all rows for one program's, and trust them that little."""
    X, y, groups, instructions = mica_phase.training_data(measured, "fast")

    def error(name):
        options = {"groups": groups, "cv": LeaveOneGroupOut(), "scoring": "neg_mean_absolute_percentage_error"}
        fitting = {"groups": groups, "instructions": instructions}
        return -cross_val_score(IpcRegressor(name), X, y, params=fitting, **options).mean()

    assert error(model) < share * error("constant")


def test_a_fitted_estimator_predicts_a_profile(measured):
    X, y, groups, instructions = mica_phase.training_data(measured[:-1], "fast")
    unseen = mica_phase.open_profile(measured[-1])
    predicted = IpcRegressor("linear").fit(X, y, groups, instructions).predict(unseen.features())
    assert abs(predicted * true_cpi(unseen) - 1).mean() < 0.1


def test_results_become_frames(measured):
    profile = mica_phase.open_profile(measured[0])
    mica_phase.export(profile, text := io.StringIO())
    pd.testing.assert_frame_equal(profile.to_frame(), pd.read_csv(io.StringIO(text.getvalue())), check_dtype=False)
    assert mica_phase.phases(profile).to_frame()["weight"].sum() == pytest.approx(1)
    assert mica_phase.rank(profile).to_frame()["speed"].is_monotonic_decreasing
    assert len(mica_phase.predict(profile, "amd-epyc-f25-m1").to_frame()) == len(profile)


def test_coefficients_and_importances_find_the_true_costs():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        random.random((600, 3)) * [0.4, 0.02, 0.4], columns=["mix_multiply", "stall_conditional", "mix_load"]
    )
    y = 1 / (0.3 + 1.5 * X["mix_multiply"] + 12 * X["stall_conditional"])
    model = IpcRegressor("linear").fit(X, y, groups=np.arange(600) % 30)
    assert [model.intercept_, *model.coef_] == pytest.approx([0.3, 1.5, 12, 0], rel=0.05, abs=0.02)
    assert model.feature_importances_ == pytest.approx([0.6 / 0.84, 0.24 / 0.84, 0], abs=0.04)
    assert not hasattr(IpcRegressor("similarity").fit(X, y), "coef_")
