"""Finds the source lines of instructions, in the debug information of an ELF file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mica_phase.base.types import Integers

from .digest import digest
from .elf import LOAD, UNREADABLE, ElfFile
from .symbols import addresses_of, find_debug_file

# Code that is inlined from here counts for the line that called it, which is the one that the user can change.
_STANDARD_LIBRARIES = ("/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm", "/rustc/", "/usr/src/rustc")


class SourceLine(NamedTuple):
    file: str
    line: int


def find_source_lines(path: str, sha256: str, offsets: Integers) -> list[SourceLine | None] | None:
    """Returns the line at each offset of the file. None if it has no lines, or is not the file that was profiled."""
    if not sha256 or digest(path) != sha256:
        return None
    try:
        elf = ElfFile(Path(path))
        with_lines = elf.path if ".debug_line" in elf.sections else find_debug_file(elf)
        # The library counts addresses from the start of the first segment.
        base = min(segment.address for segment in elf.segments(LOAD))
        addresses = np.maximum(addresses_of(elf, offsets) - base, 0)
    except UNREADABLE:
        return None
    return _look_up(with_lines, addresses) if with_lines else None


def _look_up(path: Path, addresses: Integers) -> list[SourceLine | None] | None:
    # Here, since they are slow to load.
    from symbolic.debuginfo import Archive
    from symbolic.exceptions import SymbolicError

    try:
        table: Any = next(Archive.open(str(path)).iter_objects()).make_symcache()
        return [_line_to_show(table.lookup(address)) for address in addresses.tolist()]
    except (SymbolicError, UnicodeError):
        return None


def _line_to_show(frames: Sequence[Any]) -> SourceLine | None:
    """`frames` are the places that an instruction was inlined through, the innermost first."""
    lines = [SourceLine(frame.full_path, frame.line) for frame in frames if frame.full_path and frame.line]
    outside_libraries = [line for line in lines if not line.file.startswith(_STANDARD_LIBRARIES)]
    return next(iter(outside_libraries or lines), None)
