"""The append-only file that rows go to while a program runs. HDF5 would not survive a kill; this does."""

import fcntl
import json
import os
import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec
from isal import isal_zlib  # zlib's format, several times faster

from mica_phase.base.atomic import cannot_write
from mica_phase.base.damage import DamageError
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import LARGEST_COUNT
from mica_phase.schema.settings import Settings

from .run_facts import RunFacts

MAGIC = b"mica-phase journal 1\n"  # the start of the file; after it come the records
WORD_BYTES = 8  # every number in a row or a block is a signed 64-bit word
ROW_HEAD = struct.Struct("<5q")  # the fields of `RowHead`

# Before each record's payload, which is compressed: its kind, and its length and CRC-32 as it is stored.
_FRAME = struct.Struct("<BII")
_LARGEST_RECORD = 1 << 28  # bytes; a row of ten million blocks
_COMPRESSION_LEVEL = 1  # 0 is little faster, and packs much worse

_Number = Annotated[int, msgspec.Meta(ge=-1, lt=LARGEST_COUNT)]


class Record(IntEnum):
    """The kinds of record, and what their payloads hold."""

    FACTS = 1  # JSON; later records update earlier ones
    STREAMS = 2  # JSON: a list of further `Stream`s
    BLOCKS = 3  # `layout.BLOCK_FIELDS` for each new block
    ROW = 4  # ROW_HEAD, the counts, then `layout.ENTRY_FIELDS` for each block that ran
    PIECE = 5  # ROW_HEAD and the counts of a piece of its stream's next interval
    REPLACES = 6  # JSON: the `file_stamp` of the file that the run was told to replace


class RowKind(IntEnum):
    """What a row stands for. The numbers are those of the native core."""

    SKIPPED = 0  # a stretch that was not analysed, and has only a block vector
    INTERVAL = 1
    PIECE = 2  # the part of an interval that lies in one grain


class RowHead(NamedTuple):
    """The start of the record of a row or a piece."""

    stream: int
    kind: int  # a RowKind
    start: int  # the stream's instructions before it
    instructions: int
    count_bytes: int  # the size of the counts that follow


class Stream(msgspec.Struct, frozen=True, kw_only=True):
    """One thread between two execs."""

    process: _Number  # numbered from 0
    thread: _Number  # numbered from 0 in its process
    parent: _Number  # the parent process, or -1
    forked: bool  # it began as a copy of its parent, not with an exec
    program: str  # the path of the executable


class CodeFile(msgspec.Struct, frozen=True, kw_only=True):
    """A file that held some of the program's code."""

    path: str  # empty for generated code
    sha256: str  # empty if it could not be read
    asks_cpu: bool  # its code ran `cpuid`


class Entry(NamedTuple):
    """One record, as it was read."""

    offset: int  # in the file
    kind: Record
    payload: bytes


class _PackedRecord(NamedTuple):
    kind: int
    packed: bytes


def journal_path(profile: Path) -> Path:
    """Returns the path of the journal from which `profile` is made."""
    return profile.with_name(profile.name + ".journal")


def file_stamp(path: Path) -> list[int] | None:
    """Returns a value that changes whenever the file is written or replaced, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def try_lock(file: BinaryIO) -> bool:
    """Takes the lock that a journal's writer holds for as long as it lives. Returns False if another has it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # a file system without locks
        pass
    return True


