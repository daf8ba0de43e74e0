"""The space in which phases are compared.

What sets one machine's speed apart from another's is where the time goes, so events count per cycle of the
reference core, not per instruction. Square roots keep rare events visible.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.schema.analyses.stalls import REFERENCE_CPI
from mica_phase.schema.features import FEATURES

from ..common.scaling import Scaling, StoredScaling
from .run_phases import RunPhases, reference_cpi

# Stored models may have it. New ones do without, since it lowers no error and needs a slow analysis.
_ILP = "ilp_cycles_256_rate"
# These features are themselves cycles per instruction, so they enter as logarithms, after adding the number given.
_LOGARITHMIC = {REFERENCE_CPI: 0.0, _ILP: 0.02}
_LEAST_IN_LOGARITHM = 0.02


class Behaviour(NamedTuple):
    """Features that belong together, with words for a program that has more or less of them than a typical one."""

    much: str
    little: str
    features: tuple[str, ...]


def _mix(kinds: str) -> tuple[str, ...]:
    return tuple(f"mix_{kind}" for kind in kinds.split())


BEHAVIOURS = (
    Behaviour(
        "the program's long waits between instructions",
        "the program's many independent instructions",
        (*_LOGARITHMIC, "cpi_medium_ordered_over_medium"),
    ),
    Behaviour(
        "the program's hard branches",
        "the program's easy branches",
        ("cpi_branches_over_ideal", "stall_conditional"),
    ),
    Behaviour(
        "the program's large code and many jumps",
        "the program's small, straight code",
        ("stall_jumps", "stall_indirect", "miss_code_ge_512", *_mix("call")),
    ),
    Behaviour(
        "the program's heavy use of memory",
        "the program's light use of memory",
        (
            *("cpi_medium_over_branches", "miss_page_ge_128", "miss_page_ge_2048", "new_pages_rate"),
            *("miss_regular_ge_512", "miss_regular_ge_131072"),
            *(f"miss_scattered_load_ge_{distance}" for distance in (512, 8192, 32768, 131072, 524288)),
        ),
    ),
    Behaviour(
        "the program's vector instructions",
        "the program's lack of vector instructions",
        _mix("vector wide vector_float"),
    ),
    Behaviour(
        "the program's floating point, products and divisions",
        "the program's simple arithmetic",
        _mix("multiply divide float x87 float_divide"),
    ),
    Behaviour(
        "the program's many loads, stores and shifts",
        "the program's few loads, stores and shifts",
        _mix("load store shift string syscall"),
    ),
)
_PREFERRED_FEATURES = tuple(feature for behaviour in BEHAVIOURS for feature in behaviour.features if feature != _ILP)
_LEAST_SCALE = 0.003
_FURTHEST = 4  # standard deviations; without a limit, one rare event would set a phase's distances


def usable_features(available: Collection[str]) -> tuple[str, ...]:
    """Returns the features that a model should take. Without the `stalls` analysis, those are all that there are."""
    candidates = _PREFERRED_FEATURES if REFERENCE_CPI in available else FEATURES
    return tuple(name for name in candidates if name in available)


def workload_weights(families: Integers) -> Floats:
    """Returns weights between equal workloads and equal families, since relatives repeat each other only in part."""
    weights = np.bincount(families)[families] ** -0.5
    return np.asarray(weights / weights.sum(), np.float64)


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    scaling: Scaling

    @classmethod
    def fit(cls, runs: Sequence[RunPhases], families: Integers) -> Self:
        phase_weights = [run.weights * weight for run, weight in zip(runs, workload_weights(families), strict=True)]
        points = np.concatenate([_unscaled_points(run) for run in runs])
        return cls(Scaling.fit(points, np.concatenate(phase_weights), _LEAST_SCALE))

    def points(self, run: RunPhases) -> Floats:
        """Returns a row for each phase, in standard deviations."""
        return np.clip(self.scaling.transform(_unscaled_points(run)), -_FURTHEST, _FURTHEST)

    def run_at(self, points: Floats, like: RunPhases) -> RunPhases:
        """Returns the run whose phases lie at these points. It undoes `points`."""
        names = like.feature_names
        unscaled = points * self.scaling.scale + self.scaling.centre
        features = np.maximum(unscaled, 0) ** 2
        is_logarithmic = np.isin(names, list(_LOGARITHMIC))
        for column in np.flatnonzero(is_logarithmic):
            features[:, column] = np.exp(unscaled[:, column]) - _LOGARITHMIC[names[column]]
        features[:, ~is_logarithmic] *= reference_cpi(features, names)[:, None]
        return replace(like, features=features)

    def to_json(self) -> dict[str, list[float]]:
        return self.scaling.to_json()

    @classmethod
    def from_stored(cls, stored: StoredScaling, feature_count: int) -> Self:
        return cls(Scaling.from_stored(stored, feature_count))


def _unscaled_points(run: RunPhases) -> Floats:
    features = np.maximum(run.features, 0)
    points: Floats = np.sqrt(features / reference_cpi(features, run.feature_names)[:, None])
    for column, name in enumerate(run.feature_names):
        if name in _LOGARITHMIC:
            points[:, column] = np.log(np.maximum(features[:, column] + _LOGARITHMIC[name], _LEAST_IN_LOGARITHM))
    return points
