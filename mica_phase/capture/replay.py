"""Replays a run's waits as if every thread had a core to itself, to find how many work at each moment.

An engine runs threads in turns and at unequal speeds, so the profiled run's own timing says little. Instead each thread
gets a *clock*, which its work advances. A thread that has waited sets its clock forward to that of the thread which let
it go on. These are Lamport's clocks, and the latest of them is the length of the critical path.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.system.native import core

# The WaitEvent of pintool/core/wait_log.h, which says what the fields hold.
WAIT_EVENT = np.dtype(
    [("tick", "u8"), ("position", "u8"), ("key", "u8"), ("detail", "u8"), ("stream", "u4"), ("kind", "u4")]
)
WaitEvents = NDArray[Any]

_PIPE_BYTES = 65_536  # what a pipe holds by default; a writer that is further ahead waits
_LONGEST_HANDOVER = 2_000  # instructions between a wake and the wait that belongs to it
_REPLAYED_AT_ONCE = 50_000  # events; as Python's objects, they take ten times the room

# Things that threads wait for, besides those with a key.
_INPUT = "input"  # any thread has written to a pipe or a socket, or has ended
_PROGRESS = "progress"  # any thread has worked; it has the clock at the start of that work
_WORK_DONE = "work done"  # the same, with the clock at its end


class _Signal(NamedTuple):
    """The last time that something happened which a thread may wait for."""

    tick: int
    clock: float
    stream: int


@dataclass
class _Transfers:
    """The reads or the writes of one pipe."""

    totals: list[int] = field(default_factory=list)  # the bytes up to and with each
    clocks: list[float] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.totals[-1] if self.totals else 0

    def add(self, size: int, clock: float) -> None:
        self.totals.append(self.total + size)
        self.clocks.append(clock)

    def clock_at(self, total: int) -> float:
        """Returns when so many bytes had been moved. An end of the pipe that is outside the run makes nobody wait."""
        if total <= 0 or not self.totals:
            return 0
        return self.clocks[min(bisect_left(self.totals, total), len(self.totals) - 1)]


@dataclass
class _Wakes:
    """One thread's wakes of one futex."""

    count: int = 0
    handovers: int = 0  # those after which the thread itself waited at once


