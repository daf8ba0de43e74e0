"""The naive baseline: every instruction takes the same time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.json_arrays import Positive
from mica_phase.base.types import Floats, Integers

from ..dataset import REAL, Dataset
from .base import Model


class _Stored(msgspec.Struct):
    cpi: Positive


@dataclass(frozen=True)
class ConstantIpc(Model):
    """The geometric mean of the CPI of the real training programs."""

    cpi: float

    IS_NAIVE = True

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        examples = data.with_role(REAL).examples or data.examples
        run_cpi = [np.average(example.segment_cpi, weights=example.segment_instructions) for example in examples]
        return cls(float(np.exp(np.log(run_cpi).mean())))

    def predict(self, features: Floats, instructions: Integers) -> Floats:
        return np.full(len(features), self.cpi)

    def to_json(self) -> dict[str, Any]:
        return {"cpi": self.cpi}

    @classmethod
    def from_json(cls, document: Mapping[str, Any], feature_names: Sequence[str]) -> Self:
        return cls(convert("its constant IPC", document, _Stored).cpi)
