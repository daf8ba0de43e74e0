"""Finds the functions that hold pieces of code, in the symbols of an ELF file and of its debug file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import NoteSegment

from mica_phase.base.types import Integers

from .digest import digest
from .elf import UNREADABLE

# The stubs through which a file calls shared libraries have no symbols, so they get this one.
PLT = "[plt]"

# Elf64_Sym, so that NumPy can read a whole symbol table at once.
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("address", "<i8"), ("size", "<i8")]
)
_TYPE_MASK = 0xF  # of a symbol's `info`
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_GLOBAL_LABEL = 0x10  # STB_GLOBAL and STT_NOTYPE, as hand-written assembly often leaves its functions
_UNDEFINED_SECTION = 0  # SHN_UNDEF: the symbol is imported from another file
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


class _Table(NamedTuple):
    symbols: "np.ndarray[tuple[int], np.dtype[np.void]]"  # of functions only
    strings: bytes


def find_symbols(path: str, sha256: str, offsets: Integers) -> Symbols | None:
    """Returns the functions at these offsets of an ELF file, or None unless it is the very file that was profiled."""
    if not sha256 or digest(path) != sha256:
        return None
    try:
        with open(path, "rb") as file:
            return _find_symbols(ELFFile(file), Path(path), offsets)
    except UNREADABLE:
        return None


def _find_symbols(elf: ELFFile, path: Path, offsets: Integers) -> Symbols:
    tables = list(_symbol_tables(elf))
    if debug_path := find_debug_file(elf, path):
        with suppress(*UNREADABLE), debug_path.open("rb") as file:
            tables += _symbol_tables(ELFFile(file))
    stubs = [section for name in (".plt", ".plt.sec", ".plt.got") if (section := elf.get_section_by_name(name))]

    # A function reaches up to the next of these boundaries. Most stripped files still have those of the unwind table.
    unwind_starts = _unwind_starts(elf)
    boundaries = [np.zeros(1, np.int64), unwind_starts]
    boundaries += [section["sh_addr"] + np.array([0, section["sh_size"]]) for section in stubs]
    for table in tables:
        boundaries += [table.symbols["address"], table.symbols["address"] + table.symbols["size"]]
    starts = np.unique(np.concatenate(boundaries))
    addresses = addresses_of(elf, offsets)
    holders = starts[np.searchsorted(starts, addresses, side="right") - 1]
    used, first_pieces, indexes = np.unique(holders, return_index=True, return_inverse=True)

    names = dict.fromkeys((section["sh_addr"] for section in stubs), PLT) | _names_at(used, tables)
    # What follows the end of a function may be any number of others.
    is_function = np.isin(used, unwind_starts) | np.isin(used, list(names))
    start_offsets = np.where(is_function, used - (addresses - offsets)[first_pieces], 0).clip(min=0)
    functions = [
        Symbol(names.get(address, ""), offset)
        for address, offset in zip(used.tolist(), start_offsets.tolist(), strict=True)
    ]
    return Symbols(functions, indexes)


def addresses_of(elf: ELFFile, offsets: Integers) -> Integers:
    """Returns the address that the file gives each of its offsets, or 0 if that is not loaded."""
    addresses = np.zeros(len(offsets), np.int64)
    for segment in elf.iter_segments("PT_LOAD"):
        start = segment["p_offset"]
        inside = (offsets >= start) & (offsets < start + segment["p_filesz"])
        addresses[inside] = offsets[inside] - start + segment["p_vaddr"]
    return addresses


def _symbol_tables(elf: ELFFile) -> Iterator[_Table]:
    for name in (".dynsym", ".symtab"):
        section = elf.get_section_by_name(name)
        if section is None or section["sh_type"] == "SHT_NOBITS":
            continue
        symbols = np.frombuffer(section.data(), _SYMBOL)
        is_function = np.isin(symbols["info"] & _TYPE_MASK, _FUNCTION_TYPES) | (symbols["info"] == _GLOBAL_LABEL)
        is_defined = symbols["section"] != _UNDEFINED_SECTION
        yield _Table(symbols[is_function & is_defined], elf.get_section(section["sh_link"]).data())


def _names_at(addresses: Integers, tables: list[_Table]) -> dict[int, str]:
    names: dict[int, str] = {}
    for symbols, strings in tables:
        for start, address in symbols[np.isin(symbols["address"], addresses)][["name", "address"]].tolist():
            name = strings[start : strings.index(b"\0", start)].decode(errors="replace")
            # Of several names for one address, the shortest is the usual one.
            if address not in names or len(name) < len(names[address]):
                names[address] = name
    return names


def find_debug_file(elf: ELFFile, path: Path) -> Path | None:
    """Returns the file that holds what was stripped from this one. It is looked for where gdb looks."""
    build_id = _build_id(elf)
    if not build_id:
        return None
    by_id = _DEBUG_FOLDER / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    if by_id.is_file():
        return by_id
    link = elf.get_section_by_name(".gnu_debuglink")
    if link is None:
        return None
    name = os.path.basename(os.fsdecode(link.data().partition(b"\0")[0]))
    for candidate in (path.parent / name, path.parent / ".debug" / name):
        if candidate.is_file() and candidate != path:
            with suppress(*UNREADABLE), candidate.open("rb") as file:
                if _build_id(ELFFile(file)) == build_id:
                    return candidate
    return None


def _build_id(elf: ELFFile) -> str:
    for segment in elf.iter_segments("PT_NOTE"):
        if isinstance(segment, NoteSegment):
            for note in segment.iter_notes():
                if note["n_type"] == "NT_GNU_BUILD_ID":
                    return str(note["n_desc"])
    return ""


def _unwind_starts(elf: ELFFile) -> Integers:
    """Returns the addresses at which functions begin, from the unwind table."""
    for segment in elf.iter_segments("PT_GNU_EH_FRAME"):
        header = segment.data()
        if header.startswith(_USUAL_UNWIND_HEADER):
            # Each entry is a pair: where the function starts, and where its unwind information does.
            starts: Integers = np.frombuffer(header[_UNWIND_TABLE_OFFSET:], "<i4")[::2].astype(np.int64)
            return starts + int(segment["p_vaddr"])
    return np.zeros(0, np.int64)
