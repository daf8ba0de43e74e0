"""The kernel analysis, on a program whose calls are known, and against the page faults that Linux counts."""

import subprocess

import pytest

from mica_phase.schema.analyses.kernel import EVENTS

PAGES = 2048


@pytest.fixture
def program(build):
    return build("kernel_work.c", "-static", "-pthread", "-w")


@pytest.fixture
def added(run_profile, program):
    """The counts that grow when the program does `count` of something instead of none."""

    def run(what, count, **options):
        some, none = (
            run_profile(program, what, f"{number:06}", analyses="kernel", **options).whole_run_counts
            for number in (count, 0)
        )
        return {name: some[name] - none[name] for name in EVENTS if some[name] != none[name]}

    return run


def only(counts, prefixes):
    return {name: count for name, count in counts.items() if name.startswith(prefixes)}


@pytest.mark.parametrize(
    ("what", "expected"),
    [
        ("pipe", {"calls_write_pipe": 1, "calls_read_pipe": 2, "bytes_pipe": 200}),
        ("socket", {"calls_write_socket": 1, "calls_read_socket": 2, "bytes_socket": 200}),
        ("file", {"calls_write_file": 1, "bytes_write_file": 4096, "calls_read_file": 1, "bytes_read_file": 10}),
        ("device", {"calls_device": 1}),
        ("failure", {"calls_other": 1}),
        ("stat", {"calls_look_up": 1}),
        ("fstat", {"calls_other": 1}),
        ("no-file", {"calls_look_up": 1}),
        ("open", {"calls_open": 1, "calls_other": 1}),
        ("create", {"calls_create": 1, "calls_other": 1}),
        ("map-file", {"calls_map_file": 1, "calls_memory": 1}),
        ("batches", {"calls_write_socket": 3, "calls_read_socket": 3, "calls_other": 1}),
        ("connect", {"calls_connect": 1, "connections": 2, "calls_other": 2}),
        ("clock", {}),
        ("cpu-clock", {"calls_cpu_time": 1}),
    ],
)
def test_calls_are_counted_by_class_and_bytes(added, what, expected):
    counts = only(added(what, 50), ("calls", "bytes", "connections"))
    assert counts == {name: 50 * count for name, count in expected.items()}


@pytest.mark.parametrize(
    ("what", "expected"),
    [
        ("write", {"faults_zeroed": 1}),
        ("read", {"faults_zero_read": 1}),
        ("update", {"faults_zero_read": 1, "faults_copied": 1}),
        ("write-file", {"faults_copied": 1}),
        ("unmap", {"faults_zeroed": 3, "pages_released": 3}),
        ("trim", {"faults_zeroed": 3, "pages_released": 3}),
        ("advise", {"faults_zeroed": 2, "pages_released": 1}),
        ("move", {"faults_zeroed": 1}),
        ("fork", {"faults_zeroed": 1, "faults_copied": 1, "pages_forked": 1}),
        ("spawn", {"faults_zeroed": 1}),
    ],
)
def test_page_faults_are_those_of_linux(added, program, what, expected):
    counts = {name: count for name, count in only(added(what, PAGES), ("faults", "pages")).items() if abs(count) > 4}
    assert counts == pytest.approx({name: PAGES * count for name, count in expected.items()}, abs=4)
    if what != "trim":  # the heap may get huge pages
        native_faults = int(subprocess.check_output([program, what, str(PAGES)]))
        assert sum(only(counts, "faults").values()) == pytest.approx(native_faults, rel=0.02)


@pytest.mark.parametrize(("what", "kind", "pages"), [("read-file", "faults_file", 16), ("huge", "faults_huge", 512)])
def test_some_faults_map_many_pages(added, what, kind, pages):
    faults = only(added(what, PAGES), "faults")
    assert faults.pop(kind) == pytest.approx(PAGES / pages, abs=1)
    assert sum(faults.values()) <= 4


def test_starts_are_counted_once(added, run_profile, program):
    assert only(added("thread", 5), "started") == {"started_threads": 5}
    counts = run_profile(program, "spawn", 1, analyses="kernel", interval=1000).whole_run_counts
    assert only(counts, "started") == {"started_threads": 0, "started_processes": 1, "started_programs": 2}


def test_a_sampled_run_sees_pages_that_fault_again(run_profile, program):
    sampled, exact = (run_profile(program, "churn", 100, interval=200_000, sample=sample) for sample in (True, False))
    assert sampled.estimated.mean() > 0.8
    assert exact.whole_run_counts["faults_zeroed"] == pytest.approx(200 * 100, rel=0.01)
    for name in ("faults_zeroed", "pages_released", "calls_memory"):
        assert sampled.whole_run_counts[name] == pytest.approx(exact.whole_run_counts[name], rel=0.02)


def test_pages_that_were_touched_while_skipping_do_not_fault(run_profile, assemble):
    sweep = "lea rsi, [rip + buffer]; mov ecx, {}\n1: mov [rsi], ecx; add rsi, 4096; dec ecx; jnz 1b\n"
    program = assemble(sweep.format(100) + sweep.format(130))
    counts = run_profile(program, analyses="kernel", skip=2 + 4 * 100).whole_run_counts
    assert {name: counts[name] for name in EVENTS if counts[name]} == {"faults_zeroed": 30}
