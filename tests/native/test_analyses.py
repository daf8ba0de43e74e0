"""The native analyses against the naive models, and against worked examples."""

import os
import random
import subprocess
import sys

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from naive_model import Instruction, Predictor, Rules, analyse, analyse_whole_run, trace_text
from random_streams import random_stream

import mica_phase
from mica_phase.schema.settings import ANALYSES
from mica_phase.system.native import core

both_definitions = pytest.mark.parametrize("definitions", ["default", "mica"])


@pytest.fixture(scope="module")
def profile_stream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")

    def run(stream, **options):
        (folder / "trace.tsv").write_text(trace_text(stream))
        return mica_phase.profile_trace(folder / "trace.tsv", folder / "trace.h5", force=True, **options)

    return run


@pytest.fixture(scope="module")
def check(profile_stream):
    def compare(stream, interval, rules, analyses=None):
        profile = profile_stream(stream, interval=interval, analyses=analyses, **vars(rules))
        expected = analyse(stream, interval, rules, analyses)
        assert {name: profile.counts[name].tolist() for name in expected} == expected
        whole_run = analyse_whole_run(stream, rules, analyses)
        assert {name: profile.whole_run_counts[name] for name in whole_run} == whole_run

    return compare


def test_the_native_core_and_the_schema_list_the_same_analyses():
    assert sorted(ANALYSES) == core.ANALYSES


@both_definitions
@pytest.mark.parametrize("seed", range(6))
def test_random_programs(check, seed, definitions):
    check(random_stream(seed, 2500), (1000, 333, 64, 2500, 1250, 7)[seed], Rules(definitions))


@both_definitions
@pytest.mark.parametrize(
    ("block_size", "page_size", "windows"),
    [(2, 2, (1, 2, 3)), (32, 2**21, (5, 17, 100, 300, 1000)), (4096, 8192, (16384,)), (8, 64, tuple(range(4, 68, 4)))],
)
def test_other_sizes_and_windows(check, definitions, block_size, page_size, windows):
    rules = Rules(definitions, block_size, page_size, windows)
    check(random_stream(block_size, 1500, widest=100), 400, rules, ["ilp", "memfootprint", "memstackdist"])


@both_definitions
def test_huge_accesses(check, definitions):
    rng = random.Random(1)
    stream = random_stream(7, 300)
    for at, size in zip(range(10, 300, 40), (32767, 32768, 32769, 65536, 65537, 100001, 4096, 70000), strict=True):
        access = ((0x601000 + rng.randrange(5000), size),)
        stream[at] = stream[at]._replace(loads=access) if at % 80 == 10 else stream[at]._replace(stores=access)
    check(stream, 100, Rules(definitions, ilp_windows=(32,)))


_accesses = st.lists(st.tuples(st.integers(0, 200), st.sampled_from([1, 4, 8, 16, 64])), max_size=2).map(tuple)
_registers = st.lists(st.integers(0, 5), max_size=5, unique=True).map(tuple)
_instructions = st.builds(
    Instruction,
    pc=st.integers(0, 6).map(lambda index: 4084 + 4 * index),
    size=st.just(4),
    reads=_registers,
    writes=_registers,
    loads=_accesses,
    stores=_accesses,
    taken=st.sampled_from([None, None, True, False]),
    operands=st.integers(0, 3),
)


