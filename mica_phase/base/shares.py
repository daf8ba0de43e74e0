"""Sharing out an amount."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .types import Floats


def share_out(amount: float, weights: NDArray[Any], limits: NDArray[Any]) -> Floats:
    """Returns parts in proportion to `weights`. What is beyond a part's limit goes to those that have room."""
    is_full = np.zeros(len(weights), bool)
    while True:
        open_weight = weights[~is_full].sum() or 1
        parts: Floats = np.where(is_full, limits, (amount - limits[is_full].sum()) * weights / open_weight)
        if not (parts > limits).any():
            return parts
        is_full |= parts > limits
