"""Reads a journal once through and checks it. Counts and block vectors stay in it: they may not fit in memory."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from mica_phase.base.damage import DamageError, convert
from mica_phase.base.types import Integers
from mica_phase.schema.settings import Settings

from .header import parse_run_facts, parse_stored_settings
from .journal import ROW_HEAD, WORD_BYTES, CodeFile, Entry, Record, RowKind, Stream, parse_json, read_records, row_head
from .layout import BLOCK_FIELDS, ENTRY_FIELDS
from .run_facts import RunFacts
from .safe_hdf5.tables import MOST_VALUES
from .safe_hdf5.values import checked_integers

# `offset` is that of the record in the journal, and `entries` is the length of the row's block vector.
_ROW_FIELDS = ("offset", "stream", "kind", "start", "instructions", "entries")
# `row` is the number of the piece's interval among the journal's rows.
_PIECE_FIELDS = ("offset", "instructions", "row")
_MOST_DESCRIBED = 1 << 29  # bytes of facts, streams and blocks, all of which are held in memory


@dataclass(frozen=True, kw_only=True)
class JournalIndex:
    """All of a journal but its counts and block vectors, and where to find those."""

    settings: Settings
    facts: RunFacts
    # The JSON of those two, with any keys of other releases. The profile gets it as it is.
    stored_settings: dict[str, Any]
    stored_run: dict[str, Any]
    count_names: list[str]
    # Three of the profile's tables.
    streams: dict[str, Any]
    files: dict[str, Any]
    blocks: dict[str, Integers]
    # Tables of `_ROW_FIELDS` and `_PIECE_FIELDS`, in the order of the journal.
    rows: dict[str, Integers]
    pieces: dict[str, Integers]


class _Contents(msgspec.Struct):
    """The keys in the records of facts that are no facts of the run."""

    settings: dict[str, Any]
    count_names: list[str]
    files: list[CodeFile] = []


def index_journal(journal: BinaryIO) -> JournalIndex:
    """Returns the index of a journal, up to its first record that is not whole."""
    stored: dict[str, Any] = {}
    streams: list[Stream] = []
    block_words = bytearray()
    row_index = _RowIndex()
    described_bytes = 0
    for entry in read_records(journal):
        if entry.kind in (Record.ROW, Record.PIECE):
            row_index.add(entry)
            continue
        described_bytes += len(entry.payload)
        if described_bytes > _MOST_DESCRIBED:
            raise DamageError("it is over the limits of a profile")
        if entry.kind == Record.FACTS:
            stored |= convert("a record", parse_json(entry.payload), dict[str, Any])
        elif entry.kind == Record.STREAMS:
            streams += convert("a record of threads", parse_json(entry.payload), list[Stream])
        elif entry.kind == Record.BLOCKS:
            block_words += entry.payload

    contents = convert("its facts", stored, _Contents)
    stored_run = {key: value for key, value in stored.items() if key not in _Contents.__struct_fields__}
    row_index.check_count_names(contents.count_names)
    rows, pieces = row_index.tables(stream_count=len(streams))
    return JournalIndex(
        settings=parse_stored_settings(contents.settings),
        facts=parse_run_facts(stored_run),
        stored_settings=contents.settings,
        stored_run=stored_run,
        count_names=contents.count_names,
        streams=_stream_table(streams),
        files=_file_table(contents.files),
        blocks=_table_of_words(block_words, BLOCK_FIELDS),
        rows=rows,
        pieces=pieces,
    )


class _OpenPiece(NamedTuple):
    """A piece whose interval has not been found yet."""

    offset: int
    instructions: int


class _RowIndex:
    """Gathers the places of rows and pieces. There may be millions, so they are kept as flat arrays of words."""

    def __init__(self) -> None:
        self._row_words = array("q")
        self._piece_words = array("q")
        self._open_pieces: dict[int, list[_OpenPiece]] = defaultdict(list)  # by stream
        self._sizes_of_counts: set[int] = set()  # in bytes; a sound journal has only one
        self._values = 0  # that the profile will have

    def add(self, entry: Entry) -> None:
        """Takes the next record of a row or a piece."""
        head = row_head(entry.payload)
        vector_bytes = len(entry.payload) - ROW_HEAD.size - head.count_bytes
        entries, odd_bytes = divmod(vector_bytes, WORD_BYTES * len(ENTRY_FIELDS))
        if odd_bytes or entries < 0 or head.count_bytes < 0 or head.start < 0 or head.instructions < 1:
            raise DamageError("a row is malformed")
        self._values += len(_ROW_FIELDS) + head.count_bytes // WORD_BYTES
        if self._values > MOST_VALUES:
            raise DamageError(f"it has more than {MOST_VALUES:,} values, the limit of a profile")

        if entry.kind == Record.PIECE:
            self._sizes_of_counts.add(head.count_bytes)
            self._open_pieces[head.stream].append(_OpenPiece(entry.offset, head.instructions))
            return
        if head.kind == RowKind.INTERVAL:
            self._sizes_of_counts.add(head.count_bytes)
            self._close_pieces(head.stream, head.instructions)
        self._row_words.extend((entry.offset, head.stream, head.kind, head.start, head.instructions, entries))

    def _close_pieces(self, stream: int, interval_instructions: int) -> None:
        """Gives a stream's open pieces to the row that is added next. The last is left out: the others imply it."""
        row = len(self._row_words) // len(_ROW_FIELDS)
        instructions_left = interval_instructions
        for piece in self._open_pieces.pop(stream, ()):
            instructions_left -= piece.instructions
            if instructions_left > 0:
                self._piece_words.extend((piece.offset, piece.instructions, row))

    def check_count_names(self, names: list[str]) -> None:
        """Refuses the journal unless every count of every row has one name, and every name one count."""
        are_distinct = len(set(names)) == len(names)
        fit_the_rows = self._sizes_of_counts <= {WORD_BYTES * len(names)}
        if not (names and are_distinct and fit_the_rows):
            raise DamageError("its rows do not match the names of their counts")

    def tables(self, stream_count: int) -> tuple[dict[str, Integers], dict[str, Integers]]:
        """Returns the tables of rows and of pieces, up to the first row whose stream is not described."""
        rows = _table_of_words(self._row_words, _ROW_FIELDS)
        pieces = _table_of_words(self._piece_words, _PIECE_FIELDS)
        checked_integers(rows["stream"])
        # Rows that pile up are saved at once, so a kill may have come before their thread was described.
        undescribed = np.flatnonzero(rows["stream"] >= stream_count)
        if undescribed.size:
            end = undescribed[0]
            kept_pieces = pieces["row"] < end
            rows = {name: values[:end] for name, values in rows.items()}
            pieces = {name: values[kept_pieces] for name, values in pieces.items()}
        return rows, pieces


def _table_of_words(words: "bytearray | array[int]", fields: tuple[str, ...]) -> dict[str, Integers]:
    """Returns the columns of a table that is given row after row."""
    if memoryview(words).nbytes % (WORD_BYTES * len(fields)):
        raise DamageError("a record is cut short")
    rows = np.frombuffer(words, np.int64).reshape(-1, len(fields))
    return dict(zip(fields, rows.T, strict=True))


def _stream_table(streams: list[Stream]) -> dict[str, Any]:
    return {
        "process": np.array([stream.process for stream in streams], np.int64),
        "thread": np.array([stream.thread for stream in streams], np.int64),
        "parent": np.array([stream.parent for stream in streams], np.int64),
        "forked": np.array([stream.forked for stream in streams], np.int64),
        "program": [stream.program for stream in streams],
    }


def _file_table(files: list[CodeFile]) -> dict[str, Any]:
    return {
        "path": [file.path for file in files],
        "sha256": [file.sha256 for file in files],
        "asks_cpu": np.array([file.asks_cpu for file in files], bool),
    }
