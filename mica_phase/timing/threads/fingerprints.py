"""Recognises a thread by how often it runs each counted span, and by the order in which it first reaches them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.isa.x86_64.sites import Entry, Site
from mica_phase.timing.layout import Layout
from mica_phase.timing.spans import Spans

from .counting import CountedThread, Stops, ThreadCountingProbe
from .matching import MISFIT

_TOLERANCE = 0.01  # of a thread's work; one whose work does not depend on the scheduler is off by far less
_MOST_EXCESS = 0.05  # the share by which a thread may run longer than in the profile, whatever the others do
# Each span whose order is checked costs every thread a stop, so only threads of about the same length have any.
_ORDERED_SPANS = 12
_RIVAL_TOLERANCE = 0.1


class Fingerprints:
    """What the profile's busy threads did with the spans that a native run counts.

    Attributes
    ----------
    spans
        The counted spans, in ascending order.
    executions
        A row for each busy thread, and a column for each span.
    intervals
        Likewise, the number of the thread's intervals in which the span ran.
    has_jump
        Says for each span whether it is counted without traps, and so for certain to the end.
    totals
        The executions of each span by all threads of the target.
    """

    def __init__(
        self, spans: Spans, layout: Layout, sites: Mapping[int, Site], witnesses: Collection[int] | None = None
    ) -> None:
        """`sites` has the counted spans. If there are `witnesses`, threads are recognised by those alone."""
        self.spans = sorted(sites)
        self.has_jump = np.array([sites[span].entry is Entry.JUMP for span in self.spans], bool)
        self._sizes = spans.sizes[self.spans]  # bytes of code stand in for instructions
        if witnesses is not None:
            self._sizes = np.isin(self.spans, list(witnesses)).astype(np.float64)
        self.totals = np.zeros(len(self.spans))
        self.executions = np.zeros((len(layout.busy_threads), len(self.spans)))
        self.intervals = np.zeros(self.executions.shape, np.int64)
        self._first_vectors = np.full(self.executions.shape, np.inf)  # the block vector in which each first ran

        column_of = np.full(len(spans), -1)
        column_of[self.spans] = np.arange(len(self.spans))
        thread_of = {index: row for row, thread in enumerate(layout.busy_threads) for index in thread.vectors.tolist()}
        starts = spans.vectors.vectors["start"]
        for index, counts in zip(layout.vectors.tolist(), spans.counts(layout.vectors), strict=True):
            is_counted = column_of[counts.spans] >= 0
            columns = column_of[counts.spans[is_counted]]
            self.totals[columns] += counts.executions[is_counted]
            if index in thread_of:
                row = thread_of[index]
                self.executions[row, columns] += counts.executions[is_counted]
                self.intervals[row, columns] += 1
                self._first_vectors[row, columns] = np.minimum(self._first_vectors[row, columns], starts[index])

        lengths = np.array([thread.length for thread in layout.busy_threads])
        has_rival = (abs(lengths[:, np.newaxis] / lengths - 1) <= _RIVAL_TOLERANCE).sum(axis=1) > 1
        no_columns = np.zeros(0, np.int64)
        self._ordered = [self._spans_to_order(row) if rival else no_columns for row, rival in enumerate(has_rival)]

    def first_stops(self) -> Stops:
        """Returns the stops that `distances` needs in every thread."""
        return {self.spans[column]: [1] for columns in self._ordered for column in columns}

    def excess(self, probe: ThreadCountingProbe) -> float:
        """Returns the share by which the threads together did more work than in the profile. It may be negative."""
        native = self._native_executions(probe, list(probe.threads.values())).sum(axis=0)
        return self._excess(native, self.totals)

    def change(self, probe: ThreadCountingProbe) -> float:
        """Returns the share of the profile's work that was added or left out, span by span."""
        native = self._native_executions(probe, list(probe.threads.values())).sum(axis=0)
        return self._excess(self.totals + abs(native - self.totals), self.totals)

    def thread_excess(self, probe: ThreadCountingProbe, native: CountedThread, profiled: int) -> float:
        """Returns the `excess` of one native thread over a busy one."""
        return self._excess(probe.executions(native, self.spans), self.executions[profiled])

    def distances(self, probe: ThreadCountingProbe, threads: Sequence[CountedThread]) -> Floats:
        """Returns the share of the work that differs, or MISFIT, between each of these threads and each busy one.

        A span may run more or less often in the whole process, as in a hash table with another seed; the path check
        judges that. Here it is enough if a thread has either the same executions of it, or the same share.
        """
        totals = self._native_executions(probe, list(probe.threads.values())).sum(axis=0)
        sizes = np.where(np.isfinite(totals), self._sizes, 0)
        expected = self.executions * np.nan_to_num(totals) / np.maximum(self.totals, 1)
        profiled_work = self.executions @ sizes
        distances = np.full((len(threads), len(expected)), MISFIT)
        for row, executions in enumerate(np.nan_to_num(self._native_executions(probe, threads))):
            work = executions @ sizes
            miscounts = np.minimum(abs(executions - self.executions), abs(executions - expected))
            differences = miscounts @ sizes / np.maximum(profiled_work, 1)
            fits = (differences <= _TOLERANCE) & (work > 0) & (work <= (1 + _MOST_EXCESS) * profiled_work)
            for column in np.flatnonzero(fits).tolist():
                if self._ran_in_order(probe, threads[row], column):
                    distances[row, column] = differences[column]
        return distances

    def _spans_to_order(self, thread: int) -> Integers:
        """Returns the columns of a thread's hottest spans, at most one for each interval in which it reaches some."""
        work = self.executions[thread] * self._sizes * self.has_jump
        hottest = np.argsort(-work, kind="stable")[: min(_ORDERED_SPANS, np.count_nonzero(work))]
        _, firsts = np.unique(self._first_vectors[thread, hottest], return_index=True)
        return hottest[firsts if len(firsts) > 1 else firsts[:0]]

    def _excess(self, native: Floats, profiled: Floats) -> float:
        known = np.isfinite(native)
        profiled_work = profiled[known] @ self._sizes[known]
        return float(native[known] @ self._sizes[known] / profiled_work - 1) if profiled_work else 0

    def _native_executions(self, probe: ThreadCountingProbe, threads: Sequence[CountedThread]) -> Floats:
        rows = [probe.executions(thread, self.spans) for thread in threads]
        return np.array(rows).reshape(len(threads), len(self.spans))

    def _ran_in_order(self, probe: ThreadCountingProbe, thread: CountedThread, profiled: int) -> bool:
        """Says whether a native thread first reached a profiled thread's hot spans in the order of their intervals."""
        columns = self._ordered[profiled]
        times = np.array([probe.stop_times(thread, self.spans[column]).get(1, np.nan) for column in columns])
        vectors = self._first_vectors[profiled, columns]
        is_earlier = vectors[:, np.newaxis] < vectors
        ran_later = times[:, np.newaxis] > times
        return not (is_earlier & ran_later).any()
