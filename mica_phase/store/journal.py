"""The append-only file that rows go to while a program runs. HDF5 would not survive a kill; this does."""

import fcntl
import json
import os
import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import MicaPhaseError
from .atomic import cannot_write

MAGIC = b"mica-phase journal 1\n"
_FRAME = struct.Struct("<BII")  # kind, length, checksum
ROW_HEAD = struct.Struct("<5q")  # stream, analysed, start, instructions, bytes of counts


class Record(IntEnum):
    FACTS = 1  # JSON; later records update earlier ones
    STREAMS = 2  # JSON: more streams
    BLOCKS = 3  # five 64-bit words for each new block
    ROW = 4  # ROW_HEAD, the counts, then three 64-bit words for each block that ran


def journal_path(profile: Path) -> Path:
    return profile.with_name(profile.name + ".journal")


def try_lock(file: BinaryIO) -> bool:
    """The writer holds this lock for as long as it lives."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # a file system without locks
        pass
    return True


class JournalWriter:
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
        packed = zlib.compress(payload, 1)
        self._pending += _FRAME.pack(kind, len(packed), zlib.crc32(packed)) + packed

    def add_json(self, kind: Record, value: Any) -> None:
        self.add(kind, json.dumps(value).encode())

    def flush(self) -> None:
        """What could not be written stays pending, so the file never has a hole."""
        while self._pending:
            del self._pending[: os.write(self.file.fileno(), self._pending)]

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.file.close()


def is_journal(file: BinaryIO) -> bool:
    """A writer that was killed at once may have left only the start of the magic."""
    file.seek(0)
    return MAGIC.startswith(file.read(len(MAGIC)))


def read_records(file: BinaryIO) -> Iterator[tuple[Record, bytes]]:
    """Stops at the first record that is not whole."""
    largest = 1 << 28  # bytes; a row of ten million blocks
    size = os.fstat(file.fileno()).st_size
    file.seek(len(MAGIC))
    while len(frame := file.read(_FRAME.size)) == _FRAME.size:
        kind, length, checksum = _FRAME.unpack(frame)
        packed = file.read(min(length, size))
        if not length or len(packed) < length or zlib.crc32(packed) != checksum:
            return
        yield Record(kind), zlib.decompressobj().decompress(packed, largest)
