"""The little that is read from ELF files."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

UNREADABLE = (OSError, ELFError, ValueError, OverflowError, AssertionError)


def has_section(path: Path, name: str) -> bool:
    try:
        with path.open("rb") as file:
            return bool(ELFFile(file).has_section(name))
    except UNREADABLE:
        return False


def exported_symbol_offset(path: Path, name: str) -> int | None:
    """Where in the file a dynamic symbol lies."""
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".dynsym")
            symbols = table.get_symbol_by_name(name) if isinstance(table, SymbolTableSection) else None
            return next(elf.address_offsets(symbols[0]["st_value"]), None) if symbols else None
    except UNREADABLE:
        return None
