"""A run as a model of scores sees it: its phases, and the share of the time that each takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.schema.analyses.stalls import REFERENCE_CPI
from mica_phase.store.features import feature_matrix
from mica_phase.store.profile import Profile
from mica_phase.store.spinning import without_spinning

from ..common.phases import group_alike

_LEAST_REFERENCE_CPI = 0.1  # it is divided by
_MOST_INTERVALS = 2000  # each is compared with every training phase, so this bounds the time of a prediction
_GOLDEN_RATIO = 0.618034  # its fractional part


@dataclass(frozen=True, eq=False)
class RunPhases:
    feature_names: tuple[str, ...]
    features: Floats  # a row for each phase
    weights: Floats  # each phase's share of the time; they sum to 1
    cycles: float  # of the whole run, on the reference core

    @classmethod
    def of(cls, profile: Profile, feature_names: Sequence[str]) -> Self:
        """Makes a phase of each interval. Of a long run, a sample of the intervals stands for all."""
        features = feature_matrix(profile, feature_names)
        cycles = without_spinning(profile, profile.intervals["instructions"] * reference_cpi(features, feature_names))
        features, cycles = features[cycles > 0], cycles[cycles > 0]
        return cls(tuple(feature_names), features, cycles / cycles.sum(), float(cycles.sum())).sampled(_MOST_INTERVALS)

    def sampled(self, most: int) -> Self:
        """Returns the run with at most `most` of its phases, which then stand for equal stretches of its time."""
        if len(self.weights) <= most:
            return self
        features = self.features[_sample_by_time(self.weights, most)]
        return replace(self, features=features, weights=np.full(most, 1 / most))

    def merged(self, most: int) -> Self:
        """Returns the run with like phases joined, so that there are at most `most`."""
        labels = group_alike(self.features, self.weights, most, restarts=2)
        is_member = np.unique(labels)[:, None] == labels  # a row for each new phase
        # Features are per instruction, so they are averaged by instructions and not by time.
        instructions = np.where(is_member, self.weights / reference_cpi(self.features, self.feature_names), 0)
        features = instructions @ self.features / instructions.sum(axis=1, keepdims=True)
        return replace(self, features=features, weights=is_member @ self.weights)

    def whole_run_speeds(self, phase_log_speeds: Floats) -> Floats:
        """Returns the run's log speed on each machine, from a row of them for each phase. The phases' times add up."""
        log_speeds: Floats = -np.log(self.weights @ np.exp(-phase_log_speeds))
        return log_speeds - np.median(log_speeds)


def reference_cpi(features: Floats, feature_names: Sequence[str]) -> Floats:
    """Returns each row's CPI on the reference core, or 1 for a profile that was made without the reference cores."""
    if REFERENCE_CPI not in feature_names:
        return np.ones(len(features))
    return np.maximum(features[:, feature_names.index(REFERENCE_CPI)], _LEAST_REFERENCE_CPI)


def _sample_by_time(weights: Floats, count: int) -> Integers:
    """Cuts the run into equal stretches of time, and returns one interval of each."""
    stretches = np.arange(count)
    offsets = stretches * _GOLDEN_RATIO % 1  # these cannot fall in with a period of the program
    moments = (stretches + offsets) / count
    return np.searchsorted(np.cumsum(weights)[:-1], moments)
