"""Differences between builds whose change is known."""

import json
import shutil
import subprocess

import pytest
from command_line import refusal, run
from manual import blocks, shell

import mica_phase

# Both versions run the same instructions. Only the order of the list's nodes differs.
SOURCE = """
static struct Node { struct Node* next; char padding[56]; } nodes[1 << 15];
__attribute__((noinline)) void* walk(void) __asm__("\\"" NAME "\\"");
void* walk(void) {
    struct Node* node = nodes;
    for (int i = 0; i < 300000; i++) node = node->next;
    return node;
}
__attribute__((noinline)) void other(void) { for (int i = 0; i < 400000; i++) __asm__ volatile("nop"); }
int main(void) {
    for (unsigned i = 0; i < 1 << 15; i++) nodes[i].next = &nodes[(i * FACTOR + 1) % (1 << 15)];
    other();
    return !walk();
}
"""
NAME = "walk|`<b>@all"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """As in CI, each build takes the place of the one before, and the last is gone too."""
    folder = tmp_path_factory.mktemp("builds")
    profiles = {}
    for name, factor in {"ordered": 1, "again": 1, "shuffled": 20077}.items():
        command = ["gcc", "-O1", "-static", f"-DFACTOR={factor}", f'-DNAME="{NAME}"', "-x", "c", "-", "-o", "app"]
        subprocess.run(command, input=SOURCE, text=True, cwd=folder, check=True)
        profiles[name] = mica_phase.profile([folder / "app"], folder / f"{name}.h5", env={"BUILD": name}).path
    (folder / "app").unlink()
    return profiles


def test_a_change_that_instructions_do_not_show_is_found_and_explained(builds):
    difference = mica_phase.diff(builds["ordered"], builds["shuffled"])
    assert difference.new_instructions == pytest.approx(difference.old_instructions, rel=0.03)
    assert 1 < difference.low < difference.ratio < difference.high
    assert difference.ratio > 2
    changed = difference.functions[0]
    assert (changed.name, max(changed.causes, key=changed.causes.get)) == (NAME, "l3")
    assert changed.old_instructions == changed.new_instructions
    for parts in (difference.functions, difference.causes.values()):
        assert sum(part.old_seconds for part in parts) == pytest.approx(difference.old_seconds)
        assert sum(part.new_seconds for part in parts) == pytest.approx(difference.new_seconds)
    assert mica_phase.diff(builds["shuffled"], builds["ordered"]).ratio == pytest.approx(1 / difference.ratio)


def test_an_unchanged_build_has_a_ratio_of_one_and_a_narrow_range(builds):
    difference = mica_phase.diff(builds["ordered"], builds["again"])
    assert difference.ratio == pytest.approx(1, abs=0.01)
    assert 0.9 < difference.low <= 1 <= difference.high < 1.1


def test_moving_a_nested_loop_does_not_change_its_mispredictions(assemble, run_profile):
    """With four bits of hash for each jump, several of these copies could not be learnt."""
    loop = "mov ecx, 2000\n1: mov edx, 3\n2: dec edx; jnz 2b; dec ecx; jnz 1b\n"
    program = assemble(
        "".join(f".nops {number}\n{loop}".replace("1: ", f"1: .nops {number}; ") for number in range(60))
    )
    assert run_profile(program, analyses="stalls").whole_run_counts["mispredicted_conditional"] < 1500


def test_the_gate(builds):
    slower, faster = (builds["ordered"], builds["shuffled"]), (builds["shuffled"], builds["ordered"])
    failed = run("diff", *slower, "--fail-above", "5%", "--json")
    assert failed.returncode == 3
    assert "above the limit of 5%" in failed.stderr
    document = json.loads(failed.stdout)
    assert document.keys() >= {"ratio", "low", "high", "functions"}
    assert document["functions"][0].keys() >= {"name", "old_seconds", "new_seconds"}
    assert run("diff", *slower).returncode == run("diff", *faster, "--fail-above", "0%").returncode == 0
    assert run("diff", *slower, "--fail-above", f"{100 * document['ratio']:.0f} %").returncode == 0
    for unclear in ("0.05", "nan%", "5%%", "five%"):
        assert "such as 5%" in refusal("diff", *slower, "--fail-above", unclear)


def test_several_machines_as_markdown_in_which_a_name_stays_text(builds):
    machines = ("--machine", "amd-epyc-f25-m1", "--machine", "c7g.large")
    result = run("diff", builds["ordered"], builds["shuffled"], *machines, "--markdown", "--fail-above", "5%")
    lines = result.stdout.splitlines()
    assert (result.returncode, lines[0].startswith("### Predicted CPU time: +")) == (3, True)
    assert sum(line.startswith("| CPU time on ") for line in lines) == 2
    assert any(line.startswith("| `` walk\\|`<b>@all `` | ") for line in lines)
    assert sum(line.startswith("- Warning") for line in lines) <= 3


def test_offsets_in_two_stripped_builds_are_not_taken_for_one_function(build, tmp_path):
    profiles = []
    for name, flags in {"a": ("-s",), "b": ("-s", "-O2")}.items():
        program = shutil.copy(build("costs.c", "-static", "-Wl,--eh-frame-hdr", *flags), tmp_path / name)
        profiles.append(mica_phase.profile([program, "5", "count"], tmp_path / f"{name}.h5"))
    difference = mica_phase.diff(*profiles)
    assert [function.name for function in difference.functions] == [
        "code without symbols",
        "stubs of library calls (PLT)",
    ]
    assert len(mica_phase.diff(profiles[0], profiles[0]).functions) > 20


def test_profiles_that_cover_different_things_are_refused_or_warned_of_first(staged):
    with pytest.raises(mica_phase.MicaPhaseError, match="lacks counts that the other profile has"):
        mica_phase.diff(
            staged("ms"), staged("ms", analyses="itypes,ppm,reg,stride,memfootprint,memstackdist,ilp,stalls")
        )
    assert (
        "--skip and --limit"
        in mica_phase.diff(staged("ms"), staged("m", 400, skip=100_000, limit=7_000_000)).warnings[0]
    )


def test_the_manuals_recipe_for_ci_fails_on_a_slower_build(build, tmp_path):
    [recipe] = [block for block in blocks("diff.md", "sh") if "GITHUB_STEP_SUMMARY" in block]
    for name, rounds in {"base": 40, "head": 60}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "app").write_text(f"#!/bin/sh\nexec {build('costs.c', '-g', '-static')} {rounds} count\n")
        (tmp_path / name / "app").chmod(0o755)
    assert shell(f"GITHUB_STEP_SUMMARY=summary; set +e\n{recipe}echo $?", tmp_path) == "3\n"
    assert "| `count` |" in (tmp_path / "summary").read_text()


def test_work_in_another_order_costs_the_same_and_a_failed_run_passes_no_gate(build, tmp_path):
    program = build("reordered.c", "-static")
    first, last, failed = (
        mica_phase.profile([program, *arguments], tmp_path / f"{number}.h5").path
        for number, arguments in enumerate((["0"], ["2000000"], ["0", "fail"]))
    )
    assert mica_phase.diff(first, last, "c7g.large").ratio == pytest.approx(1, abs=0.015)
    assert "differ in their exit status" in refusal("diff", first, failed, "--fail-above", "5%")
