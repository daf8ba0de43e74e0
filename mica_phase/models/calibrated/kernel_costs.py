"""The time that the kernel takes for a program: each system call, byte moved and page fault has a cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.json_arrays import Positive
from mica_phase.base.types import Floats, Integers
from mica_phase.schema.analyses.kernel import EVENTS

from .dataset import PLAUSIBLE_KERNEL_SECONDS, Dataset

# Standard deviations of the prior, in logarithms: of all costs together, and of each apart from the others.
_LEVEL_DEVIATION = 1.5
_COST_DEVIATION = 0.7
# How far a run's system time is expected to lie from the fit.
_SYSTEM_ERROR = 0.25  # of the system time
_TICK_ERROR = 0.02  # of the whole time; the kernel tells user from system time only at its ticks


def kernel_events(counts: Mapping[str, Integers]) -> Floats | None:
    """Returns a row for each interval and a column for each of EVENTS, or None without the analysis `kernel`."""
    if not counts.keys() >= EVENTS.keys():
        return None
    return np.column_stack([counts[name] for name in EVENTS]).astype(np.float64)


@dataclass(frozen=True, eq=False)
class KernelCosts:
    costs: Floats  # in seconds, for each of EVENTS

    @classmethod
    def fit(cls, data: Dataset, start: Floats = PLAUSIBLE_KERNEL_SECONDS) -> Self:
        """Fits the runs' system times. A cost that they say little about keeps its proportion in `start`."""
        from scipy.optimize import least_squares  # slow to import, and predicting does not need it

        events = np.array([np.asarray(example.kernel_events).sum(axis=0) for example in data.examples])
        system = np.array([example.measurement.system_seconds for example in data.examples])
        whole = np.array([example.whole_seconds for example in data.examples])
        tick_errors = _TICK_ERROR * whole / _SYSTEM_ERROR

        def costs_of(parameters: Floats) -> Floats:
            costs: Floats = start * np.exp(_LEVEL_DEVIATION * parameters[0] + _COST_DEVIATION * parameters[1:])
            return costs

        def residuals(parameters: Floats) -> Floats:
            errors = np.log((events @ costs_of(parameters) + tick_errors) / (system + tick_errors))
            return np.concatenate([errors / _SYSTEM_ERROR, parameters])

        return cls(costs_of(least_squares(residuals, np.zeros(1 + len(EVENTS)), loss="soft_l1").x))

    def seconds(self, events: Floats) -> Floats:
        return events @ self.costs

    def to_json(self) -> dict[str, float]:
        return dict(zip(EVENTS, self.costs.tolist(), strict=True))

    @classmethod
    def from_json(cls, document: Mapping[str, float]) -> Self:
        stored = convert("its costs of kernel work", document, dict[str, Positive])
        if stored.keys() != EVENTS.keys():
            raise ValueError("its costs of kernel work are not those of the known events")
        return cls(np.array([stored[name] for name in EVENTS]))
