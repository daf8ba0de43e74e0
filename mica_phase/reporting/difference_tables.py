"""The tables of `diff`, for the terminal and as Markdown."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mica_phase.base.caveats import MOST_SHOWN
from mica_phase.base.units import cut_name, format_count, format_seconds, unit_of_seconds
from mica_phase.insight.difference import ChangedFunction, Difference
from mica_phase.schema.code_causes import CODE_CAUSES, SHORT_TITLES

_LEAST_SHOWN_CHANGE = 0.001  # of the old run's time
_LEAST_SHOWN_CAUSE = 0.2  # of a function's change


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: list[Sequence[str]]
    numbers: Sequence[int]  # the columns that are aligned to the right


def summary_table(differences: Sequence[Difference]) -> TextTable:
    """Has a row for the time on each machine, and one for the instructions."""
    per_unit = " per unit" if differences[0].is_per_unit else ""
    rows: list[Sequence[str]] = []
    for difference in differences:
        unit = _unit(difference)
        rows.append(
            (
                f"CPU time{per_unit} on {difference.machine}",
                format_seconds(difference.old_seconds, unit),
                format_seconds(difference.new_seconds, unit),
                format_change(difference.ratio - 1),
                _range(difference),
            )
        )
    old, new = differences[0].old_instructions, differences[0].new_instructions
    change = format_change(new / max(old, 1) - 1)
    rows.append((f"instructions{per_unit} (baseline)", format_count(old), format_count(new), change, ""))
    return TextTable(("", "old", "new", "change", "90% range"), rows, numbers=(1, 2, 3, 4))


def cause_table(difference: Difference) -> TextTable:
    """Has the causes that changed, the largest change first. The changes are shares of the old run's time."""
    changes = sorted(difference.causes.items(), key=lambda item: -abs(item[1].new_seconds - item[1].old_seconds))
    rows: list[Sequence[str]] = [
        (CODE_CAUSES[cause], *_time_cells(difference, change.old_seconds, change.new_seconds))
        for cause, change in changes
        if _is_shown(difference, change.old_seconds, change.new_seconds)
    ]
    return TextTable(("cause", "old", "new", "effect on the run"), rows, numbers=(1, 2, 3))


def function_table(difference: Difference, top: int) -> TextTable:
    """Has the functions that changed most; with a `top` of 0, all that ran."""
    functions = difference.functions
    if top:
        functions = tuple(
            function
            for function in functions[:top]
            if _is_shown(difference, function.old_seconds, function.new_seconds)
        )
    rows: list[Sequence[str]] = [
        (
            cut_name(function.name),
            *_time_cells(difference, function.old_seconds, function.new_seconds),
            _instructions_cell(function),
            _main_causes(function),
        )
        for function in functions
    ]
    return TextTable(("function", "old", "new", "effect on the run", "its instructions", "mainly"), rows, (1, 2, 3, 4))


def format_change(fraction: float) -> str:
    """Returns a change as +1.2% or -35%. One that rounds to nothing has no sign."""
    text = f"{fraction:+.1%}" if abs(fraction) < 0.1 else f"{fraction:+,.0%}"
    return "0.0%" if text[1:] == "0.0%" else text


def _unit(difference: Difference) -> str:
    return unit_of_seconds(min(difference.old_seconds, difference.new_seconds))


def _range(difference: Difference) -> str:
    if difference.low is None or difference.high is None:
        return "unknown"
    return f"{format_change(difference.low - 1)} to {format_change(difference.high - 1)}"


def _is_shown(difference: Difference, old: float, new: float) -> bool:
    return abs(new - old) >= _LEAST_SHOWN_CHANGE * difference.old_seconds


def _time_cells(difference: Difference, old: float, new: float) -> tuple[str, str, str]:
    unit = _unit(difference)
    return format_seconds(old, unit), format_seconds(new, unit), format_change((new - old) / difference.old_seconds)


def _instructions_cell(function: ChangedFunction) -> str:
    if not function.old_instructions:
        return "only in new" if function.new_instructions else ""
    if not function.new_instructions:
        return "only in old"
    return format_change(function.new_instructions / function.old_instructions - 1)


def _main_causes(function: ChangedFunction) -> str:
    change = function.new_seconds - function.old_seconds
    if not change:
        return ""
    parts = {cause: seconds / change for cause, seconds in function.causes.items()}
    largest_first = sorted(parts, key=lambda cause: -parts[cause])
    return ", ".join(SHORT_TITLES[cause] for cause in largest_first if parts[cause] >= _LEAST_SHOWN_CAUSE)


def markdown_lines(
    differences: Sequence[Difference], top: int, verdict: str, warnings: Sequence[str], *, all_warnings: bool
) -> Iterator[str]:
    """Yields a comment for a pull request. Causes and functions are those of the first machine."""
    first = differences[0]
    yield f"### Predicted CPU time: {format_change(first.ratio - 1)} on {_escaped(first.machine)}"
    if verdict:
        yield from ("", f"**{_escaped(verdict[0].upper() + verdict[1:])}.**")
    yield from _markdown_table(summary_table(differences))
    yield from _markdown_table(function_table(first, top), has_names=True)
    yield from _markdown_table(cause_table(first))
    shown = warnings if all_warnings else warnings[:MOST_SHOWN]
    if shown:
        yield ""
    yield from (f"- Warning: {_escaped(warning)}" for warning in shown)


def _markdown_table(table: TextTable, has_names: bool = False) -> Iterator[str]:
    if not table.rows:
        return
    yield ""
    yield f"| {' | '.join(table.header)} |"
    yield f"|{'|'.join('--:' if index in table.numbers else '---' for index in range(len(table.header)))}|"
    for first_cell, *cells in table.rows:
        yield f"| {' | '.join([_as_code(first_cell) if has_names else _escaped(first_cell), *cells])} |"


def _escaped(text: str) -> str:
    """Users' text must not become markup."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@!]", r"\\\g<0>", text)


def _as_code(name: str) -> str:
    """In a code span nothing is markup, and nobody is mentioned. Only a bar would still end the cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    padding = " " if "`" in name else ""
    return fence + padding + name.replace("|", "\\|") + padding + fence
