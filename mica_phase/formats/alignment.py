"""Puts readings, or the rows of a table, onto a profile's intervals."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..columns import Floats, Integers
from ..errors import MicaPhaseError
from ..store.profile import Profile
from ..tables.ipc import INTERVAL_TITLES, IpcTable, whole_numbers
from ..timing.resampling import Timeline, resample
from .readings import Readings


class Labels(NamedTuple):
    ipc: Floats
    segment: Integers
    seconds: Floats | None = None
    warnings: tuple[str, ...] = ()


def align_readings(profile: Profile, readings: Readings, path: Path, tolerance: float) -> Labels:
    sizes, points = profile.intervals["instructions"], readings.instructions
    one_timeline = profile.threads == 1
    edges = np.append(0, np.cumsum(sizes))
    # What the readings may be of: the analysed instructions, the same after a warm-up, or the whole run around them.
    choices, starts = [(edges, edges[-1])], profile.intervals["start"]
    skipped_the_warm_up = abs(starts[0] - points[0]) <= tolerance * sizes.max()
    if skipped_the_warm_up or profile.run.get("executed", 0) <= profile.instructions:
        choices.append((edges + int(points[0]), edges[-1] + int(points[0])))
    if one_timeline and (starts - starts[0] == edges[:-1]).all():
        choices.append((edges + starts[0], max(profile.run.get("executed", 0), edges[-1] + starts[0])))
    slack = np.diff(points).max() * readings.open_ended

    def misfit(length: float) -> float:
        """As a share of the measured instructions."""
        return float(max(points[-1] - length, length - points[-1] - slack, 0) / max(length - points[0], 1))

    edges, length = min(choices, key=lambda choice: (misfit(choice[1]), abs(choice[1] - points[-1])))
    if misfit(length) > tolerance:
        warm_up = f" after {points[0]:,.0f} of warm-up" * bool(points[0])
        raise MicaPhaseError(
            f"{path} has {points[-1] - points[0]:,.0f} instructions{warm_up} and {profile.path} has "
            f"{profile.instructions:,}, so they are not the same run{f' ({readings.hint})' * bool(readings.hint)}; "
            "measure the same run, raise --tolerance, or give a table that names its intervals"
        )
    warnings = list(readings.warnings)
    if points[0] and edges[0] == points[0] and not skipped_the_warm_up:
        warnings.append("the profile is as long as the run after its warm-up, and is taken to start there; check that")
    # Small differences, such as the loader's, are spread over the run. The cycles stay what they were.
    if not 0 <= length - points[-1] <= slack:
        points = points[0] + (points - points[0]) * (length - points[0]) / (points[-1] - points[0])
    timeline = Timeline(points, readings.cycles if readings.seconds is None else readings.seconds, readings.cycles)
    if not one_timeline:
        edges = edges[[0, -1]]
        timeline = Timeline(np.interp(points, points[[0, -1]], edges), timeline.seconds, timeline.cycles)
    placed = resample(edges, [timeline])
    cuts = placed.cuts if one_timeline else placed.cuts * len(profile)
    segment = np.searchsorted(cuts, np.arange(len(profile)), side="right") - 1
    segment[segment >= len(cuts) - 1] = -1
    cycles, seconds = (np.append(table[0], np.nan) for table in (placed.cycles, placed.seconds))
    segment[~(cycles[segment] > 0)] = -1
    if (segment < 0).all():
        raise MicaPhaseError(
            f"{path} has no reading near both ends of any interval of {profile.path}; record more often"
        )
    totals = np.bincount(segment % len(cycles), sizes, len(cycles))[segment]
    if not one_timeline:
        warnings.append("the threads and processes have no common timeline, so they share one IPC")
    with np.errstate(all="ignore"):
        own_seconds = None if readings.seconds is None else seconds[segment] * sizes / totals
        return Labels(totals / cycles[segment], segment, own_seconds, tuple(warnings))


def align_table(profile: Profile, read: IpcTable, tolerance: float) -> Labels:
    sizes, table = profile.intervals["instructions"], read.table
    rows, instructions = _named_rows(profile, read), read.instructions
    if rows is None and len(table) == len(profile):
        known = np.isfinite(read.ipc)
        if instructions is None or not (abs(instructions - sizes)[known] > 1e-3 * sizes.max()).any():
            rows = np.arange(len(profile))
    if rows is not None and instructions is not None and len(rows) > 1 and _is_cumulative(read, profile, tolerance):
        rows = None
    if rows is None:
        return align_readings(profile, _table_readings(profile, read, tolerance), table.path, tolerance)
    ipc = np.full(len(profile), np.nan)
    ipc[rows] = read.ipc
    if np.isnan(ipc).all():
        raise MicaPhaseError(f"{table.path} has no IPC in any row; fill it in")
    if instructions is not None:
        # A thread's last interval is short, and any difference between the runs ends up there.
        for row in np.flatnonzero(abs(instructions - sizes[rows]) > max(tolerance, 0.1) * sizes.max()).tolist():
            raise table.error(
                row,
                f"it has {instructions[row]:,.0f} instructions and that interval {sizes[rows[row]]:,}; "
                "profile with that --interval, or remove the column interval",
            )
    warnings = {
        "the table has every interval but 0; if it counts from 1, every label is one interval late": len(rows) > 2
        and np.array_equal(rows, np.arange(1, len(profile))),
        "the IPC falls in every row, to a fraction of the first; check that the table has no running totals": (
            len(rows) > 3 and (np.diff(read.ipc) < 0).all() and read.ipc[-1] < 2 * read.ipc[0] / len(rows)
        ),
    }
    told = tuple(text for text, applies in warnings.items() if applies)
    return Labels(ipc, np.where(np.isfinite(ipc), np.arange(len(profile)), -1), None, told)


def _named_rows(profile: Profile, read: IpcTable) -> Integers | None:
    """With a process or a thread, `interval` counts within that. Without, it is the profile's row."""
    table = read.table
    if (numbers := whole_numbers(table, *INTERVAL_TITLES)) is None:
        return None
    owners = {name: own for name in ("process", "thread") if (own := whole_numbers(table, name)) is not None}
    if not owners and numbers.min() == 1 and numbers.max() == len(profile) == len(table):
        numbers = numbers - 1
    names = ("process", "thread", "interval") if owners else ()
    keys = (
        zip(*(profile.intervals[name].tolist() for name in names), strict=True)
        if owners
        else ((0, 0, row) for row in range(len(profile)))
    )
    row_of = {key: row for row, key in enumerate(keys)}
    rows = []
    for line, key in enumerate(
        zip(*(owners.get(name, 0 * numbers).tolist() for name in ("process", "thread")), numbers.tolist(), strict=True)
    ):
        if key not in row_of:
            raise table.error(
                line,
                f"interval {key[2]} is named twice, or is not among the {len(profile)} of {profile.path}, which count "
                "from 0",
            )
        rows.append(row_of.pop(key))
    return np.array(rows)


