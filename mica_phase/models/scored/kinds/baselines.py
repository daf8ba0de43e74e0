"""The naive baselines, which give every program the same speeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.json_arrays import Vector, array_of, rounded
from mica_phase.base.types import Floats

from ..dataset import TrainingSet
from ..run_phases import RunPhases
from .base import Regressor


class _Stored(msgspec.Struct):
    speeds: Vector


@dataclass(frozen=True, eq=False)
class Average(Regressor):
    """Every program is the average benchmark: the geometric mean of the scores, or of any applications' scores."""

    log_speeds: Floats

    @classmethod
    def fit(cls, data: TrainingSet) -> Self:
        return cls(data.typical_log_speeds.mean(axis=0))

    def phase_log_speeds(self, run: RunPhases) -> Floats:
        return np.tile(self.log_speeds, (len(run.weights), 1))

    def to_json(self) -> dict[str, Any]:
        return {"speeds": rounded(self.log_speeds)}

    @classmethod
    def from_json(cls, document: Mapping[str, Any], feature_count: int, machine_count: int) -> Self:
        return cls(array_of(convert("its model", document, _Stored).speeds, machine_count))


class Median(Average):
    """Every program is the median benchmark, which a few extreme workloads cannot sway."""

    @classmethod
    def fit(cls, data: TrainingSet) -> Self:
        return cls(np.median(data.typical_log_speeds, axis=0))
