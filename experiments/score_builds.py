"""The gap between arm64 and x86-64 machines, from both builds of each scored workload.

score_builds.py --keep PAIRS_FOLDER   keeps what is needed of the profiles of score_pairs.py in data/
score_builds.py SCORES_FOLDER         gives the errors
"""

import json
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import VARIANTS_FOLDER, print_table
from scipy.optimize import least_squares
from score_data import kept_workloads, load_training, scored_workloads
from score_evaluation import arm_machines, baselines, suite_of
from stand_ins import SET_ASIDE

import mica_phase
from mica_phase.base.json_arrays import rounded
from mica_phase.base.types import Floats, Mask
from mica_phase.models.common.ranges import normal_half_width
from mica_phase.models.scored.arm64 import Arm64Gap, joined_log_speeds, work_ratio
from mica_phase.models.scored.catalogue import find_table
from mica_phase.models.scored.dataset import ScoredWorkloads
from mica_phase.models.scored.feature_space import workload_weights
from mica_phase.models.scored.kinds import DEFAULT_MODEL, REGRESSORS
from mica_phase.models.scored.kinds.base import Regressor
from mica_phase.models.scored.run_phases import RunPhases, reference_cpi
from mica_phase.store.features import feature_matrix
from mica_phase.store.profile import streams_of
from mica_phase.system.architectures import AARCH64, X86_64

PATH = VARIANTS_FOLDER / "scored-builds.json"
# Most of its methods return at once in the arm64 run, so the two did different work.
UNEQUAL_WORK = "sng.crypt"
KEPT_PHASES = 8
USUAL_ERROR = 0.03  # of a gap; larger ones count by their size, not their square
LARGE_WORK_RATIO = 0.3  # beyond this, a gap's error is mostly that of the slope
X86_ALONE, BOTH = "x86-64 profile alone", "Both profiles"


class Pair(NamedTuple):
    work_ratio: float
    cycle_ratio: float  # the part of that which is of the reference core's cycles, by itself
    arm64: RunPhases


def work_of(path: Path, feature_names: tuple[str, ...]) -> tuple[float, RunPhases]:
    """Returns the instructions and the phases. A stressor's work is that of its child."""
    profile = mica_phase.open_profile(path)
    instructions = profile.intervals["instructions"].astype(np.float64)
    if path.name.startswith("sng."):
        instructions *= np.array(streams_of(profile).process)[profile.intervals["stream"]] > 0
    features = feature_matrix(profile, feature_names)[instructions > 0]
    cycles = instructions[instructions > 0] * reference_cpi(features, feature_names)
    return instructions.sum(), RunPhases(feature_names, features, cycles / cycles.sum(), cycles.sum())


def keep(folder: Path) -> None:
    feature_names, lines = kept_workloads().inputs.feature_names, []
    for path in sorted(folder.glob(f"*.{AARCH64}.h5")):
        name = path.name.removesuffix(f".{AARCH64}.h5")
        works = [work_of(folder / f"{name}.{isa}.h5", feature_names) for isa in (X86_64, AARCH64)]
        phases = works[1][1].merged(KEPT_PHASES)
        stored = {
            "name": name,
            "instructions": [round(instructions) for instructions, _ in works],
            "cycles": [round(run.cycles) for _, run in works],
        }
        lines.append(json.dumps(stored | {"weights": rounded(phases.weights), "features": rounded(phases.features)}))
    PATH.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def kept_pairs() -> dict[str, Pair]:
    names = kept_workloads().inputs.feature_names
    return {
        each["name"]: Pair(
            work_ratio(each["instructions"], each["cycles"]),
            math.log(each["cycles"][0] / each["cycles"][1]),
            RunPhases(names, np.array(each["features"]), np.array(each["weights"]), each["cycles"][1]),
        )
        for each in json.loads(PATH.read_text())
        if each["name"] != UNEQUAL_WORK
    }


