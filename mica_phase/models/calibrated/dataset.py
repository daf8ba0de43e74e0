"""Measured runs, as models are trained and judged on them.

A *segment* is a stretch that was timed: one interval, or several in a row. Its measured CPI is its *label*.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mica_phase.base.shares import share_out
from mica_phase.base.types import Floats, Integers
from mica_phase.store.measurement import Measurement
from mica_phase.timing.source_names import COUNTERS, MARKERS

from ..common.folds import family_folds
from .kernel_terms import PLAUSIBLE_KERNEL_SECONDS

# The roles of a run.
REAL = "real"  # a real program: trained on, and tested on in folds
SYNTHETIC = "synthetic"  # a generated kernel: trained on, and never tested on
SET_ASIDE = "set aside"  # a real program that is kept for the final test, and never trained on

_SYNTHETIC_WEIGHT = 0.15  # all generated kernels together weigh as much as this share of the real families
_LEAST_USER_SHARE = 0.1  # of a segment's time; the kernel's part of one is only estimated


def counts_kernel_cycles(source: str) -> bool:
    """Whether the IPC that this source of measurements gives includes the kernel's cycles."""
    return source != COUNTERS


@dataclass(frozen=True, eq=False, kw_only=True)
class Example:
    """One measured run. The arrays have a row for each interval."""

    name: str
    family: str
    role: str
    features: Floats
    instructions: Integers
    measurement: Measurement
    kernel_terms: Floats | None = None  # a column for each of KERNEL_TERMS
    label_weights: Floats | float = 1.0  # how much each segment counts in training, besides by its instructions

    @cached_property
    def labelled(self) -> Integers:
        """The rows that lie in a segment."""
        return np.flatnonzero(self.measurement.segment >= 0)

    @cached_property
    def segment(self) -> Integers:
        """The segment of each labelled row, numbered from 0 up."""
        return np.unique(self.measurement.segment[self.labelled], return_inverse=True)[1]

    @cached_property
    def segment_instructions(self) -> Floats:
        return np.bincount(self.segment, self.instructions[self.labelled]).astype(np.float64)

    def segment_means(self, values: Floats) -> Floats:
        """Returns each segment's mean of a value that every interval has, weighted by instructions."""
        return np.bincount(self.segment, (values * self.instructions)[self.labelled]) / self.segment_instructions

    @cached_property
    def segment_cpi(self) -> Floats:
        return self.segment_means(1 / self.measurement.interval_ipc)

    @cached_property
    def segment_features(self) -> Floats:
        return np.column_stack([self.segment_means(column) for column in self.features.T])

    @cached_property
    def cycles_per_second(self) -> float:
        """Measured cycles per second of CPU time. Counters leave out the kernel, so theirs is below the clock rate."""
        cycles = self.segment_cpi @ self.segment_instructions
        return float(cycles / np.nansum(self.measurement.interval_seconds))

    @cached_property
    def labels_seconds(self) -> float:
        """The run's CPU time by its labels, if the intervals without one are like the rest."""
        labelled_share = self.segment_instructions.sum() / self.instructions.sum()
        return float(np.nansum(self.measurement.interval_seconds) / labelled_share)

    @property
    def whole_seconds(self) -> float:
        return self.measurement.seconds or self.labels_seconds

    @cached_property
    def of_user_time(self) -> "Example":
        """The same run with the kernel's time taken out of its labels.

        System time is known only for the whole run. It is shared out among the segments by their work in the kernel.
        """
        assert self.kernel_terms is not None
        measurement = self.measurement
        work = self.kernel_terms @ PLAUSIBLE_KERNEL_SECONDS
        segment_work = np.bincount(self.segment, work[self.labelled])
        seconds = np.bincount(self.segment, measurement.interval_seconds[self.labelled])
        labelled_system_seconds = measurement.system_seconds * segment_work.sum() / (work.sum() or 1)
        system_seconds = share_out(labelled_system_seconds, segment_work, limits=(1 - _LEAST_USER_SHARE) * seconds)
        user_shares = 1 - system_seconds / seconds
        interval_shares = np.ones(len(self.instructions))
        interval_shares[self.labelled] = user_shares[self.segment]
        user = replace(measurement, interval_seconds=measurement.interval_seconds * interval_shares)
        if counts_kernel_cycles(measurement.source):
            user = replace(user, interval_ipc=measurement.interval_ipc / interval_shares)
        # Where the kernel takes most of the time, the rest is both less certain and less important.
        return replace(self, measurement=user, label_weights=user_shares)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Runs on one machine. The arrays have a row for each segment of each run, in order."""

    feature_names: tuple[str, ...]
    examples: tuple[Example, ...]
    includes_kernel: bool = True  # the labels are of all the CPU time
    base: "Dataset | None" = None  # training runs of another machine, which transfer.py carries over to this one

    def select(self, examples: Iterable[Example]) -> "Dataset":
        return replace(self, examples=tuple(examples))

    def with_role(self, *roles: str) -> "Dataset":
        return self.select(example for example in self.examples if example.role in roles)

    def with_features(self, names: tuple[str, ...]) -> "Dataset":
        columns = [self.feature_names.index(name) for name in names]
        examples = tuple(replace(example, features=example.features[:, columns]) for example in self.examples)
        return replace(self, feature_names=names, examples=examples, base=self.base and self.base.with_features(names))

    def without_families(self, families: Collection[str]) -> "Dataset":
        kept = self.select(example for example in self.examples if example.family not in families)
        return replace(kept, base=self.base and self.base.without_families(families))

    def without_kernel_terms(self) -> "Dataset":
        return self.select(replace(example, kernel_terms=None) for example in self.examples)

    @property
    def tells_kernel_work(self) -> bool:
        """Whether every run has counts of its work in the kernel, and its system time. An attached file has none."""
        return all(
            example.kernel_terms is not None and example.measurement.source in (MARKERS, COUNTERS)
            for example in self.examples
        )

    @cached_property
    def of_user_time(self) -> "Dataset":
        examples = tuple(example.of_user_time for example in self.examples)
        return replace(self, examples=examples, includes_kernel=False, base=self.base and self.base.of_user_time)

    @cached_property
    def families(self) -> list[str]:
        """The families of the real programs."""
        return sorted({example.family for example in self.examples if example.role == REAL})

    def folds(self, most: int) -> Iterator[tuple["Dataset", "Dataset"]]:
        """Yields pairs of training and test data that share no family."""
        for fold in family_folds([example.family for example in self.examples], most, tested=self.families):
            test = self.select(self.examples[row] for row in fold.test)
            yield self.without_families({example.family for example in test.examples}), test

    @cached_property
    def segment_weights(self) -> Floats:
        """Families weigh the same, however long they run; within one, instructions do. The weights sum to 1."""
        family_instructions: Counter[str] = Counter()
        for example in self.examples:
            family_instructions[example.family] += example.segment_instructions.sum()
        synthetic_weight = max(1, _SYNTHETIC_WEIGHT * len(self.families))
        parts = []
        for example in self.examples:
            shares = example.label_weights * example.segment_instructions / family_instructions[example.family]
            parts.append(shares * synthetic_weight if example.role == SYNTHETIC else shares)
        weights: Floats = np.concatenate(parts)
        return weights / float(weights.sum())

    @cached_property
    def segment_features(self) -> Floats:
        return np.concatenate([example.segment_features for example in self.examples])

    @cached_property
    def segment_cpi(self) -> Floats:
        return np.concatenate([example.segment_cpi for example in self.examples])

    @cached_property
    def interval_segments(self) -> Integers:
        """For each labelled interval of each run, the row of its segment."""
        parts = []
        first_row = 0
        for example in self.examples:
            parts.append(first_row + example.segment)
            first_row += len(example.segment_cpi)
        return np.concatenate(parts)

    @cached_property
    def cycles_per_second(self) -> float:
        return float(np.median([example.cycles_per_second for example in self.examples]))
