"""The phases of the scored workloads: what a program resembles, and whether it resembles anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.distances import nearest, squared_distances
from mica_phase.base.json_arrays import ANY_SIZE, Finite, Matrix, Vector, array_of
from mica_phase.base.types import Floats, Integers, Mask

from ..common.novelty import NoveltyDetector
from ..common.scaling import StoredScaling
from .dataset import TrainingSet
from .feature_space import FeatureSpace
from .run_phases import RunPhases

_FAMILIAR_SHARE = 0.9  # of a left-out family's time
_NEIGHBOURHOOD = 0.5  # a mean squared distance for each feature; two random workloads have 2
_PRIOR_WEIGHT = 0.5  # a local mean is drawn towards 0 as if by so many workloads
# The workloads that are named as resembling a run.
_MOST_NAMED = 5
_LEAST_NAMED_SHARE = 0.05


class StoredWorkloadPhases(msgspec.Struct):
    traits: StoredScaling  # the feature space
    points: Matrix
    owners: list[int]  # each phase's workload
    workloads: tuple[str, ...]
    reach: Finite  # the detector's threshold
    typical: Vector | None = None  # earlier releases stored none


@dataclass(frozen=True, eq=False)
class WorkloadPhases:
    space: FeatureSpace
    detector: NoveltyDetector  # it holds the phases' points
    phase_workloads: Integers  # for each point, an index into `names`
    names: tuple[str, ...]
    typical_point: Floats  # the mean of the applications, or else of all workloads

    @classmethod
    def of(cls, data: TrainingSet, names: Sequence[str]) -> Self:
        space = data.feature_space()
        points, shares = data.phase_points(space)
        typical = np.zeros(points.shape[1])  # the space is centred on all workloads
        if data.is_application.any():
            typical = (shares @ points)[data.is_application].mean(axis=0)
        family = data.families[data.phase_workloads]
        # Each family weighs the same, whatever the number of its workloads.
        weights = np.concatenate([run.weights for run in data.runs]) / np.bincount(data.families)[family]
        detector = NoveltyDetector.fit(points, family, weights, _FAMILIAR_SHARE)
        return cls(space, detector, data.phase_workloads, tuple(names), typical)

    def unfamiliar_share(self, run: RunPhases) -> float:
        """Returns the share of the run's time that is unlike every workload."""
        is_unfamiliar = self.detector.is_unfamiliar(self.space.points(run))
        return min(float(run.weights[is_unfamiliar].sum()), 1.0)

    def local_mean(self, run: RunPhases, values: Floats, allowed: Mask | None = None) -> float:
        """Returns a mean of the workloads' `values` in which those nearest to the run count most.

        Far from all workloads it is 0. Only those that are `allowed` count.
        """
        points = self.detector.points
        squares = squared_distances(self.space.points(run), points)
        phases_in_workload = np.bincount(self.phase_workloads)[self.phase_workloads]
        weights = np.exp(-squares / (_NEIGHBOURHOOD * points.shape[1])) / phases_in_workload
        if allowed is not None:
            weights = np.where(allowed[self.phase_workloads], weights, 0)
        by_phase = weights @ values[self.phase_workloads] / (weights.sum(axis=1) + _PRIOR_WEIGHT)
        return float(run.weights @ by_phase)

    def resemblance(self, run: RunPhases) -> dict[str, float]:
        """Returns the share of the run's time that is nearest to each of a few workloads, the largest first."""
        nearest_phases = nearest(self.space.points(run), self.detector.points, 1).indexes[:, 0]
        shares = np.bincount(self.phase_workloads[nearest_phases], run.weights)
        least_share = min(_LEAST_NAMED_SHARE, shares.max())  # so that one is always named
        largest = np.argsort(-shares, kind="stable")[:_MOST_NAMED]
        return {self.names[index]: float(shares[index]) for index in largest if shares[index] >= least_share}

    def to_json(self) -> dict[str, Any]:
        return {
            "traits": self.space.to_json(),
            "points": self.detector.points.round(3).tolist(),
            "owners": self.phase_workloads.tolist(),
            "workloads": self.names,
            "reach": self.detector.threshold,
            "typical": self.typical_point.round(3).tolist(),
        }

    @classmethod
    def from_stored(cls, stored: StoredWorkloadPhases, feature_count: int) -> Self:
        points = array_of(stored.points, ANY_SIZE, feature_count)
        if len(stored.owners) != len(points) or not set(stored.owners) <= set(range(len(stored.workloads))):
            raise ValueError("a phase belongs to no workload")
        return cls(
            space=FeatureSpace.from_stored(stored.traits, feature_count),
            detector=NoveltyDetector(points, stored.reach),
            phase_workloads=np.array(stored.owners),
            names=stored.workloads,
            typical_point=array_of(stored.typical, feature_count) if stored.typical else np.zeros(feature_count),
        )
