"""Times each thread's intervals without hardware counters: stops it at its own markers, and reads its own CPU clock.

There are two untimed runs. The first finds out which native thread is which, and the second tries each one's
candidates. Every later run checks again that each thread does the job that it did then.
"""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Integers
from mica_phase.capture.spinning import spin_instructions
from mica_phase.isa.x86_64.sites import Site
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.store.resampling import Timeline, longest_ascending
from mica_phase.timing.layout import Layout
from mica_phase.timing.lineage import Lineage
from mica_phase.timing.marker_plan import CountingBudget, Marker, MarkerPlan, peak_rates
from mica_phase.timing.markers import MOST_DIFFERING_IF_TIMED_WHOLE, counter_for, table_of
from mica_phase.timing.native_run import RunTotals
from mica_phase.timing.patching import SiteCounter
from mica_phase.timing.path_check import SURVEY_NANOSECONDS, PathCheck
from mica_phase.timing.source_names import MARKERS
from mica_phase.timing.sources import PathMismatchError, Runner, ThreadTimes, TimedRun
from mica_phase.timing.spans import Spans
from mica_phase.timing.tracee import thread_seconds

from .counting import Stops, ThreadCountingProbe, ThreadsUnavailableError
from .fingerprints import Fingerprints
from .matching import MISFIT, about_as_near, match_nearest
from .sampling import SPIN_NANOSECONDS, WATCH_NANOSECONDS, SpinSampler
from .witnesses import choose_witnesses

_LEAST_IN_ORDER = 0.9  # the share of a thread's boundaries that it must pass in the profile's order
_LEAST_REACHED = 0.5  # the share of its markers that must run as often as in the profile, in each timed run
_CLEARLY_LONGER = 1.1  # the factor between two threads' times that tells them apart
_SHORTEST_TAIL = 1_000_000  # instructions after a thread's last marker; its exit would outweigh fewer


