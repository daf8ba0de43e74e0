"""Matching threads, and dividing them into segments, on made-up runs whose true speeds are known."""

import numpy as np
import pytest

from mica_phase.store.resampling import Timeline
from mica_phase.timing.layout import BusyThread, Layout
from mica_phase.timing.native_run import RunTotals, Target
from mica_phase.timing.sources import Spinning, ThreadTimes, TimedRun
from mica_phase.timing.threads.matching import MISFIT, match_nearest, match_threads
from mica_phase.timing.threads.segments import find_thread_segments

X = MISFIT
INTERVALS = 10  # of each of two threads
INTERVAL = 1_000_000_000  # at 1 GHz, so that an interval's seconds are its CPI
PERIOD = 0.001  # seconds between two samples
EDGES = np.arange(INTERVALS + 1) * INTERVAL


@pytest.mark.parametrize(
    ("distances", "native_of", "twins"),
    [
        ([[X, X], [X, 0], [0, X]], {0: 2, 1: 1}, []),
        ([[0, 0], [0, 0]], {0: 0, 1: 1}, [{0, 1}]),
        ([[0.001, 0], [0, 0.001]], {0: 1, 1: 0}, [{0, 1}]),
        ([[0, 0, X], [X, X, 0]], {2: 1}, []),  # one of two twins is missing
        ([[0, X], [0, X], [X, 0]], {1: 2}, []),  # two native threads could be the same one
        ([[0, X, X], [0, X, X], [0, 0, 0]], {}, []),  # the numbers agree, but no pairing does
    ],
)
def test_only_threads_that_cannot_be_confused_with_strangers_are_matched(distances, native_of, twins):
    assert match_threads(np.array(distances)) == (native_of, twins)


@pytest.mark.parametrize(
    ("distances", "native_of", "twins"),
    [
        ([[0.005, 0], [0, 0.005]], {0: 1, 1: 0}, []),
        ([[0, 0.0016], [0, 0.0016]], {0: 0, 1: 1}, [{0, 1}]),  # one twin did a little more in the profile
        ([[0, 0.005]], {0: 0}, []),
    ],
)
def test_a_clearly_nearer_thread_is_taken_unless_that_leaves_another_without_a_partner(distances, native_of, twins):
    assert match_nearest(np.array(distances)) == (native_of, twins)


def made_up_run(work, spin=None, *, found=(0, 1), twins=(), spun=0.0, miscounts=(0, 0)):
    """`work` and `spin` are the seconds of each thread's intervals, and `spun` their share of spin in the profile."""
    work = np.broadcast_to(work, (2, INTERVALS))
    spin = np.zeros_like(work) if spin is None else np.broadcast_to(spin, work.shape)
    timelines, spinning = [], []
    for thread in (0, 1):
        seconds = np.append(0, np.cumsum(work[thread] + spin[thread]))
        timelines.append(Timeline(EDGES, seconds, seconds * 1e9))
        waits = zip(seconds[:-1], spin[thread], strict=True)
        times = np.concatenate([start + np.arange(PERIOD / 2, wait, PERIOD) for start, wait in waits])
        spinning.append(Spinning(times, np.full(len(times), PERIOD)))
    threads = ThreadTimes(
        timelines={thread: timelines[thread] for thread in found},
        twins=[frozenset(twins)],
        spinning={thread: spinning[thread] for thread in found},
        all_spinning=np.concatenate([each.seconds for each in spinning]),
        is_sampled=True,
        spun=np.broadcast_to(spun, work.shape).ravel() * INTERVAL,
        miscount=sum(miscounts),
        changed=sum(map(abs, miscounts)),
        thread_miscounts=dict(enumerate(miscounts)),
    )
    total = float((work + spin).sum())
    return TimedRun(RunTotals(seconds=total), cycles=total * 1e9, timeline=None, threads=threads)


