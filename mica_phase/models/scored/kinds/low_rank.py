"""A Gaussian process from a phase's features to its coefficient for each component.

Its kernel is exp(-distance), plus a constant 1 for the intercept. Far from all training phases only the intercept is
left, so an unfamiliar program gets about the speeds of the typical workload. There are two more terms:

- One is linear in the share of wide vectors. Machines differ so much in those that it must hold far from the data too.
- Applications have an intercept of their own, which a predicted program shares.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.distances import squared_distances
from mica_phase.base.json_arrays import ANY_SIZE, Finite, Matrix, Vector, array_of, rounded
from mica_phase.base.types import Floats

from ...common.scaling import StoredScaling
from ..dataset import TrainingSet
from ..feature_space import FeatureSpace
from ..run_phases import RunPhases
from .base import Regressor
from .components import Components, StoredComponents, decompose

_RANK = 16
_TUNING_RANK = 5  # tuning sees only the leading components
# Tuning starts at these two values, and is drawn back to them.
_USUAL_LENGTH_SCALE = 2  # in standard deviations of each feature
_USUAL_NOISE = 0.05
_LARGEST_LOG_CHANGE = 5  # from those
_TUNING_STEPS = 30
_FAMILY_NOISE = 0.5  # the part that relatives share, so that a large family counts less than its size
_WIDE_VECTORS = "mix_wide"
_WIDE_VECTORS_VARIANCE = 0.2
_APPLICATIONS_VARIANCE = 0.05  # a larger one would keep even a compressor from getting the scores of its like
_TINY = 1e-12  # keeps a divisor above 0


class _Stored(StoredComponents):
    relevance: Vector
    noise: Finite
    points: Matrix
    pulls: Matrix  # the dual coefficients
    level: Vector  # the intercepts
    traits: StoredScaling  # the feature space
    slopes: Matrix | None = None  # earlier releases stored none


class _Hyperparameters(NamedTuple):
    relevance: Floats  # each feature's factor in distances: the inverse of its length scale
    noise_level: float


@dataclass(frozen=True, eq=False, kw_only=True)
class LowRank(Regressor):
    space: FeatureSpace
    hyperparameters: _Hyperparameters
    points: Floats  # the training phases, times the relevance
    dual_coefficients: Floats  # a row for each of them, and a column for each component
    intercepts: Floats  # for each component
    slopes: Floats  # a row for each feature, and a column for each component
    components: Components

    @classmethod
    def fit(cls, data: TrainingSet) -> Self:
        space = data.feature_space()
        centres = np.array([run.weights @ space.points(run) for run in data.runs])
        _, coefficients, variances = decompose(data, _TUNING_RANK)
        tuned = _tune(centres, coefficients, _noise_covariance(data, variances))
        if data.is_application.any():
            # Benchmarks that nearly repeat each other make the noise look small. A program is never so like one.
            tuned = tuned._replace(noise_level=max(tuned.noise_level, _USUAL_NOISE))
        return cls._fit_with(data, space, tuned)

    def refit(self, data: TrainingSet) -> Self:
        return self._fit_with(data, self.space, self.hyperparameters)

    @classmethod
    def _fit_with(cls, data: TrainingSet, space: FeatureSpace, hyperparameters: _Hyperparameters) -> Self:
        """A workload's score is that of its phases together, so the kernel is averaged over them."""
        components, coefficients, variances = decompose(data, _RANK)
        points, shares = data.phase_points(space)
        linear_variances = _WIDE_VECTORS_VARIANCE * np.isin(data.runs[0].feature_names, _WIDE_VECTORS)
        centres = shares @ points
        points = points * hyperparameters.relevance
        noise = hyperparameters.noise_level * _noise_covariance(data, variances)
        covariance = shares @ _kernel(points, points) @ shares.T + 1 + noise
        covariance += (centres * linear_variances) @ centres.T
        covariance += _APPLICATIONS_VARIANCE * np.outer(data.is_application, data.is_application)
        by_workload = np.linalg.solve(covariance, coefficients)
        return cls(
            space=space,
            hyperparameters=hyperparameters,
            points=points,
            dual_coefficients=shares.T @ by_workload,
            intercepts=(1 + _APPLICATIONS_VARIANCE * data.is_application) @ by_workload,
            slopes=(centres * linear_variances).T @ by_workload,
            components=components,
        )

    def phase_log_speeds(self, run: RunPhases) -> Floats:
        points = self.space.points(run)
        of_neighbours = _kernel(points * self.hyperparameters.relevance, self.points) @ self.dual_coefficients
        return self.components.log_speeds(of_neighbours + points @ self.slopes + self.intercepts)

    def to_json(self) -> dict[str, Any]:
        return {
            "relevance": rounded(self.hyperparameters.relevance),
            "points": rounded(self.points),
            "pulls": rounded(self.dual_coefficients),
            "level": rounded(self.intercepts),
            "slopes": rounded(self.slopes),
            "noise": self.hyperparameters.noise_level,
            "traits": self.space.to_json(),
            **self.components.to_json(),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], feature_count: int, machine_count: int) -> Self:
        stored = convert("its model", document, _Stored)
        components = Components.from_stored(stored, machine_count)
        points = array_of(stored.points, ANY_SIZE, feature_count)
        slopes_shape = (feature_count, len(components.basis))
        return cls(
            space=FeatureSpace.from_stored(stored.traits, feature_count),
            hyperparameters=_Hyperparameters(array_of(stored.relevance, feature_count), stored.noise),
            points=points,
            dual_coefficients=array_of(stored.pulls, len(points), len(components.basis)),
            intercepts=array_of(stored.level, len(components.basis)),
            slopes=array_of(stored.slopes, *slopes_shape) if stored.slopes else np.zeros(slopes_shape),
            components=components,
        )


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(-np.sqrt(squared_distances(first, second)))