class ThreadMarkerSource:
    """The `Source` for a target with busy threads that needs only ptrace."""

    name = MARKERS

    def __init__(
        self, vectors: BlockVectors, layout: Layout, *, executable: Path, hidden_features: Sequence[str], run: Runner
    ) -> None:
        """Does the untimed runs. Raises ThreadsUnavailableError if threads cannot be counted or timed separately."""
        _check_thread_clocks()
        self._layout = layout
        self._hidden_features = hidden_features
        self._spans = Spans(vectors, executable, spare_spin_loops=True)
        self._check = PathCheck(self._spans, layout.vectors)
        # These two are by a thread's place in `busy_threads`, and have only the threads that every run has confirmed.
        self._lineages: dict[int, Lineage] = {}
        self._markers: dict[int, list[Marker]] = {}
        self._twins: list[frozenset[int]] = []
        self._sites: dict[int, Site] = {}  # that timed runs count, by span
        self._witnesses: set[int] = set()  # the spans among them by which threads are recognised
        self._excess = 0.0  # the largest that an untimed run has shown
        self._change = 0.0  # likewise
        self._miscounts: dict[int, float] = {}  # of each thread, in the second of those runs
        self._untimed_seconds: dict[int, float] = {}  # likewise
        self._spun = spin_instructions(vectors, layout.vectors, executable)
        self._spins = False  # some run has been seen to
        self.differing_rows = np.zeros(0, np.int64)

        self._find_threads(run)
        if self._lineages:
            self._choose_markers(run)
        self._fingerprints = Fingerprints(self._spans, layout, self._sites, self._witnesses)

    def time(self, run: Runner, purpose: str) -> TimedRun:
        fingerprints = self._fingerprints
        totals_by_span = dict(zip(fingerprints.spans, fingerprints.totals.tolist(), strict=True))
        counters = {span: counter_for(site, int(totals_by_span[span])) for span, site in self._sites.items()}
        nanoseconds = SPIN_NANOSECONDS if self._spins else WATCH_NANOSECONDS
        probe, totals = self._run(run, purpose, counters, fingerprints, self._markers, nanoseconds)
        self._confirm_threads(probe, fingerprints)

        timelines = {}
        spinning = {}
        for thread, lineage in self._lineages.items():
            markers = self._markers[thread]
            times = self._times_at(markers, probe, fingerprints, thread)
            if times is None or len(times) < _LEAST_REACHED * len(markers):
                continue
            length = self._layout.busy_threads[thread].length
            positions = np.array([0, *(marker.position for marker in times), length], np.float64)
            seconds = np.array([0, *times.values(), probe.threads[lineage].seconds])
            timelines[thread] = Timeline(instructions=positions, seconds=seconds, cycles=seconds * totals.clock_hz)
            spinning[thread] = probe.sampler.spinning(lineage, seconds[-1])
        work = self._layout.length - self._spun.sum()
        threads = ThreadTimes(
            timelines=timelines,
            twins=list(self._twins),
            spinning=spinning,
            all_spinning=probe.sampler.all_spinning({each.lineage: each.seconds for each in probe.threads.values()}),
            is_sampled=probe.sampler.is_complete,
            spun=self._spun,
            miscount=self._excess * work,
            changed=self._change * work,
            thread_miscounts=self._miscounts,
        )
        return TimedRun(totals, cycles=totals.seconds * totals.clock_hz, timeline=None, threads=threads)

    def details(self) -> dict[str, Any]:
        markers = sum(map(len, self._markers.values()))
        return {"cycles": "derived: CPU time multiplied by the clock rate", "markers": markers}

    def marker_table(self) -> dict[str, Integers]:
        busy = self._layout.busy_threads
        numbers = [busy[thread].number for thread, markers in self._markers.items() for _ in markers]
        all_markers = [marker for markers in self._markers.values() for marker in markers]
        return table_of(all_markers) | {"thread": np.array(numbers, np.int64)}

    def _find_threads(self, run: Runner) -> None:
        """The first untimed run: counts the hot spans in every thread, and pairs the threads up with the profile's."""
        counters = self._check.counters()
        fingerprints = Fingerprints(self._spans, self._layout, _sites_of(counters))
        probe, _ = self._run(run, "matching the native threads to the profile", counters, fingerprints, markers={})
        self._check_path(probe, counters)
        self._note_differences(probe, counters, fingerprints)
        native = [probe.threads[lineage] for lineage in sorted(probe.threads)]
        matching = match_nearest(fingerprints.distances(probe, native))
        self._twins = matching.twins
        for thread, row in sorted(matching.native_of.items()):
            if not self._check.ran_unseen_code(self._sampled_spans(probe, [native[row].lineage])):
                self._lineages[thread] = native[row].lineage
        # A wait that is not recognised as one may be rare in the profile, and take most of a native thread's time.
        self._check.add_hot_spans(self._sampled_spans(probe, list(probe.threads)))

    def _choose_markers(self, run: Runner) -> None:
        """The second untimed run: sees which of each thread's candidates can be trusted."""
        layout = self._layout
        peak_rate = peak_rates(self._spans, layout.vectors, layout.interval)
        plans = {}
        candidates = {}
        for thread in self._lineages:
            busy = layout.busy_threads[thread]
            plans[thread] = MarkerPlan(self._spans, busy.vectors, busy.edges, peak_rate)
            every = [marker for markers in plans[thread].candidates for marker in markers]
            candidates[thread] = [marker for marker in every if marker.position <= busy.length - _SHORTEST_TAIL]
        sites = {marker.span: marker.site for markers in candidates.values() for marker in markers}
        counters = self._check.counters()
        fingerprints = Fingerprints(self._spans, layout, _sites_of(counters) | sites)
        for span, total in zip(fingerprints.spans, fingerprints.totals.tolist(), strict=True):
            if span in sites:
                counters[span] = counter_for(sites[span], int(total))

        probe, _ = self._run(run, "checking the native run against the profile", counters, fingerprints, candidates)
        self._note_differences(probe, counters, fingerprints)
        self._confirm_threads(probe, fingerprints)
        trusted = {thread: self._times_at(candidates[thread], probe, fingerprints, thread) for thread in self._lineages}
        self._lineages = {thread: self._lineages[thread] for thread, times in trusted.items() if times is not None}

        budget = CountingBudget(self._spans, layout.vectors, layout.interval, sites)
        for thread, lineage in self._lineages.items():
            self._untimed_seconds[thread] = probe.threads[lineage].seconds
            excess = fingerprints.thread_excess(probe, probe.threads[lineage], thread)
            self._miscounts[thread] = excess * layout.busy_threads[thread].length
            self._markers[thread] = plans[thread].choose(trusted[thread] or {}, budget)

        native = {thread: probe.threads[lineage] for thread, lineage in self._lineages.items()}
        executions = {thread: probe.executions(each, fingerprints.spans) for thread, each in native.items()}
        self._witnesses = choose_witnesses(fingerprints, executions, self._markers, peak_rate)
        self._sites = budget.counted | {span: counters[span].site for span in self._witnesses}

    def _run(
        self,
        run: Runner,
        purpose: str,
        counters: Mapping[int, SiteCounter],
        fingerprints: Fingerprints,
        markers: Mapping[int, Sequence[Marker]],
        sample_nanoseconds: int = SURVEY_NANOSECONDS,
    ) -> tuple[ThreadCountingProbe, RunTotals]:
        # Several busy threads are left to the scheduler: on one core they would not share caches as they usually do.
        has_one_busy_thread = len(self._layout.busy_threads) == 1
        probe = ThreadCountingProbe(
            counters,
            self._spans.files,
            common_stops=fingerprints.first_stops(),
            stops={lineage: _stops_at(markers[thread]) for thread, lineage in self._lineages.items()},
            profiled_threads=self._layout.threads,
            pinned=self._lineages.get(0) if has_one_busy_thread else None,
            sampler=SpinSampler(sample_nanoseconds),
        )
        try:
            totals = run(probe, purpose)
        except MicaPhaseError:
            if not probe.obstacle:  # otherwise that is why the run failed
                raise
        if probe.obstacle:
            raise ThreadsUnavailableError(probe.obstacle)
        if not probe.ended:
            raise PathMismatchError(f"it never started {self._layout.target.name}")
        self._spins |= probe.sampler.saw_spinning
        return probe, totals

    def _check_path(self, probe: ThreadCountingProbe, counters: Mapping[int, SiteCounter]) -> None:
        """Refuses a run whose threads together did quite other work than was profiled."""
        if self._check.ran_unseen_code(self._sampled_spans(probe, list(probe.threads))):
            evidence = "it spent much of its time in code that the profile never saw"
            raise PathMismatchError(evidence, self._hidden_features)
        vectors = self._spans.vectors.vectors
        far_off = self._check.differing_vectors(counters, self._layout.threads)
        if vectors["instructions"][far_off].sum() > MOST_DIFFERING_IF_TIMED_WHOLE * self._layout.length:
            evidence = "its hottest code ran a different number of times, or not at all"
            raise PathMismatchError(evidence, self._hidden_features)

    def _note_differences(
        self, probe: ThreadCountingProbe, counters: Mapping[int, SiteCounter], fingerprints: Fingerprints
    ) -> None:
        if not probe.saw_every_end:
            raise ThreadsUnavailableError("it ends with an exec, or has far more threads than were profiled")
        vectors = self._spans.vectors.vectors
        self.differing_rows = np.union1d(self.differing_rows, vectors["row"][self._check.differing_vectors(counters)])
        self._excess = max(self._excess, fingerprints.excess(probe), key=abs)
        self._change = max(self._change, fingerprints.change(probe))

    def _confirm_threads(self, probe: ThreadCountingProbe, fingerprints: Fingerprints) -> None:
        """Gives up the threads that did not do the same job in this run, and notes those that it cannot tell apart."""
        threads = [thread for thread, lineage in self._lineages.items() if lineage in probe.threads]
        distances = fingerprints.distances(probe, [probe.threads[self._lineages[thread]] for thread in threads])
        seconds = {thread: probe.threads[self._lineages[thread]].seconds for thread in threads}
        confirmed = {}
        for thread, row in zip(threads, distances, strict=True):
            if row[thread] != MISFIT:
                confirmed[thread] = self._lineages[thread]
                alike = np.flatnonzero(about_as_near(row, row[thread]) != MISFIT).tolist()
                self._twins.append(frozenset(other for other in alike if not self._kept_apart(thread, other, seconds)))
        self._lineages = confirmed

    def _kept_apart(self, thread: int, other: int, seconds: Mapping[int, float]) -> bool:
        """Says whether one of two threads clearly takes longer, both now and when all their hot code was counted.

        A timed run counts only rare spans, which may be the same in threads whose inner loops differ in length.
        """
        runs = (self._untimed_seconds, seconds)
        if not all(thread in run and other in run for run in runs):
            return False
        ratios = [run[thread] / run[other] for run in runs]
        return min(ratios) > _CLEARLY_LONGER or max(ratios) < 1 / _CLEARLY_LONGER

    def _times_at(
        self, markers: Sequence[Marker], probe: ThreadCountingProbe, fingerprints: Fingerprints, thread: int
    ) -> dict[Marker, float] | None:
        """Returns a thread's time at the markers that ran as in the profile, or None if it ran them in disorder."""
        native = probe.threads[self._lineages[thread]]
        miscounts = probe.executions(native, fingerprints.spans) - fingerprints.executions[thread]
        miscount_of = dict(zip(fingerprints.spans, miscounts.tolist(), strict=True))
        times_of = {span: probe.stop_times(native, span) for span in {marker.span for marker in markers}}
        reached = []
        times = []
        for marker in sorted(markers, key=lambda marker: marker.position):
            if marker.execution in times_of[marker.span] and marker.tolerates(miscount_of[marker.span]):
                reached.append(marker)
                times.append(times_of[marker.span][marker.execution])
        in_order = {reached[index]: times[index] for index in longest_ascending(times)}
        interval = self._layout.interval
        boundaries = {marker.position // interval for marker in reached}
        boundaries_in_order = {marker.position // interval for marker in in_order}
        return in_order if len(boundaries_in_order) >= _LEAST_IN_ORDER * len(boundaries) else None

    def _sampled_spans(self, probe: ThreadCountingProbe, lineages: Sequence[Lineage]) -> Integers:
        """Returns the span of each sample that found one of these threads at work."""
        addresses = [probe.sampler.working_addresses(lineage) for lineage in lineages]
        return self._spans.locate(np.concatenate([np.zeros(0, np.int64), *addresses]), probe.mapped)


def _sites_of(counters: Mapping[int, SiteCounter]) -> dict[int, Site]:
    return {span: counter.site for span, counter in counters.items()}


def _stops_at(markers: Sequence[Marker]) -> Stops:
    stops: dict[int, list[int]] = {}
    for marker in markers:
        stops.setdefault(marker.span, []).append(marker.execution)
    return stops


def _check_thread_clocks() -> None:
    try:
        if thread_seconds(threading.main_thread().native_id or 0) > 0:
            return
    except OSError:
        pass
    raise ThreadsUnavailableError("this kernel does not give each thread's CPU time in /proc/PID/schedstat")
