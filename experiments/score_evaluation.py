"""The errors of the models of scores on the published table, as Markdown.

    score_evaluation.py SCORES_FOLDER [--set-aside | MODEL...]

With --set-aside, it scores the shipped model on the applications that had no part in it. Otherwise it leaves each
family of the other workloads out in turn.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist

import numpy as np
from common import print_table
from score_data import load_training, scored_workloads
from stand_ins import PREFIX, SET_ASIDE

from mica_phase.base.types import Floats, Mask
from mica_phase.models.common.ranges import normal_half_width
from mica_phase.models.scored.catalogue import find_table
from mica_phase.models.scored.dataset import ScoredWorkloads, TrainingSet
from mica_phase.models.scored.kinds import BASELINES, DEFAULT_MODEL, REGRESSORS
from mica_phase.models.scored.kinds.base import Regressor
from mica_phase.models.scored.machine_facts import ARM
from mica_phase.models.scored.ranges import Ranges
from mica_phase.models.scored.run_phases import RunPhases
from mica_phase.models.scored.validation import Validation
from mica_phase.models.scored.workload_phases import WorkloadPhases

HEADER = ("Ratio error", "x86-64 only", "arm64 bias", "Spearman", "Ratios in 90% range", "high / low")
CHANCES = (0.5, 0.6, 0.8, 0.95, 1)


@dataclass(frozen=True, eq=False)
class Result:
    """One workload's predicted and true log speeds. `half_widths` has those of the ratio of every two machines."""

    predicted: Floats
    truth: Floats
    is_arm: Mask
    half_widths: Floats | None = None

    def pairs(self) -> tuple[Floats, Floats, Floats]:
        """Returns the predicted and the true log ratio, and the half width, for all pairs of machines with scores."""
        known = np.flatnonzero(np.isfinite(self.truth))
        first, second = (known[side] for side in np.triu_indices(len(known), 1))
        widths = np.full(len(first), np.nan) if self.half_widths is None else self.half_widths[first, second]
        return self.predicted[first] - self.predicted[second], self.truth[first] - self.truth[second], widths

    def figures(self) -> list[float]:
        """Returns those of HEADER, with the bias as a logarithm."""
        validation = Validation(self.predicted[None], np.full((1, len(self.truth)), np.nan))
        of_all, of_x86 = (validation.summary(self.truth[None], machines) for machines in (None, ~self.is_arm))
        errors = self.predicted - self.truth
        bias = np.nanmedian(errors[self.is_arm]) - np.nanmedian(errors[~self.is_arm])
        predicted, truth, widths = self.pairs()
        coverage = np.nan if self.half_widths is None else np.mean(abs(predicted - truth) <= widths)
        ratio = np.exp(2 * np.median(widths))
        return [of_all["ratio_error"], of_x86["ratio_error"], bias, of_all["spearman"], float(coverage), ratio]


def cells(results: Sequence[Result]) -> list[str]:
    """Returns the medians of the ratio errors and of the ranges' widths, and the means of the other figures."""
    figures = np.array([result.figures() for result in results])
    medians, means = np.median(figures, axis=0), figures.mean(axis=0)
    of_ranges = ["", ""] if np.isnan(means[4]) else [f"{means[4]:.1%}", f"{medians[5]:.2f}"]
    return [f"{medians[0]:.1%}", f"{medians[1]:.1%}", f"{np.expm1(means[2]):+.1%}", f"{means[3]:.3f}", *of_ranges]


def arm_machines(workloads: ScoredWorkloads) -> Mask:
    return np.array([machine.architecture == ARM for machine in workloads.machines])


def baselines(data: TrainingSet) -> Iterator[tuple[str, Regressor]]:
    for name, kind in BASELINES.items():
        yield f"Baseline: `{name}` of the applications", kind.fit(data)
    of_all = replace(data, is_application=np.zeros(len(data.runs), bool))
    yield "Baseline: `median` of all workloads", BASELINES["median"].fit(of_all)


