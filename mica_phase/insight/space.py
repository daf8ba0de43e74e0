"""The space in which programs are compared: standardised characteristics, reduced to their principal components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.models.common.scaling import Scaling
from mica_phase.schema.records import Column

from .program import Program
from .vectors import analysis_weights, coordinates

# In standard deviations, and approached smoothly. Without it, one rare characteristic would set a program's distances.
LARGEST_DEVIATION = 2.5
# A smaller standard deviation counts as this, or a characteristic that hardly varies would have its noise blown up.
_LEAST_SCALE = 0.05
# The principal components that are kept hold this share of the variance.
_VARIANCE_KEPT = 0.95
# A map needs two.
_LEAST_COMPONENTS = 2
# Programs that usually lie closer than this are all alike, and their distance cannot serve as the unit.
_LEAST_UNIT_DISTANCE = 1e-6
# Added to each variance, so that their shares are defined even if nothing varies.
_TINY_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False, kw_only=True)
class Space:
    """A map from characteristics to points. Two programs that it was fitted to lie 1 apart, as a root mean square."""

    columns: tuple[Column, ...]
    scaling: Scaling  # of the columns' coordinates
    axes: Floats  # a row for each characteristic, and a column for each component
    variance_shares: Floats  # of each component

    @classmethod
    def fit(cls, programs: Sequence[Program]) -> Self:
        """Fits a space to the programs' phases, so that a few programs are enough to span it."""
        columns = programs[0].columns
        phases = np.concatenate([program.phases for program in programs])
        weights = np.concatenate([program.weights for program in programs]) / len(programs)
        scaling = Scaling.fit(coordinates(phases, columns), weights, _LEAST_SCALE)

        # Before it is rotated, the space has an axis for each characteristic.
        unrotated = cls(
            columns=columns, scaling=scaling, axes=np.diag(analysis_weights(columns)), variance_shares=np.zeros(0)
        )
        components = _principal_components(unrotated.project(phases), weights)
        unit = _usual_distance(unrotated.project_runs(programs) @ components.axes)
        axes = unrotated.axes @ components.axes / unit
        return replace(unrotated, axes=axes, variance_shares=components.variance_shares)

    @property
    def loadings(self) -> Floats:
        """Each characteristic's weight in each component. The squares of a component's add up to 1."""
        unscaled = self.axes / analysis_weights(self.columns)[:, np.newaxis]
        loadings: Floats = unscaled / np.linalg.norm(unscaled, axis=0)
        return loadings

    def standardised(self, values: Floats) -> Floats:
        """Returns rows of characteristics as softly limited standard scores. An unknown value counts as the mean."""
        deviations = self.scaling.transform(coordinates(np.atleast_2d(values), self.columns))
        return LARGEST_DEVIATION * np.tanh(np.nan_to_num(deviations) / LARGEST_DEVIATION)

    def project(self, values: Floats) -> Floats:
        """Returns the point of each row of characteristics."""
        return self.standardised(values) @ self.axes

    def project_runs(self, programs: Sequence[Program]) -> Floats:
        """Returns the point of each program's whole run."""
        return self.project(np.array([program.whole_run for program in programs]))


class _Components(NamedTuple):
    axes: Floats  # a column for each
    variance_shares: Floats


def _principal_components(points: Floats, weights: Floats) -> _Components:
    """Returns the largest principal components of weighted points. The weights sum to 1."""
    deviations = (points - weights @ points) * np.sqrt(weights)[:, None]
    ascending = np.linalg.eigh(deviations.T @ deviations)
    variances = abs(ascending.eigenvalues[::-1]) + _TINY_VARIANCE
    axes = ascending.eigenvectors[:, ::-1]

    # The sign of a component is arbitrary, and must not differ between libraries: its largest entry is made positive.
    largest_entries = axes[abs(axes).argmax(axis=0), np.arange(len(axes))]
    axes = axes * np.sign(largest_entries)

    shares = variances / variances.sum()
    needed = int(np.searchsorted(np.cumsum(shares), _VARIANCE_KEPT)) + 1
    kept = max(needed, _LEAST_COMPONENTS)
    return _Components(axes[:, :kept], shares[:kept])


def _usual_distance(points: Floats) -> float:
    """Returns the root mean square distance between two of the points, or 1 if they all coincide."""
    count = len(points)
    distance = float(np.sqrt(2 * points.var(axis=0).sum() * count / max(count - 1, 1)))
    return distance if distance > _LEAST_UNIT_DISTANCE else 1
