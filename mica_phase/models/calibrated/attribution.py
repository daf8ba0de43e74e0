"""Shares a run's predicted time out among the instructions of its code, and among causes.

Each term of the model's CPI stack, and each cost of the kernel, goes to the instructions that had its events. Where the
model's trees make an interval slower or faster than the stack does, the code that ran in it follows.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.schema import code_causes as causes
from mica_phase.schema import records
from mica_phase.schema.features import FEATURES
from mica_phase.store.code_rows import CodeRows
from mica_phase.store.features import feature_matrix
from mica_phase.store.spinning import without_spinning

from .code_evidence import CodeEvidence, has_evidence
from .kernel_terms import KERNEL_TERMS, kernel_terms_of
from .kinds.linear import CpiStack
from .model_file import MachineModel
from .prediction import estimate_run
from .reference_core import reference_core

_DATA = "data"  # cycles that have not been split by level yet
# A feature that names no finer cause has that of its cause in the stack.
_FINER_CAUSES = {
    records.CORE: causes.DEPENDENCES,
    records.BRANCHES: causes.BRANCHES,
    records.MEMORY: _DATA,
    records.SYSTEM: causes.KERNEL,
}
_TINY = 1e-30  # keeps a divisor above 0


@dataclass(frozen=True, eq=False)
class CodeTime:
    """The arrays have a value for each row of the code: its share of the run's time."""

    shares: Floats
    by_cause: dict[str, Floats]  # they add up to `shares`; empty if the profile has no stalls by instruction
    # By the CPI stack and the kernel's costs alone. Unlike the shares, these do not depend on what ran beside a row.
    stack_cycles: Floats | None = None


def attribute_time(code: CodeRows, name: str, model: MachineModel) -> CodeTime:
    """`model` must be suited to the profile. `name` is that of its machine."""
    profile = code.profile
    estimate = estimate_run(profile, name, model)
    instructions = profile.intervals["instructions"]
    if not has_evidence(code):
        cycles = without_spinning(profile, estimate.interval_user_cycles + estimate.interval_kernel_cycles)
        by_intervals = code.instructions_of(code.block_executions((cycles / instructions)[np.newaxis])[0])
        return CodeTime(by_intervals / by_intervals.sum(), by_cause={})

    ledger = _Ledger(code)
    features = feature_matrix(profile, model.stack.feature_names)
    _charge_stack(ledger, model.stack, instructions @ features)
    ledger.split_data_by_level()

    user_cycles = without_spinning(profile, estimate.interval_user_cycles)
    stack_cycles = model.stack.cpi(features) * instructions
    of_rows = ledger.total()
    ledger.rescale(user_cycles / stack_cycles, total=user_cycles.sum())
    rescaled = ledger.total()
    _charge_kernel(ledger, model, total=estimate.kernel_cycles)
    of_rows += ledger.total() - rescaled

    total = user_cycles.sum() + estimate.kernel_cycles
    by_cause = {cause: ledger.cycles[cause] / total for cause in causes.CODE_CAUSES}
    return CodeTime(np.sum(list(by_cause.values()), axis=0), by_cause, stack_cycles=of_rows)


class _Ledger:
    """The cycles of each row of the code so far, by cause."""

    def __init__(self, code: CodeRows) -> None:
        self.code = code
        self.evidence = CodeEvidence(code)
        self.cycles: dict[str, Floats] = defaultdict(lambda: np.zeros(len(code)))

    def total(self) -> Floats:
        """Returns each row's cycles, of all causes."""
        return sum(self.cycles.values(), np.zeros(len(self.code)))

    def charge(self, cause: str, cycles: float, weights: Floats | None = None) -> None:
        """Shares the cycles out by `weights`, or for want of any by what is usual for the cause."""
        if weights is None or not weights.any():
            weights = self._usual_weights(cause)
        if not weights.any():
            weights = self.code.instructions
        self.cycles[cause] += cycles * weights / weights.sum()

    def _usual_weights(self, cause: str) -> Floats:
        match cause:
            case causes.BRANCHES:
                return self.evidence.mispredictions
            case causes.FETCH:
                return self.evidence.code_misses
            case causes.KERNEL:
                return self.evidence.kernel_work
            case causes.DEPENDENCES:
                return self.evidence.dependences
            case _:
                return self.evidence.data_stalls()

    def charge_front_end(self, cycles: float) -> None:
        """A reference core does not tell mispredictions from misses of code."""
        mispredictions = self.evidence.mispredictions.sum()
        of_branches = mispredictions / (mispredictions + self.evidence.code_misses.sum() + _TINY)
        self.charge(causes.BRANCHES, cycles * of_branches)
        self.charge(causes.FETCH, cycles * (1 - of_branches))

    def charge_whole_core(self, core: str, cycles: float) -> None:
        whole = self.evidence.cycles(core).sum() + _TINY
        ideal = min(self.evidence.dependences.sum() / whole, 1)
        with_branches = min(max(self.evidence.cycles("cpi_wide_branches").sum() / whole, ideal), 1)
        self.charge(causes.DEPENDENCES, cycles * ideal)
        self.charge_front_end(cycles * (with_branches - ideal))
        self.charge(_DATA, cycles * (1 - with_branches), self.evidence.data_stalls(core))

    def split_data_by_level(self) -> None:
        """Moves each block's cycles to its accesses that missed. Without any, a small window has held it up."""
        of_rows = self.cycles.pop(_DATA, np.zeros(len(self.code)))
        misses = self.evidence.data_misses
        misses_in_block = self.code.block_sums(np.sum(list(misses.values()), axis=0))
        per_weight = self.code.block_sums(of_rows) / (misses_in_block + _TINY)
        for cause, weights in misses.items():
            self.cycles[cause] += per_weight * weights
        self.cycles[causes.DEPENDENCES] += np.where(misses_in_block > 0, 0, of_rows)

    def rescale(self, interval_factors: Floats, total: float) -> None:
        """Gives each row the mean factor of the intervals that it ran in. All rows together then have `total`."""
        weighted = self.code.instructions_of(self.code.block_executions(interval_factors[np.newaxis])[0])
        factors = weighted / np.maximum(self.code.instructions, 1)
        factors *= total / (sum(float(cycles @ factors) for cycles in self.cycles.values()) + _TINY)
        for cycles in self.cycles.values():
            cycles *= factors


def _charge_stack(ledger: _Ledger, stack: CpiStack, feature_totals: Floats) -> None:
    ledger.charge(causes.DEPENDENCES, stack.base * ledger.code.profile.instructions, ledger.code.instructions)
    front_end = reference_core(stack.feature_names).parts[records.BRANCHES]
    for name, cycles in zip(stack.feature_names, stack.costs * feature_totals, strict=True):
        feature = FEATURES[name]
        if cycles <= 0 or not feature.cause:
            continue
        if feature.cause == records.MIXED:
            ledger.charge_whole_core(name, cycles)
        elif name == front_end:
            ledger.charge_front_end(cycles)
        else:
            cause = feature.code_cause or _FINER_CAUSES[feature.cause]
            ledger.charge(cause, cycles, ledger.evidence.of_feature(name))


def _charge_kernel(ledger: _Ledger, model: MachineModel, total: float) -> None:
    terms = kernel_terms_of(ledger.code.profile)
    if model.time.kernel is None or terms is None:
        return
    seconds = terms.sum(axis=0) * model.time.kernel.costs
    counts = ledger.code.counts
    for name, share in zip(KERNEL_TERMS, seconds / seconds.sum(), strict=True):
        if share:
            ledger.charge(causes.KERNEL, total * share, counts[name])
