"""Decides which native thread is which thread of the profile, from what each of them did.

Neither ids nor the order of starting can tell: threads race to start, and often take their jobs from a queue.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats

MISFIT = np.inf  # the distance between two threads that cannot be the same

# Among twins, the order of creation is the best guess. It weighs less than any difference in what threads did.
_ORDER_WEIGHT = 1e-9
# A thread is told from another that also fits if it is this many times nearer. Differences below the least one may
# come from a lock or a barrier, and tell nothing.
_CLEARLY_NEARER = 4
_LEAST_DIFFERENCE = 0.001


class Matching(NamedTuple):
    native_of: dict[int, int]  # for each profiled thread that was found, its row among the distances
    twins: list[frozenset[int]]  # profiled threads that fit the same native ones


def about_as_near(distances: Floats, nearest: Floats) -> Floats:
    """Returns the distances, with MISFIT for those that are clearly larger than `nearest`."""
    return np.where(distances <= _CLEARLY_NEARER * nearest + _LEAST_DIFFERENCE, distances, MISFIT)


def match_nearest(distances: Floats) -> Matching:
    """As `match_threads`, but a native thread does not fit those that are clearly further than its best partner.

    That is not always its nearest: where one twin did a little more in the profile, both are nearest to the other.
    """
    best = distances.min(axis=1, keepdims=True)
    for profiled, native in match_threads(distances).native_of.items():
        best[native] = distances[native, profiled]
    return match_threads(about_as_near(distances, best))


def match_threads(distances: Floats) -> Matching:
    """Pairs threads up. `distances` has a row for each native thread, and a column for each profiled one.

    Threads that fit each other, directly or through others, form a group. A group is matched whole or not at all: if
    one native thread is missing from it or left over, any of the others may be taken for the wrong one.
    """
    from scipy.optimize import linear_sum_assignment  # here, since it is slow to load

    fits = np.isfinite(distances)
    native_of: dict[int, int] = {}
    twins = []
    for group in merge_overlapping(frozenset(np.flatnonzero(row).tolist()) for row in fits):
        profiled = np.array(sorted(group))
        native = np.flatnonzero(fits[:, profiled].any(axis=1))
        if len(native) != len(profiled):
            continue
        ranks = np.arange(len(native))
        costs = distances[np.ix_(native, profiled)] + _ORDER_WEIGHT * abs(ranks[:, np.newaxis] - ranks)
        try:
            rows, columns = linear_sum_assignment(costs)
        except ValueError:  # every pairing has a misfit
            continue
        native_of.update(zip(profiled[columns].tolist(), native[rows].tolist(), strict=True))
        if len(group) > 1:
            twins.append(group)
    return Matching(native_of, twins)


def merge_overlapping(groups: Iterable[frozenset[int]]) -> list[frozenset[int]]:
    """Returns the unions of the groups that share a member. Empty groups are dropped."""
    merged: list[frozenset[int]] = []
    for group in filter(None, groups):
        overlapping = [other for other in merged if other & group]
        merged = [other for other in merged if not other & group]
        merged.append(group.union(*overlapping))
    return merged
