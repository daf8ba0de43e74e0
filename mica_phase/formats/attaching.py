"""Adds IPC from a profiler, a simulator or a table to a profile."""

import math
import re
from pathlib import Path

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import TableSource, table_path
from mica_phase.base.path_type import StrPath
from mica_phase.base.text import read_text
from mica_phase.base.types import Floats
from mica_phase.store.measurement import Measurement, check_machine_name, measurement_of, store_measurement
from mica_phase.store.profile import Profile, open_to_measure

from .ipc.alignment import Labels, align_readings
from .ipc.readings import MOST_READINGS
from .ipc.source import IpcSource
from .ipc.table import IpcTable
from .ipc.table_alignment import align_table
from .registry import IPC_READERS, IpcReader

_LARGEST_TOLERANCE = 0.5
_CLOCK = re.compile(r"(?P<number>\d+(?:\.\d+)?(?:e\+?\d{1,2})?) ?(?P<prefix>[kmg]?)(?:hz)?")
_HERTZ = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}  # by prefix

# Beyond these bounds, a column or a unit was mistaken.
_LOWEST_IPC = 1e-6
_HIGHEST_IPC = 100
_SLOWEST_CLOCK = 1e4  # Hz
_FASTEST_CLOCK = 1e12  # Hz


def attach(
    profile: StrPath | Profile,
    source: TableSource,
    *,
    machine: str,
    format: str = "auto",
    cpu: str | None = None,
    dumps: str | int | None = None,
    clock: float | str | None = None,
    tolerance: float = 0.02,
    force: bool = False,
) -> Measurement:
    """Stores the IPC that another tool measured or simulated as a measurement in a profile.

    Parameters
    ----------
    profile : path or Profile
        The profile of the same run. Its file is updated.
    source : path or DataFrame
        The output of `perf stat -I`, `perf script`, gem5 or ChampSim, or a table of IPC.
    machine : str
        A name for the machine or the simulated design.
    format : {"auto", "perf-stat", "perf-script", "gem5", "champsim", "table"}
        What `source` is. "auto" tells by its first lines.
    cpu : str, optional
        Which of a simulator's CPUs ran the program: names or their ends, with commas between them. By default all of
        gem5's are added up.
    dumps : str or int, optional
        Which of gem5's dumps to use, counted from 1, as in "2-5" or "1,last". By default all.
    clock : float or str, optional
        The clock rate, in Hz or as "3.2GHz". It gives seconds where the file has only cycles.
    tolerance : float
        The share, from 0 to 0.5, by which the run's length may differ from the profile's.
    force : bool
        Replace an earlier measurement from `machine`.

    Returns
    -------
    Measurement
        What was stored, with any warnings.
    """
    readers = {reader.name: reader for reader in IPC_READERS}
    if format != "auto" and format not in readers:
        raise MicaPhaseError(f"there is no format named {format!r}; choose from {', '.join(readers)}")
    if not 0 <= tolerance <= _LARGEST_TOLERANCE:
        raise MicaPhaseError(f"--tolerance is a share from 0 to {_LARGEST_TOLERANCE}, such as 0.05")
    hertz = None if clock is None else _parse_clock(clock)
    profile = open_to_measure(profile, check_machine_name(machine), force)
    if not profile.instructions:
        raise MicaPhaseError(f"{profile.path} has no finished interval; profile again")

    path = table_path(source)
    ipc_source = IpcSource(
        path=path,
        text=_read_limited(path),
        machine=machine,
        cpu=cpu,
        dumps=None if dumps is None else str(dumps),
        profiled_threads=profile.threads,
    )
    reader = _detect_reader(ipc_source) if format == "auto" else readers[format]
    labels = _read_labels(reader, ipc_source, profile, tolerance)
    _check_ipc(labels.ipc, path)

    instructions = profile.intervals["instructions"]
    cycles = instructions / labels.ipc
    seconds = labels.seconds
    warnings = labels.warnings
    if hertz:
        seconds = cycles / hertz
    elif seconds is not None and not _fit_a_clock(cycles, seconds):
        seconds = None
        warnings += (f"the times in {path} fit no clock rate, and are left out; --clock gives seconds",)
    measurement = measurement_of(
        machine=machine,
        source=reader.name,
        instructions=instructions,
        ipc=labels.ipc,
        segment=labels.segment,
        seconds=seconds,
        warnings=warnings,
    )
    store_measurement(profile.path, measurement, {})
    return measurement


def _parse_clock(clock: float | str) -> float:
    """Returns the rate in Hz."""
    match = _CLOCK.fullmatch(str(clock).strip().lower().replace(",", "."))
    hertz = float(match["number"]) * _HERTZ[match["prefix"]] if match else math.nan
    if not _SLOWEST_CLOCK <= hertz <= _FASTEST_CLOCK:
        raise MicaPhaseError(f"--clock is a rate such as 3.2GHz, not {clock!r}")
    return hertz


def _read_limited(path: Path) -> str:
    text = read_text(path)
    if text.count("\n") > MOST_READINGS:
        raise MicaPhaseError(
            f"{path} is over the limit of {MOST_READINGS:,} lines; record less often, or keep only the lines needed"
        )
    return text


def _detect_reader(source: IpcSource) -> IpcReader:
    """Returns the reader for a file. There always is one, since that of tables takes anything."""
    readers = sorted(IPC_READERS, key=lambda reader: reader.precedence, reverse=True)
    return next(reader for reader in readers if reader.recognises(source))


def _read_labels(reader: IpcReader, source: IpcSource, profile: Profile, tolerance: float) -> Labels:
    if source.dumps is not None and not reader.takes_dumps:
        raise MicaPhaseError(
            f"--dumps is for gem5's statistics, and {source.path} is read as {reader.name}; leave it out"
        )
    content = reader.read(source)
    if isinstance(content, IpcTable):
        return align_table(profile, content, tolerance)
    return align_readings(profile, content, source.path, tolerance)


def _check_ipc(ipc: Floats, path: Path) -> None:
    lowest = np.nanmin(ipc)
    highest = np.nanmax(ipc)
    if not _LOWEST_IPC < lowest <= highest < _HIGHEST_IPC:
        raise MicaPhaseError(f"{path} gives an IPC from {lowest:.3g} to {highest:.3g}; check its columns and units")


def _fit_a_clock(cycles: Floats, seconds: Floats) -> bool:
    """Returns whether so many cycles in so many seconds make a possible clock rate."""
    total_cycles = np.nansum(cycles)
    return bool(total_cycles / _FASTEST_CLOCK <= np.nansum(seconds) <= total_cycles / _SLOWEST_CLOCK)