def divide(*runs):
    """Returns the CPI of each thread's intervals in the first run, the number of segments, and the whole result."""
    rows = np.arange(2 * INTERVALS).reshape(2, -1)
    busy = tuple(BusyThread(number=n, vectors=rows[n], rows=rows[n], edges=EDGES) for n in (0, 1))
    none = np.zeros(0, np.int64)
    layout = Layout(
        target=Target(), vectors=rows, threads=2, rows=none, edges=none, length=0, is_whole_run=True, busy_threads=busy
    )
    instructions = np.full(rows.size, INTERVAL)
    is_used = np.ones(len(runs), bool)
    result = find_thread_segments(layout, runs, is_used=is_used, instructions=instructions, differing_rows=none)
    cpi = np.full(rows.size, np.nan)
    for segment in result.segments:
        cpi[segment.rows] = segment.cycles[0] / instructions[segment.rows].sum()
    return cpi.reshape(2, -1), len(result.segments), result


FAST_AND_SLOW = np.array([[1.0], [3.0]])


def test_twins_share_labels_only_where_they_differ():
    work = np.ones((2, INTERVALS))
    work[1, 4:6] = 3
    cpi, segments, _ = divide(made_up_run(work, twins=(0, 1)))
    assert cpi == pytest.approx(np.tile(work.mean(axis=0), (2, 1)))
    assert segments == 18


def test_twins_that_trade_places_between_runs_do_not_seem_to_agree():
    cpi, _, _ = divide(made_up_run(FAST_AND_SLOW, twins=(0, 1)), made_up_run(FAST_AND_SLOW[::-1], twins=(0, 1)))
    assert cpi == pytest.approx(2)


def test_a_thread_that_is_lost_in_one_run_takes_its_twin_along():
    cpi, segments, _ = divide(made_up_run(FAST_AND_SLOW, twins=(0, 1)), made_up_run(FAST_AND_SLOW, found=[0]))
    assert cpi == pytest.approx(2)
    assert segments == 1


def test_the_rest_gets_no_label_if_a_timed_thread_took_some_of_its_work():
    moved = 0.1 * INTERVALS * INTERVAL
    cpi, _, _ = divide(made_up_run(FAST_AND_SLOW, found=[0], miscounts=(moved, -moved)))
    assert np.isnan(cpi[1]).all()


def test_long_waits_are_taken_out_of_their_intervals():
    spin = np.zeros((2, INTERVALS))
    spin[0, [2, 7]] = 2
    cpi, segments, result = divide(made_up_run(FAST_AND_SLOW, spin))
    assert cpi == pytest.approx(np.tile(FAST_AND_SLOW, INTERVALS))
    assert (segments, result.ipc) == (19, pytest.approx(0.5))


def test_a_little_spinning_everywhere_makes_the_thread_one_segment():
    cpi, segments, _ = divide(made_up_run(FAST_AND_SLOW, [[0.04], [0]]))
    assert cpi == pytest.approx(np.tile(FAST_AND_SLOW, INTERVALS))
    assert segments == 11


def test_work_that_is_lost_in_the_error_of_the_spinning_gets_no_label():
    cpi, _, _ = divide(made_up_run([[0.0002], [3]], [[1], [0]]))
    assert np.isnan(cpi[0]).all()
    assert cpi[1] == pytest.approx(3)


@pytest.mark.parametrize("found", [(0, 1), (1,)])
def test_the_profiles_own_spinning_does_not_count_as_work(found):
    """A quarter of the first thread's instructions are spin, and all of its last interval."""
    spun = np.zeros((2, INTERVALS))
    spun[0] = [0.25] * 9 + [1]
    cpi, _, result = divide(made_up_run(FAST_AND_SLOW * (1 - spun), spun=spun, found=found))
    assert cpi[0] == pytest.approx([1] * 9 + [np.nan], nan_ok=True)
    assert result.ipc == pytest.approx((6.75 + 10) / (6.75 + 30))
