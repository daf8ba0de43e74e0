"""The counts of a profile with a row for each instruction of its code, in place of a row for each interval."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from mica_phase.base.sums import sums_by
from mica_phase.base.types import Floats, Integers

from .block_vectors import BlockVectors
from .code_details import CodeDetails, read_code_details
from .profile import Profile


class CodeRows:
    """A row for each instruction of each block. A profile without `details` has one for each block instead.

    Attributes
    ----------
    block : array of int
        Each row's block.
    offset : array of int
        Its place in its file, or for generated code its address.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.vectors = BlockVectors(profile.path)
        blocks = self.vectors.blocks
        self.block_count = len(blocks["file"])
        self.details = read_code_details(profile.path, blocks["instructions"])
        if self.details:
            self.block = np.repeat(np.arange(self.block_count), blocks["instructions"])
            bytes_before = np.cumsum(self.details.lengths) - self.details.lengths
            first_rows = np.cumsum(blocks["instructions"]) - blocks["instructions"]
            self.offset = blocks["offset"][self.block] + bytes_before - bytes_before[first_rows][self.block]
            self._instructions_in_row = np.ones(len(self.block), np.int64)
        else:
            self.block = np.arange(self.block_count)
            self.offset = blocks["offset"]
            self._instructions_in_row = blocks["instructions"]

    def __len__(self) -> int:
        return len(self.block)

    def block_executions(self, weights: Floats) -> Floats:
        """Returns sums of each block's executions. `weights` has a row for each sum, and a column for each interval."""
        totals = np.zeros((len(weights), self.block_count))
        for indexes, executions in self.vectors.slabs():
            intervals = self.vectors.vectors["row"][indexes]
            totals += (weights[:, intervals] * (intervals >= 0)) @ executions
        return totals

    def instructions_of(self, block_executions: Floats) -> Floats:
        """Returns the instructions that each row ran."""
        instructions: Floats = block_executions[self.block] * self._instructions_in_row
        return instructions

    @cached_property
    def _executions(self) -> Floats:
        """In all intervals, and in those that were analysed."""
        return self.block_executions(np.array([np.ones(len(self.profile)), ~self.profile.estimated]))

    @cached_property
    def instructions(self) -> Floats:
        """Those that each row ran in the profile's intervals."""
        return self.instructions_of(self._executions[0])

    @cached_property
    def counts(self) -> Mapping[str, Floats]:
        """The raw counts of each row, by name. They are empty without `details`."""
        if not self.details:
            return {}
        in_all, in_analysed = self._executions
        return _Counts(self.details, self.instructions, (in_all / np.maximum(in_analysed, 1))[self.block])

    def block_sums(self, values: Floats) -> Floats:
        """Returns, for each row, the sum of the values of its block."""
        return sums_by(self.block, values, self.block_count)[self.block]


class _Counts(Mapping[str, Floats]):
    """Makes each count when it is asked for. All together may not fit in memory. As in a Counter, others are 0."""

    def __init__(self, details: CodeDetails, instructions: Floats, scale: Floats) -> None:
        """`scale` turns what was counted in the analysed intervals of a sampled run into an estimate for all."""
        self._details = details
        self._instructions = instructions
        self._scale = scale
        self._names = dict.fromkeys(["instructions", *details.class_names, *details.count_names])
        self._order: Integers = np.argsort(details.count, kind="stable")
        self._bounds = np.searchsorted(details.count[self._order], np.arange(len(details.count_names) + 1))

    def __getitem__(self, name: str) -> Floats:
        details = self._details
        if name not in self._names:
            return np.zeros(len(self._scale))
        if name == "instructions":
            return self._instructions
        if name in details.class_names:
            is_in_class: Integers = details.classes >> details.class_names.index(name) & 1
            return self._instructions * is_in_class
        number = details.count_names.index(name)
        entries = self._order[self._bounds[number] : self._bounds[number + 1]]
        return sums_by(details.instruction[entries], details.value[entries], len(self._scale)) * self._scale

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
