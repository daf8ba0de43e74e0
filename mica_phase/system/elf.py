"""The little that is read from ELF files. A file that cannot be read counts as having no sections and no symbols."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from elftools.elf.segments import InterpSegment

# What pyelftools may raise for a file that is missing, damaged, or no ELF file at all.
UNREADABLE = (OSError, ELFError, ValueError, OverflowError, AssertionError)


def has_section(path: Path, name: str) -> bool:
    try:
        with path.open("rb") as file:
            return bool(ELFFile(file).has_section(name))
    except UNREADABLE:
        return False


def section_bytes(path: Path, name: str) -> bytes:
    """Returns the content of a section, or no bytes if the file has no such section."""
    try:
        with path.open("rb") as file:
            section = ELFFile(file).get_section_by_name(name)
            return bytes(section.data()) if section else b""
    except UNREADABLE:
        return b""


def loader_of(path: Path) -> str | None:
    """Returns the path of the dynamic loader that a program names, or None if it is static."""
    with suppress(*UNREADABLE), path.open("rb") as file:
        for segment in ELFFile(file).iter_segments():
            if isinstance(segment, InterpSegment):
                return str(segment.get_interp_name())
    return None


def defined_symbols(path: Path, names: Collection[str]) -> set[str]:
    """Returns those of `names` that the file defines."""
    found: set[str] = set()
    with suppress(*UNREADABLE), path.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            if isinstance(section, SymbolTableSection):
                strings = section.stringtable.data()
                # Searching the strings is far quicker than parsing the symbols.
                mentioned = [name for name in names if f"{name}\0".encode() in strings]
                found.update(name for name in mentioned if _defines(section, name))
    return found


def _defines(table: SymbolTableSection, name: str) -> bool:
    symbols = table.get_symbol_by_name(name) or []
    return any(symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols)


def exported_symbol_offset(path: Path, name: str) -> int | None:
    """Returns where in the file a dynamic symbol lies, or None if it has no such symbol."""
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".dynsym")
            if not isinstance(table, SymbolTableSection):
                return None
            symbols = table.get_symbol_by_name(name)
            if not symbols:
                return None
            return next(elf.address_offsets(symbols[0]["st_value"]), None)
    except UNREADABLE:
        return None
