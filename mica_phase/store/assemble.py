"""Turns a journal into a profile: at the end of a run, or after its writer was killed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np
from isal import isal_zlib

from mica_phase.base.damage import DamageError
from mica_phase.base.types import Integers
from mica_phase.schema.columns import exact_counts
from mica_phase.schema.settings import Settings

from .code_details import CodeDetails, write_code_details
from .counts import SLAB_ROWS, Slabs, Table, join_slabs, write_slabs, write_totals
from .estimation import Estimator, is_sampled
from .header import write_header
from .journal import WORD_BYTES, Record, RowKind, read_counts, read_records, row_entries
from .journal_index import JournalIndex, index_journal
from .layout import ENTRY_FIELDS, INDEX_COLUMNS
from .safe_hdf5.files import creating
from .safe_hdf5.tables import COMPRESSION, COMPRESSION_LEVEL, write_table
from .streams import number_intervals

_ENTRIES_PER_CHUNK = 1 << 14  # of block vectors; each chunk is compressed on its own
MOST_ROWS_IN_MEMORY = 1000  # of a profile that has just been made; each takes 2 KB


@dataclass(frozen=True, eq=False, kw_only=True)
class Assembled:
    """What a `Profile` holds of a new file, exactly as reading that would give it."""

    settings: Settings
    run: dict[str, Any]
    streams: dict[str, Any]
    intervals: Table
    counts: Table
    whole_run_counts: Mapping[str, int]
    pieces: Table


class _WrittenIntervals(NamedTuple):
    table: Table
    counts: Slabs
    whole_run_counts: Mapping[str, int]
    warnings: list[str]  # about estimated counts


def assemble(journal: BinaryIO, output: Path, code_details: CodeDetails | None = None) -> Assembled | None:
    """Writes the profile that a journal holds. If it holds none, this raises DamageError and leaves `output` alone.

    Returns what was written, which saves opening hundreds of datasets again, or None if the profile is long.
    """
    index = index_journal(journal)
    order = _interval_order(index)
    # For each row of the journal, its row in the profile, or -1 if it is a stretch that was not analysed.
    profile_rows = np.full(len(index.rows["stream"]), -1)
    profile_rows[order] = np.arange(len(order))

    with creating(output) as file:
        _write_block_counts(file, journal, index)
        write_table(file, "streams", index.streams)
        write_table(file, "files", index.files)
        write_table(file, "blocks", index.blocks)
        intervals = _write_intervals(file, journal, index, order)
        _write_block_vectors(file, index, profile_rows)
        pieces = _write_pieces(file, journal, index, profile_rows)
        if code_details:
            write_code_details(file, code_details)
        run = index.stored_run | {"warnings": index.facts.warnings + intervals.warnings}
        write_header(file, index.stored_settings, run)

    if len(order) + len(index.pieces["row"]) > MOST_ROWS_IN_MEMORY:
        return None
    columns = [name for name in (*INDEX_COLUMNS, "estimated", "stream") if name in intervals.table]
    return Assembled(
        settings=index.settings,
        run=run,
        streams=index.streams | {"program": np.array(index.streams["program"], object)},
        intervals={name: intervals.table[name] for name in columns},
        counts={"instructions": intervals.table["instructions"], **join_slabs(intervals.counts)},
        whole_run_counts=intervals.whole_run_counts,
        pieces=join_slabs(pieces) if pieces else {},
    )


def _interval_order(index: JournalIndex) -> Integers:
    """Returns the journal's rows that are intervals, by process, thread and time. It has them as they finished."""
    rows = np.flatnonzero(index.rows["kind"] == RowKind.INTERVAL)
    stream = index.rows["stream"][rows]
    process = index.streams["process"][stream]
    thread = index.streams["thread"][stream]
    return rows[np.lexsort((index.rows["start"][rows], stream, thread, process))]


def _write_block_counts(file: h5py.File, journal: BinaryIO, index: JournalIndex) -> None:
    """Copies the entries of all block vectors. They can be larger than memory, so they go a chunk at a time."""
    group = file.create_group("block_counts", track_order=True)
    shape = (int(index.rows["entries"].sum()),)
    options = {"maxshape": (None,), "chunks": (_ENTRIES_PER_CHUNK,), "dtype": np.int64, **COMPRESSION}
    datasets = [group.create_dataset(name, shape, **options) for name in ENTRY_FIELDS]
    for number, chunk in enumerate(_chunks_of_entries(journal, row_count=len(index.rows["entries"]))):
        # HDF5's own filters would take as long as a compiler's sampled run. So this shuffles and deflates in their
        # place: a shuffled column has the first byte of each value, then the second, and so on.
        shuffled_columns = np.frombuffer(chunk, np.uint8).reshape(_ENTRIES_PER_CHUNK, -1).T.copy()
        for dataset, shuffled in zip(datasets, np.split(shuffled_columns, len(datasets)), strict=True):
            packed = isal_zlib.compress(shuffled.data, COMPRESSION_LEVEL)
            dataset.id.write_direct_chunk((number * _ENTRIES_PER_CHUNK,), packed)


