"""Comparisons of programs whose likeness is known, and the choice of subsets and key characteristics."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from command_line import refusal, run
from scipy.spatial.distance import cdist

import mica_phase
from mica_phase.insight.comparison_set import comparison_set
from mica_phase.insight.program import Program
from mica_phase.insight.selection import KeyScorer, key_characteristics, medoids
from mica_phase.insight.space import Space
from mica_phase.insight.suite_file import shipped_suite
from mica_phase.insight.vectors import analysis_weights
from mica_phase.schema.records import Column
from mica_phase.schema.settings import Settings


def test_programs_with_the_same_phases_are_near_by_phase_though_their_shares_differ(staged):
    result = mica_phase.compare([staged(letters) for letters in ("mmmd", "mddd", "s")])
    whole, by_phase = np.array(result["distances"]), np.array(result["phase_distances"])
    assert np.allclose(whole, whole.T)
    assert not whole.diagonal().any()
    assert by_phase[0, 1] < whole[0, 1] / 3
    assert by_phase[0, 1] < by_phase[0, 2] / 3
    assert result["programs"][0]["nearest_by_phase"][0]["name"] == "mddd"


def test_an_interval_between_two_phases_does_not_change_the_one_that_it_joins(staged):
    profile = staged("md")
    divides = profile.characteristics["mix_float_divide"]
    [between] = np.flatnonzero(np.diff(divides > 0))[:1] + 1
    rows = np.arange(len(profile))
    without = Program.from_profile(profile, "md", (rows >= between).astype(int))
    joined = Program.from_profile(profile, "md", (rows > between).astype(int))
    assert joined.phases[0] == pytest.approx(without.phases[0], rel=0.1, abs=0.02, nan_ok=True)


def test_behaviour_that_a_suite_lacks_is_named(staged):
    suite = [staged("m"), staged("s")]
    (program,) = mica_phase.compare(staged("mmmd"), suite=suite)["programs"]
    assert program["uncovered_share"] == pytest.approx(0.25, abs=0.06)
    assert "more floating point" in " ".join(max(program["phases"], key=lambda phase: phase["distance"])["differs"])
    assert mica_phase.compare(suite[0], suite=suite)["suite"] == ["s"]
    suite_options = [f"--suite={member.path.parent}" for member in suite]
    assert "not covered" in run("compare", staged("mmmd").path, *suite_options).stdout


def test_the_shipped_suite_knows_its_own_relatives():
    result = json.loads(run("compare", "--subset", "8", "--json").stdout)
    nearest = {program["name"]: program["nearest"][0]["name"] for program in result["programs"]}
    assert nearest["cc1"] == "cc1plus"
    subset = result["subset"]
    assert sum(1 + len(program["stands_for"]) for program in subset["programs"]) == len(nearest) > 60
    assert subset["mean_distance"] < subset["random_mean_distance"]


def test_the_key_flag_collects_the_key_characteristics(staged):
    profile = staged("m", analyses="key")
    assert len(shipped_suite().key) == 8
    assert profile.characteristics.keys() >= set(shipped_suite().key)
    assert "stalls" not in profile.settings.analyses
    assert staged("m", analyses="ilp_32,mix_load").settings.analyses == ("itypes", "ilp")
    assert "differ in their analyses" in mica_phase.compare(profile)["warnings"][0]


def test_unlike_settings_are_not_compared(staged):
    assert "mica definitions" in refusal("compare", staged("m").path, staged("d", definitions="mica").path)
    assert mica_phase.compare([staged(letter, definitions="mica") for letter in "md"])["suite"] == []
    assert "from 1 to 1" in refusal("compare", staged("m").path, "--subset", "2")


@pytest.mark.parametrize("seed", range(5))
def test_the_subset_is_as_good_as_exhaustive_search_nearly(seed):
    points = np.random.default_rng(seed).normal(size=(12, 3))
    distances = cdist(points, points)
    best = min(distances[list(subset)].min(axis=0).sum() for subset in itertools.combinations(range(12), 3))
    assert distances[medoids(distances, 3)].min(axis=0).sum() <= 1.1 * best


def test_the_search_finds_one_characteristic_for_each_hidden_factor():
    factors = np.random.default_rng(0).uniform(0.1, 0.9, (40, 4))
    share = Column(
        name="", analysis="any", numerator="", denominator="instructions", unit="", meaning="", is_share=True
    )
    columns = tuple(replace(share, name=f"c{index}") for index in range(24))
    rows = np.repeat(factors, 6, axis=1)
    programs = [
        Program(
            name="",
            family="",
            settings=Settings(),
            columns=columns,
            whole_run=row,
            phases=row[None],
            weights=np.ones(1),
        )
        for row in rows
    ]
    space = Space.fit(programs)
    chosen = key_characteristics(space, programs, 4)
    assert [index // 6 for index in chosen] == [0, 1, 2, 3]
    assert KeyScorer(space, programs).correlation(chosen) > 0.99


def test_profiles_of_different_instruction_sets_can_be_compared(staged):
    native = staged("m")
    other = staged("d")
    foreign = replace(other, run={**other.run, "isa": "aarch64"})
    assert foreign.facts.isa == "aarch64"
    compared = mica_phase.compare([native, foreign])
    assert [build["isa"] for build in compared["builds"]] == ["x86_64", "aarch64"]
    assert compared | {"builds": []} == mica_phase.compare([native, other])


def test_the_loadings_are_the_principal_components_of_the_suites_phases():
    result = mica_phase.compare()
    compared = comparison_set([], None)
    points = compared.space.standardised(np.concatenate([program.phases for program in compared.suite]))
    weights = np.concatenate([program.weights for program in compared.suite])
    covariance = np.cov(points * analysis_weights(compared.space.columns), rowvar=False, aweights=weights)
    for component in result["loadings"][:3]:
        by_name = {entry["name"]: entry["weight"] for entry in component["characteristics"]}
        loadings = np.array([by_name[name] for name in result["characteristics"]])
        assert loadings @ loadings == pytest.approx(1)
        assert covariance @ loadings == pytest.approx(component["variance_share"] * covariance.trace() * loadings)
