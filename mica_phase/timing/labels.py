"""Combines timed runs into one measurement.

An interval's label is its seconds and its IPC. Intervals with no trusted point of a timeline between them form a
segment. They are timed together, and share its IPC.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.store.measurement import CROWDED, TOLERATED_UNLABELLED, Measurement, coverage_of
from mica_phase.store.profile import Profile
from mica_phase.store.resampling import noise, resample, spread, typical
from mica_phase.system.host import describe_host

from .core_state import CROWDING_TOLERANCE
from .layout import Layout
from .source_names import MARKERS
from .sources import Source, TimedRun
from .threads.segments import ThreadSegments, find_thread_segments

_NO_SEGMENT = -1  # of an interval without a label
_IMPOSSIBLE_IPC = 12  # no core retires more; such a label means that the run skipped work

# A measurement gets a warning above each of these.
_MUCH_SYSTEM_SHARE = 0.1  # of the CPU time
_MUCH_SYSTEM_SECONDS = 0.01  # if this is passed too
_MUCH_SPREAD = 0.15

_LEAST_SECONDS = 1e-9  # keeps a share of the CPU time finite


class _Segments(NamedTuple):
    of_interval: Integers  # each interval's segment, or _NO_SEGMENT
    seconds: Floats  # a row for each run, and a column for each segment
    cycles: Floats  # likewise


class _Labels(NamedTuple):
    """A value for each interval: _NO_SEGMENT and NaN for one without a label."""

    segment: Integers
    seconds: Floats
    ipc: Floats
    spread: Floats


class _WholeRun(NamedTuple):
    seconds: float | None
    ipc: float | None


def least_crowded(runs: Sequence[TimedRun], attainable_crowding: float = np.inf) -> list[TimedRun]:
    """Returns the runs whose crowding is about as low as that of any, and as `attainable_crowding`."""
    least = min(attainable_crowding, *(run.totals.crowding for run in runs))
    return [run for run in runs if run.totals.crowding <= least * CROWDING_TOLERANCE]


def combine(profile: Profile, runs: Sequence[TimedRun], *, layout: Layout, source: Source, machine: str) -> Measurement:
    """Returns the measurement that the runs give. Labels come from the least crowded; the spread is that of all."""
    instructions = profile.intervals["instructions"]
    used_runs = least_crowded(runs)
    is_used = np.array([run in used_runs for run in runs])
    threads = None
    if layout.busy_threads:
        threads = find_thread_segments(
            layout, runs, is_used=is_used, instructions=instructions, differing_rows=source.differing_rows
        )
        segments = _number_segments(threads, intervals=len(profile), runs=len(runs))
    else:
        segments = _find_segments(profile, layout, runs)
    differing_rows = source.differing_rows[:0] if threads else source.differing_rows  # those yet to be left out
    seconds = segments.seconds[is_used]
    cycles = segments.cycles[is_used]

    in_a_segment = segments.of_interval != _NO_SEGMENT
    sizes = np.bincount(segments.of_interval[in_a_segment], instructions[in_a_segment], minlength=seconds.shape[1])
    is_trusted = (cycles.min(axis=0) * _IMPOSSIBLE_IPC > sizes) & (seconds.min(axis=0) > 0)
    is_trusted &= ~np.isin(np.arange(len(sizes)), segments.of_interval[differing_rows])
    is_labelled = np.isin(segments.of_interval, np.flatnonzero(is_trusted))

    segment = segments.of_interval[is_labelled]
    labels = _Labels(
        segment=np.where(is_labelled, segments.of_interval, _NO_SEGMENT),
        seconds=_or_nan(is_labelled, typical(seconds)[segment] * instructions[is_labelled] / sizes[segment]),
        ipc=_or_nan(is_labelled, sizes[segment] / typical(cycles)[segment]),
        spread=_or_nan(is_labelled, spread(segments.seconds)[segment]),
    )
    if threads:  # the CPU time was measured, even if threads did not execute just what the profile has
        whole_run = _WholeRun(float(typical(np.array([run.totals.seconds for run in used_runs]))), threads.ipc)
    else:
        whole_run = _whole_run(profile, layout, labels, used_runs)
    has_spread = len(runs) > 1 and is_labelled.any()
    crowding = _median([run.totals.crowding for run in used_runs])
    measurement = Measurement(
        machine=machine,
        source=source.name,
        seconds=whole_run.seconds,
        ipc=whole_run.ipc,
        coverage=coverage_of(labels.segment, instructions),
        system_seconds=_median([run.totals.system_seconds for run in used_runs]),
        spread=float(np.median(labels.spread[is_labelled])) if has_spread else None,
        noise=noise(seconds[:, is_trusted]),
        repeats=len(runs),
        clock_hz=_median([run.totals.clock_hz for run in used_runs]),
        host=describe_host(),
        warnings=tuple(threads.warnings if threads else ()),
        details=source.details() | {"runs_used": len(used_runs), "crowding": crowding, "time": time.time()},
        interval_ipc=labels.ipc,
        interval_seconds=labels.seconds,
        interval_spread=labels.spread,
        segment=labels.segment,
    )
    warnings = _warnings(profile, source, measurement, used_runs, differing_rows)
    if layout.threads > 1 and not threads and len(layout.vectors) > layout.threads:
        warnings = ("the threads could not be timed one by one, so they share one label", *warnings)
    return replace(measurement, warnings=measurement.warnings + warnings)


def _number_segments(threads: ThreadSegments, intervals: int, runs: int) -> _Segments:
    of_interval = np.full(intervals, _NO_SEGMENT)
    seconds = np.zeros((runs, len(threads.segments)))
    cycles = np.zeros_like(seconds)
    for number, segment in enumerate(sorted(threads.segments, key=lambda segment: segment.rows.min())):
        of_interval[segment.rows] = number
        seconds[:, number] = segment.seconds
        cycles[:, number] = segment.cycles
    return _Segments(of_interval, seconds, cycles)


def _find_segments(profile: Profile, layout: Layout, runs: Sequence[TimedRun]) -> _Segments:
    of_interval = np.full(len(profile), _NO_SEGMENT)
    seconds = np.zeros((len(runs), 0))
    cycles = np.zeros((len(runs), 0))
    if layout.has_timeline:
        placed = resample(layout.edges, [run.timeline for run in runs if run.timeline])
        seconds = placed.seconds
        cycles = placed.cycles
        for segment, (begin, end) in enumerate(pairwise(placed.cuts)):
            of_interval[layout.rows[begin:end]] = segment

    # The other threads and processes are timed together, as what is left of the whole run.
    other_rows = np.setdiff1d(np.arange(len(profile)), layout.rows)
    target_is_covered = (of_interval[layout.rows] != _NO_SEGMENT).all()
    if len(other_rows) > 0 and layout.is_whole_run and target_is_covered:
        of_interval[other_rows] = seconds.shape[1]
        seconds_left = np.array([run.totals.seconds for run in runs]) - seconds.sum(axis=1)
        cycles_left = np.array([run.cycles for run in runs]) - cycles.sum(axis=1)
        seconds = np.column_stack([seconds, seconds_left])
        cycles = np.column_stack([cycles, cycles_left])
    return _Segments(of_interval, seconds, cycles)


def _whole_run(profile: Profile, layout: Layout, labels: _Labels, runs: Sequence[TimedRun]) -> _WholeRun:
    """Returns the figures of all analysed instructions together. They are None if too many have no label."""
    instructions = profile.intervals["instructions"]
    is_unlabelled = labels.segment == _NO_SEGMENT
    if layout.is_whole_run:
        if instructions[is_unlabelled].sum() > TOLERATED_UNLABELLED * profile.instructions:
            return _WholeRun(None, None)
        seconds = typical(np.array([run.totals.seconds for run in runs]))
        cycles = typical(np.array([run.cycles for run in runs]))
    else:
        # The runs' totals include what was not analysed, so only the labels can tell.
        if is_unlabelled.any():
            return _WholeRun(None, None)
        seconds = labels.seconds.sum()
        cycles = (instructions / labels.ipc).sum()
    return _WholeRun(float(seconds), ipc=profile.instructions / float(cycles))


def _warnings(
    profile: Profile, source: Source, measurement: Measurement, runs: Sequence[TimedRun], differing_rows: Integers
) -> tuple[str, ...]:
    warnings = []
    if len(differing_rows) > 0:
        share = profile.intervals["instructions"][differing_rows].sum() / profile.instructions
        warnings.append(
            f"path mismatch: the native run differs from the profiled one in {share:.1%} of the instructions, "
            "which have no labels"
        )
    cpu_seconds = _median([run.totals.seconds for run in runs])
    system_share = measurement.system_seconds / max(cpu_seconds, _LEAST_SECONDS)
    has_much_system_time = system_share > _MUCH_SYSTEM_SHARE and measurement.system_seconds > _MUCH_SYSTEM_SECONDS
    if source.name == MARKERS and has_much_system_time:
        warnings.append(
            f"{system_share:.0%} of the CPU time is system time; without hardware counters, that lowers the IPC"
        )
    if measurement.spread is not None and measurement.spread > _MUCH_SPREAD:
        warnings.append(
            f"repeats differ by {measurement.spread:.0%} in a typical interval; measure on a quieter machine, or with "
            "more --repeats"
        )
    if measurement.details["crowding"] > CROWDED and profile.threads == 1:
        warnings.append(
            "another hardware thread was busy on the same core in every run, which slows a program; measure again "
            "with --force"
        )
    if measurement.seconds is None:
        warnings.append("too much of the run has no label for a whole-run figure")
    if profile.threads > 1:
        warnings.append("the figure is CPU time summed over all threads and processes, not elapsed time")
    return tuple(warnings)


def _or_nan(is_labelled: Mask, labels: Floats) -> Floats:
    """Returns a value for every interval: the labels for those that have one, and NaN for the others."""
    values = np.full(len(is_labelled), np.nan)
    values[is_labelled] = labels
    return values


def _median(values: list[float]) -> float:
    return float(np.median(values))
