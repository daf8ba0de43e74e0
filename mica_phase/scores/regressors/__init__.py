"""The models of scores. All have one interface, and one conformance test."""

from .base import Average, Regressor
from .boosted import Boosted
from .low_rank import LowRank
from .neighbours import Neighbours

__all__ = ["REGRESSORS", "Regressor"]

REGRESSORS: dict[str, type[Regressor]] = {
    "low-rank": LowRank,
    "neighbours": Neighbours,
    "lightgbm": Boosted,
    "average": Average,
}
