"""Errors on families of workloads that a model has not seen."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from mica_phase.base.progress import Progress, silent
from mica_phase.base.types import Floats, Mask

from .dataset import ScoredWorkloads
from .kinds.base import Regressor
from .ranges import Ranges
from .workload_phases import WorkloadPhases

_MOST_PAIRED = 1000  # machines; the number of pairs grows with the square


class RankingErrors(TypedDict):
    """Each figure is taken for every workload. `worst_` gives the worst of them, and a plain name their mean."""

    spearman: float  # the rank correlation over machines
    worst_spearman: float
    ratio_error: float  # the median error in the speed ratio of two machines; this one is the workloads' median
    mean_ratio_error: float
    worst_ratio_error: float
    top_choice_loss: float  # the share of the best speed that is lost on the machine that was predicted best
    worst_top_choice_loss: float
    range_coverage: float | None  # the share of all scores that lie in their 90% range
    range_ratio: float | None  # the median of high / low


@dataclass(frozen=True, eq=False)
class Validation:
    """A row for each workload, predicted without its family, and a column for each machine."""

    log_speeds: Floats
    half_widths: Floats  # NaN where unknown

    def errors(self, truth: Floats) -> Floats:
        """Returns the log errors, with both sides relative to the median of the machines that have a true score."""
        predicted = np.where(np.isnan(truth), np.nan, self.log_speeds)
        return _relative_to_median(predicted) - _relative_to_median(truth)

    def summary(self, truth: Floats, machines: Mask | None = None) -> RankingErrors:
        """Sums up the workloads that have true scores on two or more of the `machines`; by default, of all."""
        if machines is not None:
            truth = np.where(machines, truth, np.nan)
        rows = np.flatnonzero(np.isfinite(truth).sum(axis=1) >= 2)
        correlations = []
        ratio_errors = []
        losses = []
        for row in rows:
            known = np.isfinite(truth[row])
            predicted, real = self.log_speeds[row, known], truth[row, known]
            correlations.append(_rank_correlation(predicted, real))
            ratio_errors.append(_median_ratio_error(predicted, real))
            losses.append(-np.expm1(real[predicted.argmax()] - real.max()))

        judged = Validation(self.log_speeds[rows], self.half_widths[rows])
        errors = judged.errors(truth[rows])
        has_range = np.isfinite(errors) & np.isfinite(judged.half_widths)
        widths = judged.half_widths[has_range]
        return RankingErrors(
            spearman=float(np.mean(correlations)),
            worst_spearman=float(np.min(correlations)),
            ratio_error=float(np.median(ratio_errors)),
            mean_ratio_error=float(np.mean(ratio_errors)),
            worst_ratio_error=float(np.max(ratio_errors)),
            top_choice_loss=float(np.mean(losses)),
            worst_top_choice_loss=float(np.max(losses)),
            range_coverage=float(np.mean(abs(errors[has_range]) <= widths)) if has_range.any() else None,
            range_ratio=float(np.exp(2 * np.median(widths))) if has_range.any() else None,
        )


def cross_validate(kind: type[Regressor], workloads: ScoredWorkloads, progress: Progress = silent) -> Validation:
    """Predicts every workload. Imputation, tuning and the ranges are all done anew without its family."""
    log_speeds = np.full(workloads.log_speeds.shape, np.nan)
    half_widths = np.full(workloads.log_speeds.shape, np.nan)
    for number, (train, test_rows) in enumerate(workloads.folds(), 1):
        progress(f"fold {number}")
        data = train.training_set()
        model = kind.fit(data)
        phases = WorkloadPhases.of(data, train.names)
        ranges = Ranges.of(model, data, phases)
        has_scores = np.isfinite(train.log_speeds).any(axis=0)
        for row in test_rows:
            run = workloads.runs[row]
            log_speeds[row] = model.predict(run)
            if ranges:
                half_widths[row, has_scores] = ranges.half_widths(ranges.scale(run, phases))[has_scores]
    return Validation(log_speeds, half_widths)


def _relative_to_median(log_speeds: Floats) -> Floats:
    relative: Floats = log_speeds - np.nanmedian(log_speeds, axis=1, keepdims=True)
    return relative


def _rank_correlation(predicted: Floats, real: Floats) -> float:
    from scipy.stats import rankdata  # slow to import, and predicting does not need it

    if not (np.ptp(predicted) > 0 and np.ptp(real) > 0):
        return 0.0
    return float(np.corrcoef(rankdata(predicted), rankdata(real))[0, 1])


def _median_ratio_error(predicted: Floats, real: Floats) -> float:
    """Returns the median, over pairs of machines, of the relative error in the ratio of their speeds."""
    step = 1 + len(real) // _MOST_PAIRED
    errors = (predicted - real)[::step]
    first, second = np.triu_indices(len(errors), 1)
    return float(np.expm1(np.median(abs(errors[first] - errors[second]))))