def ratio_half_widths(ranges: Ranges | None, phases: WorkloadPhases, run: RunPhases) -> Floats | None:
    machines = range(len(ranges.of_model)) if ranges else ()
    return ranges.ratio_half_widths(ranges.scale(run, phases), machines, machines) if ranges else None


def cross_validate(workloads: ScoredWorkloads, kinds: Sequence[str]) -> dict[str, dict[str, Result]]:
    """Returns the results by method and workload. Borrowing, tuning and ranges are done anew without its family."""
    results: dict[str, dict[str, Result]] = {}
    is_arm = arm_machines(workloads)
    for train, test_rows in workloads.folds():
        data = train.training_set()
        phases = WorkloadPhases.of(data, train.names)
        for method, model in (*((f"`{kind}`", REGRESSORS[kind].fit(data)) for kind in kinds), *baselines(data)):
            ranges = Ranges.of(model, data, phases) if method == f"`{DEFAULT_MODEL}`" else None
            for row in test_rows:
                run = workloads.runs[row]
                result = Result(
                    model.predict(run), workloads.log_speeds[row], is_arm, ratio_half_widths(ranges, phases, run)
                )
                results.setdefault(method, {})[workloads.names[row]] = result
    return results


def suite_of(name: str) -> str:
    return "Applications" if name.startswith(PREFIX) else "Stressors" if name.startswith("sng.") else "Compressors"


def print_by_suite(results: Mapping[str, Mapping[str, Result]]) -> None:
    for suite in ("Applications", "Compressors", "Stressors"):
        rows = []
        for method, by_workload in results.items():
            rows.append((method, *cells([result for name, result in by_workload.items() if suite_of(name) == suite])))
        print_table((suite, *HEADER), rows)


def print_chances(results: Sequence[Result]) -> None:
    """Compares the stated chance that the favourite of a pair is the faster one with how often it is."""
    predicted, truth, widths = (
        np.concatenate(parts) for parts in zip(*(result.pairs() for result in results), strict=True)
    )
    least_deviations = [NormalDist().inv_cdf(chance) for chance in CHANCES[:-1]]
    bands = np.searchsorted(least_deviations, abs(predicted) / widths * normal_half_width(1.0), "right") - 1
    is_right = np.sign(predicted) == np.sign(truth)
    print_table(
        ("Stated chance", "Share of pairs", "Came true"),
        (
            (
                f"{CHANCES[band]:.0%} to {CHANCES[band + 1]:.0%}",
                f"{np.mean(bands == band):.0%}",
                f"{is_right[bands == band].mean():.0%}",
            )
            for band in range(len(least_deviations))
        ),
    )


def test_set_aside(folder: Path) -> None:
    model, untouched = find_table(None), scored_workloads(folder, SET_ASIDE)
    assert model.machines == untouched.machines
    assert not set(untouched.families) & set(model.card.families)
    is_arm = arm_machines(untouched)
    tests = list(zip(untouched.runs, untouched.log_speeds, strict=True))
    results = [
        Result(model.regressor.predict(run), truth, is_arm, ratio_half_widths(model.ranges, model.workload_phases, run))
        for run, truth in tests
    ]
    rows = [
        (name.removeprefix(PREFIX), *cells([result])) for name, result in zip(untouched.names, results, strict=True)
    ]
    rows.append(("All four", *cells(results)))
    for method, baseline in baselines(load_training(folder).workloads.training_set()):
        rows.append((method, *cells([Result(baseline.predict(run), truth, is_arm) for run, truth in tests])))
    print_table(("Set aside", *HEADER), rows)
    print_chances(results)


def main() -> None:
    folder = Path(sys.argv[1])
    if "--set-aside" in sys.argv:
        return test_set_aside(folder)
    results = cross_validate(load_training(folder).workloads, sys.argv[2:] or [DEFAULT_MODEL])
    print_by_suite(results)
    of_default = results.get(f"`{DEFAULT_MODEL}`", {})
    print_table(
        ("Application", *HEADER),
        ((name, *cells([result])) for name, result in of_default.items() if name.startswith(PREFIX)),
    )
    return None


if __name__ == "__main__":
    main()