def _is_cumulative(read: IpcTable, profile: Profile, tolerance: float) -> bool:
    counts, length = read.instructions, profile.instructions
    if counts is None or not (np.diff(counts) >= 0).all():
        return False
    return bool(abs(counts[-1] - length) <= tolerance * length < abs(counts.sum() - length))


def _table_readings(profile: Profile, read: IpcTable, tolerance: float) -> Readings:
    table = read.table
    if read.instructions is None:
        raise MicaPhaseError(
            f"{table.path} has {len(table)} rows and {profile.path} {len(profile)} intervals; "
            "add a column instructions, or a column interval"
        )
    with np.errstate(all="ignore"):
        steps = np.column_stack([read.instructions, read.instructions / read.ipc])
    steps[read.instructions == 0] = 0
    for row in np.flatnonzero(~np.isfinite(steps).all(axis=1)).tolist():
        raise table.error(
            row, "it lacks a count, so the later rows have no place; fill it in, or add a column interval"
        )
    if _is_cumulative(read, profile, tolerance):
        if table.find("cycles") is None:
            raise MicaPhaseError(
                f"{table.path} counts instructions so far, so its IPC may be of either kind; add the cycles so far"
            )
        steps = np.diff(steps, axis=0, prepend=0)
    return Readings.of_steps(table.path, np.column_stack([steps, np.full(len(steps), np.nan)]))
