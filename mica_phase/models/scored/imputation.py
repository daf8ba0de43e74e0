"""Fills in the scores that a machine lacks, and finds out how wrong that is.

The machine *borrows* them from *donors*: the machines most like it that have those scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mica_phase.base.types import Floats, Integers, Mask

from .machine_facts import MachineFacts, cpu_words

# The kinds of donor, the best first. Users see these words, and model files store their positions.
SAME_CPU = "the same CPU"
SAME_MICROARCHITECTURE = "the same microarchitecture"
SIMILAR_SCORES = "the machines with the most similar scores"
DONOR_KINDS = (SAME_CPU, SAME_MICROARCHITECTURE, SIMILAR_SCORES)

_SIMILAR_GROUPS = 4  # of CPUs; so many are the donors where only the scores tell what is alike
_MOST_TRIALS = 200  # bounds the time that a large table takes
_LEAST_TRIALS = 3
_UNTESTED_ERROR = 0.3  # in log speed, where the table is too small for that many trials


@dataclass(frozen=True, eq=False)
class Imputed:
    """A table of scores without gaps."""

    log_speeds: Floats  # a row for each workload, in the table's units
    donor_kinds: tuple[str, ...]  # for each machine, the worst that it used; empty where it borrows nothing
    error: Floats  # for each machine, the root mean square over all its workloads


def impute(machines: Sequence[MachineFacts], log_speeds: Floats, judged: Mask | None = None) -> Imputed:
    """`log_speeds` has a row for each workload, and NaN for a gap. Every row and every column has some score.

    The errors and the kinds of donor are those of the workloads `judged`; by default, of all.
    """
    judged = np.ones(len(log_speeds), bool) if judged is None else judged
    imputer = _Imputer(machines, log_speeds)
    present = np.isfinite(log_speeds)
    filled = log_speeds.copy()
    donor_kinds = [""] * len(machines)
    variances = np.zeros(len(machines))
    for machine in np.flatnonzero(~present.all(axis=0)).tolist():
        known = present[:, machine]
        kinds = []
        for missing in _gaps_to_fill(present, machine):
            candidates = np.asarray(present[missing].all(axis=0))
            kind = imputer.best_kind(machine, candidates)
            borrowed = imputer.borrow(machine, known, candidates, kind)
            if borrowed is None:
                kind = SIMILAR_SCORES
                borrowed = _typical_scores(log_speeds, machine)
            filled[missing, machine] = borrowed[missing]
            if (missing & judged).any():
                kinds.append(kind)
                variances[machine] += imputer.error(machine, missing & judged, kind) ** 2 * missing[judged].mean()
        donor_kinds[machine] = max(kinds, key=DONOR_KINDS.index, default="")
    return Imputed(filled, tuple(donor_kinds), np.sqrt(variances))


def _gaps_to_fill(present: Mask, machine: int) -> list[Mask]:
    """Returns the workloads that the machine lacks: all together if some other machine has them all, else singly."""
    missing = ~present[:, machine]
    if present[missing].all(axis=0).any():
        return [missing]
    return [np.arange(len(missing)) == row for row in np.flatnonzero(missing)]


def _typical_scores(log_speeds: Floats, machine: int) -> Floats:
    """Returns the median machine's scores at this machine's level, for a machine that shares none with any donor."""
    typical: Floats = np.nanmedian(log_speeds, axis=1)
    differences = log_speeds[:, machine] - typical
    known = np.isfinite(log_speeds[:, machine])
    return typical + np.median(differences[known]) if known.any() else typical


def _codes(names: Sequence[str]) -> Integers:
    """Returns equal numbers for equal names. An empty name is unknown, and equals no other."""
    codes = np.unique(names, return_inverse=True)[1]
    return np.where([bool(name) for name in names], codes, -1 - np.arange(len(names)))


def _full_cpu_name(machine: MachineFacts) -> str:
    """Includes the microarchitecture, since a masked name such as `Intel Xeon @ 2.20GHz` stands for several."""
    return " ".join([*cpu_words(machine.cpu), machine.microarchitecture]) if machine.cpu else ""


class _Imputer:
    """Knows which machines are alike. Masks named `candidates` are of machines, and the others of workloads."""

    def __init__(self, machines: Sequence[MachineFacts], log_speeds: Floats) -> None:
        self._scores = log_speeds
        self._group = _codes([machine.group for machine in machines])
        self._cpu = _codes([_full_cpu_name(machine) for machine in machines])
        self._microarchitecture = _codes([machine.microarchitecture for machine in machines])
        self._architecture = _codes([machine.architecture or "?" for machine in machines])
        # What a donor of each kind has in common with the machine.
        self._shared = {
            SAME_CPU: self._cpu,
            SAME_MICROARCHITECTURE: self._microarchitecture,
            SIMILAR_SCORES: self._architecture,
        }
        # What a better donor would have in common with it.
        self._better = {
            SAME_CPU: self._group,
            SAME_MICROARCHITECTURE: self._cpu,
            SIMILAR_SCORES: self._microarchitecture,
        }
        self._errors: dict[tuple[bytes, str, int], float] = {}

    def best_kind(self, machine: int, candidates: Mask) -> str:
        for kind in (SAME_CPU, SAME_MICROARCHITECTURE):
            if len(self._donors(machine, candidates, kind)):
                return kind
        return SIMILAR_SCORES

    def borrow(self, machine: int, known: Mask, candidates: Mask, kind: str) -> Floats | None:
        """Returns the donors' mean scores, moved to the machine's level on the workloads `known`.

        Each group of CPUs has one vote. The result is None if no donor has any of those workloads.
        """
        donors = self._donors(machine, candidates, kind)
        if kind == SIMILAR_SCORES and not len(donors):
            donors = np.flatnonzero(candidates)
        differences = self._scores[known, machine, None] - self._scores[known][:, donors]
        is_comparable = np.isfinite(differences).any(axis=0)
        if not is_comparable.any():
            return None
        donors = donors[is_comparable]
        differences = differences[:, is_comparable]
        median = np.nanmedian if np.isnan(differences).any() else np.median  # the first is far slower
        offsets = median(differences, axis=0)
        group = np.unique(self._group[donors], return_inverse=True)[1]
        weights = 1 / np.bincount(group)[group]
        if kind == SIMILAR_SCORES:
            group_distances = np.bincount(group, np.nanstd(differences, axis=0) * weights)
            nearest_groups = np.argsort(group_distances, kind="stable")[:_SIMILAR_GROUPS]
            weights = np.where(np.isin(group, nearest_groups), weights, 0)
        borrowed: Floats = (self._scores[:, donors] + offsets) @ (weights / weights.sum())
        return borrowed

    def error(self, machine: int, missing: Mask, kind: str) -> float:
        """Returns the root mean square error of borrowing the scores `missing` from this kind of donor."""
        architecture = int(self._architecture[machine])
        key = (missing.tobytes(), kind, architecture)
        if key not in self._errors:
            self._errors[key] = self._error_in_trials(architecture, missing, kind)
        return self._errors[key]

    def _error_in_trials(self, architecture: int, missing: Mask, kind: str) -> float:
        """Machines that do have these scores borrow them in the same way, with all their better donors hidden."""
        has_scores = np.isfinite(self._scores[missing]).all(axis=0)
        first_of_each_group = np.unique(self._group[has_scores], return_index=True)[1]
        better = self._better[kind]
        squares = []
        squares_of_architecture = []
        for trial in np.flatnonzero(has_scores)[first_of_each_group][:_MOST_TRIALS]:
            candidates = has_scores & (better != better[trial]) & (self._group != self._group[trial])
            known = ~missing & np.isfinite(self._scores[:, trial])
            borrowed = self.borrow(trial, known, candidates, kind)
            if borrowed is None:
                continue
            square = np.mean((borrowed - self._scores[:, trial])[missing] ** 2)
            squares.append(square)
            if self._architecture[trial] == architecture:
                squares_of_architecture.append(square)
        for found in (squares_of_architecture, squares):
            if len(found) >= _LEAST_TRIALS:
                return float(np.sqrt(np.mean(found)))
        return _UNTESTED_ERROR

    def _donors(self, machine: int, candidates: Mask, kind: str) -> Integers:
        shared = self._shared[kind]
        return np.flatnonzero(candidates & (shared == shared[machine]))
