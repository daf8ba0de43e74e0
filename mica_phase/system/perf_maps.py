"""Finds the functions that hold generated code, in the files `/tmp/perf-PID.map` that runtimes write for perf."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from mica_phase.base.types import Integers

from .symbols import Symbol, Symbols

# A function's address and size in hexadecimal, and its name.
_LINE = re.compile(r"(?:0x)?0*([0-9a-fA-F]{1,15}) +(?:0x)?0*([0-9a-fA-F]{1,15}) +(.*\S)")
_UNKNOWN = Symbol("", 0)


def perf_maps_of(pids: Iterable[int], started: float) -> Iterator[Path]:
    """Yields the maps of these processes. One from before they `started` is of another process with the same id."""
    for pid in pids:
        path = Path(f"/tmp/perf-{pid}.map")  # the convention ignores TMPDIR
        with suppress(OSError):
            status = path.stat()
            if path.is_file() and status.st_uid == os.geteuid() and status.st_mtime >= started:
                yield path


def find_generated_symbols(maps: Iterable[Path], addresses: Integers) -> Symbols:
    """Returns the functions at these addresses. An address that processes use for different functions gets no name."""
    order = np.argsort(addresses)
    ascending = addresses[order]
    numbers = {_UNKNOWN.name: 0}  # of the functions, by name
    agreed = np.zeros(len(addresses), np.int64)
    is_disputed = np.zeros(len(addresses), bool)
    for path in maps:
        found = np.zeros(len(addresses), np.int64)
        for start, size, name in _entries(path):  # where a runtime has used an address again, the last entry holds
            first, end = ascending.searchsorted([start, start + size])
            if first < end:
                found[order[first:end]] = numbers.setdefault(name, len(numbers))
        is_disputed |= (found != 0) & (agreed != 0) & (found != agreed)
        agreed = np.where(found != 0, found, agreed)
    agreed[is_disputed] = 0
    return Symbols([Symbol(name, 0) for name in numbers], agreed)


def _entries(path: Path) -> Iterator[tuple[int, int, str]]:
    with suppress(OSError), path.open(errors="replace", encoding="utf-8") as lines:
        for line in lines:
            if match := _LINE.match(line):
                yield int(match[1], 16), int(match[2], 16), match[3].replace("\0", "")
