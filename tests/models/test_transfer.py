"""Carrying kept measurements over to a made-up machine whose differences are known."""

from dataclasses import replace

import numpy as np
import pytest

from mica_phase.models.calibrated import base_machine
from mica_phase.models.calibrated.base_machine import most_informative, with_base
from mica_phase.models.calibrated.dataset import REAL, SET_ASIDE, SYNTHETIC
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kept_runs import kept_paths
from mica_phase.models.calibrated.kinds.linear import CpiStack
from mica_phase.models.calibrated.transfer import kernel_costs_of, with_transferred_runs
from mica_phase.models.calibrated.uncertainty import KERNEL, RangeModel
from mica_phase.workflows.calibration import choose_workloads


@pytest.fixture(scope="module")
def kept():
    return load_kept(kept_paths()["amd-epyc-f25-m1"])


@pytest.fixture(scope="module")
def base(kept):
    return kept.dataset.with_role(REAL, SYNTHETIC)


@pytest.fixture(scope="module")
def usual_names():
    return {workload.name for workload in choose_workloads(quick=False, full=False)}


def with_dearer_mispredictions(data):
    """Each takes 30 cycles more, and everything else a fifth longer."""

    def slowed(example):
        cpi = 1.2 / example.measurement.interval_ipc
        cpi = cpi + 30 * example.features[:, data.feature_names.index("stall_conditional")]
        seconds = example.measurement.interval_seconds * cpi * example.measurement.interval_ipc
        whole = example.whole_seconds * np.nansum(seconds) / np.nansum(example.measurement.interval_seconds)
        measurement = replace(example.measurement, interval_ipc=1 / cpi, interval_seconds=seconds, seconds=whole)
        return replace(example, measurement=measurement)

    return data.select(map(slowed, data.examples))


def only(data, names):
    return data.select(example for example in data.examples if example.name in names)


def test_unmeasured_programs_get_the_new_machines_speed(base, usual_names):
    def cycles(data):
        return {each.name: each.segment_cpi @ each.segment_instructions for each in data.with_role(REAL).examples}

    truth = with_dearer_mispredictions(base.of_user_time)
    transferred = with_transferred_runs(replace(only(truth, usual_names), base=base.of_user_time))
    found, true, before = cycles(transferred), cycles(truth), cycles(base.of_user_time)
    assert found.keys() == true.keys()
    assert all(found[name] == true[name] for name in usual_names & true.keys())
    others = true.keys() - usual_names
    errors = np.log([found[name] / true[name] for name in others])
    ratios = np.log([before[name] / true[name] for name in others])
    assert abs(errors).mean() < 0.5 * abs(ratios - np.median(ratios)).mean()  # which one factor would leave


def test_the_base_itself_is_carried_over_unchanged(base, usual_names):
    data = replace(only(base, usual_names), base=base)
    assert kernel_costs_of(data).costs == pytest.approx(kernel_costs_of(base).costs)
    by_name = {example.name: example for example in with_transferred_runs(data).examples}
    for example in base.examples:
        assert by_name[example.name].segment_cpi == pytest.approx(example.segment_cpi)


def test_a_slower_kernel_makes_all_its_work_dearer(base, usual_names):
    def slowed(example):
        old, user = example.measurement, example.of_user_time.measurement
        interval_seconds = 2 * old.interval_seconds - user.interval_seconds
        new = replace(
            old,
            seconds=old.seconds + old.system_seconds,
            system_seconds=2 * old.system_seconds,
            interval_seconds=interval_seconds,
            interval_ipc=old.interval_ipc * old.interval_seconds / interval_seconds,
        )
        return replace(example, measurement=new)

    data = replace(base, examples=tuple(map(slowed, only(base, usual_names).examples)), base=base)
    assert np.median(kernel_costs_of(data).costs / kernel_costs_of(base).costs) == pytest.approx(2, rel=0.1)


def test_a_family_that_is_tested_on_is_left_out_of_the_base_too(kept, usual_names):
    first, *rest = only(kept.dataset, usual_names).examples
    data = with_base(replace(kept, dataset=kept.dataset.select([replace(first, role=SET_ASIDE), *rest]))).dataset
    assert not data.base.with_role(SET_ASIDE).examples
    for train, test in data.with_role(REAL, SYNTHETIC).of_user_time.folds(3):
        trained_on = with_transferred_runs(train).families
        assert len(trained_on) > 90
        assert not {first.family, *test.families} & set(trained_on)


def test_the_most_similar_kept_machine_is_the_base(kept, usual_names, monkeypatch):
    machines = {"a": kept, "b": replace(kept, machine="b", dataset=with_dearer_mispredictions(kept.dataset))}
    monkeypatch.setattr(base_machine, "kept_paths", lambda: {name: name for name in machines})
    monkeypatch.setattr(base_machine, "load_kept", machines.get)
    for machine in machines.values():
        measured = replace(machine, dataset=only(machine.dataset, usual_names))
        assert with_base(measured).base_machine == machine.machine
    assert with_base(replace(kept, dataset=only(kept.dataset, {"gzip", "xz"}))).dataset.base is None


def test_the_only_candidate_with_a_common_behaviour_is_chosen_first(base):
    data = base.with_role(REAL).of_user_time
    column = data.feature_names.index("mix_pause")
    candidates = {"gzip", "gunzip", "lz4", "xz", "unxz"}

    def with_pauses(example):
        features = example.features.copy()
        features[:, column] = 0.05 * (example.name == "lz4" or example.name not in candidates)
        return replace(example, features=features)

    chosen = most_informative(data.select(map(with_pauses, data.examples)), candidates, count=5)
    assert chosen[0] == "lz4"
    assert len(chosen) == 3  # one of each family


def test_a_stack_adapts_its_level_from_one_program(base):
    stack = CpiStack.fit_with(base, 0.03)
    (example,) = only(base, {"gzip"}).examples
    measurement = replace(example.measurement, interval_ipc=0.5 / stack.cpi(example.features))
    adapted = stack.adapted_to(base.select([replace(example, measurement=measurement)]), 0.03)
    assert adapted.cpi(base.segment_features) == pytest.approx(2 * stack.cpi(base.segment_features), rel=0.02)


@pytest.mark.parametrize(("error", "least_factor"), [(0.01, 1.1), (2 * np.log(1.1), 1.21)])
def test_the_bases_ranges_are_widened_but_never_narrowed(error, least_factor):
    ranges = RangeModel(1.1, {KERNEL: 0.5}).widened_to(np.full(30, error), [{}] * 30, families=30)
    assert ranges.least_factor == pytest.approx(least_factor)
    assert ranges.terms[KERNEL] == pytest.approx(0.5 * np.log(least_factor) / np.log(1.1))
