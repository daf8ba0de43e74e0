"""The 90% range of a prediction, which is wider for the sorts of program that the model errs on most."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mica_phase.base.types import Floats

from ..common.ranges import conformal_half_width, student_half_width
from .reference_core import reference_core

# What makes a prediction less sure. Each is a share of the run's time.
KERNEL = "kernel"
MEMORY = "memory"
RISKS = (KERNEL, MEMORY)

_WIDE_FACTOR = 1.35  # a range that reaches further than this from its prediction gets a warning

_FAMILIES_FOR_CONFORMAL = 20  # with fewer, the 90% quantile would be little more than the largest error
_FAMILIES_FOR_RISKS = 40  # with fewer, only one or two programs would have much of each risk
_USUAL_RISK_WEIGHT = 2.0  # the prior: a run that is all one risk errs about twice as much as one with none
# The half width within which nine programs in ten keep their best time on another day, or another host of that CPU.
_DRIFT = 0.08


def risks_of(feature_names: Sequence[str], features: Floats, cycles: Floats, kernel_share: float) -> dict[str, float]:
    """`features` and `cycles` have a row for each interval. Waiting for memory is judged on the reference core."""
    columns = dict(zip(feature_names, features.T, strict=True))
    core = reference_core(feature_names)
    if not columns.keys() >= {core.cpi, core.memory}:
        return {KERNEL: kernel_share, MEMORY: 0.0}
    waiting = columns[core.memory] / np.maximum(columns[core.cpi], np.finfo(float).tiny)
    return {KERNEL: kernel_share, MEMORY: (1 - kernel_share) * float(np.average(waiting, weights=cycles))}


@dataclass(frozen=True)
class RangeModel:
    """In logarithms, the range's half width is the hypotenuse of its least one and of each risk times its term."""

    least_factor: float
    terms: Mapping[str, float]  # by risk; empty if all programs get one range

    @classmethod
    def fit(cls, log_errors: Floats, risks: Sequence[Mapping[str, float]], families: int) -> Self:
        """Takes the errors and risks of runs that the model had not seen, from so many families."""
        if families < _FAMILIES_FOR_CONFORMAL:
            return cls(math.exp(student_half_width(math.sqrt(np.mean(log_errors**2)), families)), {})
        if families < _FAMILIES_FOR_RISKS:
            return cls(math.exp(conformal_half_width(log_errors)), {})
        table = np.array([[of_run.get(name, 0.0) for name in RISKS] for of_run in risks])
        weights = _risk_weights(log_errors, table)
        half_width = conformal_half_width(log_errors / _relative_widths(table, weights))
        return cls(math.exp(half_width), dict(zip(RISKS, (half_width * weights).tolist(), strict=True)))

    def with_drift(self) -> Self:
        """Adds what errors cannot show if training and test ran on one host within hours."""
        return type(self)(math.exp(math.hypot(math.log(self.least_factor), _DRIFT)), self.terms)

    def widened_to(self, log_errors: Floats, risks: Sequence[Mapping[str, float]], families: int) -> Self:
        """Returns ranges of the same shape that also hold these errors, of another machine. They are never narrower."""
        half_widths = np.log([self.factor(of_run) for of_run in risks])
        needed = self.fit(log_errors / half_widths, [{} for _ in risks], families)
        scale = max(math.log(needed.least_factor), 1)
        return type(self)(self.least_factor**scale, {name: scale * term for name, term in self.terms.items()})

    def factor(self, risks: Mapping[str, float], unfamiliar_share: float = 0) -> float:
        """Returns the factor within which the truth lies of a prediction, nine times in ten."""
        of_risks = (term * risks.get(name, 0.0) for name, term in self.terms.items())
        # Nothing has measured the error far from the training data; twice the usual one is a guess.
        return math.exp(math.hypot(math.log(self.least_factor), *of_risks) * (1 + unfamiliar_share))

    def gravest_risk(self, risks: Mapping[str, float]) -> str | None:
        """Returns the risk that makes most of the range, if one does."""
        half_widths = {name: term * risks.get(name, 0.0) for name, term in self.terms.items()}
        gravest = max(half_widths, key=lambda name: half_widths[name], default=None)
        return gravest if gravest and half_widths[gravest] > math.log(self.least_factor) else None

    def risk_to_warn_of(self, risks: Mapping[str, float]) -> str | None:
        """Returns the gravest risk if the range is wide."""
        return self.gravest_risk(risks) if self.factor(risks) > _WIDE_FACTOR else None


def _relative_widths(risks: Floats, weights: Floats) -> Floats:
    widths: Floats = np.sqrt(1 + risks**2 @ weights**2)
    return widths


def _risk_weights(log_errors: Floats, risks: Floats) -> Floats:
    """Returns the likeliest weights, if the errors have a Laplace distribution, which allows for outliers."""
    from scipy.optimize import minimize  # slow to import, and predicting does not need it

    def negative_log_likelihood(log_ratios: Floats) -> float:
        widths = _relative_widths(risks, _USUAL_RISK_WEIGHT * np.exp(log_ratios))
        scale = np.mean(abs(log_errors) / widths) + np.finfo(float).tiny
        return float(np.log(scale * widths).sum() + log_ratios @ log_ratios / 2)

    weights: Floats = _USUAL_RISK_WEIGHT * np.exp(minimize(negative_log_likelihood, np.zeros(len(RISKS))).x)
    return weights
