"""What changed between two runs of one program: its predicted time, by cause and by function."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mica_phase.base.caveats import Grave, Minor, gravest_first, merged
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.path_type import StrPath
from mica_phase.base.types import Floats, Mask
from mica_phase.schema.code_causes import CODE_CAUSES
from mica_phase.store.profile import Profile, open_profile

from .function_names import FunctionName
from .timed_code import TimedCode

if TYPE_CHECKING:
    import pandas as pd

# The model errs more about one part of a run than about the whole, where errors cancel. So the factor of a prediction's
# range is raised to this power, which was chosen on the pairs of `experiments/differences.py --tuning`.
_PART_OVER_WHOLE = 3
# A function does the same in both runs if its instructions and its cycles by the CPI stack differ by less than these.
_SAME_INSTRUCTIONS, _SAME_CYCLES = 0.01, 0.1
_WITHOUT_SYMBOLS = "code without symbols"
# Runtimes put a script's folder, and Node the line and column, into a function's name. Both differ between checkouts.
_PLACE_OF_SCRIPT = re.compile(r"(?<=[: ])(file://)?/.*/|:\d+:\d+$")


@dataclass(frozen=True, kw_only=True)
class Change:
    """The predicted time of one cause in two runs.

    Attributes
    ----------
    old_seconds, new_seconds : float
    """

    old_seconds: float
    new_seconds: float


@dataclass(frozen=True, kw_only=True)
class ChangedFunction:
    """A function in two runs. It has 0 in a run in which it did not run, or was inlined everywhere.

    Attributes
    ----------
    name : str
        As in `functions`. Functions of that name in several files count together.
    old_seconds, new_seconds : float
        Its own predicted time.
    old_instructions, new_instructions : int
        Its own instructions.
    causes : mapping of str to float
        The seconds that each cause adds to it, or with a minus sign saves.
    """

    name: str
    old_seconds: float
    new_seconds: float
    old_instructions: int
    new_instructions: int
    causes: Mapping[str, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Difference(ShownAsTable):
    """The result of `diff`.

    Attributes
    ----------
    machine : str
        The machine that the times are predicted for.
    ratio : float
        The new run's CPU time over the old one's.
    low, high : float or None
        The 90% range of `ratio`. None if the model's error is unknown.
    old_seconds, new_seconds : float
        The predicted CPU times. They may differ a little from those of `predict`, since a function that does the
        same in both runs gets one cost.
    old_instructions, new_instructions : int
        The instructions. Their ratio is the naive baseline of `ratio`.
    is_per_unit : bool
        Whether all times are for one unit of work, as they are if both runs are of servers with `units`.
    causes : mapping of str to Change
        The `old_seconds` and `new_seconds` of each cause. Empty if a profile has no stalls by instruction.
    functions : tuple of ChangedFunction
        Every function that ran, the largest change in seconds first.
    warnings : tuple of str
        Reasons to doubt the figures, the gravest first.
    """

    machine: str
    ratio: float
    low: float | None
    high: float | None
    old_seconds: float
    new_seconds: float
    old_instructions: int
    new_instructions: int
    is_per_unit: bool
    causes: Mapping[str, Change]
    functions: tuple[ChangedFunction, ...]
    warnings: tuple[str, ...]

    def _summary(self) -> str:
        if self.ratio == 1:
            return f"on {self.machine}: the time does not change"
        return f"on {self.machine}: the time changes by {self.ratio - 1:+.1%}, most in {self.functions[0].name}"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each function, and a column for the seconds that each cause adds."""
        import pandas as pd  # slow to import

        return pd.DataFrame([vars(function) | dict(function.causes) for function in self.functions]).drop(
            columns="causes"
        )

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase diff --json` prints."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "causes": {cause: asdict(change) for cause, change in self.causes.items()},
            "functions": [asdict(function) for function in self.functions],
        }


class _Totals(NamedTuple):
    """Each array has a row for each name of a function."""

    seconds: Floats  # with a column for each cause, or a single one if they are unknown
    instructions: Floats
    stack_cycles: Floats | None


def diff(old: StrPath | Profile, new: StrPath | Profile, machine: StrPath | None = None) -> Difference:
    """Predicts how much slower or faster a new build or input makes a program, and where and why.

    Parameters
    ----------
    old, new : path or Profile
        The two runs. Their programs need not be there any more.
    machine : str or path, optional
        As for `predict`. By default amd-epyc-f25-m1, a Zen 3.

    Returns
    -------
    Difference
    """
    old, new = open_profile(old), open_profile(new)
    if old.facts.isa != new.facts.isa:
        raise MicaPhaseError(
            f"{old.path} is of {old.facts.isa} code and {new.path} of {new.facts.isa} code, so no machine runs both; "
            "`mica-phase compare` shows what the instruction set changes"
        )
    codes = (TimedCode.of(old, machine), TimedCode.of(new, machine))
    _check_same_model(*codes)
    is_per_unit = bool(old.units and new.units)
    has_causes = all(code.time.by_cause for code in codes)
    names, numbers = _match_functions(*codes)
    before, after = (
        _totals(code, of_functions, len(names), has_causes=has_causes, is_per_unit=is_per_unit)
        for code, of_functions in zip(codes, numbers, strict=True)
    )
    before, after = _with_steady_functions(before, after)

    causes = {}
    if has_causes:
        for cause, was, now in zip(CODE_CAUSES, before.seconds.sum(axis=0), after.seconds.sum(axis=0), strict=True):
            causes[cause] = Change(old_seconds=float(was), new_seconds=float(now))
    old_seconds, new_seconds = float(before.seconds.sum()), float(after.seconds.sum())
    ratio = new_seconds / old_seconds
    low, high = _ratio_range(codes, before, after)
    of_each = merged({"old": _warnings_of(codes[0]), "new": _warnings_of(codes[1])})
    return Difference(
        machine=codes[0].prediction.name,
        ratio=ratio,
        low=low,
        high=high,
        old_seconds=old_seconds,
        new_seconds=new_seconds,
        old_instructions=round(before.instructions.sum()),
        new_instructions=round(after.instructions.sum()),
        is_per_unit=is_per_unit,
        causes=causes,
        functions=_changed_functions(names, before, after, has_causes),
        warnings=gravest_first([*_mismatch_warnings(old, new), *of_each]),
    )


def _check_same_model(old: TimedCode, new: TimedCode) -> None:
    """Two models differ by more than most builds do."""
    if old.model.inputs.feature_names == new.model.inputs.feature_names:
        return
    poorer = min(old, new, key=lambda code: len(code.model.inputs.feature_names)).rows.profile
    raise MicaPhaseError(
        f"{poorer.path} lacks counts that the other profile has, so their times cannot be compared; "
        "profile both builds with this release and all analyses"
    )


def _match_functions(*codes: TimedCode) -> tuple[list[str], list[list[int]]]:
    """Returns the names in either run, and for each run the index of each of its functions' names."""
    digests = [
        dict(zip(code.rows.vectors.files["path"], code.rows.vectors.files["sha256"], strict=True)) for code in codes
    ]
    in_both = set(digests[0].values()) & set(digests[1].values())
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))
    by_run = [
        [numbers[_name_in_both(function, digest[function.file] in in_both)] for function in code.names.functions]
        for code, digest in zip(codes, digests, strict=True)
    ]
    return list(numbers), by_run


def _name_in_both(function: FunctionName, is_same_file: bool) -> str:
    if not function.file:
        return _PLACE_OF_SCRIPT.sub("", function.name)
    # A name that is made from an offset holds only in the very same file.
    return function.name if function.has_symbol or is_same_file else _WITHOUT_SYMBOLS


def _totals(code: TimedCode, numbers: list[int], count: int, *, has_causes: bool, is_per_unit: bool) -> _Totals:
    profile = code.rows.profile
    if not code.prediction.seconds:
        raise MicaPhaseError(
            f"no time in seconds can be predicted for {profile.path} on {code.prediction.name}; "
            "`mica-phase predict` says why"
        )
    units = (profile.units or 1) if is_per_unit else 1

    def by_name(values: Floats) -> Floats:
        return np.bincount(numbers, code.by_function(values), count) / units

    shares = code.time.by_cause.values() if has_causes else [code.time.shares]
    return _Totals(
        seconds=code.prediction.seconds * np.column_stack([by_name(part) for part in shares]),
        instructions=by_name(code.instructions),
        stack_cycles=None if code.time.stack_cycles is None else by_name(code.time.stack_cycles),
    )


def _with_steady_functions(before: _Totals, after: _Totals) -> tuple[_Totals, _Totals]:
    """Gives each function that does the same in both runs one cost for a cycle of the CPI stack.

    The rest of a model sees whole intervals. So it would change that function's time with the code that runs beside it.
    """
    if before.stack_cycles is None or after.stack_cycles is None:
        return before, after
    old_seconds, new_seconds = before.seconds.sum(axis=1), after.seconds.sum(axis=1)
    is_steady = (
        _differ_by_less(before.instructions, after.instructions, _SAME_INSTRUCTIONS)
        & _differ_by_less(before.stack_cycles, after.stack_cycles, _SAME_CYCLES)
        & (old_seconds * new_seconds > 0)
    )
    cost_ratios = np.ones(len(is_steady))
    np.divide(new_seconds * before.stack_cycles, old_seconds * after.stack_cycles, out=cost_ratios, where=is_steady)
    halfway = np.sqrt(cost_ratios)[:, None]
    return before._replace(seconds=before.seconds * halfway), after._replace(seconds=after.seconds / halfway)


def _differ_by_less(first: Floats, second: Floats, share: float) -> Mask:
    return abs(first - second) < share * np.minimum(first, second)


def _ratio_range(codes: Sequence[TimedCode], before: _Totals, after: _Totals) -> tuple[float | None, float | None]:
    """The model errs alike about what is the same in both runs, so only the time that came or went is in doubt."""
    factors = []
    for code in codes:
        if not code.prediction.high or not code.prediction.seconds:
            return None, None
        factors.append(code.prediction.high / code.prediction.seconds)
    factor = max(factors) ** _PART_OVER_WHOLE

    kept = np.minimum(before.seconds, after.seconds)
    came, went = (after.seconds - kept).sum(axis=1), (before.seconds - kept).sum(axis=1)
    # The model may take further instructions to be hidden behind others. They could cost as much as the rest.
    growth = (after.instructions + 1) / (before.instructions + 1)
    growth = growth.clip(1 / factor, factor)
    most_come = np.maximum(factor * came, before.seconds.sum(axis=1) * (growth - 1)).sum()
    most_gone = np.maximum(factor * went, after.seconds.sum(axis=1) * (1 / growth - 1)).sum()
    low = (kept.sum() + came.sum() / factor) / (kept.sum() + most_gone)
    high = (kept.sum() + most_come) / (kept.sum() + went.sum() / factor)
    return float(low), float(high)


def _changed_functions(
    names: list[str], before: _Totals, after: _Totals, has_causes: bool
) -> tuple[ChangedFunction, ...]:
    old_seconds, new_seconds = before.seconds.sum(axis=1), after.seconds.sum(axis=1)
    added = (after.seconds - before.seconds).tolist()
    # Among those that did not change, the dearest comes first.
    order = np.lexsort((-new_seconds, -abs(new_seconds - old_seconds)))
    return tuple(
        ChangedFunction(
            name=names[index],
            old_seconds=float(old_seconds[index]),
            new_seconds=float(new_seconds[index]),
            old_instructions=round(before.instructions[index]),
            new_instructions=round(after.instructions[index]),
            causes=dict(zip(CODE_CAUSES, added[index], strict=True)) if has_causes else {},
        )
        for index in order.tolist()
        if before.instructions[index] or after.instructions[index]
    )


def _warnings_of(code: TimedCode) -> list[str]:
    return [*code.warnings, *code.names.warnings(code.by_function(code.time.shares)), *code.prediction.warnings]


def _mismatch_warnings(old: Profile, new: Profile) -> Iterator[str]:
    """Yields the ways in which the profiles differ although the programs may not."""
    if old.facts.engine != new.facts.engine:
        yield Grave(
            f"the profiles were made with different engines, {old.facts.engine} and {new.facts.engine}, under which "
            "libraries choose different code; use the same --engine for both"
        )
    if (old.facts.skip, old.facts.limit) != (new.facts.skip, new.facts.limit) or old.facts.limit or old.facts.skip:
        yield Grave(
            "--skip and --limit count instructions, so in two builds they cover different work; "
            "profile whole runs, or mark a region"
        )
    if bool(old.units) != bool(new.units):
        yield Grave("only one profile has --units, so whole loads are compared; check that they are the same")
    if old.estimated.any() or new.estimated.any():
        yield "sampling makes profiles of one build differ by a few percent; for a small change, profile without it"
    if old.facts.emulated_cpu != new.facts.emulated_cpu and old.facts.engine == new.facts.engine:
        yield "the profiles were made on different emulated CPUs, on which libraries may choose different code"
    if old.facts.host and new.facts.host and old.facts.host.cpu != new.facts.host.cpu:
        yield Minor("the profiles were made on different CPUs, on which libraries may choose different code")
