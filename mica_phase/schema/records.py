"""The kinds of record that describe a profile: analyses, their columns, and the features that models see.

The command line reads the list of analyses for its help, so neither this module nor those in `analyses` may import
NumPy when they are loaded.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from mica_phase.base.types import Floats, Integers

# The raw counts and the characteristics of some intervals, by name.
Values: TypeAlias = Mapping[str, "NDArray[Any]"]

# A count that does not add up over intervals has a twin with this prefix, which does.
INCREMENT_PREFIX = "new_"

# The causes to which a CPI stack puts down cycles. Users see these words.
CORE = "instructions and dependences"
BRANCHES = "branches and code fetch"
MEMORY = "data misses"
SYSTEM = "kernel work"
CAUSES = (CORE, BRANCHES, MEMORY, SYSTEM)
MIXED = "mixed"  # a whole reference core: all but the kernel, in that core's proportions

USUAL_COST = 0.5  # cycles, for an ordinary instruction

# The place of a feature that asks for none: after those that do.
LAST_PLACE = 100


class Section(IntEnum):
    """The parts of a table of columns, from left to right. In each, the analyses come in the order of the registry."""

    MAIN = 0
    GROUPS = 1
    RATES = 2
    FIRST_USES = 3


@dataclass(frozen=True)
class Column:
    """One characteristic: a raw count, less any others, and divided by another.

    Attributes
    ----------
    name : str
        Its name in tables.
    analysis : str
        The name of the analysis that gives its counts.
    numerator : str
        The name of a raw count.
    denominator : str or None
        The count that it is divided by. Without one, the column holds whole numbers.
    unit, meaning : str
        Words for users. No code may depend on them.
    title : str
        A few plain words for an axis. Every column that programs are compared by has them.
    minus : tuple of str
        Counts that are subtracted from the numerator.
    is_share : bool
        It is a fraction of its denominator.
    is_group : bool
        It counts one of MICA's instruction groups, which the user defines.
    per_cycle : bool
        It is a rate per cycle, so its mean over intervals is harmonic.
    auxiliary : bool
        Programs are not compared by it, even if its analysis is part of the MICA method.
    sampled : bool
        It comes from samples. An interval without one takes the value of the interval before.
    needs_history : bool
        It depends on more of the past than the warm-up of a run with `--sample` covers, and is left out there.
    is_watched_in_whole_run : bool
        A sampled run knows its value for the whole run all the same.
    needs_opcodes : bool
        It does not mean the same in a trace, which has no opcodes.
    headline : bool
        `mica-phase show` lists it without `--all`.
    window : int or None
        Of an ILP column, the instructions in its window.
    reuse_distance : int or None
        Of a point on the curve of reuse distances, its distance in blocks.
    section : Section
        Where it stands in a table.
    """

    name: str
    analysis: str
    numerator: str
    denominator: str | None
    unit: str
    meaning: str
    _: KW_ONLY
    title: str = ""
    minus: tuple[str, ...] = ()
    is_share: bool = False
    is_group: bool = False
    per_cycle: bool = False
    auxiliary: bool = False
    sampled: bool = False
    needs_history: bool = False
    is_watched_in_whole_run: bool = False
    needs_opcodes: bool = False
    headline: bool = False
    window: int | None = None
    reuse_distance: int | None = None
    section: Section = Section.MAIN

    @property
    def formula(self) -> str:
        """The column in terms of raw counts, such as `taken / branches`."""
        formula = self.numerator
        if self.minus:
            formula = f"({' - '.join((self.numerator, *self.minus))})"
        if self.denominator:
            formula += f" / {self.denominator}"
        return formula

    @property
    def counts(self) -> tuple[str, ...]:
        """The names of the raw counts in the formula."""
        if self.denominator:
            return (self.numerator, *self.minus, self.denominator)
        return (self.numerator, *self.minus)

    @property
    def is_share_of_instructions(self) -> bool:
        """Whether it is a share of all instructions, and not just of some, such as loads."""
        return self.is_share and self.denominator == "instructions"

    def compute(self, counts: Mapping[str, "Integers"]) -> "Floats":
        """Returns the column's value for each row of `counts`. A share of nothing is 0, never NaN."""
        import numpy as np  # here, to keep `--help` quick

        values = counts[self.numerator].astype(np.float64)
        for name in self.minus:
            values -= counts[name]
        if self.denominator:
            values /= np.maximum(counts[self.denominator], 1)
        return _fill_zeros(values) if self.sampled else values


