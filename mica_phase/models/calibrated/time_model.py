"""A run's CPU time: that of its own instructions, and apart from it that of the kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mica_phase.base.types import Floats

from .dataset import Dataset
from .kernel_costs import KernelCosts
from .kinds.base import Model
from .transfer import kernel_costs_of, with_transferred_runs


def training_runs(data: Dataset) -> Dataset:
    """Returns what a model of CPI is fitted to: user time where that can be told apart, and the base's runs too."""
    return with_transferred_runs(data.of_user_time if data.tells_kernel_work else data)


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeModel:
    model: Model  # with `kernel`, of user time only
    kernel: KernelCosts | None
    cycles_per_second: float

    @classmethod
    def fit(cls, kind: type[Model], data: Dataset) -> Self:
        """Naive baselines, and data that does not tell the kernel's work, get one model of all the time."""
        if kind.IS_NAIVE:
            return cls(model=kind.fit(data), kernel=None, cycles_per_second=data.cycles_per_second)
        model = kind.fit(training_runs(data))
        if not data.tells_kernel_work:
            return cls(model=model, kernel=None, cycles_per_second=data.cycles_per_second)
        return cls(model=model, kernel=kernel_costs_of(data), cycles_per_second=data.of_user_time.cycles_per_second)

    def kernel_cycles(self, terms: Floats | None, intervals: int) -> Floats:
        """Returns each interval's, which are 0 where `model` includes them."""
        if self.kernel is None or terms is None:
            return np.zeros(intervals)
        return self.kernel.seconds(terms) * self.cycles_per_second