@settings(max_examples=15, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(
    body=st.lists(_instructions, min_size=1, max_size=12),
    repeats=st.integers(1, 8),
    interval=st.integers(1, 30),
    definitions=st.sampled_from(["default", "mica"]),
)
def test_code_that_changes_at_one_address(check, body, repeats, interval, definitions):
    check(body * repeats, interval, Rules(definitions, ilp_windows=(2, 5, 32)))


def test_every_register_id_is_followed(check):
    """Other instruction sets have more registers than x86-64."""
    rng = random.Random(3)
    ids = range(core.FLAGS_REGISTER)
    body = [
        Instruction(0x1000 + 4 * n, reads=tuple(rng.sample(ids, n % 7)), writes=tuple(rng.sample(ids, n % 4)))
        for n in range(400)
    ]
    check(body * 3, 500, Rules(), ["reg", "ilp"])


@both_definitions
def test_counters_saturate(check, definitions):
    outcomes = [True] * 300 + [False] * 400 + [True] * 200
    stream = [Instruction(0x1000, reads=(1,), taken=taken) for taken in outcomes] + [Instruction(0x2000, writes=(1,))]
    check(stream, 250, Rules(definitions), ["ppm", "reg"])


@both_definitions
def test_hot_branches_keep_their_counters_and_go_on_learning(check, definitions):
    """Two branches outgrow their tries, one after the other. Until the end, they meet new contexts."""
    rng = random.Random(8)
    chances = {0x1000: 0.9, 0x1040: 0.3, 0x1080: 0.5}
    places = rng.choices(list(chances), weights=(6, 5, 1), k=45000)
    stream = [Instruction(pc, taken=rng.random() < chances[pc]) for pc in places]
    check(stream, 1000, Rules(definitions), ["ppm"])


@both_definitions
def test_long_run_with_old_dependences(check, definitions):
    """Longer than any batch or 16-bit clock. The last instructions read what only the first ones wrote."""
    chain = [Instruction(0x1000 + 4 * (n % 50), reads=(1,), writes=(1,)) for n in range(66000)]
    first = [Instruction(0x500, writes=(2,), stores=((0x9000, 8),))]
    last = [Instruction(0x600, reads=(2,), writes=(2,), loads=((0x9000, 8),))]
    stream = first + chain + last * 3 + random_stream(3, 3000)
    check(stream, 30000, Rules(definitions, ilp_windows=(64,)), ["ilp", "reg"])


def test_reuse_stack_that_renumbers(check):
    rng = random.Random(5)
    loads = [(64 * rng.randrange(rng.choice((20, 300, 5000, 40000))), rng.choice((8, 640, 4096))) for _ in range(24000)]
    stream = [Instruction(0x1000 + 4 * (n % 9), loads=(load,)) for n, load in enumerate(loads)]
    assert sum(size for _, size in loads) // 64 > 2 * 262144
    check(stream, 5000, Rules(), ["memstackdist"])


def test_skip_and_limit_analyse_only_their_part(profile_stream):
    stream = random_stream(11, 2000)
    profile = profile_stream(stream, interval=300, skip=451, limit=1000)
    expected = analyse(stream[451:1451], 300, Rules())
    assert {name: profile.counts[name].tolist() for name in expected} == expected
    assert profile.intervals["start"].tolist() == [451, 751, 1051, 1351]


def test_threads_and_vector_code_change_nothing(tmp_path):
    (tmp_path / "trace.tsv").write_text(trace_text(random_stream(2, 20000) + random_stream(4, 20000)))
    script = (
        "import mica_phase, sys\n"
        "for rules in ('default', 'mica'):\n"
        "    mica_phase.profile_trace('trace.tsv', sys.argv[1] + rules, interval=3000, definitions=rules)"
    )
    results = []
    for index, variables in enumerate([{"THREADS": "1"}, {"THREADS": "4"}, {"THREADS": "1", "NO_AVX2": "1"}]):
        environment = os.environ | {f"MICA_PHASE_{name}": value for name, value in variables.items()}
        subprocess.run([sys.executable, "-c", script, str(index)], cwd=tmp_path, env=environment, check=True)
        profiles = [mica_phase.open_profile(tmp_path / f"{index}{rules}") for rules in ("default", "mica")]
        results.append([{name: values.tolist() for name, values in p.counts.items()} for p in profiles])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(("definitions", "cycles"), [("default", 3), ("mica", 2)])
def test_worked_ilp_example(profile_stream, definitions, cycles):
    de, ad = ((0xDE00, 8),), ((0xAD00, 8),)
    stream = [
        Instruction(0, writes=(1,), loads=de),
        Instruction(4, reads=(1,), writes=(2,)),
        Instruction(8, writes=(3,), loads=ad),
        Instruction(12, reads=(2, 3), stores=de),
        Instruction(16, reads=(1, 2), writes=(3,)),
    ]
    assert profile_stream(stream, ilp_windows=[3], definitions=definitions).whole_run_counts["ilp_cycles_3"] == cycles


def test_independent_instructions_fill_the_window(profile_stream):
    assert profile_stream([Instruction(4 * n, writes=(1,)) for n in range(96)]).whole_run["ilp_32"] == 32


def test_worked_ppm_example():
    predictor = Predictor("gag", 2, Rules())
    predictor.counters.update({(None, 0, 0): -2, (None, 1, 0b0): 3})
    predictor.histories[None] = 0b10
    assert predictor.mispredicts(0, taken=False)
    assert predictor.counters == {(None, 0, 0): -2, (None, 1, 0b0): 2, (None, 2, 0b10): -1}
