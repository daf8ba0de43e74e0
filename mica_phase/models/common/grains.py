"""Grains: stretches of a run that are as long as the intervals that a model was fitted to.

Models are not linear, so the average of two phases is not predicted like the two apart. A run is therefore predicted
in grains, whatever interval it was profiled with. Short intervals are added up. Long ones are stored in *pieces*, each
of which lies in one grain.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import UNSET

from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.store.profile import Profile, pieces_of, with_rows
from mica_phase.store.run_facts import IMPORTED

_TOLERATED_LENGTH = 1.5  # times the wanted length; a longer grain gets a warning


@dataclass(frozen=True, eq=False, kw_only=True)
class Grains:
    profile: Profile  # with a row for each grain; of its counts, use only those that add up
    have_wanted_length: bool
    # For each piece: the original profile's row, the grain, and its length.
    piece_rows: Integers
    piece_grains: Integers
    piece_instructions: Integers

    @classmethod
    def of(cls, profile: Profile, length: int | None) -> Self:
        """Cuts the run into grains of about `length` instructions. None makes one grain of each thread."""
        if profile.facts.grain is UNSET and profile.facts.engine != IMPORTED:
            # It is from an earlier release, and keeps the predictions that may have been published of it.
            return cls._of_intervals(profile, have_wanted_length=profile.settings.interval == length)
        rows, counts = pieces_of(profile)
        instructions = counts["instructions"]
        streams = profile.intervals["stream"][rows]
        opens_grain = _opens_grain(streams, instructions, length)
        first_pieces = np.flatnonzero(opens_grain)
        if len(profile) == len(rows) == len(first_pieces):  # its intervals are the grains
            merged = profile
        else:
            sums = {name: np.add.reduceat(values, first_pieces) for name, values in counts.items()}
            intervals = {"stream": streams[first_pieces], "instructions": sums["instructions"]}
            if "spinning" in profile.intervals:  # it is not known in which of an interval's pieces
                shares = (profile.intervals["spinning"] / profile.intervals["instructions"])[rows]
                intervals["spinning"] = np.add.reduceat((shares * instructions).astype(np.int64), first_pieces)
            merged = with_rows(profile, intervals, sums)
        return cls(
            profile=merged,
            have_wanted_length=not length or bool(instructions.max(initial=0) <= _TOLERATED_LENGTH * length),
            piece_rows=rows,
            piece_grains=np.cumsum(opens_grain) - 1,
            piece_instructions=instructions,
        )

    @classmethod
    def _of_intervals(cls, profile: Profile, have_wanted_length: bool) -> Self:
        rows = np.arange(len(profile))
        return cls(
            profile=profile,
            have_wanted_length=have_wanted_length,
            piece_rows=rows,
            piece_grains=rows,
            piece_instructions=profile.intervals["instructions"],
        )

    def interval_cycles(self, grain_cycles: Floats, interval_cpi: Floats) -> Floats:
        """Shares out each grain's cycles among its intervals, in the proportions that `interval_cpi` gives them."""
        piece_cycles = interval_cpi[self.piece_rows] * self.piece_instructions
        shares = piece_cycles / np.bincount(self.piece_grains, piece_cycles)[self.piece_grains]
        return np.bincount(self.piece_rows, shares * grain_cycles[self.piece_grains]).astype(np.float64)


def _opens_grain(streams: Integers, instructions: Integers, length: int | None) -> Mask:
    """Marks the first piece of each grain. A piece belongs to the grain of its thread in which its middle lies."""
    opens_stream: Mask = np.diff(streams, prepend=-1) != 0
    if not length:
        return opens_stream
    starts = np.cumsum(instructions) - instructions
    stream_starts = np.maximum.accumulate(np.where(opens_stream, starts, 0))
    middles = starts - stream_starts + instructions // 2
    enters_next_length: Mask = np.diff(middles // length, prepend=-1) != 0
    return opens_stream | enters_next_length
