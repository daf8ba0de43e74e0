"""Runs the unchanged Pin tool under a test double of Pin, through `profile(engine="pin")`.

The double is in pintool/tests/pin_double. It runs no machine code: a script tells it which real
encodings to show to the tool, and with which addresses they execute.
"""

import os
import platform
import shutil
import signal
import subprocess
from typing import NamedTuple

import h5py
import pytest
from folders import ROOT

import mica_phase
from mica_phase.capture.engines import building

PINTOOL = ROOT / "pintool"
DOUBLE = PINTOOL / "tests" / "pin_double"
CODE, DATA, OTHER_DATA = 0x2000_0000, 0x4000_0000, 0x5000_0000

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not (shutil.which("g++") and shutil.which("make")), reason="needs g++ and make"
)


class Operand(NamedTuple):
    """A memory operand, with its fields in the order in which the double reads them."""

    is_read: int
    is_written: int
    size: int
    elements: int = 1


def read(size, elements=1):
    return Operand(is_read=1, is_written=0, size=size, elements=elements)


def write(size, elements=1):
    return Operand(is_read=0, is_written=1, size=size, elements=elements)


# The encoding, what Pin says of it, and its memory operands.
ADD = ("4801d8", "plain")  # add rax, rbx
IMUL = ("480fafc3", "plain")  # imul rax, rbx
LOAD = ("488b06", "plain", read(8))  # mov rax, [rsi]
STORE = ("488907", "plain", write(8))  # mov [rdi], rax
LOCKED_ADD = ("f0480107", "plain", Operand(is_read=1, is_written=1, size=8))  # lock add [rdi], rax
LONG_NOP = ("0f1f4000", "plain", Operand(is_read=0, is_written=0, size=4))  # nop dword [rax]
JNE = ("75f0", "branch")
RET = ("c3", "indirect", read(8))
SYSCALL = ("0f05", "syscall")
UD2 = ("0f0b", "trap")
REP_STOSB = ("f3aa", "rep", write(1))
REP_MOVSQ = ("f348a5", "rep", write(8), read(8))
GATHER = ("c4e26d90048e", "scattered", read(4, 8))  # vpgatherdd ymm0, [rsi+ymm1*4], ymm2
SCATTER = ("62f27d49a0048f", "scattered", write(4, 16))  # vpscatterdd [rdi+zmm1*4]{k1}, zmm0
MASKED_STORE = ("62f17f497f07", "masked", write(1, 64))  # vmovdqu8 [rdi]{k1}, zmm0
UNMASKED_LOAD = ("62f17f486f06", "unmasked", read(1, 64))  # vmovdqu8 zmm0, [rsi]
REGION_START = ("0f1f84004d505201", "plain")


def trace(name, *instructions, address=CODE):
    lines, target = [f"trace {name}"], address
    for code, kind, *operands in instructions:
        numbers = " ".join(str(number) for operand in operands for number in operand)
        lines.append(f"ins {address} {code} {kind} {target} {numbers}")
        address += len(code) // 2
    return "\n".join(lines)


def run(name, *addresses, times=1, stride=0, taken=True, iterations=0, stop=10_000):
    """An address of 0 is a masked-off element. Instruction number `stop` begins and does not complete."""
    return " ".join(map(str, ("run", name, times, stride, int(taken), iterations, stop, *addresses)))


def routine(name, *steps):
    return "\n".join((f"routine {name}", *steps))


def main(*steps):
    return routine("main", *steps, "exit 0")


def script(path, *parts):
    path.write_text("\n".join(("#!/bin/false", *parts, "")))
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    root = tmp_path_factory.mktemp("kit")
    for folder, pattern in (("source/include/pin", "pin.H"), ("source/tools/Config", "makefile.*")):
        (root / folder).mkdir(parents=True)
        for path in DOUBLE.glob(pattern):
            shutil.copy(path, root / folder)
    version = "#define PIN_PRODUCT_VERSION_MAJOR 3\n#define PIN_PRODUCT_VERSION_MINOR 26\n"
    (root / "source/include/pin/pin_version.h").write_text(version)
    options = ["-std=c++20", "-pthread", "-rdynamic", "-o", root / "pin"]
    subprocess.run(["g++", *options, *DOUBLE.glob("*.cpp"), "-ldl"], check=True)
    return root