def _fill_zeros(values: "Floats") -> "Floats":
    """Replaces each zero by the last other value before it, or at the start by the first one after it."""
    known = values.nonzero()[0]
    if len(known) in (0, len(values)):
        return values
    known_so_far = (values != 0).cumsum()
    latest = (known_so_far - 1).clip(min=0)
    filled: Floats = values[known[latest]]
    return filled


def rate_column(name: str, analysis: str, count: str, meaning: str) -> Column:
    """Returns a column for a count that others are divided by. With these, every count follows from a table."""
    return Column(
        name=name,
        analysis=analysis,
        numerator=count,
        denominator="instructions",
        unit="per instruction",
        meaning=meaning,
        auxiliary=True,
        section=Section.RATES,
    )


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One input of models.

    It is a share or a rate per instruction, so it means the same for any size of interval. A model file names its
    features, so a feature's formula never changes: a better one gets a new name.
    """

    name: str
    analyses: tuple[str, ...]  # those that a profile needs for it
    inputs: tuple[str, ...]  # the counts and characteristics that `compute` cannot do without
    compute: Callable[[Values], "Floats"]
    cause: str | None = None  # set for a term of the CPI stack, more of which never makes a program faster
    code_cause: str | None = None  # one of `code_causes`, where `cause` does not tell which
    # The cycles that one such event might cost. It is only an order of magnitude, for the CPI stack's prior.
    plausible_cost: float = USUAL_COST
    is_always_costly: bool = False  # no other feature sees that cost, so the prior is that and not 0
    needs_opcodes: bool = False  # it does not mean the same in a trace
    zero_in_traces: bool = False
    trainable: bool = True  # models of one machine are trained on it
    in_all_releases: bool = True  # the profiles of every release have its inputs
    # Features are listed by this, and then as they are registered. Training depends on their order.
    place: int = LAST_PLACE


def column_feature(name: str, analysis: str, cause: str | None = None, place: int = LAST_PLACE) -> Feature:
    """Returns a feature that is the column of the same name."""
    return Feature(
        name=name, analyses=(analysis,), inputs=(name,), compute=lambda values: values[name], cause=cause, place=place
    )


def rate_feature(
    name: str, analysis: str, count: str, *, cause: str, plausible_cost: float = USUAL_COST, place: int = LAST_PLACE
) -> Feature:
    """Returns a feature that is `count` per instruction."""
    return Feature(
        name=name,
        analyses=(analysis,),
        inputs=(count, "instructions"),
        compute=lambda values: values[count] / values["instructions"],
        cause=cause,
        plausible_cost=plausible_cost,
        place=place,
    )


class ColumnSettings(Protocol):
    """The part of `Settings` that columns depend on. That class lists the analyses, so they cannot import it."""

    @property
    def definitions(self) -> str: ...

    @property
    def ilp_windows(self) -> tuple[int, ...]: ...

    @property
    def groups(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One analysis of the native core, and what its counts mean."""

    name: str  # as in `--analyses`, and as the native core knows it
    columns: Callable[[ColumnSettings], Iterable[Column]]
    features: tuple[Feature, ...] = ()
    in_mica_method: bool = False  # MICA has it too; it assumes no core, and programs are compared by it
    needed_to_predict: bool = False  # a shipped model reads it, so `--analyses predict` runs it
    takes_groups: bool = False  # it counts MICA's instruction groups
    not_additive: tuple[str, ...] = ()  # its counts that do not add up over intervals; see INCREMENT_PREFIX
    # Its counts that a run with `--sample` has for every interval. The others are estimated.
    exact_counts: Callable[[ColumnSettings], Iterable[str]] = lambda settings: ()
