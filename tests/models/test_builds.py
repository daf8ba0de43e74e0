"""Real profiles of one source for several instruction sets, in the commands that read them."""

import json
import math
import re
import shutil
import subprocess

import ipc_files
import pandas as pd
import pytest
from command_line import refusal, run
from foreign import cross_assemble, cross_build

import mica_phase


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The last is an arm64 build that runs several times as many instructions."""
    folder = tmp_path_factory.mktemp("builds")
    paths = {}
    for name, flags in {"x86_64": (), "aarch64": (), "riscv64": (), "aarch64-slow": ("-O0",)}.items():
        program = cross_build(name.split("-")[0], "portable.c", "-pthread", "-fno-math-errno", "-g", "-lm", *flags)
        command = [program, "hash"]
        paths[name] = folder / f"{name}.h5"
        mica_phase.profile(command, paths[name], interval="1M", regions=False, stdout=subprocess.DEVNULL)
    return paths


def seconds(builds, machine, *names):
    return mica_phase.predict([builds[name] for name in names], machine).seconds


def test_each_machine_goes_by_its_own_build(builds):
    for machine in ("amd-epyc-f25-m1", "c7i.large"):
        alone = seconds(builds, machine, "x86_64")
        assert seconds(builds, machine, "aarch64-slow", "x86_64") == pytest.approx(alone)
    fast, slow = (mica_phase.open_profile(builds[name]).instructions for name in ("aarch64", "aarch64-slow"))
    ratio = seconds(builds, "c7g.large", "x86_64", "aarch64-slow") / seconds(builds, "c7g.large", "x86_64", "aarch64")
    assert slow / fast > 2
    assert math.sqrt(slow / fast) < ratio < 1.2 * slow / fast


def test_a_ranking_and_a_comparison_agree_with_the_predictions(builds):
    both = [builds["x86_64"], builds["aarch64-slow"]]
    speeds = {
        machine["name"]: machine["speed"] for machine in json.loads(run("rank", *both, "--json").stdout)["machines"]
    }
    intel, graviton = json.loads(run("predict", *both, "--machine=c7i.large", "--machine=c7g.large", "--json").stdout)
    ratio = intel["seconds"] / graviton["seconds"]
    assert speeds[graviton["machine"]] / speeds[intel["machine"]] == pytest.approx(ratio)
    assert graviton["comparison"]["ratio"] == pytest.approx(ratio)
    assert "times the instructions of the x86-64 one" in " ".join(graviton["warnings"])
    assert "predicted from an x86-64 profile" not in " ".join(graviton["warnings"])


def test_an_arm64_build_alone_ranks_the_arm64_machines(builds):
    ranking = mica_phase.rank(builds["aarch64"], instances=True)
    assert {each.architecture for each in (*ranking.machines, *ranking.instances)} == {"arm64"}
    assert seconds(builds, "c7g.large", "aarch64-slow") > seconds(builds, "c7g.large", "aarch64")


def test_builds_that_do_not_go_together_are_refused(builds, staged):
    assert "both of aarch64 code" in refusal("rank", builds["aarch64"], builds["aarch64-slow"])
    assert "only a part of its run" in refusal("rank", staged("ms", limit=500_000).path, builds["aarch64"])
    assert "cannot run" in refusal("rank", builds["aarch64"], "--architecture", "x86_64")
    assert "riscv64 code, which no scored machine runs" in refusal(
        "predict", builds["riscv64"], "--machine", "c7g.large"
    )
    assert "`mica-phase compare`" in refusal("diff", builds["x86_64"], builds["aarch64"])
    assert "is not used" in mica_phase.rank([builds["x86_64"], builds["riscv64"]]).warnings[0]


def test_compare_shows_what_the_instruction_set_changes(builds):
    paths = [builds[isa] for isa in ("x86_64", "aarch64", "riscv64")]
    x86_64, aarch64, riscv64 = mica_phase.compare(paths)["builds"]
    assert aarch64["instruction_bytes"] == 4 > riscv64["instruction_bytes"] > 2
    assert aarch64["code_bytes"] % 4 == 0 < aarch64["code_bytes"]
    assert aarch64["instructions"] == mica_phase.open_profile(paths[1]).instructions != x86_64["instructions"]
    assert "riscv64 / x86_64" in run("compare", *paths).stdout
    assert mica_phase.compare([builds["aarch64"], builds["aarch64-slow"]])["builds"] == []


@pytest.mark.parametrize("isa", ["aarch64", "riscv64"])
def test_functions_phases_and_a_report(builds, isa, tmp_path):
    functions = mica_phase.functions(builds[isa])
    assert functions.machine == "a core like amd-epyc-f25-m1"
    assert functions.functions[0].name == "hash"
    assert functions.functions[0].lines[0].file.endswith("portable.c")
    phase = max(mica_phase.phases(builds[isa]).phases, key=lambda phase: phase.weight)
    assert phase.functions[0].name == "hash"
    assert run("report", builds[isa], "-o", tmp_path / "report.html").returncode == 0
    assert "Where the time goes on a core like" in (tmp_path / "report.html").read_text()


def test_a_diff_of_two_arm64_builds(builds):
    for machine in (None, "c7g.large"):
        difference = mica_phase.diff(builds["aarch64"], builds["aarch64-slow"], machine)
        assert difference.functions[0].name == "hash"
        assert difference.new_instructions > 2 * difference.old_instructions


def test_a_model_is_trained_on_attached_measurements(builds, tmp_path):
    program = mica_phase.open_profile(builds["aarch64"]).facts.command[0]
    paths = [tmp_path / f"{name}.h5" for name in ("one", "two", "three")]
    for path in paths:
        command = [shutil.copy(program, path.with_suffix("")), "hash"]
        instructions = mica_phase.profile(command, path, interval="1M", regions=False).intervals["instructions"]
        mica_phase.attach(
            path, pd.DataFrame({"instructions": instructions, "cycles": instructions // 2}), machine="sim"
        )
    mica_phase.train(paths, "sim", model="linear")
    assert mica_phase.predict([builds["x86_64"], builds["aarch64"]], "sim").ipc == pytest.approx(2, rel=0.05)
    assert mica_phase.functions(builds["aarch64"], "sim").machine == "sim"


def test_training_on_foreign_profiles_points_to_attach(builds):
    assert "`mica-phase attach PROFILE FILE`" in refusal("train", "--machine", "sim", builds["aarch64"])


def test_gem5s_dumps_label_an_arm64_profile(builds, tmp_path):
    path = shutil.copy(builds["aarch64"], tmp_path)
    counts = mica_phase.open_profile(path).intervals["instructions"]
    dumps = [(count, count * (row + 1)) for row, count in enumerate(counts.tolist())]
    (tmp_path / "stats.txt").write_text(ipc_files.gem5(dumps))
    measurement = mica_phase.attach(path, tmp_path / "stats.txt", machine="o3")
    assert 1 / measurement.interval_ipc == pytest.approx(range(1, len(counts) + 1))


def test_a_build_with_sve_is_not_for_graviton2(builds, tmp_path):
    loop = "ptrue p0.s; mov x1, 100000 >> 4; 1: add z1.s, z1.s, z2.s; subs x1, x1, 1; b.ne 1b"
    profile = mica_phase.profile([cross_assemble("aarch64", loop)], tmp_path / "sve.h5")
    assert profile.whole_run_counts["trait_sve"] == 1 + (100000 >> 4)

    def is_warned(profile, machine):
        return any("instructions are SVE" in text for text in mica_phase.predict(profile, machine).warnings)

    assert is_warned(profile, "c6g.large")
    assert not is_warned(profile, "c7g.large")
    assert not is_warned(builds["aarch64"], "c6g.large")
    assert "are SVE" in mica_phase.rank(profile, instances=True, pattern="c6g").recommendation.caveats[0]


def test_a_report_of_two_builds_has_one_recommendation(builds, tmp_path):
    both = [builds["aarch64-slow"], builds["x86_64"]]
    notes = mica_phase.report(both, tmp_path / "report.html", machines=["c7g.large", "amd-epyc-f25-m1"], vendor="aws")
    page = (tmp_path / "report.html").read_text()
    best = mica_phase.rank(both, instances=True, vendor="aws").recommendation.instance
    assert re.findall("<h1>Rent (.*)</h1>", page) == [best.name]
    assert "the arm64 machines by aarch64-slow.h5" in page
    assert "predicted from an x86-64 profile" not in " ".join(notes)


def test_a_campaign_of_two_builds_times_the_native_one(builds, tmp_path):
    workloads = "".join(
        f'[[workload]]\nname = "{isa}"\ncommand = ["{mica_phase.open_profile(builds[isa]).facts.command[0]}", "9"]\n'
        for isa in ("x86_64", "aarch64")
    )
    (tmp_path / "plan.toml").write_text(f'sysroot = "/usr/aarch64-linux-gnu"\nregions = false\n{workloads}')
    results = mica_phase.campaign(tmp_path / "plan.toml", machine="here")
    assert [(result.problem, result.machines) for result in results] == [(None, ("here",)), (None, ())]
