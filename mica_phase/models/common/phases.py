"""Groups intervals into phases by k-means. The same points always give the same phases."""

from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from mica_phase.base.distances import nearest
from mica_phase.base.types import Floats, Integers

# These two bound the time that a long run takes: k-means sees a sample, in its leading principal components.
_MOST_ROWS_FITTED = 4000
_MOST_DIMENSIONS = 24
_COUNTS_TRIED = (*range(1, 13), 14, 16, 18, 21, 25, 30, 40, 50, 70, 100)  # among many phases, one more matters little
_RESTARTS = 5  # of k-means, so that an unlucky start does not decide the number of phases
_NEGLIGIBLE_DISTANCE = 0.08  # intervals this close are as good as alike
_LEAST_GAIN = 0.06  # each further phase must remove this share of the variance that is left
# A steady loop still varies, as intervals cut it at different places. Phases that are closer than this are one.
_LEAST_PHASE_DISTANCE = 0.25
# A phase with less than both of these shares of a run is not worth simulating, and joins its nearest.
_LEAST_WEIGHT = 0.005
_LEAST_COST = 0.01

# An interval is a transition if its neighbours are this far apart, and it lies well between them.
_LEAST_JUMP = 0.5
_LEAST_STEP_SHARE = 0.1  # of that jump, to each of the neighbours
_MOST_IN_TRANSITION = 0.15  # of the run; if there are more, they are a behaviour in their own right


class Clustering(NamedTuple):
    labels: Integers  # each interval's phase, numbered in order of appearance
    representatives: Integers  # for each phase, the interval that is most typical of it


def cluster(
    points: Floats, weights: Floats, most: int, count: int | None = None, costs: Floats | None = None
) -> Clustering:
    """Finds the phases of a run whose intervals are `points`, in order of time.

    There are `count` phases if that is given, and otherwise as many as pay, up to `most`. `costs` are the
    intervals' cycles, if those are known.
    """
    with threadpool_limits(1):  # sums in another order could break a tie another way
        fitted = _rows_to_fit(points, weights)
        points = _principal_components(points, weights, fitted)
        if count and count > len(fitted):
            fitted = np.arange(len(points))
        most = min(count or most, _distinct_rows(points[fitted], decimals=5))
        counts = [most] if count else sorted({min(tried, most) for tried in _COUNTS_TRIED})
        centres = _best_centres(points[fitted], weights[fitted], counts)
        labels = _numbered_by_appearance(nearest(points, centres, 1).indexes[:, 0])
        if not count:
            labels = _without_needless_phases(labels, points, weights, weights if costs is None else costs)
    representatives = []
    for phase in range(labels.max() + 1):
        rows = np.flatnonzero(labels == phase)
        representatives.append(rows[_most_central(points[rows], weights[rows])])
    return Clustering(labels, np.array(representatives))


def group_alike(features: Floats, weights: Floats, most: int, restarts: int) -> Integers:
    """Returns each row's group, from 0 up. Models use it to sum up a training program in at most `most` phases."""
    points = np.sqrt(features)  # keeps rare events visible without letting the rarest rule
    count = min(most, _distinct_rows(points, decimals=4))
    if count == 1:
        return np.zeros(len(points), np.int64)
    labels = _k_means(points, weights, count, restarts).labels_
    return np.unique(labels, return_inverse=True)[1]


def _k_means(points: Floats, weights: Floats, count: int, restarts: int) -> Any:
    from sklearn.cluster import KMeans  # slow to import, and predicting does not need it

    return KMeans(count, n_init=restarts, random_state=0).fit(points, sample_weight=weights)


def _distinct_rows(points: Floats, decimals: int) -> int:
    """k-means cannot make more clusters than this."""
    return len(np.unique(points.round(decimals), axis=0))


def _rows_to_fit(points: Floats, weights: Floats) -> Integers:
    """Leaves out the intervals in which one phase gives way to the next, since each would become a phase."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    shorter_step, longer_step = np.sort([steps[:-1], steps[1:]], axis=0)
    jump = np.linalg.norm(points[2:] - points[:-2], axis=1)
    is_transition = np.zeros(len(points), bool)
    is_transition[1:-1] = (jump > _LEAST_JUMP) & (longer_step < jump) & (shorter_step > _LEAST_STEP_SHARE * jump)
    if weights[is_transition].sum() > _MOST_IN_TRANSITION * weights.sum():
        rows = np.arange(len(points))
    else:
        rows = np.flatnonzero(~is_transition)
    if len(rows) > _MOST_ROWS_FITTED:
        return np.random.RandomState(0).choice(rows, _MOST_ROWS_FITTED, replace=False)
    return rows


def _principal_components(points: Floats, weights: Floats, fitted: Integers) -> Floats:
    """Returns all points in the leading principal components of the rows `fitted`."""
    centred = points - np.average(points[fitted], axis=0, weights=weights[fitted])
    axes = np.linalg.svd(centred[fitted], full_matrices=False).Vh[:_MOST_DIMENSIONS]
    projected: Floats = centred @ axes.T
    return projected


def _best_centres(points: Floats, weights: Floats, counts: list[int]) -> Floats:
    """Returns the centres for the count at which variance and the number of phases together cost least."""

    def cost(variance: float, count: int) -> float:
        return float(np.log(variance + _NEGLIGIBLE_DISTANCE**2) + _LEAST_GAIN * count)

    best_centres = points[:1]
    least_cost = np.inf
    for count in counts:
        if cost(0, count) >= least_cost:  # not even a perfect fit would win
            break
        fitted = _k_means(points, weights / weights.sum(), count, _RESTARTS)
        if cost(fitted.inertia_, count) < least_cost:
            best_centres = fitted.cluster_centers_
            least_cost = cost(fitted.inertia_, count)
    return best_centres


def _without_needless_phases(labels: Integers, points: Floats, weights: Floats, costs: Floats) -> Integers:
    """Merges each phase that is tiny, or much like another, with its nearest. The closest two go first."""
    while labels.max() > 0:
        members = labels == np.arange(labels.max() + 1)[:, np.newaxis]
        phase_weights = members @ weights
        centres = (members * weights) @ points / phase_weights[:, np.newaxis]
        distances = np.linalg.norm(centres[:, np.newaxis] - centres, axis=2)
        is_tiny = (phase_weights < _LEAST_WEIGHT * weights.sum()) & (members @ costs < _LEAST_COST * costs.sum())
        distances[(distances >= _LEAST_PHASE_DISTANCE) & ~is_tiny[:, np.newaxis]] = np.inf
        np.fill_diagonal(distances, np.inf)
        if np.isinf(distances).all():
            break
        merged, kept = np.unravel_index(distances.argmin(), distances.shape)
        labels = _numbered_by_appearance(np.where(labels == merged, kept, labels))
    return labels


def _numbered_by_appearance(labels: Integers) -> Integers:
    _, first_rows, numbers = np.unique(labels, return_index=True, return_inverse=True)
    ranks = np.argsort(np.argsort(first_rows))
    return ranks[numbers]


def _most_central(points: Floats, weights: Floats) -> int:
    """Returns the row nearest to the mean. A short interval, such as a thread's last, is taken only if all are."""
    centre = np.average(points, axis=0, weights=weights)
    distances = np.linalg.norm(points - centre, axis=1).round(9)  # so that rounding errors break no tie
    is_long = weights >= weights.max() / 2
    return int(np.where(is_long, distances, np.inf).argmin())
