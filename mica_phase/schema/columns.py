"""The columns of all analyses together, and how their values merge over intervals."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from .analyses import REGISTRY
from .records import INCREMENT_PREFIX, Column
from .settings import Settings

if TYPE_CHECKING:
    from mica_phase.base.types import Floats, Integers

# The counts that do not add up over intervals.
NOT_ADDITIVE = tuple(count for analysis in REGISTRY.values() for count in analysis.not_additive)

# The pipeline counts these itself, in every interval and whatever the analyses. They belong to no column.
_PIPELINE_COUNTS = ("rep_iterations", "skipped_rep_iterations")


def columns_for(settings: Settings) -> list[Column]:
    """Returns the columns that a profile with these settings has, in the order of its tables."""
    columns: list[Column] = []
    for analysis in REGISTRY.values():
        if analysis.name in settings.analyses:
            columns += analysis.columns(settings)
    return sorted(columns, key=lambda column: column.section)


def exact_counts(settings: Settings) -> set[str]:
    """Returns the names of the counts that a sampled run need not estimate, since it has them for every interval."""
    names = set(_PIPELINE_COUNTS)
    for analysis in REGISTRY.values():
        names.update(analysis.exact_counts(settings))
    return names


def merge_counts(counts: Mapping[str, "Integers"]) -> dict[str, int]:
    """Returns the whole-run value of each count: its sum, or the sum of its increments where it has those."""
    totals = {}
    for name, values in counts.items():
        additive = counts.get(INCREMENT_PREFIX + name, values)
        totals[name] = int(additive.sum())
    return totals


def group_means(values: "Floats", instructions: "Integers", groups: "Integers", per_cycle: bool = False) -> "Floats":
    """Returns the mean of `values` in each group of intervals, weighted by instructions and leaving out NaN.

    Of a rate `per_cycle` it is the cycles that add up, so the mean is harmonic, and leaves out zeros too.
    """
    import numpy as np  # here, so that a run need not load it to start

    known = np.isfinite(values)
    if per_cycle:
        known &= values > 0
    with np.errstate(all="ignore"):  # a group with no known value gets NaN
        amounts = instructions / values if per_cycle else instructions * values
        totals = np.bincount(groups, np.where(known, amounts, 0))
        weights = np.bincount(groups, np.where(known, instructions, 0))
        means: Floats = totals / weights
        return 1 / means if per_cycle else means