def fit_gap(workloads: ScoredWorkloads, pairs: Mapping[str, Pair]) -> Arm64Gap:
    data, is_arm = workloads.training_set(), arm_machines(workloads)
    rows = [row for row, name in enumerate(workloads.names) if name in pairs]
    works, cycles = np.array([pairs[workloads.names[row]][:2] for row in rows]).T
    scores = data.log_speeds[rows]
    gaps = np.median(scores[:, is_arm], axis=1) - np.median(scores[:, ~is_arm], axis=1)
    weights = np.sqrt(workload_weights(data.families[rows]) * len(rows))
    intercept, slope = least_squares(
        lambda line: weights * (line[0] + line[1] * works - gaps), [0, 0], loss="soft_l1", f_scale=USUAL_ERROR
    ).x
    is_large = abs(works) > LARGE_WORK_RATIO
    slope_errors = (gaps - intercept - slope * works)[is_large] / works[is_large]
    slope_half_width = normal_half_width(1.4826 * np.median(abs(slope_errors)))  # a standard deviation, from the median
    return Arm64Gap(*(round(float(each), 4) for each in (intercept, slope, slope_half_width, np.median(gaps - cycles))))


def ratio_error(predicted: Floats, truth: Floats, is_arm: Mask) -> float:
    """Returns the median log error in the speed ratio of an arm64 and an x86-64 machine."""
    errors = predicted - truth
    return float(np.nanmedian(abs(errors[is_arm, None] - errors[~is_arm])))


def predictions(model: Regressor, gap: Arm64Gap, run: RunPhases, pair: Pair, is_arm: Mask) -> dict[str, Floats]:
    of_x86_64 = model.predict(run)
    joined = joined_log_speeds(of_x86_64, model.predict(pair.arm64), is_arm, gap.of(pair.work_ratio))
    return {BOTH: joined, X86_ALONE: of_x86_64}


def cross_validate(workloads: ScoredWorkloads, pairs: Mapping[str, Pair]) -> None:
    is_arm = arm_machines(workloads)
    errors: dict[str, dict[str, list[float]]] = {}
    for train, test_rows in workloads.folds():
        data = train.training_set()
        model, gap, naive = REGRESSORS[DEFAULT_MODEL].fit(data), fit_gap(train, pairs), dict(baselines(data))
        for row in (row for row in test_rows if workloads.names[row] in pairs):
            name, run, truth = workloads.names[row], workloads.runs[row], workloads.log_speeds[row]
            predicted = predictions(model, gap, run, pairs[name], is_arm)
            predicted |= {method: baseline.predict(run) for method, baseline in naive.items()}
            known = np.isfinite(truth)
            true_gap = np.median(truth[known & is_arm]) - np.median(truth[known & ~is_arm])
            shift = true_gap - np.median(predicted[BOTH][known & is_arm]) + np.median(predicted[BOTH][known & ~is_arm])
            predicted["Limit: with the true gap"] = predicted[BOTH] + shift * is_arm
            for method, log_speeds in predicted.items():
                for group in ("All", suite_of(name)):
                    errors.setdefault(method, {}).setdefault(group, []).append(ratio_error(log_speeds, truth, is_arm))
    rows = [
        (method, *(f"{np.expm1(np.median(each)):.1%}, {np.expm1(np.mean(each)):.1%}" for each in by_group.values()))
        for method, by_group in errors.items()
    ]
    print_table(("Median, mean", *(f"{group} ({len(each)})" for group, each in errors[BOTH].items())), rows)


def score_set_aside(folder: Path, pairs: Mapping[str, Pair]) -> None:
    model, workloads = find_table(None), scored_workloads(folder, SET_ASIDE)
    assert model.arm64
    is_arm, rows = arm_machines(workloads), []
    for name, run, truth in zip(workloads.names, workloads.runs, workloads.log_speeds, strict=True):
        predicted = predictions(model.regressor, model.arm64, run, pairs[name], is_arm)
        errors = (ratio_error(each, truth, is_arm) for each in (*predicted.values(), model.baseline_log_speeds))
        rows.append((name, f"{math.exp(-pairs[name].work_ratio):.2f}", *(f"{np.expm1(each):.1%}" for each in errors)))
    print_table(("Set aside", "Work, arm64 / x86-64", BOTH, X86_ALONE, "Baseline"), rows)


if __name__ == "__main__":
    if sys.argv[1] == "--keep":
        keep(Path(sys.argv[2]))
    else:
        cross_validate(load_training(Path(sys.argv[1])).workloads, kept_pairs())
        score_set_aside(Path(sys.argv[1]), kept_pairs())
