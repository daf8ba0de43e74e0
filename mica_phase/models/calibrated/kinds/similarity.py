"""The similarity method of Hoste et al. (PACT 2006): a program is as fast as those that behave like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from mica_phase.base.damage import convert
from mica_phase.base.distances import nearest
from mica_phase.base.json_arrays import ANY_SIZE, Matrix, Vector, array_of, rounded
from mica_phase.base.types import Floats, Integers, Mask

from ..dataset import Dataset
from ..training_phases import PHASES_PER_PROGRAM, TrainingPhases
from .base import Model

_USUAL_NEIGHBOURS = 3
_NEIGHBOURS_TRIED = (_USUAL_NEIGHBOURS, 1, 6, 12)  # the first wins a tie
_KEPT_VARIANCE = 0.9  # by the principal components

# The genetic search is small, since it is repeated within every fold of a validation.
_POPULATION = 16
_GENERATIONS = 12
_MUTATION_RATE = 0.08  # of a child's weights


class _Stored(msgspec.Struct):
    centre: Vector
    projection: Matrix
    points: Matrix
    log_cpi: Vector
    count: int


def _mean_of_nearest(
    queries: Floats, points: Floats, log_cpi: Floats, count: int, forbidden: Mask | None = None
) -> Floats:
    """Returns the mean log CPI of each query's neighbours, weighted by the inverse of their distance."""
    neighbours = nearest(queries, points, count, forbidden)
    weights = 1 / np.clip(neighbours.distances, 1e-6, 1e12)  # neither infinite nor 0
    means: Floats = np.average(log_cpi[neighbours.indexes], axis=1, weights=weights)
    return means


def _unseen_family_error(points: Floats, phases: TrainingPhases, count: int) -> float:
    """Returns the mean error when each phase is predicted from those of the other families."""
    same_family = phases.family[:, None] == phases.family
    predicted = _mean_of_nearest(points, points, phases.log_cpi, count, forbidden=same_family)
    return float(abs(predicted - phases.log_cpi) @ phases.real_weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class Neighbours(Model):
    """The nearest training phases, with every feature standardised."""

    centre: Floats  # of the features' square roots
    projection: Floats  # from their deviations into the space of `points`
    points: Floats  # a row for each training phase
    log_cpi: Floats  # of each training phase
    count: int  # of the neighbours that are asked

    TAKES_ROOTS = True
    PHASES: ClassVar[int] = PHASES_PER_PROGRAM

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        phases = TrainingPhases.of(data, cls.PHASES)
        rotation = cls._rotation(phases)
        points = phases.standardised @ rotation
        return cls(
            centre=phases.scaling.centre,
            projection=rotation / phases.scaling.scale[:, None],
            points=points,
            log_cpi=phases.log_cpi,
            count=min(_NEIGHBOURS_TRIED, key=lambda count: _unseen_family_error(points, phases, count)),
        )

    @staticmethod
    def _rotation(phases: TrainingPhases) -> Floats:
        """Returns the matrix from standardised features into the space where distances are taken."""
        return np.eye(phases.features.shape[1])

    def predict(self, features: Floats, instructions: Integers) -> Floats:
        queries = (np.sqrt(features) - self.centre) @ self.projection
        return np.exp(_mean_of_nearest(queries, self.points, self.log_cpi, self.count))

    def to_json(self) -> dict[str, Any]:
        return {
            "centre": rounded(self.centre),
            "projection": rounded(self.projection),
            "points": rounded(self.points),
            "log_cpi": rounded(self.log_cpi),
            "count": self.count,
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], feature_names: Sequence[str]) -> Self:
        stored = convert("its model", document, _Stored)
        projection = array_of(stored.projection, len(feature_names), ANY_SIZE)
        points = array_of(stored.points, ANY_SIZE, projection.shape[1])
        return cls(
            centre=array_of(stored.centre, len(feature_names)),
            projection=projection,
            points=points,
            log_cpi=array_of(stored.log_cpi, len(points)),
            count=max(stored.count, 1),
        )


class PcaNeighbours(Neighbours):
    """Distances in principal components, each standardised, so that correlated features count once."""

    @staticmethod
    def _rotation(phases: TrainingPhases) -> Floats:
        weighted = phases.standardised * np.sqrt(phases.weights)[:, None]
        _, deviations, components = np.linalg.svd(weighted, full_matrices=False)
        deviations = np.maximum(deviations, 1e-9)
        variances = deviations**2
        kept = 1 + int(np.searchsorted(np.cumsum(variances), _KEPT_VARIANCE * variances.sum()))
        rotation: Floats = components[:kept].T / deviations[:kept]
        return rotation


class GeneticNeighbours(Neighbours):
    """A genetic algorithm weights the features by how well they then predict unseen families."""

    @staticmethod
    def _rotation(phases: TrainingPhases) -> Floats:
        random = np.random.default_rng(2006)
        shape = (_POPULATION, phases.features.shape[1])

        def random_weights() -> Floats:
            return random.random(shape) ** 3  # most are near 0, so a few features decide

        def errors_of(population: Floats) -> Floats:
            spaces = (phases.standardised * weights for weights in population)
            return np.array([_unseen_family_error(points, phases, _USUAL_NEIGHBOURS) for points in spaces])

        population = random_weights()
        errors = errors_of(population)
        for _ in range(_GENERATIONS):
            mothers, fathers = population[random.integers(_POPULATION, size=(2, _POPULATION))]
            children = np.where(random.random(shape) < 0.5, mothers, fathers)
            mutates = random.random(shape) < _MUTATION_RATE
            children = np.where(mutates, 2 * random_weights(), children)
            population = np.concatenate([population, children])
            errors = np.concatenate([errors, errors_of(children)])
            fittest = np.argsort(errors, kind="stable")[:_POPULATION]
            population = population[fittest]
            errors = errors[fittest]
        return np.diag(population[0])


class WholeProgramNeighbours(Neighbours):
    """One vector for each program, as in the paper."""

    PHASES = 1
    IS_NAIVE = True

    def predict(self, features: Floats, instructions: Integers) -> Floats:
        whole_run = np.average(features, axis=0, weights=instructions)[None]
        return np.repeat(super().predict(whole_run, instructions), len(features))
