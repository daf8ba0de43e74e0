"""Gives each interval of a profile its phase."""

from typing import NamedTuple

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats, Integers
from mica_phase.models.common.phases import cluster
from mica_phase.schema.analyses.stalls import REFERENCE_CPI
from mica_phase.schema.records import Column
from mica_phase.store.profile import Profile, with_guesses

from . import BASES
from .code import ExecutedCode
from .vectors import analysis_weights, coordinate, method_columns

# The most phases that can be asked for.
_MOST_PHASES = 100
# By default there is at most one phase for this many intervals, so that the representatives are a small part of a run.
_INTERVALS_PER_PHASE = 10
# But even a short run may have this many phases,
_LOWEST_DEFAULT_LIMIT = 4
# and even a long one no more than this many.
_HIGHEST_DEFAULT_LIMIT = 30

# A share counts in full where the events that it is a share of come at least this often per instruction.
_COMMON_EVENT_RATE = 0.1
# The factor on an interval's relative cost. It is large, as cost is what a representative must get right.
_COST_WEIGHT = 2.0
# The factor on the block vectors, where they are used beside the characteristics.
_CODE_WEIGHT = 0.25
# The cycles of one event of each kind that the reference cores leave out.
_UNMODELLED_CYCLES = {
    "footprint_new_pages": 7000,
    "trait_syscall": 500,
    "new_code_blocks": 100,
}
# The instructions that the reference cores must run in an interval for its CPI to count in full: 16 samples.
_ENOUGH_SIMULATED = 8192
# Keeps weights and divisors above zero.
_TINY = 1e-9


class Labelling(NamedTuple):
    labels: Integers  # each interval's phase
    representatives: Integers  # for each phase, the row of the interval that stands for it
    by: str  # what the intervals were compared by, which may be less than was asked for


def label_intervals(
    profile: Profile, *, by: str = "both", count: int | None = None, max_count: int | None = None
) -> Labelling:
    """Clusters a profile's intervals. The arguments are those of `phases`."""
    if by not in BASES:
        raise MicaPhaseError(f"phases cannot be found by {by!r}; choose from {', '.join(BASES)}")
    for number in (count, max_count):
        if number is not None and not 1 <= number <= _MOST_PHASES:
            raise MicaPhaseError(f"the number of phases must be from 1 to {_MOST_PHASES}")
    if not profile.instructions:
        raise MicaPhaseError(f"{profile.path} has no finished interval; profile again")
    if not profile.has_blocks:
        if by == "blocks":
            raise MicaPhaseError(f"{profile.path} has no block vectors, as after an import; use --by characteristics")
        by = "characteristics"

    if max_count is None:
        max_count = min(max(len(profile) // _INTERVALS_PER_PHASE, _LOWEST_DEFAULT_LIMIT), _HIGHEST_DEFAULT_LIMIT)
    weights = np.maximum(profile.intervals["instructions"], _TINY)
    cycles = weights * _cycles_per_instruction(profile) if REFERENCE_CPI in with_guesses(profile) else None
    clustering = cluster(_points(profile, by), weights, max_count, count, cycles)
    return Labelling(clustering.labels, clustering.representatives, by)


def _points(profile: Profile, by: str) -> Floats:
    """Returns the coordinates that are clustered, with a row for each interval."""
    parts = []
    if by != "blocks":
        parts += _characteristic_coordinates(profile)
    if by != "characteristics":
        code_coordinates = ExecutedCode(profile).coordinates()
        parts.append(code_coordinates * _CODE_WEIGHT if parts else code_coordinates)
    if not parts:  # nothing tells the intervals apart
        return np.zeros((len(profile), 1))
    return np.column_stack(parts)


def _characteristic_coordinates(profile: Profile) -> list[Floats]:
    """Returns the intervals' coordinate for each characteristic, and for their cost if that is known."""
    instructions = np.maximum(profile.intervals["instructions"], 1)
    columns = method_columns(profile)
    parts = []
    for column, weight in zip(columns, analysis_weights(columns), strict=True):
        values = coordinate(with_guesses(profile)[column.name], column)
        reliability = _reliability(profile, column, instructions)
        mean = np.average(values, weights=reliability * instructions + _TINY)
        parts.append(weight * np.sqrt(reliability) * (values - mean))
    if REFERENCE_CPI in with_guesses(profile):
        cost = _cycles_per_instruction(profile)
        mean_cost = np.average(cost, weights=instructions)
        parts.append(_COST_WEIGHT * cost / max(mean_cost, _TINY))
    return parts


def _reliability(profile: Profile, column: Column, instructions: Integers) -> Floats:
    """Returns how much a column counts in each interval, from 0 to 1.

    A share of a handful of loads swings wildly, and matters little.
    """
    if column.denominator is None or not column.is_share:
        return np.ones(len(profile))
    event_rate = profile.counts[column.denominator] / instructions
    return np.minimum(event_rate / _COMMON_EVENT_RATE, 1)


def _cycles_per_instruction(profile: Profile) -> Floats:
    """Returns each interval's CPI on the medium reference core, plus the costs that this core leaves out."""
    instructions = profile.intervals["instructions"]
    events = {**profile.counts, **with_guesses(profile)}
    unmodelled = sum(cycles * events[name] for name, cycles in _UNMODELLED_CYCLES.items() if name in events)
    return _steadied_cpi(profile, instructions) + unmodelled / instructions


def _steadied_cpi(profile: Profile, instructions: Integers) -> Floats:
    """A short interval's CPI rests on a few samples. It is drawn towards the mean, or chance would make phases."""
    cpi = with_guesses(profile)[REFERENCE_CPI]
    reliability = min(float(np.median(profile.counts["sampled_instructions"])) / _ENOUGH_SIMULATED, 1)
    return reliability * cpi + (1 - reliability) * float(np.average(cpi, weights=instructions))
