"""Errors on programs that a model has not seen, and the ranges that follow from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from mica_phase.base.progress import Progress, silent
from mica_phase.base.types import Floats

from .card import Errors, LabelQuality, ModelErrors
from .dataset import REAL, SET_ASIDE, SYNTHETIC, Dataset, Example, counts_kernel_cycles
from .kinds.base import Model
from .time_model import TimeModel
from .training_phases import FamiliarPhases
from .uncertainty import RangeModel, risks_of

LEAST_FAMILIES = 3  # one to test on, and two whose errors give its range


@dataclass(frozen=True)
class PredictedRun:
    """A measured run beside its prediction."""

    example: Example
    predicted_seconds: float
    measured_seconds: float
    interval_error: float  # of the segments' CPI, weighted by instructions
    cpi: Floats = field(default_factory=lambda: np.zeros(0), compare=False)  # as predicted for each interval
    system_seconds: float = 0  # as predicted, where the kernel is modelled apart
    risks: Mapping[str, float] = field(default_factory=dict, compare=False)
    unfamiliar_share: float = 0  # of the cycles; it is found only for runs that are set aside

    @property
    def log_error(self) -> float:
        return math.log(self.predicted_seconds / self.measured_seconds)

    @property
    def run_error(self) -> float:
        return abs(self.predicted_seconds / self.measured_seconds - 1)


def predict_run(time: TimeModel, feature_names: Sequence[str], example: Example) -> PredictedRun:
    """A run whose whole time was not measured is judged on its labelled intervals."""
    cpi = time.model.predict(example.features, example.instructions)
    kernel_cycles = time.kernel_cycles(example.kernel_terms, len(cpi))
    seconds = (cpi * example.instructions + kernel_cycles) / time.cycles_per_second
    system_seconds = float(kernel_cycles.sum() / time.cycles_per_second)
    risks = risks_of(feature_names, example.features, cpi * example.instructions, system_seconds / seconds.sum())
    if counts_kernel_cycles(example.measurement.source):
        cpi = cpi + kernel_cycles / example.instructions
    measured_seconds = example.measurement.seconds
    if measured_seconds is None:
        seconds = seconds[example.labelled]
        measured_seconds = float(np.nansum(example.measurement.interval_seconds))
    segment_errors = abs(example.segment_means(cpi) / example.segment_cpi - 1)
    return PredictedRun(
        example=example,
        predicted_seconds=float(seconds.sum()),
        measured_seconds=measured_seconds,
        interval_error=float(np.average(segment_errors, weights=example.segment_instructions)),
        cpi=cpi,
        system_seconds=system_seconds,
        risks=risks,
    )


def cross_validate(kind: type[Model], data: Dataset, folds: int, progress: Progress = silent) -> list[PredictedRun]:
    """Predicts every real program with a model that was fitted without its family."""
    runs = []
    pairs = list(data.with_role(REAL, SYNTHETIC).folds(folds))
    for number, (train, test) in enumerate(pairs, 1):
        progress(f"fold {number} of {len(pairs)}")
        time = TimeModel.fit(kind, train)
        runs += [predict_run(time, data.feature_names, example) for example in test.examples]
    return runs


def predict_set_aside(time: TimeModel, data: Dataset, familiar: FamiliarPhases | None = None) -> list[PredictedRun]:
    """Predicts the programs that are set aside. `time` and `familiar` were fitted to everything else in `data`."""
    runs = []
    for example in data.with_role(SET_ASIDE).examples:
        run = predict_run(time, data.feature_names, example)
        if familiar:
            cycles = time.model.predict(example.features, example.instructions) * example.instructions
            run = replace(run, unfamiliar_share=familiar.unfamiliar_share(example.features, cycles))
        runs.append(run)
    return runs


def range_model(runs: Sequence[PredictedRun], least: RangeModel | None = None) -> RangeModel | None:
    """Returns the ranges that these runs' errors call for, or None with too few families."""
    families = len({run.example.family for run in runs})
    if families < LEAST_FAMILIES - 1:
        return None
    log_errors, risks = np.array([run.log_error for run in runs]), [run.risks for run in runs]
    if least:
        return least.widened_to(log_errors, risks, families)
    return RangeModel.fit(log_errors, risks, families).with_drift()


def range_factor_for(run: PredictedRun, validation: Sequence[PredictedRun]) -> float | None:
    """Returns the run's range factor, made without the errors of its family."""
    ranges = range_model([other for other in validation if other.example.family != run.example.family])
    return ranges.factor(run.risks, run.unfamiliar_share) if ranges else None


def summarise(runs: Sequence[PredictedRun], validation: Sequence[PredictedRun]) -> Errors:
    """Returns the errors of `runs`, with ranges that are made from `validation`.

    The validation's runs lie in those ranges by construction. So only runs that are set aside count for the coverage.
    """
    ratios = []
    is_inside = []
    for run in runs:
        if factor := range_factor_for(run, validation):
            ratios.append(factor**2)
            if run.example.role == SET_ASIDE:
                is_inside.append(abs(run.log_error) <= math.log(factor))
    return Errors(
        run_error=float(np.mean([run.run_error for run in runs])),
        worst_run_error=max(run.run_error for run in runs),
        interval_error=float(np.mean([run.interval_error for run in runs])),
        range_coverage=float(np.mean(is_inside)) if is_inside else None,
        range_ratio=float(np.median(ratios)) if ratios else None,
    )


def model_errors(validation: Sequence[PredictedRun], set_aside: Sequence[PredictedRun]) -> ModelErrors:
    errors = cast(ModelErrors, summarise(validation, validation))
    if set_aside:
        errors["set_aside"] = summarise(set_aside, validation)
    return errors


def label_quality(examples: Sequence[Example]) -> LabelQuality:
    measurements = [example.measurement for example in examples]
    instructions = np.array([example.instructions.sum() for example in examples])
    labelled_instructions = sum(example.segment_instructions.sum() for example in examples)
    spreads = [measurement.spread for measurement in measurements if measurement.spread is not None]
    noises = [measurement.noise for measurement in measurements if measurement.noise is not None]
    return LabelQuality(
        labelled_share=float(labelled_instructions / instructions.sum()),
        coverage=float(np.average([measurement.coverage for measurement in measurements], weights=instructions)),
        label_spread=float(np.median(spreads)) if spreads else None,
        label_noise=float(np.mean(noises)) if noises else None,
    )
