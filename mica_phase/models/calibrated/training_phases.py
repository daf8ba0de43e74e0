"""The training programs summed up as a few phases each, and what lies far from all of those."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from mica_phase.base.json_arrays import ANY_SIZE, Finite, Matrix, array_of
from mica_phase.base.types import Floats, Integers

from ..common.novelty import NoveltyDetector
from ..common.phases import group_alike
from ..common.scaling import Scaling, StoredScaling
from .dataset import REAL, Dataset, Example

PHASES_PER_PROGRAM = 6
_PHASES_PER_KERNEL = 12  # a kernel sweeps through many more behaviours than a program has
_LEAST_SCALE = 0.005  # of a feature's square root
_FAMILIAR_SHARE = 0.95  # of a left-out family


@lru_cache(1024)  # every fold of a validation asks for the same runs
def _phase_labels(example: Example, most: int) -> Integers:
    return group_alike(example.segment_features, example.segment_instructions, most, restarts=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingPhases:
    """The arrays have a row for each phase of each run."""

    features: Floats
    log_cpi: Floats
    weights: Floats  # they sum to 1
    real_weights: Floats  # the same, but 0 for generated kernels
    family: Integers

    @classmethod
    def of(cls, data: Dataset, per_program: int) -> Self:
        """Groups each run's segments into phases: at most `per_program` of a real program."""
        labels = []
        phase_examples: list[Example] = []
        for example in data.examples:
            run_labels = _phase_labels(example, per_program if example.role == REAL else _PHASES_PER_KERNEL)
            labels.append(len(phase_examples) + run_labels)
            phase_examples += [example] * (int(run_labels.max()) + 1)
        phase_of_segment = np.concatenate(labels)
        weights = np.bincount(phase_of_segment, data.segment_weights).astype(np.float64)

        def phase_means(values: Floats) -> Floats:
            return np.bincount(phase_of_segment, values * data.segment_weights) / weights

        is_real = [example.role == REAL for example in phase_examples]
        return cls(
            features=np.column_stack([phase_means(column) for column in data.segment_features.T]),
            log_cpi=np.log(phase_means(data.segment_cpi)),
            weights=weights,
            real_weights=np.where(is_real, weights, 0),
            family=np.unique([example.family for example in phase_examples], return_inverse=True)[1],
        )

    @cached_property
    def scaling(self) -> Scaling:
        """The scaling of the features' square roots, which keep rare events visible."""
        return Scaling.fit(np.sqrt(self.features), self.weights, _LEAST_SCALE)

    @cached_property
    def standardised(self) -> Floats:
        return self.scaling.transform(np.sqrt(self.features))


class StoredFamiliarPhases(StoredScaling):
    points: Matrix
    reach: Finite  # the detector's threshold


@dataclass(frozen=True, eq=False)
class FamiliarPhases:
    """The behaviour that a model has seen in training."""

    scaling: Scaling  # of the features' square roots
    detector: NoveltyDetector

    @classmethod
    def of(cls, data: Dataset) -> Self:
        phases = TrainingPhases.of(data, PHASES_PER_PROGRAM)
        detector = NoveltyDetector.fit(phases.standardised, phases.family, phases.real_weights, _FAMILIAR_SHARE)
        return cls(phases.scaling, detector)

    def unfamiliar_share(self, features: Floats, cycles: Floats) -> float:
        """Returns the share of the cycles that are in unfamiliar intervals."""
        is_unfamiliar = self.detector.is_unfamiliar(self.scaling.transform(np.sqrt(features)))
        return float(np.average(is_unfamiliar, weights=cycles))

    def to_json(self) -> dict[str, Any]:
        return {
            **self.scaling.to_json(),
            "points": self.detector.points.round(2).tolist(),
            "reach": self.detector.threshold,
        }

    @classmethod
    def from_stored(cls, stored: StoredFamiliarPhases, feature_count: int) -> Self:
        points = array_of(stored.points, ANY_SIZE, feature_count)
        return cls(Scaling.from_stored(stored, feature_count), NoveltyDetector(points, stored.reach))
