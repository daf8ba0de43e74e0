"""How much each feature matters to a fitted model."""

import numpy as np

from mica_phase.base.types import Floats

from .dataset import Dataset
from .kinds.base import Model

_SAMPLES = 301  # of the segments; each is predicted once for every feature


def importances(model: Model, data: Dataset) -> Floats:
    """Returns, for each feature, how far the predictions of `data` move when the feature takes its median.

    That is the mean absolute change in the logarithm of CPI. Features that go together share their importance.
    """
    # Evenly spaced by weight, so that every sample counts the same.
    places = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    features = data.segment_features[np.searchsorted(np.cumsum(data.segment_weights), places)]
    instructions = np.ones(_SAMPLES, np.int64)
    cpi = model.predict(features, instructions)
    changes = []
    for column, median in enumerate(np.median(features, axis=0)):
        changed = features.copy()
        changed[:, column] = median
        changes.append(abs(np.log(model.predict(changed, instructions) / cpi)).mean())
    return np.array(changes)
