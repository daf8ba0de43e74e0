"""Adds to a new profile how much of its run can proceed side by side."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.schema.analyses.kernel import EVENTS
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.store.features import available_features, feature_matrix
from mica_phase.store.header import update_run_facts
from mica_phase.store.profile import Profile, open_new_profile, streams_of
from mica_phase.store.run_facts import MOST_THREADS, Parallelism
from mica_phase.store.spinning import store_spinning, without_spinning

from .replay import WAIT_EVENT, WaitEvents, work_by_thread_count
from .spinning import spin_instructions

# Work is counted in cycles of this reference core, so that it depends on no machine.
_REFERENCE_CPI = "cpi_medium"
_USUAL_CPI = 0.5  # for a profile without the reference cores
_CYCLES_PER_NANOSECOND = 3  # for the work in the kernel
_DIGITS = 6  # of a stored share


def add_parallelism(profile: Profile, logged_events: bytes, executable: Path) -> Profile:
    """Stores the parallelism that follows from `StreamReader.wait_events`, and returns the profile with it."""
    spun = _spin_instructions(profile, executable)
    if spun.any():
        store_spinning(profile.path, spun)
        profile = open_new_profile(profile.path)
    interval_work = without_spinning(profile, _cycles(profile))
    events = np.frombuffer(logged_events, WAIT_EVENT)
    events = events[np.argsort(events["tick"], kind="stable")]
    work, spins = _work_before(events, profile, interval_work, spun > 0)
    if not work.any():  # the log was full before the analysis began
        return profile
    by_count = work_by_thread_count(events, work, spins, streams_of(profile).process)[:MOST_THREADS]
    parallelism = Parallelism(
        shares=np.trim_zeros((by_count / by_count.sum()).round(_DIGITS), "b").tolist(),
        spinning=round(float(spun.sum() / profile.instructions), _DIGITS),
        covered=min(round(float(work.sum() / interval_work.sum()), _DIGITS), 1),
    )
    update_run_facts(profile.path, replace(profile.facts, parallelism=parallelism))
    return open_new_profile(profile.path)


def _cycles(profile: Profile) -> Floats:
    """Returns each interval's, in the program and in the kernel."""
    has_reference = _REFERENCE_CPI in available_features(profile)
    cpi = feature_matrix(profile, [_REFERENCE_CPI])[:, 0] if has_reference else _USUAL_CPI
    cycles = (profile.intervals["instructions"] * cpi).astype(np.float64)
    for name, event in EVENTS.items():
        if name in profile.counts:
            cycles += profile.counts[name] * event.plausible_nanoseconds * _CYCLES_PER_NANOSECOND
    return cycles


def _spin_instructions(profile: Profile, executable: Path) -> Integers:
    """Returns each interval's instructions in spin loops."""
    if profile.threads == profile.processes:  # it saves reading every program of a build
        return np.zeros(len(profile), np.int64)
    vectors = BlockVectors(profile.path)
    of_intervals = np.flatnonzero(vectors.vectors["row"] >= 0)
    return spin_instructions(vectors, of_intervals, executable, profile.facts.isa).astype(np.int64)


def _work_before(events: WaitEvents, profile: Profile, interval_work: Floats, spins: Mask) -> tuple[Floats, Mask]:
    """Returns for each event its thread's work since its last one, and whether it may have been spinning then.

    An interval's work is spread evenly over its instructions. What was not analysed counts as none.
    """
    # The positions of all streams are laid on one line, one stream after another.
    intervals = profile.intervals
    event_streams = events["stream"].astype(np.int64)
    lengths = np.zeros(len(streams_of(profile).process), np.int64)
    np.maximum.at(lengths, intervals["stream"], intervals["start"] + intervals["instructions"])
    origins = np.cumsum(lengths) - lengths
    starts = origins[intervals["stream"]] + intervals["start"]
    rows = np.argsort(starts)
    starts = starts[rows]
    # Where a region ends within an interval, the next one starts later than this one seems to end.
    edges = np.column_stack([starts, starts + intervals["instructions"][rows]]).ravel()

    by_stream = np.argsort(event_streams, kind="stable")
    streams = event_streams[by_stream]
    positions = np.minimum(events["position"][by_stream], lengths[streams]).astype(np.int64)
    places = np.maximum.accumulate(origins[streams] + positions)
    is_first = np.diff(streams, prepend=-1) != 0
    previous_places = np.where(is_first, origins[streams], np.roll(places, 1))

    def since_last_event(of_intervals: Floats) -> Floats:
        totals = np.cumsum(of_intervals[rows])
        at_edges = np.column_stack([np.append(0, totals[:-1]), totals]).ravel()
        amounts = np.empty(len(events))
        amounts[by_stream] = np.interp(places, edges, at_edges) - np.interp(previous_places, edges, at_edges)
        return np.maximum(amounts, 0)

    return since_last_event(interval_work), since_last_event(spins.astype(np.float64)) > 0
