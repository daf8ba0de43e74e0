"""What each instruction of a profiled run suffered. By these weights, the costs of a CPI stack are shared out."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.schema import code_causes as causes
from mica_phase.schema.analyses.kernel import EVENTS
from mica_phase.schema.analyses.stalls import CODE_MISS_DISTANCES, DATA_MISSES
from mica_phase.schema.features import FEATURES
from mica_phase.schema.records import Column
from mica_phase.store.code_rows import CodeRows

# In cycles, as in pintool/analyses/reference_cores.cpp. They only weigh one event against another.
_MISPREDICTION = 20  # with the wait for the branch's inputs
_CODE_MISSES = dict(zip(CODE_MISS_DISTANCES, (1, 3, 1, 15), strict=True))  # each adds to those before it
_NEW_CODE = 20
_PAGE_WALK = 60
_PREFETCH_GAIN = 8
# By the level that serves a miss: its latency, and the least reuse distance in blocks. The caches hold 32 KiB, 512 KiB
# and 32 MiB.
_LEVELS = {causes.L2: (10, 512), causes.L3: (46, 8192), causes.MEMORY: (296, 524288)}

_IDEAL_CYCLES = "sampled_cycles_wide_ideal"
_SAMPLED = "sampled_instructions"


def has_evidence(code: CodeRows) -> bool:
    """Whether the reference cores' cycles were kept by code."""
    return {"cpi_wide", "cpi_wide_ideal", "cpi_wide_branches"} <= _columns_of(code).keys()


def _columns_of(code: CodeRows) -> dict[str, Column]:
    """Returns the rates and shares whose counts are all kept by instruction."""
    return {
        column.name: column
        for column in code.profile.columns
        if column.denominator and not column.minus and all(name in code.counts for name in column.counts)
    }


class CodeEvidence:
    """Each of its arrays has a value for every row of `code`, of which `has_evidence` must hold."""

    def __init__(self, code: CodeRows) -> None:
        self._code = code
        self._counts = code.counts
        self._values = _Values(code)

    def of_feature(self, name: str) -> Floats | None:
        """Returns the feature's events or cycles, or None if its counts are not kept by instruction."""
        feature = FEATURES[name]
        # Those of two analyses multiply the rates of a whole stretch of code, which say nothing of one instruction.
        if len(feature.analyses) > 1 or not all(value in self._values for value in feature.inputs):
            return None
        weights: Floats = feature.compute(self._values) * self._code.instructions
        return weights

    def cycles(self, core: str) -> Floats:
        """Returns those of a reference core, by the name of its feature. Only the wide cores are kept by code."""
        cycles: Floats = self._values[core if core in self._values else "cpi_wide"] * self._code.instructions
        return cycles

    @cached_property
    def dependences(self) -> Floats:
        return self.cycles("cpi_wide_ideal")

    @cached_property
    def mispredictions(self) -> Floats:
        return _MISPREDICTION * (self._counts["mispredicted_conditional"] + self._counts["mispredicted_indirect"])

    @cached_property
    def code_misses(self) -> Floats:
        weights = _NEW_CODE * self._counts["missed_code_cold"]
        for distance, cycles in _CODE_MISSES.items():
            weights += cycles * self._counts[f"missed_code_ge_{distance}"]
        return weights

    def data_stalls(self, core: str = "cpi_wide") -> Floats:
        """Returns the cycles that a core takes more than one whose data never misses. Misses that overlap cost less."""
        return (self.cycles(core) - self.cycles("cpi_wide_branches")).clip(min=0)

    @cached_property
    def data_misses(self) -> dict[str, Floats]:
        """The misses times their latency, by the cause that they count for."""
        beyond = [self._weighted_misses(distance) for _, distance in _LEVELS.values()]
        beyond.append(np.zeros(len(self._code)))
        weights = {}
        for (cause, (latency, _)), (missed, missed_next) in zip(_LEVELS.items(), pairwise(beyond), strict=True):
            weights[cause] = latency * (missed - missed_next).clip(min=0)
        # The kernel has just cleared or filled a block that is new.
        new_blocks = sum(self._counts[f"missed_{kind}_cold"] for kind in DATA_MISSES) + self._counts["string_blocks"]
        weights[causes.L2] += _LEVELS[causes.L2][0] * new_blocks / _PREFETCH_GAIN
        weights[causes.TLB] = _PAGE_WALK * self._counts["page_walks"]
        return weights

    def _weighted_misses(self, distance: int) -> Floats:
        """Of a cache with so many blocks. A miss that a prefetcher foresees counts for less."""
        misses = self._counts[f"conflicts_in_{distance}"].copy()
        for kind in DATA_MISSES:
            gain = _PREFETCH_GAIN if kind.startswith("regular") else 1
            misses += self._counts[f"missed_{kind}_ge_{distance}"] / gain
        return misses

    @cached_property
    def kernel_work(self) -> Floats:
        weights = np.zeros(len(self._code))
        for name, event in EVENTS.items():
            weights += event.plausible_nanoseconds * self._counts[name]
        return weights


class _Values(Mapping[str, Floats]):
    """The characteristics of each row, as features take them. Each is made when it is asked for."""

    def __init__(self, code: CodeRows) -> None:
        self._code = code
        self._counts = code.counts
        self._columns = _columns_of(code)
        self._block_lengths = code.vectors.blocks["instructions"][code.block]
        self._sampled_in_block = code.block_sums(self._counts[_SAMPLED])
        self._usual_cpi = self._counts[_IDEAL_CYCLES].sum() / max(self._counts[_SAMPLED].sum(), 1)

    def __getitem__(self, name: str) -> Floats:
        column = self._columns[name]
        counted = self._counts[column.numerator]
        if column.sampled:
            # The cores time whole blocks. One made-up instruction gives a CPI to a block that was in no sample.
            cpi: Floats = (self._code.block_sums(counted) + self._usual_cpi) / (self._sampled_in_block + 1)
            return cpi
        if column.denominator == _SAMPLED:
            rate: Floats = counted / np.maximum(self._sampled_in_block / self._block_lengths, 1)
            return rate
        return counted / np.maximum(self._code.instructions, 1)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
