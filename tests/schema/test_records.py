"""The records of analyses, columns and features agree with each other and with the native core."""

import json
import subprocess
import sys

import numpy as np
import pytest
from folders import DATA

import mica_phase
from mica_phase.schema.analyses import REGISTRY
from mica_phase.schema.columns import NOT_ADDITIVE, columns_for, exact_counts, group_means
from mica_phase.schema.features import FEATURES
from mica_phase.schema.joint_features import JOINT_FEATURES
from mica_phase.schema.records import INCREMENT_PREFIX
from mica_phase.schema.settings import Settings
from mica_phase.store.features import available_features

COLUMNS = {column.name: column for column in columns_for(Settings())}


def test_no_name_is_registered_twice():
    assert len(COLUMNS) == len(columns_for(Settings()))
    assert len(FEATURES) == sum(len(analysis.features) for analysis in REGISTRY.values()) + len(JOINT_FEATURES)


@pytest.mark.parametrize("name", REGISTRY)
def test_an_analysis_gives_all_that_its_record_says(name, assemble, tmp_path):
    analysis = REGISTRY[name]
    profile = mica_phase.profile([assemble("nop")], tmp_path / "a.h5", analyses=name)
    assert set(profile.columns) == set(analysis.columns(profile.settings))
    assert {column.analysis for column in profile.columns} == {name}
    assert set(available_features(profile)) == {feature.name for feature in analysis.features}
    assert set(analysis.exact_counts(profile.settings)) <= profile.counts.keys()
    assert {INCREMENT_PREFIX + count for count in analysis.not_additive} <= profile.counts.keys()


@pytest.mark.parametrize("feature", FEATURES.values(), ids=FEATURES)
def test_a_feature_needs_exactly_its_inputs(feature):
    values = {name: np.ones(3) for name in feature.inputs}
    assert feature.compute(values).shape == (3,)
    for missing in feature.inputs:
        with pytest.raises(KeyError):
            feature.compute({name: values[name] for name in values if name != missing})


def test_features_keep_the_order_in_which_released_models_were_trained():
    released = json.loads((DATA / "format1" / "model.json").read_text())["features"]
    assert [name for name in FEATURES if name in released] == released


def test_the_fields_of_a_column_agree_with_its_words():
    for column in columns_for(Settings(groups=("CATEGORY:SSE",))):
        assert column.is_share == column.unit.startswith("share"), column.name
        assert column.per_cycle == column.unit.endswith("per cycle"), column.name
        assert column.is_group == column.name.startswith("group_"), column.name
    assert COLUMNS["ilp_64"].window == 64
    assert COLUMNS["reuse_lt_512"].reuse_distance == 512


def test_sampling_estimates_neither_the_mix_nor_the_code():
    exact = exact_counts(Settings(groups=("CATEGORY:SSE",)))
    assert {"with_load", "kind_float", "trait_call", "group_0", "group_other", "code_pages", "rep_iterations"} <= exact
    assert not {"data_blocks", "branches", "reuse_cold"} & exact
    assert "data_blocks" in NOT_ADDITIVE


def test_an_interval_without_a_sample_takes_the_value_before_it():
    counts = {"sampled_cycles_ideal": np.array([0, 4, 0, 6, 0]), "sampled_instructions": np.array([0, 2, 0, 2, 0])}
    assert COLUMNS["cpi_ideal"].compute(counts).tolist() == [2, 2, 2, 3, 3]


def test_the_mean_of_a_rate_per_cycle_is_harmonic():
    values = np.array([1, 4, np.nan])
    instructions = np.array([10, 10, 10])
    groups = np.zeros(3, int)
    assert group_means(values, instructions, groups) == pytest.approx([2.5])
    assert group_means(values, instructions, groups, per_cycle=True) == pytest.approx([1.6])


def test_the_registry_loads_no_heavy_library():
    """The command line's help reads it."""
    script = "import sys, mica_phase.schema.settings; print(*{'numpy', 'msgspec'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
