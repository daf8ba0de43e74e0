"""Finds the functions that hold pieces of code, in the symbols of an ELF file and of its debug file."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Integers, Mask

from .digest import digest
from .elf import LOAD, NOTE, UNDEFINED_SECTION, UNREADABLE, UNWIND_HEADER, ElfFile, SymbolTable, text_at

# The stubs through which a file calls shared libraries have no symbols, so they get this one.
PLT = "[plt]"

_TYPE_MASK = 0xF  # of a symbol's `info`
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_GLOBAL_LABEL = 0x10  # STB_GLOBAL and STT_NOTYPE, as hand-written assembly often leaves its functions
# A note starts with the sizes of its owner's name and of its content, and its type. Those two follow, each padded.
_NOTE_HEADER = struct.Struct("<III")
_BUILD_ID_NOTE = (b"GNU\0", 3)
# How .eh_frame_hdr starts if its table holds 32-bit offsets from the header, as is usual.
_USUAL_UNWIND_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
# The table follows those four bytes, a pointer to .eh_frame and the number of entries.
_UNWIND_TABLE_OFFSET = 12
# Where distributions install the symbols that they strip.
_DEBUG_FOLDER = Path("/usr/lib/debug")


class Symbol(NamedTuple):
    """One function of a file."""

    name: str  # still mangled; empty if its symbol was stripped
    offset: int  # of its start in the file; 0 if that is unknown


class Symbols(NamedTuple):
    """The functions that hold some pieces of code."""

    functions: list[Symbol]
    indexes: Integers  # into `functions`, for each piece


def find_symbols(path: str, sha256: str, offsets: Integers) -> Symbols | None:
    """Returns the functions at these offsets of an ELF file, or None unless it is the very file that was profiled."""
    if not sha256 or digest(path) != sha256:
        return None
    try:
        return _find_symbols(ElfFile(Path(path)), offsets)
    except UNREADABLE:
        return None


def _find_symbols(elf: ElfFile, offsets: Integers) -> Symbols:
    tables = list(_function_tables(elf))
    if debug_path := find_debug_file(elf):
        with suppress(*UNREADABLE):
            tables += _function_tables(ElfFile(debug_path))
    stubs = [elf.sections[name] for name in (".plt", ".plt.sec", ".plt.got") if name in elf.sections]

    # A function reaches up to the next of these boundaries. Most stripped files still have those of the unwind table.
    unwind_starts = _unwind_starts(elf)
    boundaries = [np.zeros(1, np.int64), unwind_starts]
    boundaries += [section.address + np.array([0, section.size]) for section in stubs]
    for table in tables:
        boundaries += [table.symbols["address"], table.symbols["address"] + table.symbols["size"]]
    starts = np.sort(np.concatenate(boundaries))
    addresses = addresses_of(elf, offsets)
    holders = starts[np.searchsorted(starts, addresses, side="right") - 1]
    used, first_pieces, indexes = np.unique(holders, return_index=True, return_inverse=True)

    names = dict.fromkeys((section.address for section in stubs), PLT) | _names_at(used, tables)
    # What follows the end of a function may be any number of others.
    is_function = _is_among(used, unwind_starts) | _is_among(used, np.array(list(names), np.int64))
    start_offsets = np.where(is_function, used - (addresses - offsets)[first_pieces], 0).clip(min=0)
    functions = [
        Symbol(names.get(address, ""), offset)
        for address, offset in zip(used.tolist(), start_offsets.tolist(), strict=True)
    ]
    return Symbols(functions, indexes)


def _is_among(values: Integers, others: Integers) -> Mask:
    """Does what `np.isin` does. That would import `numpy.ma`, which takes as long as finding the symbols."""
    ascending = np.sort(others)
    return ascending.searchsorted(values, side="left") < ascending.searchsorted(values, side="right")


def addresses_of(elf: ElfFile, offsets: Integers) -> Integers:
    """Returns the address that the file gives each of its offsets, or 0 if that is not loaded."""
    addresses = np.zeros(len(offsets), np.int64)
    for segment in elf.segments(LOAD):
        inside = (offsets >= segment.offset) & (offsets - segment.offset < segment.size)
        addresses[inside] = offsets[inside] - segment.offset + segment.address
    return addresses


def _function_tables(elf: ElfFile) -> Iterator[SymbolTable]:
    for symbols, strings in elf.symbol_tables():
        is_function = np.isin(symbols["info"] & _TYPE_MASK, _FUNCTION_TYPES) | (symbols["info"] == _GLOBAL_LABEL)
        yield SymbolTable(symbols[is_function & (symbols["section"] != UNDEFINED_SECTION)], strings)


def _names_at(addresses: Integers, tables: list[SymbolTable]) -> dict[int, str]:
    names: dict[int, str] = {}
    for symbols, strings in tables:
        for start, address in symbols[_is_among(symbols["address"], addresses)][["name", "address"]].tolist():
            name = text_at(strings, start)
            # Of several names for one address, the shortest is the usual one.
            if address not in names or len(name) < len(names[address]):
                names[address] = name
    return names


def find_debug_file(elf: ElfFile) -> Path | None:
    """Returns the file that holds what was stripped from this one. It is looked for where gdb looks."""
    build_id = _build_id(elf)
    if not build_id:
        return None
    by_id = _DEBUG_FOLDER / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    if by_id.is_file():
        return by_id
    if ".gnu_debuglink" not in elf.sections:
        return None
    name = os.path.basename(os.fsdecode(elf.content(elf.sections[".gnu_debuglink"]).partition(b"\0")[0]))
    for candidate in (elf.path.parent / name, elf.path.parent / ".debug" / name):
        if candidate.is_file() and candidate != elf.path:
            with suppress(*UNREADABLE):
                if _build_id(ElfFile(candidate)) == build_id:
                    return candidate
    return None


def _build_id(elf: ElfFile) -> str:
    for segment in elf.segments(NOTE):
        notes, start = elf.content(segment), 0
        while start + _NOTE_HEADER.size <= len(notes):
            owner_size, size, note_type = _NOTE_HEADER.unpack_from(notes, start)
            owner = start + _NOTE_HEADER.size
            content = owner + owner_size + -owner_size % 4
            if (notes[owner : owner + owner_size], note_type) == _BUILD_ID_NOTE:
                return notes[content : content + size].hex()
            start = content + size + -size % 4
    return ""


def _unwind_starts(elf: ElfFile) -> Integers:
    """Returns the addresses at which functions begin, from the unwind table."""
    for segment in elf.segments(UNWIND_HEADER):
        header = elf.content(segment)
        if header.startswith(_USUAL_UNWIND_HEADER):
            # Each entry is a pair: where the function starts, and where its unwind information does.
            starts: Integers = np.frombuffer(header[_UNWIND_TABLE_OFFSET:], "<i4")[::2].astype(np.int64)
            return starts + segment.address
    return np.zeros(0, np.int64)