class _Replay:
    """Each method with the name of a kind of event handles it. It returns the clock that the thread must wait for."""

    def __init__(self, processes: Integers) -> None:
        self._processes: list[int] = processes.tolist()  # by stream
        self._clocks = [0.0] * len(processes)
        self._signals: dict[Hashable, _Signal] = {}
        self._reads: dict[int, _Transfers] = defaultdict(_Transfers)
        self._writes: dict[int, _Transfers] = defaultdict(_Transfers)
        self._wakes: dict[tuple[int, int], _Wakes] = defaultdict(_Wakes)  # by stream and futex
        self._last_wakes: dict[int, tuple[_Wakes, int]] = {}  # by stream, with its position
        self._handlers = [getattr(self, name) for name in core.WAIT_EVENTS]
        # The event that is being handled.
        self._tick = self._stream = self._position = 0

    def starts_of_work(self, events: WaitEvents, work: Floats, spins: Mask) -> list[float]:
        """Replays these events, and returns for each the clock at which the work before it began."""
        starts = []
        for event, amount, may_spin in zip(events.tolist(), work.tolist(), spins.tolist(), strict=True):
            self._tick, self._position, key, detail, stream, kind = event
            self._stream = stream
            clock = self._clocks[stream]
            progress_in_process = (_PROGRESS, self._processes[stream])
            if may_spin:  # no system call tells when the wait ended, so it keeps up with the other threads
                clock = max(clock, self._first_since(0, progress_in_process))
            starts.append(clock)
            if amount:
                # It is not known when in this work another thread was let go, so that is taken to be at its start.
                self._signals[_PROGRESS] = self._signals[progress_in_process] = _Signal(self._tick, clock, stream)
            self._clocks[stream] = clock + amount
            if amount:
                self._signal((_WORK_DONE, self._processes[stream]))
            self._clocks[stream] = max(clock + amount, self._handlers[kind](key, detail))
        return starts

    def _signal(self, *names: Hashable) -> float:
        for name in names:
            self._signals[name] = _Signal(self._tick, self._clocks[self._stream], self._stream)
        return 0

    def _first_since(self, tick: int, *names: Hashable) -> float:
        """Returns the clock of the first of these that another thread has signalled since the tick, or 0."""
        for name in names:
            signal = self._signals.get(name)
            if signal and signal.tick >= tick and signal.stream != self._stream:
                return signal.clock
        return 0

    def start_process(self, pid: int, _: int) -> float:
        """It follows its parent's fork, or the end of the image before its exec."""
        return self._first_since(0, ("id", pid), _PROGRESS)

    def start_thread(self, *_: int) -> float:
        return self._first_since(0, ("spawn", self._processes[self._stream]), _PROGRESS)

    def spawn(self, child: int, _: int) -> float:
        return self._signal(("id", child), ("spawn", self._processes[self._stream]))

    def end(self, pid: int, _: int) -> float:
        """Those who join threads or wait for the process must wait for the latest of its threads so far."""
        ended = ("end", self._processes[self._stream])
        clock = self._clocks[self._stream]
        if ended in self._signals:
            clock = max(clock, self._signals[ended].clock)
        self._signals[ended] = self._signals["id", pid] = _Signal(self._tick, clock, self._stream)
        return self._signal(_INPUT)

    def run(self, *_: int) -> float:
        return 0

    def wake(self, futex: int, _: int) -> float:
        return self._signal(("futex", futex))

    def woke(self, futex: int, since: int) -> float:
        """A thread that mostly hands over here does so now too, even if it is held up until it need not wait."""
        wakes = self._wakes[self._stream, futex]
        hands_over = 2 * wakes.handovers > wakes.count
        wakes.count += 1
        self._last_wakes[self._stream] = wakes, self._position
        return self._first_since(since, (_WORK_DONE, self._processes[self._stream])) if hands_over else 0

    def send(self, *_: int) -> float:
        return self._signal(_INPUT)

    def write_pipe(self, pipe: int, size: int) -> float:
        self._writes[pipe].add(size, self._clocks[self._stream])
        return self._signal(_INPUT)

    def wrote_pipe(self, pipe: int, _: int) -> float:
        return self._reads[pipe].clock_at(self._writes[pipe].total - _PIPE_BYTES)

    def read_pipe(self, pipe: int, size: int) -> float:
        reads = self._reads[pipe]
        clock = max(self._clocks[self._stream], self._writes[pipe].clock_at(reads.total + size))
        reads.add(size, clock)
        return clock

    def wait_futex(self, futex: int, since: int) -> float:
        """The kernel itself wakes a thread that joins another."""
        if self._stream in self._last_wakes:
            wakes, position = self._last_wakes.pop(self._stream)
            wakes.handovers += self._position - position < _LONGEST_HANDOVER
        return self._first_since(since, ("futex", futex), ("end", self._processes[self._stream]), _PROGRESS)

    def wait_input(self, _: int, since: int) -> float:
        return self._first_since(since, _INPUT, _PROGRESS)

    def wait_time(self, _: int, since: int) -> float:
        """A sleep takes no time of its own, but the others go on meanwhile."""
        return self._first_since(since, _PROGRESS)

    def wait_child(self, pid: int, _: int) -> float:
        return self._first_since(0, ("id", pid))


def work_by_thread_count(events: WaitEvents, work: Floats, spins: Mask, processes: Integers) -> Floats:
    """Returns the work that is done by one thread alone, that done by two at a time, and so on.

    Parameters
    ----------
    events : array of WAIT_EVENT
        In the order of time.
    work, spins : array
        For each event, its thread's work since its last one, and whether it may have been spinning.
    processes : array of int
        The process of each stream.
    """
    replay = _Replay(processes)
    starts = np.empty(len(events))
    for first in range(0, len(events), _REPLAYED_AT_ONCE):
        part = slice(first, first + _REPLAYED_AT_ONCE)
        starts[part] = replay.starts_of_work(events[part], work[part], spins[part])

    moments = np.concatenate([starts, starts + work])
    order = np.argsort(moments, kind="stable")
    threads = np.cumsum(np.where(order < len(starts), 1, -1))[:-1]  # at work from each moment to the next
    durations = np.bincount(threads, np.diff(moments[order]))
    by_count = durations.astype(np.float64) * np.arange(len(durations))
    return np.trim_zeros(by_count[1:], "b")
