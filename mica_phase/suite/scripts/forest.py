"""Clusters points, and fits a random forest to them."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier

points = np.random.RandomState(1).normal(size=(30_000, 30))
KMeans(20, n_init=1, max_iter=50, random_state=1).fit(points)
RandomForestClassifier(8, random_state=1).fit(points, points[:, 0] * points[:, 1] > 0)
