"""Corrects a prediction by how wrong another machine's model was about the same run.

That helps only if the two models err alike, which cannot be assumed. So `train` tests it on programs that were
measured on both machines, and `predict` applies it only where that test was passed.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mica_phase.base.progress import Progress, prefixed
from mica_phase.base.types import Floats

from .card import CorrectionTest
from .dataset import REAL, SYNTHETIC, Example
from .kinds.base import Model
from .loading import MeasuredRuns, at_one_gigahertz
from .validation import LEAST_FAMILIES, PredictedRun, cross_validate

_SIGNIFICANCE = 0.05  # the chance that a correction which does not help passes the test


def log_residuals(example: Example, predicted_cpi: Floats) -> Floats:
    """Returns log(measured / predicted CPI) of each interval's segment, and 0 where there is no label."""
    by_segment = np.log(example.segment_cpi / example.segment_means(predicted_cpi))
    residuals = np.zeros(len(predicted_cpi))
    residuals[example.labelled] = by_segment[example.segment]
    return residuals


def corrected_cpi(cpi: Floats, residuals: Floats, least_cpi: float) -> Floats:
    """Applies another machine's log residuals, but takes no interval beyond the best CPI that was measured."""
    return np.maximum(cpi * np.exp(residuals), np.minimum(cpi, least_cpi))


def assess_corrections(
    measured: MeasuredRuns, kind: type[Model], validation: Sequence[PredictedRun], *, folds: int, progress: Progress
) -> dict[str, CorrectionTest]:
    """Tests the correction from each other machine that enough of the programs were measured on.

    `validation` has the predictions of `kind` for each program, made without its family.
    """
    least_cpi = float(measured.dataset.with_role(REAL, SYNTHETIC).segment_cpi.min())
    machines = {name for profile in measured.profiles for name in profile.measurements} - {measured.machine}
    tests = {}
    for machine in sorted(machines):
        twins = _twins_on(machine, measured)
        shared = replace(measured.dataset.select(twins.values()), base=None)
        if len(shared.families) < LEAST_FAMILIES:
            continue
        runs_there = cross_validate(kind, shared, folds, prefixed(progress, f"correction from {machine}, "))
        residuals = {run.example: log_residuals(run.example, run.cpi) for run in runs_there}
        errors_without: dict[str, list[float]] = defaultdict(list)
        errors_with: dict[str, list[float]] = defaultdict(list)
        for run in validation:
            if run.example in twins:
                corrected = corrected_cpi(run.cpi, residuals[twins[run.example]], least_cpi)
                errors_without[run.example.family].append(_cycles_error(run.example, run.cpi))
                errors_with[run.example.family].append(_cycles_error(run.example, corrected))
        before = np.array([np.mean(errors) for errors in errors_without.values()])
        after = np.array([np.mean(errors) for errors in errors_with.values()])
        tests[machine] = CorrectionTest(
            helps=_is_significant(before - after),
            families=len(before),
            least_cpi=least_cpi,
            error_without=float(before.mean()),
            error_with=float(after.mean()),
        )
    return tests


def _twins_on(machine: str, measured: MeasuredRuns) -> dict[Example, Example]:
    """Returns, for each run that was also measured on `machine`, the same run with that measurement."""
    twins = {}
    for example, profile in zip(measured.dataset.examples, measured.profiles, strict=True):
        there = profile.measurements.get(machine)
        # Counters leave out the kernel's cycles and markers do not, so the errors of one say nothing of the other's.
        if there and there.source == example.measurement.source:
            twins[example] = replace(example, measurement=at_one_gigahertz(profile, machine))
    return twins


def _cycles_error(example: Example, cpi: Floats) -> float:
    predicted = example.segment_means(cpi) @ example.segment_instructions
    measured = example.segment_cpi @ example.segment_instructions
    return float(abs(predicted / measured - 1))


def _is_significant(gains: Floats) -> bool:
    """Whether the families' mean gain is above 0, by a one-sided t-test."""
    from scipy.stats import t  # slow to import, and predicting does not need it

    margin = t.ppf(1 - _SIGNIFICANCE, len(gains) - 1) * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > margin)
