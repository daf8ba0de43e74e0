"""Writes a run's predicted time by function and line in Callgrind's format, which KCachegrind opens.

A profile does not know who called a function, so the file has no calls, and all costs are a function's own.
"""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.base.version import __version__
from mica_phase.schema.code_causes import CODE_CAUSES

from .hot_lines import lines_of_rows
from .timed_code import TimedCode

_UNKNOWN = "???"  # as Callgrind writes it
_PICOSECONDS = 1e12  # costs are whole numbers, and most lines take less than a nanosecond
_CACHE_BLOCKS = {"32K": 512, "512K": 8192, "32M": 524288}


class _Event(NamedTuple):
    name: str
    title: str
    values: Floats  # for each row of the code


def callgrind_lines(code: TimedCode) -> Iterator[str]:
    """Yields the lines of the file, without their ends."""
    lines = lines_of_rows(code.rows, code.instructions > 0)
    # One record for each function and source line.
    places, place_of_row = np.unique(code.function_of_row * len(lines.lines) + lines.of_row, return_inverse=True)
    titles = {}
    columns = []
    for event in _events(code):
        titles[event.name] = event.title
        columns.append(np.rint(np.bincount(place_of_row, event.values)).astype(np.int64))
    costs = np.column_stack(columns)

    yield from ("# callgrind format", "version: 1", f"creator: mica-phase {__version__}")
    yield f"cmd: {_one_line(shlex.join(code.rows.profile.facts.command))}"
    yield f"desc: Machine: {_one_line(code.prediction.name)}"
    yield "positions: line"
    yield from (f"event: {name} : {title}" for name, title in titles.items())
    yield f"events: {' '.join(titles)}"
    yield f"summary: {' '.join(map(str, costs.sum(axis=0)))}"

    function_indexes, line_indexes = np.divmod(places, len(lines.lines))
    objects, sources, names = _Names(), _Names(), _Names()
    for index in np.unique(function_indexes[costs.any(axis=1)]).tolist():
        first, end = function_indexes.searchsorted([index, index + 1])
        records = [(lines.lines[line_indexes[place]], costs[place]) for place in range(first, end)]
        # The format tells functions apart by their source file too, so each needs one: that of its dearest line.
        dearest, _ = max(records, key=lambda record: (record[0] is not None, record[1][0]))
        current = home = dearest.file if dearest else _UNKNOWN
        function = code.names.functions[index]
        yield ""
        yield f"ob={objects.of(function.file or _UNKNOWN)}"
        yield f"fl={sources.of(home)}"
        yield f"fn={names.of(function.name)}"
        for line, cost in records:
            source = line.file if line else home
            if source != current:
                yield f"fi={sources.of(source)}"
                current = source
            yield f"{line.line if line else 0} {' '.join(map(str, cost))}"


def _events(code: TimedCode) -> Iterator[_Event]:
    seconds = code.prediction.seconds
    if seconds:
        unit, total = "ps", seconds * _PICOSECONDS
    else:
        unit, total = "cycles", code.rows.profile.instructions / (code.prediction.ipc or 1)
    yield _Event("Time", f"Predicted time ({unit})", total * code.time.shares)
    yield _Event("Ir", "Instructions", code.instructions)
    if not code.time.by_cause:
        return
    for cause, shares in code.time.by_cause.items():
        yield _Event(f"T{cause}", f"Time for {CODE_CAUSES[cause]} ({unit})", total * shares)
    counts = code.rows.counts
    yield _Event("Bcm", "Mispredicted conditional branches", counts["mispredicted_conditional"])
    yield _Event("Bim", "Mispredicted indirect branches", counts["mispredicted_indirect"])
    for size, blocks in _CACHE_BLOCKS.items():
        misses = counts[f"data_misses_in_{blocks}"]
        yield _Event(f"Dm{size}", f"Data misses in a cache of {size[:-1]} {size[-1]}iB", misses)


class _Names:
    """Numbers the names of one sort. Without its number, a name that starts with a bracket would be misread."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def of(self, name: str) -> str:
        if name in self._numbers:
            return f"({self._numbers[name]})"
        self._numbers[name] = len(self._numbers) + 1
        return f"({self._numbers[name]}) {_one_line(name)}"


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
