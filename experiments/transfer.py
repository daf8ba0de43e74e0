"""Measure on one machine, predict another: how well `calibrate` does with a few runs and a base. It times nothing.

    transfer.py TARGET BASE [MODEL...]

TARGET and BASE are files of kept measurements. Each fold's families are left out of both machines' runs.
Each MODEL is a file that `calibrate` made of the target. It is tested on the programs that are set aside, beside a
model of all runs.
"""

import math
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table

from mica_phase.models.calibrated.dataset import REAL, SYNTHETIC, Dataset
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kinds import BASELINES, DEFAULT_MODEL, MODELS
from mica_phase.models.calibrated.kinds.base import Model
from mica_phase.models.calibrated.model_file import read_model
from mica_phase.models.calibrated.time_model import TimeModel
from mica_phase.models.calibrated.transfer import shared_runs
from mica_phase.models.calibrated.validation import PredictedRun, predict_run, predict_set_aside, summarise
from mica_phase.suite import SET_ASIDE, WORKLOADS
from mica_phase.workflows.calibration import choose_workloads

FOLDS = 10
KIND = MODELS[DEFAULT_MODEL]


def with_names(data: Dataset, names: set[str]) -> Dataset:
    return data.select(example for example in data.examples if example.name in names)


def validate(kind: type[Model], measured: Dataset, target: Dataset) -> list[PredictedRun]:
    """Predicts every real program of the target from the measured ones."""
    runs = []
    for _, test in target.folds(FOLDS):
        time = TimeModel.fit(kind, measured.without_families(test.families))
        runs += [predict_run(time, target.feature_names, example) for example in test.examples]
    return runs


def scaled_errors(runs: list[PredictedRun], measured: Dataset, base: Dataset) -> list[str]:
    """Returns the errors of the base's model, scaled by one factor from the runs of the other families."""
    errors = []
    for run in runs:
        here, there = shared_runs(measured.with_role(REAL).without_families([run.example.family]), base)
        log_seconds = [np.mean(np.log([each.whole_seconds for each in some.examples])) for some in (here, there)]
        errors.append(abs(math.expm1(run.log_error + log_seconds[0] - log_seconds[1])))
    return [f"{np.mean(errors):.1%}", f"{max(errors):.0%}", ""]


def cells(runs: list[PredictedRun]) -> list[str]:
    errors = summarise(runs, [])
    return [f"{errors['run_error']:.1%}", f"{errors['worst_run_error']:.0%}", f"{errors['interval_error']:.1%}"]


def random_names(like: Dataset) -> set[str]:
    """Returns the kernels, and as many real programs of the suite as `like` has, each of another family."""
    draw = random.Random(0)
    real = [workload for workload in WORKLOADS if workload.package and workload.family not in SET_ASIDE]
    by_family = {workload.family: workload.name for workload in draw.sample(real, len(real))}
    kernels = {example.name for example in like.with_role(SYNTHETIC).examples}
    return kernels | set(draw.sample(sorted(by_family.values()), len(like.families)))


def compare_methods(target: Dataset, base: Dataset) -> None:
    usual, quick = (
        with_names(target, {workload.name for workload in choose_workloads(quick=is_quick, full=False)})
        for is_quick in (False, True)
    )
    trainings = {
        "All runs of the target": target,
        "`calibrate`": replace(usual, base=base),
        "`calibrate`, with programs drawn at random": replace(with_names(target, random_names(usual)), base=base),
        "`calibrate`, without a base": usual,
        "`calibrate --quick`": replace(quick, base=base),
        "`calibrate --quick`, without a base": quick,
    }
    rows = [(name, *cells(validate(KIND, measured, target))) for name, measured in trainings.items()]
    of_base = validate(KIND, base, target)
    rows.append(("Baseline: the base's model, times one factor", *scaled_errors(of_base, usual, base)))
    rows.append(("Baseline: the base's model", *cells(of_base)))
    rows.append(("Baseline: constant IPC", *cells(validate(BASELINES["constant"], usual, target))))
    print_table(("Model", "Run error", "Worst", "Interval error"), rows)


def print_slowdowns(target: Dataset, base: Dataset) -> None:
    seconds = {example.name: example.whole_seconds for example in base.examples}
    ratios = [example.whole_seconds / seconds[example.name] for example in target.with_role(REAL).examples]
    print(f"The target takes {min(ratios):.2f} to {max(ratios):.2f} times as long; median {np.median(ratios):.2f}")


def compare_files(target: Dataset, paths: list[str]) -> None:
    full = TimeModel.fit(KIND, target.with_role(REAL, SYNTHETIC))
    rows = [("All runs of the target", *cells(predict_set_aside(full, target)))]
    for path in paths:
        model = read_model(Path(path))
        rows.append((path, *cells(predict_set_aside(model.time, target.with_features(model.inputs.feature_names)))))
    print_table(("Model", "Run error", "Worst", "Interval error"), rows)


if __name__ == "__main__":
    target_runs, base_runs = (load_kept(Path(path)).dataset for path in sys.argv[1:3])
    print_slowdowns(target_runs, base_runs)
    if sys.argv[3:]:
        compare_files(target_runs, sys.argv[3:])
    else:
        compare_methods(target_runs.with_role(REAL, SYNTHETIC), base_runs.with_role(REAL, SYNTHETIC))
