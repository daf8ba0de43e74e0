"""A CPI stack: each kind of event costs a number of cycles that is never negative."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.json_arrays import Finite
from mica_phase.base.types import Floats, Integers
from mica_phase.schema.features import FEATURES, cause_of
from mica_phase.schema.records import CAUSES, CORE, MIXED, USUAL_COST

from ..dataset import Dataset
from ..reference_core import reference_core
from .base import TUNING_FOLDS, Model, segment_loss
from .constant import ConstantIpc

LEAST_CPI = 0.05  # no core comes near 20 instructions a cycle, and a logarithm needs a positive number
_PENALTIES = (0.03, 0.003, 0.3)  # the first is used when there are too few families to choose
_ROUNDS = 8  # of Gauss-Newton
_PLAIN_ROUNDS = 2  # until then, the errors say more about the start than about outliers
_ROBUST_FROM = 0.1  # log errors beyond this count linearly, not squared

_TINY = 1e-9  # keeps a divisor above 0


class _Stored(msgspec.Struct):
    base: Finite
    costs: dict[str, Finite]
    penalty: Finite


def robust_weights(log_errors: Floats) -> Floats:
    """Returns the weights that turn least squares into Huber's loss."""
    return 1 / np.maximum(abs(log_errors) / _ROBUST_FROM, 1)


@dataclass(frozen=True, eq=False)
class CpiStack(Model):
    """CPI = base + the sum of each feature times its cost. Only features with a cause have a cost."""

    feature_names: Sequence[str]
    base: float
    costs: Floats  # for each feature
    penalty: float  # how hard the costs were drawn towards the prior

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        folds = list(data.folds(TUNING_FOLDS))

        def loss(penalty: float) -> float:
            total = 0.0
            for train, test in folds:
                total += segment_loss(cls.fit_with(train, penalty).cpi(test.segment_features), test)
            return total

        return cls.fit_with(data, min(_PENALTIES, key=loss))

    def refit(self, data: Dataset) -> Self:
        return self.fit_with(data, self.penalty)

    @classmethod
    def fit_with(cls, data: Dataset, penalty: float) -> Self:
        """With few families, the costs stay near those of the reference core.

        A cost is measured in its feature's `plausible_cost`, which holds for a machine as fast as that core. Those of
        the core itself, of page faults and of what that core does not see are drawn towards that, and all others to 0.
        """
        core = reference_core(data.feature_names)
        expected = (core.cpi, "new_pages_rate") if data.includes_kernel else (core.cpi,)
        units = _plausible_costs(data.feature_names) * ConstantIpc.fit(data).cpi / core.usual_cpi
        is_expected = [
            name in expected or (name in FEATURES and FEATURES[name].is_always_costly) for name in data.feature_names
        ]
        return cls._fit_near(data, units * [False, *is_expected], units, penalty)

    def adapted_to(self, data: Dataset, penalty: float) -> Self:
        """Returns the stack of another machine. Its costs stay in proportion to these where `data` says little."""
        log_ratios = np.log(data.segment_cpi / self.cpi(data.segment_features))
        level = np.exp(log_ratios @ data.segment_weights)
        prior = level * np.array([self.base, *self.costs])
        return self._fit_near(data, prior, level * _plausible_costs(self.feature_names), penalty)

    @classmethod
    def _fit_near(cls, data: Dataset, prior: Floats, units: Floats, penalty: float) -> Self:
        """`prior` and `units` have the base, and then each feature's cost. One whose unit is 0 costs nothing."""
        terms = np.flatnonzero(units)
        design = (_with_ones(data.segment_features) * units)[:, terms]
        ridge = penalty / max(len(data.families), 1)
        costs = np.zeros(len(units))
        costs[terms] = _solve(design, data, prior[terms] / units[terms], ridge) * units[terms]
        return cls(data.feature_names, float(costs[0]), costs[1:], penalty)

    def log_slopes(self, features: Floats) -> Floats:
        """Returns how much each row's log CPI grows when the base, or a cost, grows by its plausible value."""
        return _with_ones(features) * _plausible_costs(self.feature_names) / self.cpi(features)[:, np.newaxis]

    def cpi(self, features: Floats) -> Floats:
        return np.maximum(self.base + features @ self.costs, LEAST_CPI)

    def predict(self, features: Floats, instructions: Integers) -> Floats:
        return self.cpi(features)

    def causes(self, features: Floats, cycles: Floats) -> dict[str, float]:
        """Returns each cause's share of the run, when each interval's `cycles` are shared out as this stack would."""
        weights = cycles / self.cpi(features)
        columns = dict(zip(self.feature_names, features.T, strict=True))
        totals = dict.fromkeys(CAUSES, 0.0)
        totals[CORE] = self.base * weights.sum()
        of_whole_cores = np.zeros(len(features))
        for name, cost in zip(self.feature_names, self.costs, strict=True):
            cause = cause_of(name)
            if cause == MIXED:
                of_whole_cores += cost * columns[name]
            elif cause:
                totals[cause] += cost * columns[name] @ weights
        if of_whole_cores.any():
            parts = reference_core(self.feature_names).parts
            core_cpi = np.maximum(sum(columns[name] for name in parts.values()), _TINY)
            for cause, name in parts.items():
                totals[cause] += (of_whole_cores * columns[name] / core_cpi) @ weights
        whole = max(sum(totals.values()), _TINY)
        return {cause: float(total / whole) for cause, total in totals.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "base": self.base,
            "costs": dict(zip(self.feature_names, self.costs.tolist(), strict=True)),
            "penalty": self.penalty,
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], feature_names: Sequence[str]) -> Self:
        stored = convert("its CPI stack", document, _Stored)
        if not stored.costs.keys() >= set(feature_names):
            raise ValueError("its CPI stack lacks a cost")
        costs = np.array([stored.costs[name] for name in feature_names])
        return cls(feature_names, stored.base, costs, stored.penalty)


