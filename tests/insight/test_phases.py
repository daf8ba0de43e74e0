"""Phases of programs whose stages are known."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import h5py
import numpy as np
import pytest
from command_line import refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st
from measured_programs import label, true_cpi

import mica_phase
from mica_phase.insight import BASES
from mica_phase.models.common.phases import cluster


@pytest.mark.parametrize("by", BASES)
def test_stages_become_phases_with_their_functions_and_weights(staged, by):
    found = mica_phase.phases(staged("mdmsm"), by=by)
    weights = Counter()
    for phase in found.phases:
        weights[phase.functions[0].name] += phase.weight
    # Starting up, and the table's first use, may be small phases of their own.
    assert dict(weights.most_common(3)) == pytest.approx(
        {"multiply": 0.6, "divide_floats": 0.2, "scatter": 0.2}, abs=0.06
    )
    assert sum(phase.weight > 0.05 for phase in found.phases) == 3
    assert found.labels[10] == found.labels[len(found.labels) // 2] == found.labels[-10]
    assert [found.labels[phase.representative] for phase in found.phases] == list(range(len(found.phases)))
    assert found.to_json() == mica_phase.phases(staged("mdmsm"), by=by).to_json()


def test_loops_with_no_code_in_common_never_share_a_phase(assemble, run_profile):
    # So many that some would coincide, if each block had a single coordinate.
    loop_count = 24
    loop = "mov ecx, 2000\n1: dec ecx\njnz 1b\n"
    profile = run_profile(assemble(loop * loop_count), interval=1000)
    labels = mica_phase.phases(profile, by="blocks", count=loop_count).labels
    second_interval_of_each_loop = labels[1 : 4 * loop_count : 4]
    assert len(set(second_interval_of_each_loop)) == loop_count


def test_phases_are_described_in_words(staged):
    words = {phase.functions[0].name: " ".join(phase.differs) for phase in mica_phase.phases(staged("mdmsm")).phases}
    assert "more floating point" in words["divide_floats"]
    assert "more scattered loads" in words["scatter"]


def test_a_steady_run_has_one_phase_and_a_count_can_be_set(staged):
    assert len(mica_phase.phases(staged("m", 400, skip=100_000, limit=7_000_000)).phases) == 1
    assert len(mica_phase.phases(staged("mdmsm"), count=2).phases) == 2
    (whole,) = mica_phase.phases(staged("md", interval="full")).phases
    assert (whole.weight, whole.representative, whole.place.hits) == (1, 0, 1)


def test_intervals_that_cut_a_steady_loop_at_different_places_are_one_phase(assemble, run_profile):
    step = "mov ecx, 3000\n2: addsd xmm0, xmm1; dec ecx; jnz 2b; mov ecx, 1500\n3: mulsd xmm2, xmm1; dec ecx; jnz 3b"
    profile = run_profile(assemble(f"mov edx, 300\n1: {step}; dec edx; jnz 1b"), interval=76_500)
    assert len(mica_phase.phases(profile).phases) == 1


def test_a_tiny_phase_stays_only_if_it_takes_time():
    points = np.repeat([[0.0], [5.0]], [99, 1], axis=0)
    weights = np.repeat([1000.0, 10.0], [99, 1])
    assert cluster(points, weights, 10).labels.max() == 0
    assert cluster(points, weights, 10, costs=weights * np.repeat([1, 500], [99, 1])).labels.max() == 1


def test_a_few_unlucky_samples_of_the_reference_core_make_no_phase(staged):
    profile = staged("m", 400, skip=100_000, limit=7_000_000)
    cycles = (0.8 * profile.counts["sampled_instructions"]).astype(int)
    cycles[[10, 30, 50]] -= 210  # as when a sample meets the start of a new chain of dependences
    unlucky = replace(profile, counts={**profile.counts, "sampled_cycles_medium": cycles})
    assert len(mica_phase.phases(unlucky).phases) == 1


def test_a_representative_starts_at_the_hit_that_arithmetic_gives(assemble, run_profile):
    # The first loop's entry block overlaps its body. Instructions are 5, 3, 2 and 2 bytes long.
    loops = "mov ecx, 10000\n1: inc rax\ndec ecx\njnz 1b\nmov ecx, 10000\n2: mulsd xmm0, xmm0\ndec ecx\njnz 2b"
    program = assemble(loops)
    profile = run_profile(program, interval=1000, skip=50)
    code = program.read_bytes()
    entry = code.index(bytes.fromhex("b91027000048ffc0"))
    instructions_before_loops = [1, 30002]
    offsets_in_loops = [(5, 8, 10), (17, 21, 23)]
    phases = mica_phase.phases(profile, count=2).phases
    for phase, before, offsets in zip(phases, instructions_before_loops, offsets_in_loops, strict=True):
        iteration, step = divmod(phase.start - before, 3)
        assert phase.place.file == str(program)
        assert phase.place.offset - entry == offsets[step]
        assert phase.place.hits == iteration + 1


def test_simpoint_files_and_block_vectors_agree_with_the_profile(staged, tmp_path):
    profile = staged("mdmsm")
    found = json.loads(run("phases", profile.path, "-o", tmp_path / "run", "--json").stdout)
    points, weights = (np.loadtxt(tmp_path / f"run.{suffix}") for suffix in ("simpoints", "weights"))
    assert points.tolist() == [[phase["representative"], number] for number, phase in enumerate(found["phases"])]
    assert (weights[:, 0].sum(), len(found["labels"])) == (pytest.approx(1), len(profile))
    text = run("export", profile.path, "--format", "bbv").stdout
    vectors = [[tuple(map(int, pair.split(":")[1:])) for pair in line.split()] for line in text.splitlines()]
    assert text.startswith("T:1:")
    assert text.endswith("\n")
    assert [sum(count for _, count in vector) for vector in vectors] == profile.intervals["instructions"].tolist()
    assert "exists" in refusal("phases", profile.path, "-o", tmp_path / "run")


def test_the_representatives_give_the_whole_runs_ipc(staged, tmp_path):
    profile = mica_phase.open_profile(shutil.copy(staged("mdmsm").path, tmp_path))
    cpi = true_cpi(profile)
    label(profile, "model", cpi)
    found = mica_phase.phases(profile.path)
    assert found.estimates["model"] == pytest.approx(
        1 / np.average(cpi, weights=profile.intervals["instructions"]), rel=0.05
    )
    measured = f"{profile.instructions / (cpi @ profile.intervals['instructions']):.3f}"
    assert run("phases", profile.path).stdout.split()[-3:-1] == [f"{found.estimates['model']:.3f}", measured]
    rows = [phase.representative for phase in found.phases]
    table = tmp_path / "sim.csv"
    table.write_text("Interval;CPI\n" + "".join(f"{row};{cpi[row]:.8f}\n" for row in rows[::-1]))
    for given_as in (table, ",".join(str(1 / cpi[row]) for row in rows)):
        printed = json.loads(run("phases", profile.path, "--ipc", given_as, "--json").stdout)
        assert printed["ipc"] == pytest.approx(found.estimates["model"])
    assert "for each of the" in refusal("phases", profile.path, "--ipc", "1.5")
    table.write_text("interval,ipc\n99999,1\n")
    assert f"0 rows for interval {rows[0]}" in refusal("phases", profile.path, "--ipc", table)


def test_a_program_that_has_changed_gets_no_wrong_names(build, tmp_path):
    program = shutil.copy(build("stages.c", "-static"), tmp_path / "gone")
    profile = mica_phase.profile([program, "20", "m"], tmp_path / "gone.h5")
    shutil.copy(build("behaviours.c", "-static"), program)
    assert mica_phase.phases(profile).phases[0].functions[0].name == "multiply"
    with h5py.File(profile.path, "r+") as file:
        del file["code"]  # as in a profile of an earlier release
    found = mica_phase.phases(profile)
    assert [function.name for function in found.phases[0].functions] == ["gone"]
    assert any("no names" in warning for warning in found.warnings)


def test_show_has_a_timeline_of_phases(staged):
    (line,) = [line for line in run("show", staged("mdmsm").path).stdout.splitlines() if line.startswith("phases")]
    assert len(set(line.split()[1])) >= 3


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.integers(5, 30), min_size=1, max_size=5), st.integers(0, 99))
def test_well_separated_groups_are_found_exactly(sizes, seed):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = np.eye(8)[truth] + np.random.default_rng(seed).normal(0, 0.005, (len(truth), 8))
    labels, representatives = cluster(points, np.ones(len(truth)), 10)
    assert labels.tolist() == truth.tolist()
    assert truth[representatives].tolist() == list(range(len(sizes)))
