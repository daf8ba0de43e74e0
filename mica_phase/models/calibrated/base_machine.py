"""Chooses among the kept measurements: the programs that a new machine should run, and the machine to start from."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mica_phase.base.types import Floats

from .dataset import REAL, SET_ASIDE, SYNTHETIC, Dataset, Example
from .kept_dataset import load_kept
from .kept_runs import kept_paths
from .kinds.linear import CpiStack
from .loading import MeasuredRuns
from .transfer import dissimilarity, shared_runs
from .validation import LEAST_FAMILIES

_PRIOR_INFORMATION = 0.03  # of each cost, where a run that it alone explains gives 1


def most_informative(data: Dataset, candidates: Collection[str], count: int) -> list[str]:
    """Returns the names of real programs, each of another family, that say most about a machine besides the kernels.

    It is a greedy I-optimal design: each choice most lowers the variance of a CPI stack's prediction for all programs.
    """
    stack = CpiStack.fit(data.with_role(REAL, SYNTHETIC))

    def information(example: Example) -> Floats:
        slopes = stack.log_slopes(example.segment_features)
        weights = example.segment_instructions / example.segment_instructions.sum()
        matrix: Floats = slopes.T @ (slopes * weights[:, np.newaxis])
        return matrix

    of_programs = {example: information(example) for example in data.with_role(REAL).examples}
    wanted = np.mean(list(of_programs.values()), axis=0)
    known = _PRIOR_INFORMATION * np.eye(len(wanted)) + sum(map(information, data.with_role(SYNTHETIC).examples))
    left = [example for example in of_programs if example.name in candidates]
    chosen: list[str] = []
    while left and len(chosen) < count:
        variances = [np.trace(np.linalg.solve(known + of_programs[example], wanted)) for example in left]
        best = left[int(np.argmin(variances))]
        chosen.append(best.name)
        known = known + of_programs[best]
        left = [example for example in left if example.family != best.family]
    return chosen


def with_base(measured: MeasuredRuns) -> MeasuredRuns:
    """Gives runs of the suite the kept machine that is most like theirs as a base, if one shares enough of them."""

    def can_be_base(kept: MeasuredRuns) -> bool:
        shared, _ = shared_runs(measured.dataset, kept.dataset)
        return kept.inputs.isa == measured.inputs.isa and len(shared.families) >= LEAST_FAMILIES

    candidates = [kept for kept in map(load_kept, kept_paths().values()) if can_be_base(kept)]
    if not candidates:
        return measured
    return _based_on(measured, min(candidates, key=lambda kept: dissimilarity(measured.dataset, kept.dataset)))


def _based_on(measured: MeasuredRuns, base: MeasuredRuns) -> MeasuredRuns:
    """The base loses the families that either machine sets aside, and both lose the features that one lacks."""
    names = tuple(name for name in base.dataset.feature_names if name in measured.dataset.feature_names)
    set_aside = {example.family for example in measured.dataset.with_role(SET_ASIDE).examples}
    training = base.dataset.with_role(REAL, SYNTHETIC).without_families(set_aside)
    return replace(
        measured,
        dataset=replace(measured.dataset.with_features(names), base=training.with_features(names)),
        inputs=replace(measured.inputs, feature_names=names),
        base_machine=base.machine,
    )
