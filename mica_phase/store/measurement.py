"""One machine's timing of a profile's intervals, and its place in the file.

An interval's label is the IPC that was measured for it. A segment is a stretch of intervals that were timed together.
"""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import h5py
import msgspec
import numpy as np

from mica_phase.base.damage import DamageError, convert
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.base.units import format_seconds

from .safe_hdf5.files import updating
from .safe_hdf5.members import open_group, read_json, write_json
from .safe_hdf5.tables import read_table, write_table
from .safe_hdf5.values import INTEGER_LIMIT, checked_floats, checked_integers

if TYPE_CHECKING:
    import pandas as pd

# Crowding is 1 on an undisturbed core, and nearly 2 while its other hardware thread is busy. From this value on a core
# counts as shared: it is above what a core with only three adders shows when it is alone.
CROWDED = 1.4
TOLERATED_UNLABELLED = 0.02  # the share of the instructions that a whole-run figure can do without

_LONGEST_FINE_SEGMENT = 2  # intervals; only such segments count towards `coverage`
_LARGEST_FIGURE = 1e30  # far above any real one, and products of a few stay finite
_MACHINE_NAME = re.compile(r"\w[\w .+@()-]{0,99}")
_ARRAYS = ("interval_ipc", "interval_seconds", "interval_spread", "segment")  # the fields that are stored as a table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurement(ShownAsTable):
    """How fast one machine ran a profiled program.

    Get one from `measure`, `attach` or `Profile.measurements`. Its arrays have one value for each interval of the
    profile. Where an interval was not timed they hold NaN, and `segment` holds -1.

    Attributes
    ----------
    machine : str
        The machine's name.
    source : str
        Where the times come from: "counters", "markers", "clocks" for a server without counters, or the format of an
        attached file.
    seconds : float or None
        The CPU time of the analysed instructions, user plus system, over all threads. None if too much of the run was
        not timed, or if the clock rate is unknown.
    seconds_per_unit : float or None
        For a server, the CPU time of one unit of its load's work. None without `units`.
    ipc : float or None
        The instructions per cycle of the whole run. None if too much of it was not timed, and for a server unless
        counters gave it.
    coverage : float
        The share of the instructions that lie in segments of at most two intervals.
    system_seconds : float
        The CPU time in the kernel.
    spread : float or None
        The median of `interval_spread` over the segments. None after a single run.
    noise : float or None
        How far the times from every other run lie from those from the rest, on average and as a share. None after a
        single run.
    repeats : int
        The number of timed runs.
    clock_hz : float
        The clock rate. It is 0 if an attached file has only cycles.
    host : mapping
        A description of the machine, with at least its `cpu`.
    warnings : tuple of str
        What a user of the measurement should know.
    details : mapping
        How the source went about it. The keys depend on the source.
    interval_ipc : array of float
        The instructions per cycle of each interval.
    interval_seconds : array of float
        The CPU time of each interval.
    interval_spread : array of float
        How much the runs differ in each interval: (slowest - fastest) / median.
    segment : array of int
        The segment of each interval. Intervals with the same number were timed together.
    """

    machine: str
    source: str
    seconds: float | None
    ipc: float | None
    coverage: float
    system_seconds: float
    spread: float | None
    noise: float | None
    repeats: int
    clock_hz: float
    host: Mapping[str, Any]
    warnings: tuple[str, ...]
    details: Mapping[str, Any]
    interval_ipc: Floats
    interval_seconds: Floats
    interval_spread: Floats
    segment: Integers
    seconds_per_unit: float | None = None

    def _summary(self) -> str:
        figures = [f"by {self.source}"]
        if self.seconds:
            figures.append(f"{format_seconds(self.seconds)} of CPU time")
        if self.ipc:
            figures.append(f"IPC {self.ipc:.2f}")
        return f"on {self.machine}: {', '.join(figures)}"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each interval, and the columns `ipc`, `seconds`, `spread` and `segment`."""
        import pandas as pd  # slow to import

        return pd.DataFrame({name.removeprefix("interval_"): getattr(self, name) for name in _ARRAYS})

    def summary(self) -> dict[str, Any]:
        """Returns the measurement without its arrays.

        Returns
        -------
        dict
            All other attributes by their names, ready for `json.dumps`.
        """
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _ARRAYS}


# A whole number stays one, so that it is shown as it was stored.
_WholeFigure = Annotated[int, msgspec.Meta(ge=0, lt=INTEGER_LIMIT)]
_Figure = _WholeFigure | Annotated[float, msgspec.Meta(ge=0, lt=_LARGEST_FIGURE)]


class _StoredSummary(msgspec.Struct):
    """What a file must hold of `Measurement.summary`. The machine's name is that of its group."""

    source: str
    seconds: _Figure | None
    ipc: _Figure | None
    coverage: _Figure
    system_seconds: _Figure
    spread: _Figure | None
    noise: _Figure | None
    repeats: int
    clock_hz: _Figure
    host: dict[str, Any]
    warnings: tuple[str, ...]
    details: dict[str, Any]
    seconds_per_unit: _Figure | None = None


