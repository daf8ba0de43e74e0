"""The time of programs whose costs are known, by function, cause and line."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter

import h5py
import numpy as np
import pytest
from command_line import refusal, run
from folders import DATA, PROGRAMS

import mica_phase
from mica_phase.store.code_rows import CodeRows
from mica_phase.system.demangling import function_name
from mica_phase.system.perf_maps import find_generated_symbols

ALL_COSTS = ("chase", "count", "guess", "touch")


@pytest.fixture(scope="module")
def costs(build, engine, tmp_path_factory):
    """All of it lies in one interval, so only the counts by instruction can tell the functions apart."""
    output = tmp_path_factory.mktemp("costs") / "costs.h5"
    return mica_phase.profile([build("costs.c", "-g", "-static"), "50", *ALL_COSTS], output, engine=engine)


def by_name(result):
    return {function.name: function for function in result.functions}


def line_with(words):
    lines = (PROGRAMS / "costs.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def test_time_goes_to_the_function_and_the_line_that_suffer(costs):
    result = mica_phase.functions(costs)
    functions = by_name(result)
    assert len(costs) == 1
    assert functions["count"].instruction_share > 0.7 > 0.15 > functions["count"].share
    assert functions["chase"].share > 3 * functions["chase"].instruction_share
    for name, cause in {"chase": "l3", "count": "dependences", "guess": "branches", "touch": "kernel"}.items():
        assert functions[name].causes[cause] > 0.55, name
    assert functions["munmap"].causes["kernel"] > 0.9
    assert functions["chase"].lines[0].line == line_with("the dear load")
    assert functions["guess"].lines[0].line == line_with("the dear branch")
    assert functions["guess"].lines[0].file == str(PROGRAMS / "costs.c")

    assert [function.share for function in result.functions] == sorted(
        (f.share for f in result.functions), reverse=True
    )
    assert sum(function.seconds for function in result.functions) == pytest.approx(
        mica_phase.predict(costs, result.machine).seconds
    )
    assert sum(result.causes.values()) == pytest.approx(1)


def test_phases_have_the_same_shares(costs):
    (phase,) = mica_phase.phases(costs).phases
    expected = mica_phase.functions(costs).functions[:5]
    assert {function.name: function.share for function in phase.functions} == pytest.approx(
        {function.name: function.share for function in expected}
    )


def test_the_counts_of_the_instructions_add_up_to_the_runs(build, run_profile):
    profile = run_profile(build("threads.c", "-pthread"), "private", 3, interval=7001)
    counts = CodeRows(profile).counts
    compared = [name for name in counts if name in profile.counts and not name.startswith("started_")]
    assert len(compared) > 100
    for name in compared:
        rounding = 0.01 if "cycles" in name else 0
        assert counts[name].sum() == pytest.approx(profile.whole_run_counts[name], rel=rounding), name


def test_each_event_is_counted_at_its_own_instruction(assemble, run_profile):
    program = assemble(
        "lea rsi, [rip + buffer]; mov ecx, 256\n"
        "1: nop; mov byte ptr [rsi], 1; add rsi, 4096; dec ecx; jnz 1b\n"
        "mov eax, 39; syscall; nop"
    )
    code = CodeRows(run_profile(program))
    store, call = (program.read_bytes().index(bytes.fromhex(text)) for text in ("c60601", "0f0590"))

    def places(name):
        found = Counter()
        for offset, count in zip(code.offset.tolist(), code.counts[name].tolist(), strict=True):
            found[offset] += count
        return +found

    assert places("faults_zeroed") == places("data_misses_in_512") == places("with_store") == {store: 256}
    assert places("calls_other") == {call: 1}


def test_a_sampled_run_has_nearly_the_same_shares(build, run_profile):
    command = (build("costs.c", "-g", "-static"), 100, *ALL_COSTS[:3])
    exact, sampled = (run_profile(*command, interval=200_000, sample=sample) for sample in (False, True))
    assert sampled.estimated.mean() > 0.5
    expected, found = (by_name(mica_phase.functions(profile)) for profile in (exact, sampled))
    for name in ALL_COSTS[:3]:
        assert found[name].share == pytest.approx(expected[name].share, abs=0.08)


def test_the_command_keeps_the_contract(costs):
    document = json.loads(run("functions", costs.path, "--json", "--machine", "amd-epyc-f26-m2").stdout)
    assert document["functions"][0].keys() >= {"name", "file", "share", "instruction_share", "causes"}
    assert sum(function["share"] for function in document["functions"]) == pytest.approx(1)
    printed = run("functions", costs.path, "--top", 3).stdout
    assert re.search(r"chase +costs +L3 \d\d%", printed)
    assert f"costs.c:{line_with('the dear load')}" in printed
    assert "unknown machine" in refusal("functions", costs.path, "--machine", "nowhere")


def test_a_scored_machine_has_its_own_seconds(costs):
    result = mica_phase.functions(costs, "c7a.large")
    assert result.seconds == mica_phase.predict(costs, "c7a.large").seconds
    assert any("split as on" in warning for warning in result.warnings)


def test_callgrinds_own_reader_finds_the_same_functions(costs, tmp_path):
    result, output = mica_phase.functions(costs), tmp_path / "callgrind.out.1"
    result.write_callgrind(output)
    command = ["callgrind_annotate", "--auto=no", "--show=Time,Ir", "--show-percs=no", output]
    read = subprocess.run(command, capture_output=True, text=True, check=True)
    assert read.stderr == ""
    rows = {name: figures for *figures, name in re.findall(r"^ *([\d,]+) +([\d,]+) +\S+:(\w+) ", read.stdout, re.M)}
    picoseconds, instructions = (int(figure.replace(",", "")) for figure in rows["chase"])
    assert picoseconds * 1e-12 == pytest.approx(by_name(result)["chase"].seconds)
    assert instructions == pytest.approx(4 * 4000 * 50, abs=20)
    assert "exists" in refusal("functions", costs.path, "--callgrind", output)
    assert "profile itself" in refusal("functions", costs.path, "--callgrind", costs.path, "--force")


def test_a_stripped_program_says_how_to_get_names_and_takes_them_later(build, tmp_path):
    program, symbols = shutil.copy(build("costs.c", "-g"), tmp_path / "app"), tmp_path / "app.debug"
    subprocess.run(["objcopy", "--only-keep-debug", program, symbols], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={symbols}", program], check=True)
    hidden = symbols.rename(tmp_path / "elsewhere")
    profile = mica_phase.profile([program, "200", "count"], tmp_path / "app.h5")
    result = mica_phase.functions(profile)
    assert re.fullmatch(r"app\+0x[0-9a-f]+", result.functions[0].name)
    assert any("debug package" in warning for warning in result.warnings)
    hidden.rename(symbols)
    dearest = mica_phase.functions(profile).functions[0]
    assert (dearest.name, os.path.basename(dearest.lines[0].file)) == ("count", "costs.c")


def test_generated_code_and_python_functions_get_their_names_from_the_map(build, run_profile, tmp_path):
    with (tmp_path / "maps").open("w") as maps:
        profile = run_profile(build("generated.c", "-static"), "base", stdout=maps)
        moved = run_profile(build("generated.c", "-static"), "head", "further down", stdout=maps)
    for path in (tmp_path / "maps").read_text().split():
        os.remove(path)
    matched = by_name(mica_phase.diff(profile, moved))["JS:*hot loop.js"]
    assert matched.old_instructions == matched.new_instructions
    functions = by_name(mica_phase.functions(profile))
    assert functions["JS:*hot /base/loop.js:1:2"].instruction_share * profile.instructions == pytest.approx(2_000_001)
    outer, inner = functions["py::outer:a.py"], functions["py::inner:a.py"]
    assert inner.share / outer.share == pytest.approx(6, rel=0.3)
    assert functions["_PyEval_EvalFrameDefault"].share < 0.01

    result = mica_phase.functions(run_profile(build("generated.c", "-static"), stdout=subprocess.DEVNULL))
    assert [function.name for function in result.functions[:2]] == ["_PyEval_EvalFrameDefault", "generated code"]
    assert all(any(words in warning for warning in result.warnings) for words in ("--perf-basic-prof", "-X perf"))


def test_an_address_that_processes_use_differently_gets_no_name(tmp_path):
    maps = [tmp_path / "1", tmp_path / "2"]
    maps[0].write_text("100 10 same\n200 10 first\n0x0000000000000300 0x0000000000000010 alone\n")
    maps[1].write_text("100 10 same\n200 10 second\n")
    found = find_generated_symbols(maps, np.array([0x30F, 0x100, 0x200, 0x310]))
    assert [found.functions[index].name for index in found.indexes] == ["alone", "same", "", ""]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("main", "main"),
        ("sort_keys.constprop.0.isra.0", "sort_keys"),
        ("main.(*Tree).Insert", "main.(*Tree).Insert"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("_ZNK3geo5Shape4areaEv.cold", "geo::Shape::area"),
        ("_ZN12_GLOBAL__N_14workEPFviE", "(anonymous namespace)::work"),
        ("_Z3maxIiET_S0_S0_", "max<int>"),
        ("_ZltIiEbRK3BoxIT_ES4_", "operator< <int>"),
        ("_ZSteqIcEN9__gnu_cxx11__enable_ifIXsrSt9__is_charIT_E7__valueEbE6__typeERKS3_", "std::operator==<char>"),
        ("_ZN3BoxclEi", "Box::operator()"),
        ("_Z4nameB5cxx11v", "name"),
        ("_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE", "<&T as core::fmt::Debug>::fmt"),
        ("_RNvCs1234_7mycrate3run", "mycrate::run"),
        ("_Znot mangled", "_Znot mangled"),
    ],
)
def test_symbols_become_the_names_in_the_source(symbol, name):
    assert function_name(symbol) == name


def test_a_profile_without_counts_by_instruction_says_so_first(costs, tmp_path):
    path = shutil.copy(costs.path, tmp_path)
    with h5py.File(path, "r+") as file:
        del file["code"]
    result = mica_phase.functions(path)
    assert "no stalls by instruction" in result.warnings[0]
    assert (result.functions[0].name, result.functions[0].causes, result.functions[0].lines) == ("count", {}, ())


def test_a_profile_of_the_first_release_has_functions_and_an_import_has_none(tmp_path):
    (path,) = sorted((DATA / "format1").glob("*.h5"))[:1]
    assert sum(function.share for function in mica_phase.functions(path).functions) == pytest.approx(1)
    (imported,) = mica_phase.import_profiles(mica_phase.open_profile(path).to_frame(), tmp_path / "imported.h5")
    with pytest.raises(mica_phase.MicaPhaseError, match="does not tell which code ran"):
        mica_phase.functions(imported)
