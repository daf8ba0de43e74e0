"""Ranges that depend on the program, against errors that are drawn from a known distribution."""

import numpy as np
import pytest

from mica_phase.models.calibrated.uncertainty import KERNEL, MEMORY, RangeModel


def draw(random, count):
    """Only kernel work makes these errors larger."""
    kernel, memory = random.random((2, count)) ** 3
    errors = random.normal(0, np.hypot(0.05, 0.4 * kernel))
    return errors, [{KERNEL: one, MEMORY: other} for one, other in zip(kernel, memory, strict=True)]


def test_ranges_hold_for_safe_and_for_risky_programs_alike():
    random = np.random.default_rng(1)
    held = {False: [], True: []}
    for _ in range(40):
        ranges = RangeModel.fit(*draw(random, 120), families=120)
        for error, risks in zip(*draw(random, 200), strict=True):
            held[risks[KERNEL] > 0.3].append(abs(error) <= np.log(ranges.factor(risks)))
    assert [np.mean(inside) for inside in held.values()] == pytest.approx([0.9, 0.9], abs=0.04)


def test_the_risk_that_makes_the_errors_is_named():
    ranges = RangeModel.fit(*draw(np.random.default_rng(2), 400), families=400)
    assert np.log(ranges.factor({KERNEL: 1})) == pytest.approx(1.645 * 0.4, rel=0.25)
    assert ranges.gravest_risk({KERNEL: 0.5, MEMORY: 0.5}) == KERNEL
    assert ranges.gravest_risk({KERNEL: 0.01, MEMORY: 0.2}) is None


def test_few_families_get_one_range():
    ranges = RangeModel.fit(*draw(np.random.default_rng(3), 30), families=30)
    assert ranges.factor({KERNEL: 1}) == ranges.factor({})
