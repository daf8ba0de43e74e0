"""The result of `compare_machines`."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

from .ranges import bounds, normal_half_width

ELAPSED_TIME = "elapsed time"
CPU_TIME = "CPU time"
THROUGHPUT = "throughput"

# Errors have longer tails than a normal distribution, so no chance is given as surer than this.
_SUREST = 0.99


@dataclass(frozen=True, kw_only=True)
class MachineComparison:
    """How much faster one machine runs a program than another does.

    Attributes
    ----------
    machine, other : str
        The two machines, as they were named.
    measure : str
        What is compared: "elapsed time", "throughput", or "CPU time" where the elapsed time of either is unknown.
    ratio : float
        The speed of `machine` over that of `other`.
    low, high : float or None
        The 90% range of `ratio`. None if the error of either model is unknown.
    chance : float or None
        The probability that `machine` is the faster one, from 0.01 to 0.99.
    baseline_ratio : float or None
        The naive prediction, which ignores what the program does.
    reasons : mapping of str to float
        What makes the difference, in words, each with its factor. The factors multiply to `ratio`, and the one
        furthest from 1 comes first.
    """

    machine: str
    other: str
    measure: str
    ratio: float
    low: float | None
    high: float | None
    chance: float | None
    baseline_ratio: float | None
    reasons: Mapping[str, float]

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase predict --json` prints as `comparison`."""
        return asdict(self)


def comparison_of(
    names: tuple[str, str],
    measure: str,
    log_factors: Mapping[str, float],
    *,
    half_width: float | None,
    baseline_ratio: float | None,
) -> MachineComparison:
    """`log_factors` are those of the reasons. They add up to the logarithm of the ratio."""
    log_ratio = sum(log_factors.values())
    low, high = bounds(math.exp(log_ratio), None if half_width is None else math.exp(half_width))
    by_size = sorted(log_factors, key=lambda reason: -abs(log_factors[reason]))
    return MachineComparison(
        machine=names[0],
        other=names[1],
        measure=measure,
        ratio=math.exp(log_ratio),
        low=low,
        high=high,
        chance=None if half_width is None else _chance(log_ratio, half_width),
        baseline_ratio=baseline_ratio,
        reasons={reason: math.exp(log_factors[reason]) for reason in by_size if log_factors[reason]},
    )


def _chance(log_ratio: float, half_width: float) -> float:
    if not log_ratio:
        return 0.5
    deviations = log_ratio / half_width * normal_half_width(1.0) if half_width else math.copysign(math.inf, log_ratio)
    return min(max(NormalDist().cdf(deviations), 1 - _SUREST), _SUREST)
