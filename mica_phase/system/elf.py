"""The little that is read from ELF files. A file that cannot be read counts as having no sections and no symbols.

Only the two tables of headers are parsed. A general library parses far more at each look-up, which took longer than
profiling a small program does.
"""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

# What reading may raise for a file that is missing, damaged, or no 64-bit ELF file at all.
UNREADABLE = (OSError, ValueError, IndexError, struct.error)

# Types of segments.
LOAD, INTERPRETER, NOTE, UNWIND_HEADER = 1, 3, 4, 0x6474E550
UNDEFINED_SECTION = 0  # of a symbol that is imported from another file

# Elf64_Sym, so that NumPy can read a whole symbol table at once.
_SYMBOL = [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("address", "<i8"), ("size", "<i8")]
_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, and little-endian
_FILE_HEADER = struct.Struct("<6s26xqq8xH2xHH")
_SEGMENT_HEADER = struct.Struct("<I4xqq8xq16x")
_SECTION_HEADER = struct.Struct("<II8xqqqI20x")
_NO_BITS = 8  # the type of a section whose content is not in the file


class Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int  # in the file


class Section(NamedTuple):
    name: int  # an offset in the table of the sections' names
    type: int
    address: int
    offset: int
    size: int
    link: int  # for a table of symbols, the section with their names


class SymbolTable(NamedTuple):
    symbols: "np.ndarray[tuple[int], np.dtype[np.void]]"
    strings: bytes

    def defined(self, name: str) -> list[int]:
        """Returns the addresses of the symbols with this name that the file defines."""
        wanted = f"{name}\0".encode()
        if wanted not in self.strings:
            return []
        own = self.symbols[self.symbols["section"] != UNDEFINED_SECTION][["name", "address"]]
        return [address for start, address in own.tolist() if self.strings.startswith(wanted, start)]


class ElfFile:
    """Its methods, and making one, may raise what is `UNREADABLE`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        header = _FILE_HEADER.unpack(self._read(0, _FILE_HEADER.size))
        magic, segments_at, sections_at, segment_count, section_count, names_index = header
        if magic != _MAGIC:
            raise ValueError("it is no 64-bit ELF file")
        self._segments = [Segment(*fields) for fields in self._table(_SEGMENT_HEADER, segments_at, segment_count)]
        self._sections = [Section(*fields) for fields in self._table(_SECTION_HEADER, sections_at, section_count)]
        names = self.content(self._sections[names_index]) if self._sections else b""
        self.sections = {text_at(names, section.name): section for section in self._sections}

    def segments(self, type: int) -> list[Segment]:
        return [segment for segment in self._segments if segment.type == type]

    def content(self, part: Section | Segment) -> bytes:
        return b"" if isinstance(part, Section) and part.type == _NO_BITS else self._read(part.offset, part.size)

    def symbol_tables(self, names: Collection[str] = (".dynsym", ".symtab")) -> Iterator[SymbolTable]:
        import numpy as np  # here, so that a run need not load it to start

        for section in (self.sections[name] for name in names if name in self.sections):
            yield SymbolTable(np.frombuffer(self.content(section), _SYMBOL), self.content(self._sections[section.link]))

    def _table(self, row: struct.Struct, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        return row.iter_unpack(self._read(offset, count * row.size))

    def _read(self, offset: int, size: int) -> bytes:
        with self.path.open("rb") as file:
            if not 0 <= offset <= offset + size <= os.fstat(file.fileno()).st_size:
                raise ValueError("it is cut short")
            file.seek(offset)
            return file.read(size)


def text_at(strings: bytes, start: int) -> str:
    return strings[start : strings.index(b"\0", start)].decode(errors="replace")


def has_section(path: Path, name: str) -> bool:
    with suppress(*UNREADABLE):
        return name in ElfFile(path).sections
    return False


def section_bytes(path: Path, name: str) -> bytes:
    """Returns the content of a section, or no bytes if the file has no such section."""
    with suppress(*UNREADABLE):
        elf = ElfFile(path)
        return elf.content(elf.sections[name]) if name in elf.sections else b""
    return b""


def loader_of(path: Path) -> str | None:
    """Returns the path of the dynamic loader that a program names, or None if it is static."""
    with suppress(*UNREADABLE):
        elf = ElfFile(path)
        for segment in elf.segments(INTERPRETER):
            return text_at(elf.content(segment), 0)
    return None


def defined_symbols(path: Path, names: Collection[str]) -> set[str]:
    """Returns those of `names` that the file defines."""
    with suppress(*UNREADABLE):
        return {name for table in ElfFile(path).symbol_tables() for name in names if table.defined(name)}
    return set()


def exported_symbol_offset(path: Path, name: str) -> int | None:
    """Returns where in the file a dynamic symbol lies, or None if it has no such symbol."""
    with suppress(*UNREADABLE):
        elf = ElfFile(path)
        for address in (address for table in elf.symbol_tables([".dynsym"]) for address in table.defined(name)):
            for segment in elf.segments(LOAD):
                if 0 <= address - segment.address < segment.size:
                    return address - segment.address + segment.offset
    return None