def _chunks_of_entries(journal: BinaryIO, row_count: int) -> Iterator[bytearray]:
    """Yields the entries of the first rows' block vectors. The last chunk is filled up with zeros."""
    chunk_bytes = WORD_BYTES * len(ENTRY_FIELDS) * _ENTRIES_PER_CHUNK
    rows = (entry for entry in read_records(journal) if entry.kind == Record.ROW)
    pending = bytearray()
    for row in islice(rows, row_count):
        pending += row_entries(row.payload)
        while len(pending) >= chunk_bytes:
            yield pending[:chunk_bytes]
            del pending[:chunk_bytes]
    if pending:
        yield pending.ljust(chunk_bytes, b"\0")


def _write_intervals(file: h5py.File, journal: BinaryIO, index: JournalIndex, order: Integers) -> _WrittenIntervals:
    """Writes the tables `counts`, `intervals` and `whole_run`."""
    intervals = _interval_table(index, order)
    offsets = index.rows["offset"][order]
    warnings = []
    if is_sampled(index.count_names):
        slabs = _slabs(journal, index.count_names, offsets, {"instructions": intervals["instructions"]})
        estimator = Estimator(slabs(), exact_counts(index.settings))
        if len(order) and not estimator.analysed.any():
            raise DamageError("the run ended before an interval was analysed in full")
        intervals["estimated"] = (~estimator.analysed).astype(np.int64)
        counts = _filled_in(slabs, estimator)
        warnings = estimator.warnings(slabs())
    else:
        counts = _slabs(journal, index.count_names, offsets, {})
    totals = write_slabs(file, "counts", counts)
    write_table(file, "intervals", intervals)
    whole_run_counts = write_totals(file, intervals["instructions"], totals)
    return _WrittenIntervals(intervals, counts, whole_run_counts, warnings)


def _filled_in(slabs: Slabs, estimator: Estimator) -> Slabs:
    return lambda: map(estimator.fill_in, slabs())


def _interval_table(index: JournalIndex, order: Integers) -> dict[str, Integers]:
    stream = index.rows["stream"][order]
    process = index.streams["process"][stream]
    thread = index.streams["thread"][stream]
    return {
        "process": process,
        "thread": thread,
        "interval": number_intervals(process, thread),
        "start": index.rows["start"][order] + _instructions_before_streams(index)[stream],
        "instructions": index.rows["instructions"][order],
        "stream": stream,
    }


def _instructions_before_streams(index: JournalIndex) -> Integers:
    """Returns what each stream's thread had executed before it: a thread's count carries on through an exec."""
    threads = list(zip(index.streams["process"].tolist(), index.streams["thread"].tolist(), strict=True))
    lengths = np.bincount(index.rows["stream"], index.rows["instructions"], minlength=len(threads))
    executed: dict[tuple[int, int], int] = {}
    before = np.zeros(len(threads), np.int64)
    for stream, thread in enumerate(threads):
        before[stream] = executed.get(thread, 0)
        executed[thread] = int(before[stream] + lengths[stream])
    return before


def _write_block_vectors(file: h5py.File, index: JournalIndex, profile_rows: Integers) -> None:
    """Writes where each row's block vector lies in `block_counts`. The vectors stay in the order of the journal."""
    end = np.cumsum(index.rows["entries"])
    vectors = {
        "stream": index.rows["stream"],
        "row": profile_rows,
        "start": index.rows["start"],
        "instructions": index.rows["instructions"],
        "begin": end - index.rows["entries"],
        "end": end,
    }
    write_table(file, "block_vectors", vectors)


def _write_pieces(file: h5py.File, journal: BinaryIO, index: JournalIndex, profile_rows: Integers) -> Slabs | None:
    """Writes the table `pieces` and returns it, if there are any."""
    rows = profile_rows[index.pieces["row"]]
    if not len(rows):
        return None
    order = np.argsort(rows, kind="stable")
    leading = {"row": rows[order], "instructions": index.pieces["instructions"][order]}
    pieces = _slabs(journal, index.count_names, index.pieces["offset"][order], leading)
    write_slabs(file, "pieces", pieces)
    return pieces


def _slabs(journal: BinaryIO, names: list[str], offsets: Integers, leading: Mapping[str, Integers]) -> Slabs:
    """Returns a reader of a table: the `leading` columns, and then the counts in the records at `offsets`."""
    row_bytes = WORD_BYTES * len(names)

    def read() -> Iterator[Table]:
        # A table without rows still has one slab, which names its columns.
        for first in range(0, max(len(offsets), 1), SLAB_ROWS):
            part = slice(first, first + SLAB_ROWS)
            words = b"".join(read_counts(journal, offset, row_bytes) for offset in offsets[part].tolist())
            counts = np.frombuffer(words, np.int64).reshape(-1, len(names))
            slab = {name: values[part] for name, values in leading.items()}
            slab.update(zip(names, counts.T, strict=True))
            yield slab

    return read
