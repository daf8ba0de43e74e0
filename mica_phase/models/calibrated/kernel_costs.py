"""The time that the kernel takes for a program: each system call, byte moved and page fault has a cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.json_arrays import Positive
from mica_phase.base.types import Floats

from .dataset import Dataset
from .kernel_terms import KERNEL_TERMS, PLAUSIBLE_KERNEL_SECONDS
from .kinds.linear import CpiStack

# Standard deviations of the prior, in logarithms: of all costs together, and of each apart from the others.
_LEVEL_DEVIATION = 1.5
_COST_DEVIATION = 0.7
# How far a run's times are expected to lie from the fit.
_SYSTEM_ERROR = 0.25  # of the system time
_TICK_ERROR = 0.02  # of the whole time; the kernel tells user from system time only at its ticks
_WHOLE_ERROR = 0.08
_STACK_PENALTY = 0.01


@dataclass(frozen=True, eq=False)
class KernelCosts:
    costs: Floats  # in seconds, for each of KERNEL_TERMS

    @classmethod
    def fit(cls, data: Dataset, start: Floats = PLAUSIBLE_KERNEL_SECONDS) -> Self:
        """Fits the runs' system times, and their whole times, which are known more exactly.

        A cost that they say little about keeps its proportion in `start`.
        """
        from scipy.optimize import least_squares  # slow to import, and predicting does not need it

        terms = np.array([np.asarray(example.kernel_terms).sum(axis=0) for example in data.examples])
        system = np.array([example.measurement.system_seconds for example in data.examples])
        whole = np.array([example.whole_seconds for example in data.examples])
        user = _modelled_user_seconds(data)
        tick_errors = _TICK_ERROR * whole / _SYSTEM_ERROR

        def costs_of(parameters: Floats) -> Floats:
            costs: Floats = start * np.exp(_LEVEL_DEVIATION * parameters[0] + _COST_DEVIATION * parameters[1:])
            return costs

        def residuals(parameters: Floats) -> Floats:
            predicted = terms @ costs_of(parameters)
            system_errors = np.log((predicted + tick_errors) / (system + tick_errors))
            whole_errors = np.log((predicted + user) / whole)
            return np.concatenate([system_errors / _SYSTEM_ERROR, whole_errors / _WHOLE_ERROR, parameters])

        return cls(costs_of(least_squares(residuals, np.zeros(1 + len(KERNEL_TERMS)), loss="soft_l1").x))

    def seconds(self, terms: Floats) -> Floats:
        return terms @ self.costs

    def to_json(self) -> dict[str, float]:
        return dict(zip(KERNEL_TERMS, self.costs.tolist(), strict=True))

    @classmethod
    def from_json(cls, document: Mapping[str, float]) -> Self:
        stored = convert("its costs of kernel work", document, dict[str, Positive])
        if stored.keys() != set(KERNEL_TERMS):
            raise ValueError("its costs of kernel work are not those of the known events")
        return cls(np.array([stored[name] for name in KERNEL_TERMS]))


def _modelled_user_seconds(data: Dataset) -> Floats:
    """Returns each run's by a CPI stack. Short processes end between two ticks, and then all count as user time."""
    user = data.of_user_time
    stack = CpiStack.fit_with(user, _STACK_PENALTY)
    cycles = [stack.cpi(example.features) @ example.instructions for example in user.examples]
    return np.array(cycles) / user.cycles_per_second
