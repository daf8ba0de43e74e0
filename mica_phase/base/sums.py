"""Sums by group."""

import numpy as np

from .types import Floats, Integers


def sums_by(groups: Integers, values: Floats | Integers, count: int = 0) -> Floats:
    """Returns the sum of the values in each group, for at least `count` groups. It has the type that NumPy's lacks."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
