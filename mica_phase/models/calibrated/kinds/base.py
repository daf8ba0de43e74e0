"""The interface of every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from mica_phase.base.types import Floats, Integers

from ..dataset import Dataset

TUNING_FOLDS = 4  # few, since tuning is repeated within every fold of a validation


class Model(ABC):
    """Maps intervals to cycles per instruction (CPI)."""

    TAKES_ROOTS: ClassVar[bool] = False  # of the features, which then must not be negative
    IS_NAIVE: ClassVar[bool] = False  # a baseline, which gets no help from a model of the kernel

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset) -> Self:
        """Returns a fitted model. Any tuning happens in here, on folds of `data` that share no family."""

    def refit(self, data: Dataset) -> Self:
        """Returns a model that is fitted to other data, with the settings that tuning chose for this one."""
        return self.fit(data)

    @abstractmethod
    def predict(self, features: Floats, instructions: Integers) -> Floats:
        """Returns the CPI of each interval of one run. `features` has a row for each."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Returns the parameters, for the model's file."""

    @classmethod
    @abstractmethod
    def from_json(cls, document: Mapping[str, Any], feature_names: Sequence[str]) -> Self:
        """Restores a model. What `to_json` cannot have written raises DamageError or ValueError."""


def segment_loss(predicted: Floats, test: Dataset) -> float:
    """Returns what tuning minimises: the mean absolute log error of the segments' CPI, summed over families."""
    errors = abs(np.log(predicted / test.segment_cpi))
    return float(errors @ test.segment_weights) * len(test.families)
