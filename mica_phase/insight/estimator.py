"""The clustering of `phases` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from mica_phase.base.types import Floats, Integers
from mica_phase.models.common.phases import cluster
from mica_phase.models.common.weights import instruction_weights


class PhaseClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters intervals into phases, as `phases` does, but by coordinates of your choice.

    Unless `n_clusters` is given, clusters that are less than 0.25 apart become one, so scale the coordinates.

    Parameters
    ----------
    n_clusters : int, optional
        The number of phases. By default it is chosen.
    max_clusters : int, default 30
        The most phases to choose.

    Attributes
    ----------
    labels_ : ndarray of shape (n_intervals,)
        Each interval's phase. Phases are numbered in the order in which they first appear.
    representatives_ : ndarray of shape (n_phases,)
        For each phase, the row of the interval that stands for it.
    weights_ : ndarray of shape (n_phases,)
        Each phase's share of the instructions.
    """

    labels_: Integers
    representatives_: Integers
    weights_: Floats

    def __init__(self, n_clusters: int | None = None, max_clusters: int = 30) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters

    def fit(self, X: Any, y: None = None, instructions: Any = None) -> Self:
        """Finds the phases.

        Parameters
        ----------
        X : array-like of shape (n_intervals, n_features)
            The intervals' coordinates, in the order of time.
        y : None
            Ignored. scikit-learn passes it to every estimator.
        instructions : array-like of shape (n_intervals,), optional
            Each interval's length, which is its weight. By default all are equal.

        Returns
        -------
        PhaseClustering
            This estimator, fitted.
        """
        if self.max_clusters < 1 or (self.n_clusters is not None and self.n_clusters < 1):
            raise ValueError("n_clusters and max_clusters must be at least 1")
        points = validate_data(self, X, dtype=np.float64)
        weights = instruction_weights(instructions, len(points))
        clustering = cluster(points, weights, self.max_clusters, self.n_clusters)
        self.labels_ = clustering.labels
        self.representatives_ = clustering.representatives
        self.weights_ = np.bincount(self.labels_, weights) / weights.sum()
        return self
