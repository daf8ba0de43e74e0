"""Says in words how one behaviour differs from another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.schema.records import Column

from .vectors import coordinate

# A difference in coordinates below this is not mentioned.
_LEAST_NOTABLE_GAP = 0.06
# The most differences that are mentioned.
_MOST_MENTIONED = 3
# A difference in the instruction mix counts this many times, as other shares are of only some of the instructions.
_MIX_EMPHASIS = 2


@dataclass(frozen=True)
class _Wording:
    """How a difference in one column is put: `{more or less} ({figure}, against {the other number})`."""

    more: str
    less: str
    number_format: str
    figure: str  # with {} for the number
    topic: str = ""  # of the columns with one topic, only the most striking is mentioned
    complement: bool = False  # the number is 1 minus the column's share

    def phrase(self, value: float, other_value: float) -> str:
        if self.complement:
            value = max(1 - value, 0)
            other_value = max(1 - other_value, 0)
        direction = self.more if value > other_value else self.less
        figure = self.figure.format(format(value, self.number_format))
        return f"{direction} ({figure}, against {format(other_value, self.number_format)})"


def _mix(things: str, fewer: str = "fewer") -> _Wording:
    return _Wording(f"more {things}", f"{fewer} {things}", ".1%", "{} of instructions")


def _footprint(what: str) -> _Wording:
    return _Wording(f"more {what}", f"less {what}", ",.0f", "{} blocks an interval")


def _reuse(blocks: int) -> _Wording:
    figure = f"{{}} of loads beyond {blocks:,} blocks"
    return _Wording("worse locality", "better locality", ".1%", figure, topic="locality", complement=True)


def _parallelism(window: int) -> _Wording:
    return _Wording("more parallelism", "less parallelism", ".1f", f"ILP {{}} at window {window}", topic="parallelism")


# The columns that are worth a phrase. Differences in the others are never mentioned.
_WORDINGS = {
    "mix_load": _mix("loads"),
    "mix_store": _mix("stores"),
    "mix_control": _mix("branches"),
    "mix_float": _mix("floating point", fewer="less"),
    "mix_vector": _mix("vector work", fewer="less"),
    "mix_multiply": _mix("multiplications"),
    "mix_divide": _mix("divisions"),
    "mix_shift": _mix("shifts"),
    "mix_string": _mix("string instructions"),
    "mix_call": _mix("calls"),
    "mix_indirect": _mix("indirect branches"),
    "mix_atomic": _mix("atomic operations"),
    "ppm_gas_12": _Wording("harder branches", "easier branches", ".1%", "{} mispredicted"),
    "reg_dist_le_2": _Wording("tighter dependences", "looser dependences", ".0%", "{} within two instructions"),
    "stride_local_load_le_64": _Wording(
        "more scattered loads", "more regular loads", ".0%", "{} jump over 64 bytes", topic="locality", complement=True
    ),
    "footprint_data_blocks": _footprint("data"),
    "footprint_code_blocks": _footprint("code"),
    "footprint_new_pages": _Wording("more new memory", "less new memory", ",.0f", "{} pages an interval"),
    "reuse_lt_512": _reuse(512),
    "reuse_lt_16384": _reuse(16384),
    "ilp_32": _parallelism(32),
    "ilp_256": _parallelism(256),
}


def has_wording(column: Column) -> bool:
    """Returns whether `contrast` can mention this column."""
    return column.name in _WORDINGS


def contrast(values: Floats, other_values: Floats, columns: Sequence[Column]) -> tuple[str, ...]:
    """Returns how `values` differ from `other_values`, the most striking difference first.

    Each is a phrase such as `more loads (41.0% of instructions, against 12.3%)`.
    """
    gaps = {}
    for index, column in enumerate(columns):
        if has_wording(column):
            gap = _gap(values[index], other_values[index], column)
            if gap >= _LEAST_NOTABLE_GAP:  # a NaN, which a share of nothing gives, is not
                gaps[index] = gap

    phrase_of_topic: dict[str, str] = {}
    for index in sorted(gaps, key=lambda index: -gaps[index]):
        name = columns[index].name
        wording = _WORDINGS[name]
        phrase_of_topic.setdefault(wording.topic or name, wording.phrase(values[index], other_values[index]))
    return tuple(phrase_of_topic.values())[:_MOST_MENTIONED]


def _gap(value: float, other_value: float, column: Column) -> float:
    gap = float(np.ptp(coordinate(np.array([value, other_value]), column)))
    return gap * _MIX_EMPHASIS if column.is_share_of_instructions else gap
