"""Reads the tables of a profile's file, and checks that they agree with each other."""

from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mica_phase.base.damage import DamageError
from mica_phase.base.types import Integers

from .layout import INDEX_COLUMNS
from .measurement import Measurement, read_measurement
from .safe_hdf5.members import Dataset, member_names, open_dataset, open_group, read_dataset
from .safe_hdf5.tables import check_size, open_table, read_columns, read_table
from .safe_hdf5.values import checked_integers, checked_texts

_STREAM_NUMBERS = ("process", "thread", "forked")


class ProfileTables:
    """The tables of an open profile. `streams` and `intervals` are read at once, and the others on request."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        intervals = open_table(file, "intervals", required=(*INDEX_COLUMNS, "stream"))
        self._counts = open_table(file, "counts")
        streams = open_table(file, "streams", required=(*_STREAM_NUMBERS, "program"))
        self._machines = open_group(file, "measurements")
        self._machine_names = member_names(self._machines)
        labels = [open_table(open_group(self._machines, name), "intervals") for name in self._machine_names]
        check_size(intervals, self._counts, streams, *labels)

        self.streams = _read_streams(streams)
        self.intervals = _read_intervals(intervals, stream_count=len(self.streams["program"]))
        self.length = len(self.intervals["instructions"])
        self.count_names = ["instructions", *self._counts]

    def has_pieces(self) -> bool:
        """Tells whether any interval spans more than one grain."""
        return "pieces" in member_names(self._file)

    def read_counts(self) -> dict[str, Integers]:
        """Returns the raw counts of each interval, with its `instructions`."""
        counts = {"instructions": self.intervals["instructions"]}
        for name, values in read_columns(self._counts, self.length).items():
            counts[name] = checked_integers(values)
        return counts

    def read_pieces(self, counts: Mapping[str, Integers]) -> dict[str, Integers]:
        """Returns the `row` and the counts of each stored piece. `counts` are those of the whole intervals."""
        if not self.has_pieces():
            return {}
        stored = read_table(self._file, "pieces", required=["row", *counts])
        pieces = {name: checked_integers(stored[name]) for name in counts}
        rows = checked_integers(stored["row"], below=self.length)
        checked_integers(pieces["instructions"], least=1)
        for name, values in counts.items():
            last_pieces = values - np.bincount(rows, pieces[name], minlength=self.length)
            least = 1 if name == "instructions" else 0
            if (last_pieces < least).any():
                raise DamageError("the pieces of an interval are more than the interval")
        return {"row": rows} | pieces

    def read_whole_run_counts(self) -> dict[str, int]:
        """Returns the whole-run value of each count that has one."""
        group = open_group(self._file, "whole_run")
        stored_names = set(member_names(group))
        totals = {}
        for name in self.count_names:
            if name in stored_names:
                total = read_dataset(open_dataset(group, name, dimensions=0))
                totals[name] = int(checked_integers(total))
        if totals.get("instructions") != self.intervals["instructions"].sum():
            raise DamageError("its whole-run counts are malformed")
        return totals

    def read_measurements(self) -> dict[str, Measurement]:
        """Returns the measurement of each machine, by its name."""
        return {name: read_measurement(self._machines, name, self.length) for name in self._machine_names}


def _read_streams(columns: Mapping[str, Dataset]) -> dict[str, NDArray[Any]]:
    streams = read_columns(columns)
    for name in _STREAM_NUMBERS:
        streams[name] = checked_integers(streams[name])
    checked_texts(streams["program"])
    return streams


def _read_intervals(columns: Mapping[str, Dataset], stream_count: int) -> dict[str, Integers]:
    stored = read_columns(columns)
    intervals = {name: checked_integers(stored[name]) for name in INDEX_COLUMNS}
    checked_integers(intervals["instructions"], least=1)
    if "estimated" in stored:
        intervals["estimated"] = checked_integers(stored["estimated"])
    if "spinning" in stored:
        intervals["spinning"] = np.minimum(checked_integers(stored["spinning"]), intervals["instructions"])
    intervals["stream"] = checked_integers(stored["stream"], below=stream_count)
    return intervals