@pytest.fixture
def profile(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("PIN_ROOT", str(kit))
    monkeypatch.setenv("MICA_PHASE_HOME", str(kit / "a home"))
    monkeypatch.setattr(building, "source_folder", lambda: PINTOOL)

    def make(*parts, **options):
        program = script(tmp_path / "program", *parts)
        return mica_phase.profile([program], tmp_path / "out.h5", engine="pin", **{"interval": "full"} | options)

    return make


def counts(result, *names):
    return tuple(result.whole_run_counts[name] for name in names)


def rows(result):
    return list(zip(*(result.intervals[name].tolist() for name in ("process", "thread", "instructions")), strict=True))


def test_a_loop_gives_its_known_profile(profile):
    result = profile(
        trace("loop", LOAD, ADD, STORE, JNE),
        trace("end", LOCKED_ADD, LONG_NOP, RET, address=CODE + 64),
        trace("exit", SYSCALL, address=CODE + 128),
        routine(
            "main",
            run("loop", DATA, OTHER_DATA, times=799, stride=8),
            run("loop", DATA + 799 * 8, OTHER_DATA + 799 * 8, taken=False),
            run("end", DATA, OTHER_DATA + 8192, DATA),
            run("exit"),
            "exit 7",
        ),
        interval=1000,
    )
    assert (result.run["engine"], result.exit_status, result.complete, result.warnings) == ("pin", 7, True, ())
    assert result.intervals["instructions"].tolist() == [1000, 1000, 1000, 204]
    assert counts(result, "loads", "stores", "branches", "taken") == (802, 801, 800, 799)
    assert counts(result, "trait_atomic", "trait_return", "trait_syscall", "kind_nop") == (1, 1, 1, 1)
    assert counts(result, "data_blocks", "code_blocks", "stride_local_store_le_8") == (200, 3, 799)


def test_a_long_basic_block_is_split(profile):
    result = profile(trace("long", *[LOAD] * 250, JNE), main(run("long", *range(DATA, DATA + 2000, 8), times=2)))
    assert counts(result, "instructions", "loads", "stride_global_load_le_8", "taken") == (502, 500, 498, 2)


@pytest.mark.parametrize("iterations", [0, 1, 50, 30_000])
def test_rep_counts_once_and_touches_every_byte(profile, iterations):
    result = profile(
        trace("fill", ADD, REP_STOSB),
        trace("copy", REP_MOVSQ, address=CODE + 64),
        main(run("fill", DATA, iterations=iterations), run("copy", OTHER_DATA, 2 * DATA, iterations=iterations)),
    )
    active, blocks = min(iterations, 1), -(-iterations // 64) + 2 * -(-iterations // 8)
    assert counts(result, "instructions", "loads", "stores", "data_blocks") == (3, active, 2 * active, blocks)


@pytest.mark.parametrize(
    ("instruction", "addresses", "expected"),
    [
        (GATHER, [DATA, 0, DATA + 4096, 0, 0, 0, 0, DATA + 64], (3, 0, 3)),
        (GATHER, [0] * 8, (0, 0, 0)),
        (SCATTER, [DATA + 64 * lane for lane in range(16)], (0, 16, 16)),
        (MASKED_STORE, [DATA + 32 + lane if lane < 5 else 0 for lane in range(64)], (0, 5, 1)),
        (MASKED_STORE, [DATA + 32 + lane for lane in range(64)], (0, 64, 2)),
        (UNMASKED_LOAD, [DATA + 32 + lane for lane in range(64)], (1, 0, 2)),
    ],
)
def test_vectors_make_one_access_per_active_lane(profile, instruction, addresses, expected):
    result = profile(trace("vector", instruction, ADD), main(run("vector", *addresses)))
    assert counts(result, "instructions", "kind_vector", "loads", "stores", "data_blocks") == (2, 1, *expected)


@pytest.mark.parametrize(("stop", "loads"), [(0, 0), (2, 1), (3, 2)])
def test_a_handled_fault_counts_what_completed(profile, stop, loads):
    result = profile(
        trace("body", LOAD, ADD, LOAD, RET),
        trace("handler", IMUL, address=CODE + 64),
        main(run("body", DATA, DATA, DATA, stop=stop), "signal", run("handler")),
    )
    assert counts(result, "instructions", "loads") == (stop + 1, loads)


def test_a_signal_at_the_head_of_a_loop_loses_nothing(profile):
    result = profile(trace("loop", ADD, JNE), main(run("loop", times=5), "signal", run("loop", times=5)))
    assert counts(result, "instructions", "taken") == (20, 10)


def test_an_interrupted_rep_is_still_one_instruction(profile):
    steps = [
        run("fill", DATA, iterations=100, stop=0),
        "signal",
        run("handler"),
        run("fill", DATA + 100, iterations=28),
    ]
    result = profile(trace("fill", REP_STOSB), trace("handler", ADD, address=CODE + 64), main(*steps))
    assert counts(result, "instructions", "stores", "data_blocks") == (2, 1, 2)


def test_a_crash_keeps_everything_before_it(profile):
    result = profile(trace("body", LOAD, ADD, UD2), main(run("body", DATA, stop=2), "crash"))
    assert (result.instructions, result.exit_status, result.complete) == (2, 128 + signal.SIGSEGV, False)


def test_a_kill_keeps_everything_up_to_the_last_system_call(profile):
    result = profile(trace("loop", ADD, JNE), main(run("loop", times=40_000), "kill"))
    assert (result.instructions, result.exit_status, result.complete) == (80_000, 128 + signal.SIGKILL, False)


def test_rewritten_code_is_decoded_afresh(profile):
    """The second time, Pin leaves the old code in mid-block."""
    steps = [run("old", times=3), run("old", stop=1), run("new", times=5)]
    result = profile(trace("old", ADD, ADD, JNE), trace("new", IMUL, JNE, address=CODE + 3), main(*steps))
    assert counts(result, "kind_integer", "kind_multiply", "branches") == (7, 5, 8)


def test_code_is_traced_to_the_file_that_is_mapped_now(profile, tmp_path):
    first, second = tmp_path / "first library.so", tmp_path / "second.so"
    for library in (first, second):
        library.write_bytes(bytes(8192))
    (tmp_path / "link.so").symlink_to(first)
    result = profile(
        trace("one", ADD, address=CODE + 16),
        trace("two", ADD, address=CODE + 16),
        trace("generated", ADD, address=CODE + 8192),
        main(f"map {CODE} link.so 4096", run("one"), f"map {CODE} second.so 0", run("two"), run("generated")),
        cwd=tmp_path,
    )
    with h5py.File(result.path) as file:
        paths = file["files/path"].asstr()[:]
        places = {
            (paths[index], offset) for index, offset in zip(file["blocks/file"], file["blocks/offset"], strict=True)
        }
    assert places == {(str(first), 4096 + 16), (str(second), 16), ("", CODE + 8192)}


def test_concurrent_threads_each_get_their_own_stream(profile):
    """Whichever thread reaches a trace first defines it, and the others use it at once."""
    traces, threads = range(30), range(1, 7)
    parts = [trace(f"t{index}", LOAD, JNE, address=CODE + 64 * index) for index in traces]
    for thread in threads:
        times = 1000 + thread
        steps = (run(f"t{index}", (thread << 32) + 8 * times * index, times=times, stride=8) for index in traces)
        parts.append(routine(f"worker{thread}", *steps))
    result = profile(*parts, main(run("t0", DATA), *(f"thread worker{thread}" for thread in threads), "join"))
    assert rows(result) == [(0, 0, 2), *((0, thread, 60 * (1000 + thread)) for thread in threads)]
    assert (result.counts["loads"] - result.counts["stride_global_load_le_8"]).tolist() == [1] * 7
    assert result.complete


def test_a_region_covers_the_threads_started_in_it(profile):
    result = profile(
        trace("start", ADD, REGION_START, SYSCALL),
        trace("loop", ADD, JNE, address=CODE + 64),
        routine("worker", run("loop", times=50_000)),
        main(run("start"), "thread worker", "join"),
        regions=True,
    )
    assert rows(result) == [(0, 0, 1), (0, 1, 100_000)]


def test_work_then_fork_then_exec(profile, tmp_path):
    other = script(tmp_path / "other", trace("new", IMUL), main(run("new", times=1000)))
    result = profile(
        trace("old", ADD),
        trace("late", ADD, address=CODE + 64),
        trace("private", ADD, address=CODE + 128),
        routine("child", run("old", times=20), run("late", times=3), run("private"), "exec /missing", f"exec {other}"),
        main(run("old", times=100), "fork child late", "wait", run("late", times=5)),
    )
    assert rows(result) == [(0, 0, 105), (1, 0, 24), (1, 0, 1000)]
    assert counts(result, "kind_integer", "kind_multiply") == (129, 1000)
    assert (result.complete, result.warnings) == (True, ())


def test_a_child_is_named_after_its_file_and_not_its_first_argument(profile, tmp_path):
    last = script(tmp_path / "last", trace("new", IMUL), main(run("new")))
    shell = script(tmp_path / "shell", trace("new", IMUL), main(run("new"), f"exec {last} renamed"))
    result = profile(trace("old", ADD), main(run("old"), f"exec {shell} -sh"))
    assert list(result._streams["program"]) == [str(tmp_path / "program"), str(shell), str(last)]


def test_a_child_may_outlive_its_parent(profile):
    child = routine("child", run("body", times=500_000), "exit 0")
    result = profile(trace("body", ADD), child, main(run("body"), "fork child"))
    assert rows(result) == [(0, 0, 1), (1, 0, 500_000)]


def test_a_32_bit_program_is_not_followed(profile, tmp_path):
    foreign = tmp_path / "foreign"
    foreign.write_bytes(b"\x7fELF\x01" + bytes(60))
    foreign.chmod(0o755)
    result = profile(trace("body", ADD), main(run("body"), f"exec {foreign}"))
    assert result.instructions == 1
    assert f"{foreign} was not profiled" in result.warnings[0]


def test_input_from_a_pipe_is_noticed(profile):
    read_end, write_end = os.pipe()
    os.write(write_end, b"x")
    os.close(write_end)
    with open(read_end) as source:
        result = profile(trace("body", SYSCALL), main(run("body"), "read"), stdin=source)
    assert result.run["unrepeatable_input"] == "a pipe"
