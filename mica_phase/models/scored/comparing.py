"""Compares two machines of one table of scores. Their errors go together, so the ratio is surer than either speed."""

import math
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats

from ..common.comparison import CPU_TIME, ELAPSED_TIME, THROUGHPUT, MachineComparison, comparison_of
from ..common.elapsed import is_serial, parallelism_of
from ..common.ranges import normal_half_width
from .behaviours import log_ratio_by_behaviour
from .catalogue import Target
from .instance_speeds import InstanceSpeeds
from .speeds import PredictedSpeeds

_ONE_THREAD = "one thread's speed on a typical program"
_ARM64_BUILD = "the code of the arm64 build"
_MORE_VCPUS = "the number of vCPUs"
_SHARING = "the sharing of cores, caches and memory"


class _Threads(NamedTuple):
    """What several busy threads add to a comparison."""

    log_factors: dict[str, float]
    baseline_log_ratio: float = 0
    half_width: float = 0


def compare_scored(
    speeds: PredictedSpeeds, on_instances: InstanceSpeeds | None, machine: Target, other: Target
) -> MachineComparison:
    """With `on_instances`, both targets must be instances."""
    of_one_thread = _difference(speeds.log_speeds, machine.members, other.members)
    by_behaviour = _by_behaviour(speeds, machine.members, other.members)
    threads = _threads(on_instances, machine, other) if on_instances else _Threads({})
    log_factors = {_ONE_THREAD: of_one_thread - sum(by_behaviour.values()), **by_behaviour, **threads.log_factors}

    half_width = speeds.ratio_half_width(machine.members, other.members)
    if half_width is not None:
        spreads = [float(speeds.log_speeds[target.members].std()) for target in (machine, other)]
        half_width = math.hypot(half_width, threads.half_width, normal_half_width(math.hypot(*spreads)))
    baseline = _difference(speeds.model.baseline_log_speeds, machine.members, other.members)
    return comparison_of(
        (machine.typed_name, other.typed_name),
        _measure(speeds, on_instances),
        log_factors,
        half_width=half_width,
        baseline_ratio=math.exp(baseline + threads.baseline_log_ratio),
    )


def _by_behaviour(speeds: PredictedSpeeds, first: list[int], second: list[int]) -> dict[str, float]:
    """With an arm64 build, the gap between the architectures does not rest on the behaviours."""
    if not speeds.arm64:
        return log_ratio_by_behaviour(speeds, first, second)
    first_is_arm, second_is_arm = speeds.arm64.is_arm[[first[0], second[0]]]
    if first_is_arm != second_is_arm:
        return {_ARM64_BUILD: speeds.arm64.log_factor if first_is_arm else -speeds.arm64.log_factor}
    return log_ratio_by_behaviour(speeds.arm64.speeds if first_is_arm else speeds, first, second)


def _threads(on_instances: InstanceSpeeds, machine: Target, other: Target) -> _Threads:
    first, second = machine.instances, other.instances
    unshared = _difference(np.log(on_instances.unshared_gains), first, second)
    widths = [float(np.median(on_instances.half_widths[rows])) for rows in (first, second)]
    return _Threads(
        log_factors={
            _MORE_VCPUS: unshared,
            _SHARING: _difference(np.log(on_instances.gains), first, second) - unshared,
        },
        baseline_log_ratio=_difference(np.log(on_instances.baseline_gains), first, second),
        half_width=0 if first == second else max(widths),  # the program's part in both errors is the same
    )


def _difference(values: Floats, first: list[int], second: list[int]) -> float:
    return float(np.median(values[first]) - np.median(values[second]))


def _measure(speeds: PredictedSpeeds, on_instances: InstanceSpeeds | None) -> str:
    if on_instances:
        return THROUGHPUT if on_instances.copies else ELAPSED_TIME
    parallelism = parallelism_of(speeds.profile)
    return ELAPSED_TIME if parallelism and is_serial(parallelism) else CPU_TIME
