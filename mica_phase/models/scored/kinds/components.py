"""The few ways in which machines differ: robust principal components of the table of scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from mica_phase.base.json_arrays import ANY_SIZE, Matrix, Vector, array_of
from mica_phase.base.types import Floats

from ..dataset import TrainingSet

_KNEE = 0.1  # in log speed; larger deviations from the typical workload are compressed like a logarithm
# A workload is divided by the size of its deviations. These keep a nearly typical one from being blown up.
_LEAST_SIZE = 1e-3
_LEAST_RELATIVE_SIZE = 0.3
_NEGLIGIBLE_VARIANCE = 1e-9  # relative to the largest; a component below it is rounding error


class StoredComponents(msgspec.Struct):
    typical: Vector
    basis: Matrix


@dataclass(frozen=True, eq=False)
class Components:
    """A workload's log speeds are the typical ones, plus each component times the workload's coefficient for it."""

    typical: Floats  # a value for each machine
    basis: Floats  # a row for each component

    def log_speeds(self, coefficients: Floats) -> Floats:
        return self.typical + _KNEE * np.sinh(coefficients @ self.basis / _KNEE)

    def to_json(self) -> dict[str, Any]:
        return {"typical": self.typical.round(5).tolist(), "basis": self.basis.round(5).tolist()}

    @classmethod
    def from_stored(cls, stored: StoredComponents, machine_count: int) -> Self:
        return cls(array_of(stored.typical, machine_count), array_of(stored.basis, ANY_SIZE, machine_count))


class Decomposition(NamedTuple):
    components: Components
    coefficients: Floats  # a row for each workload
    variances: Floats  # of each workload's deviations, where the usual one has 1


def decompose(data: TrainingSet, rank: int) -> Decomposition:
    """Finds at most `rank` components.

    A few workloads are many times faster on some CPUs for a special reason, such as code for AVX-512. They must not
    set the components, so large deviations are compressed, and every workload is brought to about the same size.
    That size is its distance from the typical workload, so one that is unlike the applications counts for little.
    """
    typical = np.median(data.typical_log_speeds, axis=0)
    deviations = data.log_speeds - typical
    deviations = deviations - np.median(deviations, axis=1, keepdims=True)
    deviations = _KNEE * np.arcsinh(deviations / _KNEE)
    sizes = abs(deviations).mean(axis=1) + _LEAST_SIZE
    sizes = np.maximum(sizes / np.median(sizes), _LEAST_RELATIVE_SIZE)
    scaled = deviations / sizes[:, None]
    # There are far fewer workloads than machines, so their side is the cheap one.
    variances, vectors = np.linalg.eigh(scaled @ scaled.T)  # in rising order
    least_variance = _NEGLIGIBLE_VARIANCE * max(variances[-1], _NEGLIGIBLE_VARIANCE)
    kept = np.flatnonzero(variances > least_variance)[::-1][:rank]
    basis = (vectors[:, kept] / np.sqrt(variances[kept])).T @ scaled
    if not len(basis):  # all workloads are alike
        basis = np.zeros((1, len(typical)))
    return Decomposition(Components(typical, basis), deviations @ basis.T, sizes**2)