def _noise_covariance(data: TrainingSet, variances: Floats) -> Floats:
    """Returns the covariance of the workloads' noise, before the noise level is applied."""
    same_family = data.families[:, None] == data.families
    covariance: Floats = np.diag(variances) + np.where(same_family, _FAMILY_NOISE, 0)
    return covariance


def _tune(centres: Floats, targets: Floats, noise_covariance: Floats) -> _Hyperparameters:
    """Maximises the marginal likelihood of `targets`, with a log-normal prior on each hyperparameter.

    For speed, each workload is the one point `centres`. The unknowns are logarithms of changes from the usual values:
    one for each feature's weight in squared distances, and last one for the noise.
    """
    from scipy.optimize import minimize  # slow to import, and predicting does not need it

    workload_count, feature_count = centres.shape
    target_count = targets.shape[1]
    squares = (centres[:, None] - centres) ** 2 / (feature_count * _USUAL_LENGTH_SCALE**2)

    def loss_and_gradient(log_changes: Floats) -> tuple[float, Floats]:
        feature_weights = np.exp(log_changes[:-1])
        noise = _USUAL_NOISE * np.exp(log_changes[-1]) * noise_covariance
        distances = np.sqrt(squares @ feature_weights + _TINY)
        kernel = np.exp(-distances)
        covariance = kernel + 1 + noise
        inverse = np.linalg.inv(covariance)
        solved = inverse @ targets
        # Each target has a variance of its own, which is set to its most likely value.
        misfits = (targets * solved).sum(axis=0) + _TINY
        log_determinant = np.linalg.slogdet(covariance).logabsdet
        loss = workload_count * np.log(misfits).sum() + target_count * log_determinant + log_changes @ log_changes

        by_covariance = target_count * inverse - workload_count * (solved / misfits) @ solved.T
        by_feature = np.tensordot(by_covariance * -kernel / (2 * distances), squares) * feature_weights
        by_noise = (by_covariance * noise).sum()
        return loss, np.append(by_feature, by_noise) + 2 * log_changes

    log_changes = minimize(
        loss_and_gradient,
        np.zeros(feature_count + 1),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_LARGEST_LOG_CHANGE, _LARGEST_LOG_CHANGE)] * (feature_count + 1),
        options={"maxiter": _TUNING_STEPS},
    ).x
    return _Hyperparameters(
        relevance=np.sqrt(np.exp(log_changes[:-1]) / feature_count) / _USUAL_LENGTH_SCALE,
        noise_level=float(_USUAL_NOISE * np.exp(log_changes[-1])),
    )