class JournalWriter:
    """Makes the journal of `profile`. Records are gathered in memory, and reach the file at each `flush`."""

    def __init__(self, profile: Path) -> None:
        self.path = journal_path(profile)
        try:
            self.file = self.path.open("xb+", buffering=0)
        except FileExistsError:
            raise MicaPhaseError(f"{self.path} is in use or in the way; choose another output name") from None
        except OSError as error:
            raise cannot_write(profile, error) from error
        try_lock(self.file)
        self._pending = bytearray(MAGIC)

    def add(self, kind: Record, payload: bytes) -> None:
        """Adds one record."""
        packed = isal_zlib.compress(payload, _COMPRESSION_LEVEL)
        self._pending += _FRAME.pack(kind, len(packed), isal_zlib.crc32(packed)) + packed

    def add_json(self, kind: Record, value: Any) -> None:
        """Adds one record that holds a value as JSON."""
        self.add(kind, json.dumps(value).encode())

    def begin(self, facts: RunFacts, settings: Settings, count_names: Sequence[str]) -> None:
        """Adds all that is needed to make a profile of the rows that follow, should the run be killed."""
        layout = {"settings": settings.to_json(), "count_names": list(count_names)}
        self.add_json(Record.FACTS, facts.to_json() | layout)

    def add_facts(self, facts: RunFacts) -> None:
        """Adds facts that take the place of the earlier ones."""
        self.add_json(Record.FACTS, facts.to_json())

    def add_files(self, files: Sequence[CodeFile]) -> None:
        """Adds a list of all the files so far, which takes the place of the earlier one."""
        self.add_json(Record.FACTS, {"files": msgspec.to_builtins(list(files))})

    def add_streams(self, streams: Sequence[Stream]) -> None:
        """Adds streams after the earlier ones."""
        self.add_json(Record.STREAMS, msgspec.to_builtins(list(streams)))

    def flush(self) -> None:
        """Writes the added records. What could not be written stays pending, so the file never has a hole."""
        while self._pending:
            written = os.write(self.file.fileno(), self._pending)
            del self._pending[:written]

    def remove(self) -> None:
        """Deletes and closes the journal."""
        self.path.unlink(missing_ok=True)
        self.file.close()


def is_journal(file: BinaryIO) -> bool:
    """Tells whether the file starts with MAGIC, or with the part of it that a writer left when it was killed."""
    file.seek(0)
    return MAGIC.startswith(file.read(len(MAGIC)))


def read_records(file: BinaryIO) -> Iterator[Entry]:
    """Yields the records of a journal, up to the first that is not whole."""
    offset = len(MAGIC)
    while record := _read_packed(file, offset):
        if record.kind not in list(Record):
            raise DamageError("it has an unknown kind of record")
        yield Entry(offset, Record(record.kind), _unpack(record.packed, _LARGEST_RECORD))
        offset += _FRAME.size + len(record.packed)


def read_counts(file: BinaryIO, offset: int, size: int) -> bytes:
    """Returns the `size` bytes of counts in the row or piece that `read_records` found at `offset`."""
    record = _read_packed(file, offset)
    if record is None:
        raise DamageError("it changed while it was read")
    head_and_counts = _unpack(record.packed, ROW_HEAD.size + size)
    return head_and_counts[ROW_HEAD.size :]


def row_head(payload: bytes) -> RowHead:
    """Returns the head of the record of a row or a piece."""
    if len(payload) < ROW_HEAD.size:
        raise DamageError("a row is cut short")
    return RowHead._make(ROW_HEAD.unpack_from(payload))


def row_entries(payload: bytes) -> bytes:
    """Returns the block vector in the record of a row."""
    return payload[ROW_HEAD.size + row_head(payload).count_bytes :]


def parse_json(payload: bytes) -> Any:
    """Returns the value in a record of JSON. Check it with `base.damage.convert`."""
    try:
        return json.loads(payload)
    except (ValueError, RecursionError) as error:
        raise DamageError("a record is not JSON") from error


def _read_packed(file: BinaryIO, offset: int) -> _PackedRecord | None:
    """Returns the record at `offset`, or None if no whole one is there."""
    frame = os.pread(file.fileno(), _FRAME.size, offset)
    if len(frame) < _FRAME.size:
        return None
    kind, length, checksum = _FRAME.unpack(frame)
    packed = os.pread(file.fileno(), min(length, _LARGEST_RECORD), offset + _FRAME.size)
    if length == 0 or len(packed) != length or isal_zlib.crc32(packed) != checksum:
        return None
    return _PackedRecord(kind, packed)


def _unpack(packed: bytes, most_bytes: int) -> bytes:
    try:
        return isal_zlib.decompressobj().decompress(packed, most_bytes)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stubs declare the class as an instance
        raise DamageError("a record cannot be unpacked") from error
