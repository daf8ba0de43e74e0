"""90% ranges of the ratio of two machines' speeds.

A program that runs better than predicted on one machine does so on similar machines too. So each machine's errors are
split into a few factors that it shares with others, and a rest of its own. In a ratio, the shared part cancels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.distances import squared_distances
from mica_phase.base.json_arrays import ANY_SIZE, Matrix, Vector, array_of
from mica_phase.base.types import Floats

from ..common.ranges import weighted_conformal_half_width
from .dataset import TrainingSet

_FACTORS = 8
_PAIRS = 2000  # of machines; so many, drawn at random, set the width
_LARGEST_ERROR = 4  # times a workload's usual one; a larger one says nothing of other programs
_LEAST_VARIANCE = 1e-8  # it is divided by


class StoredRatioRanges(msgspec.Struct):
    shared: Matrix
    separate: Vector


@dataclass(frozen=True, eq=False)
class RatioRanges:
    """Both are parts of a half width in log speed, for a program of the usual difficulty."""

    shared: Floats  # a row for each machine, and a column for each factor
    separate: Floats  # for each machine

    @classmethod
    def of(cls, errors: Floats, difficulty: Floats, expected_difficulty: Floats, data: TrainingSet) -> Self:
        """`errors` have a row for each left-out workload. The other two are as in `Ranges`."""
        limit = _LARGEST_ERROR * abs(errors).mean(axis=1, keepdims=True)
        alike = np.clip(errors, -limit, limit) / np.exp(difficulty)[:, None]
        weighted = alike * np.sqrt(data.weights)[:, None]
        _, sizes, directions = np.linalg.svd(weighted, full_matrices=False)
        shared = (directions.T * sizes)[:, :_FACTORS]
        separate = np.maximum((weighted**2).sum(axis=0) - (shared**2).sum(axis=1), 0)
        separate = np.sqrt((separate + np.median(separate)) / 2)  # one machine's few errors may be small by chance
        width = _width(errors / np.exp(expected_difficulty)[:, None], alike, data)
        return cls(width * shared, width * separate)

    def half_widths(self, machines: Sequence[int], others: Sequence[int]) -> Floats:
        """Returns a row for each of `machines`, and a column for each of `others`."""
        first, second = list(machines), list(others)
        squares = squared_distances(self.shared[first], self.shared[second])
        half_widths: Floats = np.sqrt(squares + self.separate[first, None] ** 2 + self.separate[second] ** 2)
        return half_widths

    def to_json(self) -> dict[str, Any]:
        return {"shared": self.shared.round(4).tolist(), "separate": self.separate.round(4).tolist()}

    @classmethod
    def from_stored(cls, stored: StoredRatioRanges, machines: int) -> Self:
        return cls(array_of(stored.shared, machines, ANY_SIZE), array_of(stored.separate, machines))


def _width(errors: Floats, alike: Floats, data: TrainingSet) -> float:
    """Returns the half width in standard deviations. Each workload is judged by those of the other families' errors."""
    machine_count = errors.shape[1]
    random = np.random.default_rng(0)
    first = random.integers(machine_count, size=_PAIRS)
    second = (first + random.integers(1, machine_count, size=_PAIRS)) % machine_count
    others = np.where(data.families[:, None] != data.families, data.weights, 0)
    variances = others @ (alike[:, first] - alike[:, second]) ** 2 / others.sum(axis=1, keepdims=True)
    scaled = (errors[:, first] - errors[:, second]) / np.sqrt(variances + _LEAST_VARIANCE)
    is_real = data.is_real[:, first] & data.is_real[:, second]
    if data.is_application.any():  # small benchmarks have far wilder errors than programs do
        is_real &= data.is_application[:, None]
    if not is_real.any():  # no two machines have a workload in common
        is_real[:] = True
    weights = np.broadcast_to(data.weights[:, None], scaled.shape)
    return weighted_conformal_half_width(scaled[is_real], weights[is_real], samples=len(data.runs))
