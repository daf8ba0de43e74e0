"""How much of a run can proceed side by side, and how much memory it needs, on programs where both are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mica_phase
from mica_phase.capture.replay import WAIT_EVENT, work_by_thread_count
from mica_phase.models.common.elapsed import greatest_speedup, speedup
from mica_phase.system.native import core

MIB = 2**20
# The units of all work, and of its critical path, from the program's source.
WORK_AND_PATH = {
    "amdahl": (200, 80),
    "lock": (120, 120),
    "turns": (160, 160),
    "barrier": (160, 120),
    "pause": (300, 200),
    "poll": (300, 200),
    "children": (160, 80),
    "one-by-one": (160, 160),
    "stream": (80, 41),
    "requests": (80, 80),
    "sockets": (80, 80),
}


@pytest.fixture
def side_by_side(build, run_profile):
    program = build("side_by_side.c", "-static", "-pthread")
    return lambda way, **options: run_profile(program, way, **{"analyses": "itypes", "interval": "1M"} | options)


@pytest.mark.parametrize("way", WORK_AND_PATH)
def test_the_speed_up_is_the_work_over_the_critical_path(side_by_side, way):
    work, path = WORK_AND_PATH[way]
    parallelism = side_by_side(way).facts.parallelism
    assert greatest_speedup(parallelism) == pytest.approx(work / path, rel=0.08)
    assert parallelism.covered == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("way", ["amdahl", "lock", "requests"])
def test_a_sampled_run_waits_at_the_same_places(side_by_side, way):
    work, path = WORK_AND_PATH[way]
    parallelism = side_by_side(way, sample=True, interval="5M").facts.parallelism
    assert greatest_speedup(parallelism) == pytest.approx(work / path, rel=0.08)


def test_fewer_cores_than_threads_take_turns(side_by_side):
    parallelism = side_by_side("amdahl").facts.parallelism
    assert [speedup(parallelism, cores) for cores in (1, 2, 64)] == pytest.approx([1, 200 / 120, 200 / 80], rel=0.05)


def test_spinning_is_no_work(side_by_side):
    spinning, pausing = (side_by_side(way, analyses="all", interval="10M") for way in ("poll", "pause"))
    assert spinning.facts.parallelism.spinning > 0.05
    seconds = [mica_phase.predict(profile, "amd-epyc-f25-m1").seconds for profile in (spinning, pausing)]
    assert seconds[0] == pytest.approx(seconds[1], rel=0.12)


def test_peak_memory_counts_neither_what_was_freed_nor_what_is_inherited(side_by_side):
    assert side_by_side("memory").facts.peak_bytes == pytest.approx(60 * MIB, abs=MIB)


def forks_and_joins(rounds):
    """Returns the events of a main thread that starts some threads in each round, and then waits for them all."""
    events, stream = [("start_process", 0, 0)], 0
    for serial, of_threads in rounds:
        first = stream + 1
        events.append(("run", 0, serial))
        for _ in of_threads:
            stream += 1
            events += [("spawn", 0, 0), ("start_thread", stream, 0)]
        events += [("end", first + number, work) for number, work in enumerate(of_threads)]
        events.append(("wait_futex", 0, 0))
    return events, stream + 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.lists(st.integers(1, 9), min_size=1, max_size=5)), min_size=1))
def test_the_replay_agrees_with_a_schedule_that_is_drawn_step_by_step(rounds):
    threads_at_each_step = []
    for serial, of_threads in rounds:
        threads_at_each_step += [1] * serial
        threads_at_each_step += [sum(work > step for work in of_threads) for step in range(max(of_threads))]
    expected = np.bincount(threads_at_each_step, threads_at_each_step)[1:]

    events, streams = forks_and_joins(rounds)
    log = [(tick, 0, 7, 0, stream, core.WAIT_EVENTS.index(kind)) for tick, (kind, stream, _) in enumerate(events)]
    work = np.array([work for _, _, work in events], float)
    found = work_by_thread_count(np.array(log, WAIT_EVENT), work, np.zeros(len(log), bool), np.zeros(streams, int))
    assert found.tolist() == expected.tolist()