class _UsedDetails(msgspec.Struct):
    """Those of a measurement's `details` that are computed with, and not just shown."""

    crowding: _Figure = 1


def check_machine_name(name: str) -> str:
    """Returns the name, if it can serve as a file name, an HDF5 group and a CSV header."""
    if not _MACHINE_NAME.fullmatch(name) or name != name.strip():
        raise MicaPhaseError(
            f"{name!r} cannot name a machine; start with a letter or digit, and use at most 100 of those, "
            "spaces and . _ - + @ ( )"
        )
    return name


def finely_timed(segment: Integers) -> Mask:
    """Returns True for each interval that has a label, and shares it with at most one other."""
    shifted = segment + 1  # `bincount` takes no -1
    segment_length = np.bincount(shifted)[shifted]
    return (segment >= 0) & (segment_length <= _LONGEST_FINE_SEGMENT)


def coverage_of(segment: Integers, instructions: Integers) -> float:
    """Returns the share of the instructions that are finely timed."""
    return float(instructions[finely_timed(segment)].sum() / instructions.sum())


def measurement_of(
    machine: str,
    source: str,
    instructions: Integers,
    ipc: Floats,
    segment: Integers,
    seconds: Floats | None = None,
    warnings: tuple[str, ...] = (),
) -> Measurement:
    """Returns a measurement of labels that another tool made. The arrays have one value for each interval.

    For the whole-run figures, a few instructions without a label are taken to be like the rest.
    """
    labelled = segment >= 0
    unknown = np.full(len(ipc), np.nan)
    interval_ipc = np.where(labelled, ipc, np.nan)
    interval_seconds = unknown if seconds is None else np.where(labelled, seconds, np.nan)

    labelled_instructions = instructions[labelled].sum()
    labelled_cycles = float(np.nansum(instructions / interval_ipc))
    labelled_seconds = float(np.nansum(interval_seconds))
    labelled_share = float(labelled_instructions / instructions.sum())
    covers_the_run = labelled_share >= 1 - TOLERATED_UNLABELLED
    return Measurement(
        machine=machine,
        source=source,
        seconds=labelled_seconds / labelled_share if labelled_seconds and covers_the_run else None,
        ipc=float(labelled_instructions / labelled_cycles) if covers_the_run else None,
        coverage=coverage_of(segment, instructions),
        system_seconds=0,
        spread=None,
        noise=None,
        repeats=1,
        clock_hz=labelled_cycles / labelled_seconds if labelled_seconds else 0,
        host={"cpu": f"unknown, from {source}"},
        warnings=warnings,
        details={"time": time.time()},
        interval_ipc=interval_ipc,
        interval_seconds=interval_seconds,
        interval_spread=unknown,
        segment=segment,
    )


def read_measurement(machines: h5py.Group, name: str, interval_count: int) -> Measurement:
    """Reads the named machine's measurement from the group `measurements` of an open profile."""
    group = open_group(machines, name)
    summary = convert("a measurement", read_json(group, "summary"), _StoredSummary)
    convert("the details of a measurement", summary.details, _UsedDetails)
    table = read_table(group, "intervals", required=_ARRAYS, length=interval_count)
    measurement = Measurement(
        machine=name,
        **msgspec.structs.asdict(summary),
        interval_ipc=checked_floats(table["interval_ipc"]),
        interval_seconds=checked_floats(table["interval_seconds"]),
        interval_spread=checked_floats(table["interval_spread"]),
        segment=checked_integers(table["segment"], least=-1, below=interval_count + 1),
    )
    labels = measurement.interval_ipc[measurement.segment >= 0]
    labels_are_possible = ((labels > 0) & (labels < _LARGEST_FIGURE)).all()
    if not (_MACHINE_NAME.fullmatch(name) and labels_are_possible):
        raise DamageError("a measurement is malformed")
    return measurement


def store_measurement(path: Path, measurement: Measurement, markers: Mapping[str, Integers]) -> None:
    """Adds a measurement, and the table of the markers that it was made with, to the profile at `path`."""
    with updating(path) as file:
        write_measurement(file, measurement, markers)


def write_measurement(file: h5py.File, measurement: Measurement, markers: Mapping[str, Integers]) -> None:
    """Writes a measurement to an open profile, in place of any that its machine has there."""
    machines = open_group(file, "measurements")
    if measurement.machine in machines:
        del machines[measurement.machine]
    group = machines.create_group(measurement.machine)
    write_table(group, "intervals", {name: getattr(measurement, name) for name in _ARRAYS})
    write_table(group, "markers", markers)
    write_json(group, "summary", measurement.summary())
