"""Nearest neighbours, without the time that importing scikit-learn takes."""

import numpy as np
from numpy.typing import NDArray

from .columns import Floats, Integers

_ROWS_AT_ONCE = 4096


def nearest(
    queries: Floats, points: Floats, count: int, forbidden: NDArray[np.bool_] | None = None
) -> tuple[Floats, Integers]:
    """For each query: the distances to its nearest points, and their indexes."""
    count = min(count, len(points))
    distances, indexes = np.empty((len(queries), count)), np.empty((len(queries), count), np.int64)
    lengths, doubled = (points**2).sum(axis=1).astype(np.float32), (-2 * points.T).astype(np.float32)
    for start in range(0, len(queries), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scores = queries[rows].astype(np.float32) @ doubled
        scores += lengths
        if forbidden is not None:
            scores[forbidden[rows]] = np.inf
        indexes[rows] = scores.argmin(axis=1)[:, None] if count == 1 else np.argpartition(scores, count - 1)[:, :count]
        squares = np.take_along_axis(scores, indexes[rows], axis=1) + (queries[rows] ** 2).sum(axis=1)[:, None]
        distances[rows] = np.sqrt(np.maximum(squares, 0))
    return distances, indexes
