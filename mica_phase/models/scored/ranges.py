"""90% ranges, from errors on left-out families: wider for erratic machines, and for programs like erratic workloads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.distances import nearest
from mica_phase.base.json_arrays import Vector, array_of, rounded
from mica_phase.base.types import Floats

from ..common.ranges import normal_half_width, weighted_conformal_half_width
from .dataset import TrainingSet
from .kinds.base import Regressor
from .ratio_ranges import RatioRanges, StoredRatioRanges
from .run_phases import RunPhases
from .workload_phases import WorkloadPhases

LEAST_FAMILIES = 4  # with fewer, there is no range
_LEAST_ERROR = 1e-4  # in log speed; it keeps logarithms finite
_POOLED_FAMILIES = 5  # a machine's errors are mixed with so many families' worth of the usual machine's
_UNFAMILIAR_WIDENING = 0.5  # for a run that is unlike every workload; a guess, as the warning says

# A machine with less than this weight of real scores takes the errors of the most similar machines that have more.
_LEAST_REAL_SHARE = 0.8
_SIMILAR_MACHINES = 8


class StoredRanges(msgspec.Struct):
    of_model: Vector
    of_borrowing: Vector
    difficulty: Vector
    of_ratios: StoredRatioRanges | None = None


@dataclass(frozen=True, eq=False)
class Ranges:
    """The parts of a range's half width, in log speed."""

    of_model: Floats  # for each machine
    of_imputation: Floats  # for each machine
    difficulty: Floats  # for each workload: the logarithm of its errors' size, where the usual one has 0
    of_ratios: RatioRanges | None  # earlier releases stored none

    @classmethod
    def of(cls, model: Regressor, data: TrainingSet, phases: WorkloadPhases) -> Self | None:
        """Takes the size of an error as the product of one factor for its machine and one for its workload."""
        if data.family_count < LEAST_FAMILIES:
            return None
        signed_errors = _left_out_errors(model, data)
        errors = abs(signed_errors) + _LEAST_ERROR
        difficulty = np.log(errors.mean(axis=1))
        difficulty -= data.weights @ difficulty

        machine_errors = data.weights @ (errors / np.exp(difficulty)[:, None])
        machine_errors = np.maximum(machine_errors, _errors_of_similar_machines(machine_errors, data))
        machine_scale = machine_errors * data.family_count + np.median(machine_errors) * _POOLED_FAMILIES

        # A new program's difficulty is only estimated, so each workload is judged by what the other families suggest.
        expected_difficulty = [
            phases.local_mean(run, difficulty, allowed=data.families != family)
            for run, family in zip(data.runs, data.families, strict=True)
        ]
        scaled = errors / machine_scale / np.exp(expected_difficulty)[:, None]
        weights = np.broadcast_to(data.weights[:, None], errors.shape)
        # Borrowed scores are smoother than real ones, so only real ones set the width.
        width = weighted_conformal_half_width(scaled[data.is_real], weights[data.is_real], samples=len(data.runs))
        of_ratios = RatioRanges.of(signed_errors, difficulty, np.array(expected_difficulty), data)
        return cls(width * machine_scale, normal_half_width(data.imputation_error), difficulty, of_ratios)

    def scale(self, run: RunPhases, phases: WorkloadPhases) -> float:
        """Returns how much larger the model's errors are for this run than for a usual workload."""
        for_difficulty = np.exp(phases.local_mean(run, self.difficulty))
        for_novelty = 1 + _UNFAMILIAR_WIDENING * phases.unfamiliar_share(run)
        return float(for_difficulty * for_novelty)

    def half_widths(self, scale: float) -> Floats:
        """Returns the half width of a run's range on each machine."""
        half_widths: Floats = np.hypot(self.of_model * scale, self.of_imputation)
        return half_widths

    def ratio_half_widths(self, scale: float, machines: Sequence[int], others: Sequence[int]) -> Floats:
        """Returns those of the ratio of two speeds, with a row for each of `machines` and a column for each other."""
        first, second = np.array(machines)[:, None], np.array(others)
        if self.of_ratios:
            of_model = self.of_ratios.half_widths(machines, others)
        else:
            of_model = np.hypot(self.of_model[first], self.of_model[second])
        of_imputation = np.hypot(self.of_imputation[first], self.of_imputation[second])
        return np.where(first == second, 0, np.hypot(of_model * scale, of_imputation))

    def to_json(self) -> dict[str, Any]:
        return {
            "of_model": rounded(self.of_model),
            "of_borrowing": rounded(self.of_imputation),
            "difficulty": rounded(self.difficulty),
            "of_ratios": self.of_ratios.to_json() if self.of_ratios else None,
        }

    @classmethod
    def from_stored(cls, stored: StoredRanges, machines: int, workloads: int) -> Self:
        return cls(
            of_model=array_of(stored.of_model, machines),
            of_imputation=array_of(stored.of_borrowing, machines),
            difficulty=array_of(stored.difficulty, workloads),
            of_ratios=RatioRanges.from_stored(stored.of_ratios, machines) if stored.of_ratios else None,
        )


def _left_out_errors(model: Regressor, data: TrainingSet) -> Floats:
    """Returns the error in every score, when its workload's family is left out."""
    errors = np.empty(data.log_speeds.shape)
    for train, test_rows in data.folds(model.RANGE_FOLDS):
        refitted = model.refit(train)
        for row in test_rows:
            errors[row] = refitted.predict(data.runs[row]) - data.log_speeds[row]
    # An error that all machines share changes no ratio between them.
    centred: Floats = errors - np.median(errors, axis=1, keepdims=True)
    return centred


def _errors_of_similar_machines(errors: Floats, data: TrainingSet) -> Floats:
    """Returns those errors for the machines that borrow much, whose smooth scores are too easy to predict; else 0."""
    borrows = data.weights @ data.is_real < _LEAST_REAL_SHARE
    result = np.zeros(len(errors))
    if borrows.any() and not borrows.all():
        shapes = (data.log_speeds - data.log_speeds.mean(axis=0)).T  # each machine's scores, apart from its level
        similar = nearest(shapes[borrows], shapes[~borrows], _SIMILAR_MACHINES).indexes
        result[borrows] = errors[~borrows][similar].mean(axis=1)
    return result