def _plausible_costs(feature_names: Sequence[str]) -> Floats:
    """Returns that of the base, and then each feature's. It is 0 for one that has no cause, or is superseded."""
    superseded = reference_core(feature_names).superseded
    costs = (
        FEATURES[name].plausible_cost if cause_of(name) and name not in superseded else 0 for name in feature_names
    )
    return np.array([USUAL_COST, *costs])


def _with_ones(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def _solve(design: Floats, data: Dataset, prior: Floats, ridge: float) -> Floats:
    """Returns the non-negative x for which `design @ x` has the least log error against the segments' CPI.

    Each round of Gauss-Newton linearises the logarithm at the last prediction. `ridge` draws x towards `prior`.
    """
    from scipy.optimize import nnls  # slow to import, and predicting does not need it

    measured = data.segment_cpi
    usual_cpi = ConstantIpc.fit(data).cpi
    predicted = np.sqrt(measured * usual_cpi)  # a start that no single wild label can throw far off
    for round_number in range(_ROUNDS):
        errors = np.log(measured / predicted)
        weights = data.segment_weights
        if round_number >= _PLAIN_ROUNDS:
            weights = weights * robust_weights(errors)
        root_weights = np.sqrt(weights)
        jacobian = design * (root_weights / predicted)[:, None]
        # The Cholesky factor of the normal equations makes a small square problem with the same solution.
        triangle = np.linalg.cholesky(jacobian.T @ jacobian + ridge * np.eye(len(prior))).T
        target = np.linalg.solve(triangle.T, jacobian.T @ (root_weights * (1 + errors)) + ridge * prior)
        solution: Floats = nnls(triangle, target, maxiter=100 * len(prior))[0]
        predicted = np.maximum(design @ solution, LEAST_CPI)
    # The ridge biases the overall level; this takes that out again.
    errors = np.log(measured / predicted)
    bias = np.average(errors, weights=data.segment_weights * robust_weights(errors))
    return solution * float(np.exp(bias))
