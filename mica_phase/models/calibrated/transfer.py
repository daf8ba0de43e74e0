"""Carries the measurements of a *base* machine over to one on which only a few programs were measured.

A CPI stack is fitted to the runs that both machines have, once for each. The ratio of the two stacks says how much
slower the new machine is at any interval, and turns the base's other runs into training data for it. What a stack
cannot explain of a program is much the same on both machines, and so drops out of the ratio.
"""

from dataclasses import replace

import numpy as np

from .dataset import Dataset, Example
from .kernel_costs import KernelCosts
from .kinds.linear import CpiStack

# As CpiStack's. The second was chosen on a Zen 3 with and without the mitigation SSBD.
_PENALTY_OF_BASE = 0.003
_PENALTY = 0.01  # how hard the two stacks are drawn towards that of all the base's runs


def shared_runs(data: Dataset, base: Dataset) -> tuple[Dataset, Dataset]:
    """Returns the runs that were measured on both machines: on the new one, and on the base."""
    names = {example.name for example in data.examples} & {example.name for example in base.examples}
    here, there = (runs.select(each for each in runs.examples if each.name in names) for runs in (data, base))
    return here, there


def dissimilarity(data: Dataset, base: Dataset) -> float:
    """Returns how much the ratio of the two machines' times varies between programs, in logarithms."""
    here, there = shared_runs(data, base)
    seconds = {example.name: example.whole_seconds for example in there.examples}
    return float(np.std([np.log(example.whole_seconds / seconds[example.name]) for example in here.examples]))


def with_transferred_runs(data: Dataset) -> Dataset:
    """Returns the measured runs, and those of their base as they would be on the same machine."""
    if data.base is None:
        return data
    start = CpiStack.fit_with(data.base, _PENALTY_OF_BASE)
    here, there = (start.adapted_to(runs, _PENALTY) for runs in shared_runs(data, data.base))

    def transferred(example: Example) -> Example:
        speed_up = there.cpi(example.features) / here.cpi(example.features)
        measurement = example.measurement
        return replace(example, measurement=replace(measurement, interval_ipc=measurement.interval_ipc * speed_up))

    measured = {example.name for example in data.examples}
    others = [transferred(example) for example in data.base.examples if example.name not in measured]
    return replace(data, examples=(*data.examples, *others), base=None)


def kernel_costs_of(data: Dataset) -> KernelCosts:
    """With a base, these are its costs, each scaled by how the shared runs differ."""
    if data.base is None:
        return KernelCosts.fit(data)
    start = KernelCosts.fit(data.base).costs
    here, there = (KernelCosts.fit(runs, start).costs for runs in shared_runs(data, data.base))
    return KernelCosts(start * here / there)
