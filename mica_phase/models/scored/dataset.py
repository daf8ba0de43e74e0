"""Scored workloads with their profiles: as they were given, and as models are fitted to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats, Integers, Mask

from ..common.folds import family_folds
from .feature_space import FeatureSpace, workload_weights
from .imputation import Imputed, impute
from .machine_facts import MachineFacts
from .run_phases import RunPhases

MOST_FOLDS = 25  # up to so many families, each is left out on its own


class PhasePoints(NamedTuple):
    points: Floats  # a row for each phase of each workload
    shares: Floats  # a row for each workload: the share of its time in each of those phases


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    """What a model is fitted to. The tables have a row for each workload, and a column for each machine."""

    runs: tuple[RunPhases, ...]
    families: Integers  # of each workload, numbered from 0 up
    log_speeds: Floats  # without gaps
    is_real: Mask  # the other scores are borrowed
    imputation_error: Floats  # of each machine
    is_application: Mask  # of each workload; see ScoredWorkloads

    @property
    def family_count(self) -> int:
        return int(self.families.max()) + 1

    @cached_property
    def weights(self) -> Floats:
        """Each workload's weight. They sum to 1, and any applications have half of that."""
        weights = workload_weights(self.families)
        of_applications = np.where(self.is_application, weights, 0)
        if of_applications.any() and not self.is_application.all():
            of_others = weights - of_applications
            weights = (of_applications / of_applications.sum() + of_others / of_others.sum()) / 2
        return weights

    @property
    def typical_log_speeds(self) -> Floats:
        """The rows that tell what a program is like of which nothing is known: the applications, or else all."""
        return self.log_speeds[self.is_application] if self.is_application.any() else self.log_speeds

    def feature_space(self) -> FeatureSpace:
        return FeatureSpace.fit(self.runs, self.families)

    def phase_points(self, space: FeatureSpace) -> PhasePoints:
        points = np.concatenate([space.points(run) for run in self.runs])
        weights = np.concatenate([run.weights for run in self.runs])
        is_of_workload = np.arange(len(self.runs))[:, None] == self.phase_workloads
        return PhasePoints(points, np.where(is_of_workload, weights, 0))

    @cached_property
    def phase_workloads(self) -> Integers:
        """For each phase of each workload, the workload's row."""
        return np.repeat(np.arange(len(self.runs)), [len(run.weights) for run in self.runs])

    def folds(self, most: int) -> Iterator[tuple["TrainingSet", Integers]]:
        """Yields a set to train on, with the rows of this one to test on. They share no family."""
        for fold in family_folds(self.families.tolist(), most):
            train = replace(
                self,
                runs=tuple(self.runs[row] for row in fold.train),
                families=_numbered(self.families[fold.train]),
                log_speeds=self.log_speeds[fold.train],
                is_real=self.is_real[fold.train],
                is_application=self.is_application[fold.train],
            )
            yield train, fold.test


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredWorkloads:
    """A table of scores as it was given, with the run of each workload."""

    machines: tuple[MachineFacts, ...]
    names: tuple[str, ...]
    families: tuple[str, ...]
    runs: tuple[RunPhases, ...]
    log_speeds: Floats  # a row for each workload, in the table's units; NaN where there is no score
    # The names of the applications, in a table that has small benchmarks too. A program is taken to be like them.
    applications: frozenset[str] = frozenset()

    @cached_property
    def is_application(self) -> Mask:
        return np.array([name in self.applications for name in self.names])

    @cached_property
    def imputed(self) -> Imputed:
        # The errors on applications show what borrowing the other scores costs, so that is not added to them.
        return impute(self.machines, self.log_speeds, self.is_application if self.is_application.any() else None)

    def training_set(self) -> TrainingSet:
        log_speeds = self.imputed.log_speeds
        return TrainingSet(
            runs=self.runs,
            families=_numbered(self.families),
            log_speeds=log_speeds - np.median(log_speeds, axis=1, keepdims=True),
            is_real=np.isfinite(self.log_speeds),
            imputation_error=self.imputed.error,
            is_application=self.is_application,
        )

    def folds(self) -> Iterator[tuple["ScoredWorkloads", Integers]]:
        """As `TrainingSet.folds`, but the left-out scores cannot leak into the training set through imputation."""
        for fold in family_folds(self.families, MOST_FOLDS):
            train = replace(
                self,
                names=tuple(self.names[row] for row in fold.train),
                families=tuple(self.families[row] for row in fold.train),
                runs=tuple(self.runs[row] for row in fold.train),
                log_speeds=self.log_speeds[fold.train],
            )
            yield train, fold.test


def _numbered(families: Sequence[str] | Integers) -> Integers:
    return np.unique(np.array(families), return_inverse=True)[1]
