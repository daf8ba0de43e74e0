"""The instruction mix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mica_phase.schema.records import (
    BRANCHES,
    CORE,
    LAST_PLACE,
    SYSTEM,
    USUAL_COST,
    Analysis,
    Column,
    ColumnSettings,
    Feature,
    Section,
    Values,
    column_feature,
)

if TYPE_CHECKING:
    from mica_phase.base.types import Floats

NAME = "itypes"

ACCESSES = {
    "load": "instructions that read memory",
    "store": "instructions that write memory",
}
# Every instruction is of exactly one kind.
KINDS = {
    "control": "jumps, conditional branches, calls and returns",
    "integer": "integer arithmetic, logic, comparisons and `lea`",
    "multiply": "integer multiplications",
    "divide": "integer divisions",
    "float": "scalar floating-point operations, x87 included",
    "vector": "operations on, and moves of, whole vectors",
    "stack": "`push`, `pop`, `enter` and `leave`",
    "shift": "shifts and rotations",
    "string": "string instructions; one with REP counts once",
    "system": "system calls, `cpuid`, fences, and saving or restoring state",
    "nop": "no-ops, prefetches and other hints",
    "move": "scalar moves, conditional moves and exchanges",
    "other": "instructions of no other kind; in a trace, all but branches",
}
# An instruction may have any number of traits.
TRAITS = {
    "conditional": "conditional branches",
    "indirect": "indirect jumps and calls",
    "call": "calls",
    "return": "returns",
    "atomic": "atomic read-modify-write operations",
    "syscall": "system calls, but for those that only read the clock",
    "wide": "operations on vectors of 256 bits or more",
    "register_move": "moves from one register to another",
    "float_divide": "floating-point divisions, square roots and x87 functions",
    "vector_float": "floating-point arithmetic on vectors",
    "x87": "x87 operations, which `long double` is computed with",
    "avx512": "AVX-512 instructions, which many x86-64 CPUs lack",
    "serializing": "`mfence`, `lfence`, `serialize`, `cpuid` and reads of the time stamp, which hold up other work",
    "pause": "`pause`, the hint in loops that spin",
    "transcendental": "x87 sines, logarithms and the like",
    "sve": "instructions of Arm's SVE, which older arm64 CPUs lack",
}

# A trace tells what an instruction accesses and whether it is a conditional branch, but not its opcode.
_KNOWN_OF_TRACES = ("load", "store", "conditional")
_HEADLINES = ("load", "store", "control", "integer", "float", "vector")
_TITLES = {
    "load": "loads",
    "store": "stores",
    "control": "branches and calls",
    "float": "floating-point instructions",
    "conditional": "conditional branches",
    "indirect": "indirect branches",
    "call": "calls",
    "return": "returns",
    "syscall": "system calls",
    "wide": "wide vector instructions",
    "register_move": "register moves",
    "float_divide": "floating-point divisions",
    "vector_float": "floating-point vector instructions",
    "avx512": "AVX-512 instructions",
    "sve": "SVE instructions",
}


def _share(name: str, count: str, meaning: str) -> Column:
    return Column(
        name=name,
        analysis=NAME,
        numerator=count,
        denominator="instructions",
        unit="share of instructions",
        meaning=meaning,
        is_share=True,
    )


def _mix(what: str, count: str, meaning: str) -> Column:
    column = _share(f"mix_{what}", count, meaning)
    return replace(
        column,
        needs_opcodes=what not in _KNOWN_OF_TRACES,
        headline=what in _HEADLINES,
        title=_TITLES.get(what, f"{what} instructions"),
    )


def _group(name: str, members: str) -> Column:
    column = _share(name, name, f"in {members}")
    return replace(column, is_group=True, needs_opcodes=True, auxiliary=True, section=Section.GROUPS)


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    for access, meaning in ACCESSES.items():
        yield _mix(access, f"with_{access}", meaning)
    for kind, meaning in KINDS.items():
        yield _mix(kind, f"kind_{kind}", meaning)
    for trait, meaning in TRAITS.items():
        yield _mix(trait, f"trait_{trait}", meaning)
    for number, members in enumerate(settings.groups):
        yield _group(f"group_{number}", members.replace(":", " ") or "unknown members")
    if settings.groups:
        yield _group("group_other", "no other group")


def _exact_counts(settings: ColumnSettings) -> list[str]:
    """The whole mix follows from the blocks that ran."""
    return [column.numerator for column in _columns(settings)]


_PLAUSIBLE_COSTS = {"syscall": 2000, "string": 30, "atomic": 30, "divide": 10, "float_divide": 10}  # in cycles


def _mix_feature(what: str, cause: str | None = None) -> Feature:
    feature = column_feature(f"mix_{what}", NAME, cause, place=0)
    feature = replace(feature, plausible_cost=_PLAUSIBLE_COSTS.get(what, USUAL_COST))
    if what in _KNOWN_OF_TRACES:
        return feature
    # The branches of a trace count as control instructions.
    return replace(feature, needs_opcodes=True, zero_in_traces=what != "control")


def _x87_share(values: Values) -> "Floats":
    """A profile from a release without the column is taken to have no such operations."""
    import numpy as np  # here, to keep `--help` quick

    return values.get("mix_x87", np.zeros_like(values["mix_float"]))


def _features() -> Iterator[Feature]:
    for what in ("load", "store", "multiply", "divide", "float", "vector", "shift", "string"):
        yield _mix_feature(what, CORE)
    for what in ("wide", "atomic", "float_divide", "vector_float"):
        yield _mix_feature(what, CORE)
    for what in ("control", "indirect", "call"):
        yield _mix_feature(what, BRANCHES)
    yield _mix_feature("syscall", SYSTEM)
    for what in ("integer", "stack", "move", "register_move"):
        yield _mix_feature(what)
    for what, cycles in (("serializing", 40), ("pause", 60), ("transcendental", 80)):
        feature = replace(_mix_feature(what, CORE), place=LAST_PLACE, in_all_releases=False)
        yield replace(feature, plausible_cost=cycles, is_always_costly=True)
    # Only models of scores use this one: arm64 computes `long double` in software.
    yield Feature(
        name="mix_x87",
        analyses=(NAME,),
        inputs=("mix_float",),
        compute=_x87_share,
        needs_opcodes=True,
        zero_in_traces=True,
        trainable=False,
        place=9,
    )


ANALYSIS = Analysis(
    name=NAME,
    columns=_columns,
    features=tuple(_features()),
    in_mica_method=True,
    needed_to_predict=True,
    takes_groups=True,
    exact_counts=_exact_counts,
)
