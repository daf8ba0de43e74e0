"""Times each thread's intervals with hardware counters of its own.

A native thread is a profiled one if it executed as many instructions, and its samples lie in the code that the
profiled thread ran at the same point.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.capture.spinning import spin_instructions
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.store.resampling import Timeline
from mica_phase.timing import counters
from mica_phase.timing.counters import CounterProbe, CounterSource, check_reading, timeline_of
from mica_phase.timing.layout import BusyThread, Layout
from mica_phase.timing.lineage import Lineage
from mica_phase.timing.patching import ProfiledFile, find_mapped_files
from mica_phase.timing.path_check import user_addresses
from mica_phase.timing.sources import PathMismatchError, Runner, ThreadTimes, TimedRun
from mica_phase.timing.spans import ELSEWHERE, Spans
from mica_phase.timing.tracee import MemoryMapping, Tracee

from .matching import MISFIT, match_threads
from .sampling import SPIN_NANOSECONDS, SpinSampler, ThreadGroups

_COUNT_TOLERANCE = 0.02  # of a thread's instructions, if other busy threads may have taken some of its work
_MOST_DRIFT = 0.25  # of an interval; a thread whose count is further off is timed as a whole
_LEAST_IN_PLACE = 0.9  # the share of a thread's samples that must lie in the code of their interval, or one beside it


class ThreadCounterProbe(CounterProbe):
    """Samples the counters of each thread of the target, and counts the whole run."""

    def __init__(self, *, period: int, files: Mapping[int, ProfiledFile]) -> None:
        super().__init__(period=0, counts_whole_run=True)
        self.threads = ThreadGroups(counters.EVENTS, period)
        self.sampler = SpinSampler(SPIN_NANOSECONDS)  # its cost falls in the kernel, where no cycles are counted
        self.mapped: dict[int, list[MemoryMapping]] = {}
        self.started = False
        self._files = files

    def target_starts(self, tracee: Tracee) -> None:
        self.started = True
        self.thread_starts(tracee, ())

    def thread_starts(self, tracee: Tracee, lineage: Lineage) -> None:
        self.threads.thread_starts(tracee, lineage)
        self.sampler.thread_starts(tracee, lineage)

    def thread_ends(self, tracee: Tracee) -> None:
        self.sampler.thread_ends(tracee, self.threads.thread_ends(tracee))

    def target_ends(self, tracee: Tracee, memory_is_intact: bool) -> None:
        if memory_is_intact:
            self.mapped = find_mapped_files(tracee, self._files)

    def close(self) -> None:
        self.threads.close()
        self.sampler.close()
        super().close()


class _NativeThread(NamedTuple):
    lineage: Lineage
    counted: int  # instructions
    spun: float  # an estimate of those among them that were in spin loops
    # Of each sample that found the thread at work in a file with spans:
    progress: Floats  # the share of its instructions that it had executed
    spans: Integers


class ThreadCounterSource(CounterSource):
    """The `Source` for a target with busy threads that counts cycles, in user mode."""

    def __init__(
        self,
        vectors: BlockVectors,
        layout: Layout,
        *,
        executable: Path,
        executed: int,
        hidden_features: Sequence[str],
    ) -> None:
        super().__init__(layout, interval=layout.interval, executed=executed, hidden_features=hidden_features)
        self._spans = Spans(vectors, executable)
        self._spun = spin_instructions(vectors, layout.vectors, executable)

    def time(self, run: Runner, purpose: str) -> TimedRun:
        self._choose_period()
        probe = ThreadCounterProbe(period=self._period, files=self._spans.files)
        totals = run(probe, purpose)
        if not probe.started:
            raise PathMismatchError(f"it never started {self._layout.target.name}")
        for group in probe.threads.groups.values():
            self._lost_samples += group.lost
            self._check_throttling(group)
        for reading in probe.whole_run:
            check_reading(reading)
        instructions, cycles = (reading.values[0] for reading in probe.whole_run)

        native = [self._describe(probe, lineage) for lineage in sorted(probe.threads.last)]
        seconds = {lineage: last.running_nanoseconds * 1e-9 for lineage, last in probe.threads.last.items()}
        all_spinning = probe.sampler.all_spinning(seconds)
        work = instructions - sum(thread.spun for thread in native)
        profiled_work = self._executed - self._spun.sum()
        if len(all_spinning) == 0 and not self._spun.any():  # otherwise the counts are estimates, and refuse nothing
            self._check_count(instructions, profiled=self._executed)

        busy_threads = self._layout.busy_threads
        distances = np.column_stack([self._distances(native, busy) for busy in busy_threads])
        matching = match_threads(distances)
        found = {thread: native[row] for thread, row in matching.native_of.items()}
        threads = ThreadTimes(
            timelines={thread: self._thread_timeline(probe, each, thread) for thread, each in found.items()},
            twins=matching.twins,
            spinning={
                thread: probe.sampler.spinning(each.lineage, seconds[each.lineage]) for thread, each in found.items()
            },
            all_spinning=all_spinning,
            is_sampled=probe.sampler.is_complete,
            spun=self._spun,
            miscount=_beyond_slack(work - profiled_work),
            changed=abs(_beyond_slack(work - profiled_work)),
            thread_miscounts={thread: self._miscount(each, busy_threads[thread]) for thread, each in found.items()},
        )
        return TimedRun(totals, cycles=cycles, timeline=None, threads=threads)

    def _describe(self, probe: ThreadCounterProbe, lineage: Lineage) -> _NativeThread:
        samples = probe.threads.groups[lineage].samples
        counted, _ = probe.threads.last[lineage].values
        addresses = user_addresses(samples)
        spins = probe.sampler.is_spinning(addresses)
        spans = self._spans.locate(addresses, probe.mapped)
        progress = np.array([sample.values[0] for sample in samples]) / max(counted, 1)
        is_known = ~spins & (spans != ELSEWHERE)
        return _NativeThread(lineage, counted, spins.sum() * self._period, progress[is_known], spans[is_known])

    def _work(self, busy: BusyThread) -> float:
        """Returns the instructions of a profiled thread that are in no spin loop."""
        return float(busy.length - self._spun[busy.rows].sum())

    def _miscount(self, native: _NativeThread, busy: BusyThread) -> float:
        return _beyond_slack(native.counted - native.spun - self._work(busy))

    def _distances(self, native: Sequence[_NativeThread], busy: BusyThread) -> Floats:
        """Returns the share by which each native thread's work differs from a profiled thread's, or MISFIT."""
        is_alone = len(self._layout.busy_threads) == 1
        tolerance = counters.COUNT_TOLERANCE if is_alone else _COUNT_TOLERANCE
        work = max(self._work(busy), 1)
        miscounts = [self._miscount(thread, busy) for thread in native]
        rows = [
            row for row, thread in enumerate(native) if thread.counted > 0 and abs(miscounts[row]) <= tolerance * work
        ]
        distances = np.full(len(native), MISFIT)
        for row, share in zip(rows, self._shares_in_place([native[row] for row in rows], busy), strict=True):
            if share >= _LEAST_IN_PLACE:
                distances[row] = abs(miscounts[row]) / work
        return distances

    def _shares_in_place(self, native: Sequence[_NativeThread], busy: BusyThread) -> list[float]:
        """Returns the share of each native thread's samples that lie in code which `busy` ran at about that point."""
        in_place = [np.zeros(len(thread.spans), bool) for thread in native]
        margin = self._layout.interval / busy.length
        for place, counts in enumerate(self._spans.counts(busy.vectors) if native else []):
            begin, end = busy.edges[place : place + 2] / busy.length
            for thread, found in zip(native, in_place, strict=True):
                near = slice(*np.searchsorted(thread.progress, [begin - margin, end + margin]))
                found[near] |= np.isin(thread.spans[near], counts.spans)
        return [float(found.mean()) if len(found) > 0 else 1 for found in in_place]

    def _thread_timeline(self, probe: ThreadCounterProbe, native: _NativeThread, thread: int) -> Timeline:
        """Returns a thread's timeline. It has only its two ends if the samples cannot be placed in the profile."""
        busy = self._layout.busy_threads[thread]
        last = probe.threads.last[native.lineage]
        check_reading(last)
        spun = native.spun + self._spun[busy.rows].sum()
        # What a thread that has the work to itself does differently is spread evenly, as in a program without threads.
        is_alone = len(self._layout.busy_threads) == 1
        drift = spun if is_alone else max(spun, abs(_beyond_slack(native.counted - busy.length)))
        can_be_placed = drift <= _MOST_DRIFT * self._layout.interval
        return timeline_of(probe.threads.groups[native.lineage].samples if can_be_placed else [], last, busy.length)


def _beyond_slack(miscount: float) -> float:
    """Returns a difference in instructions, less what the loader and the C library may account for."""
    return float(np.sign(miscount) * max(abs(miscount) - counters.COUNT_SLACK, 0))
