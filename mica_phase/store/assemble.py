"""Turns a journal into a profile: at the end of a run, or after its writer was killed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from ..columns import Integers, merge_counts
from ..errors import MicaPhaseError, reason
from . import hdf5
from .estimation import estimate, is_sampled
from .journal import ROW_HEAD, Record, is_journal, journal_path, read_records, try_lock

BLOCK_FIELDS = ("file", "offset", "address", "bytes", "instructions")
ENTRY_FIELDS = ("block", "executions", "first")
_ENTRIES_PER_WRITE = 1 << 16


def digest(path: str | Path) -> str:
    """Empty for what cannot be read, such as generated code."""
    try:
        if not Path(path).is_file():
            return ""
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def assemble(journal: BinaryIO, output: Path) -> None:
    with hdf5.writing(output) as file:
        _write_profile(file, read_records(journal))


def recover(profile: Path, output: Path | None = None) -> bool:
    """Makes a profile of the journal that a killed run left behind. Says whether there was one."""
    path = journal_path(profile)
    try:
        journal = path.open("rb")
    except OSError:
        return False
    with journal:
        if not is_journal(journal):
            return False
        if not try_lock(journal):
            raise MicaPhaseError(f"{profile} is still being written; wait for that run to end")
        if not path.exists():  # its writer finished in the meantime
            return False
        kinds = (kind for kind, _ in read_records(journal))
        # A run that finished no row does not get to replace an older profile.
        usable = (Record.ROW if profile.exists() else Record.FACTS) in kinds
        if usable:
            try:
                assemble(journal, output or profile)
            except (ValueError, KeyError, IndexError, TypeError) as error:
                raise MicaPhaseError(f"{path} is damaged ({reason(error)}); remove it") from error
        if output is None:
            path.unlink(missing_ok=True)
        return usable


class _EntryWriter:
    """Block vectors can be larger than memory, so they go to the file piece by piece."""

    def __init__(self, group: h5py.Group) -> None:
        options = {"shape": (0,), "maxshape": (None,), "chunks": (_ENTRIES_PER_WRITE // 4,), "dtype": np.int64}
        self._datasets = [group.create_dataset(name, **options, **hdf5.COMPRESSION) for name in ENTRY_FIELDS]
        self._pending: list[Integers] = []
        self._written = self.count = 0

    def add(self, entries: Integers) -> None:
        self._pending.append(entries)
        self.count += len(entries)
        if self.count - self._written >= _ENTRIES_PER_WRITE:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            for dataset, values in zip(self._datasets, np.concatenate(self._pending).T, strict=True):
                dataset.resize((self.count,))
                dataset[self._written :] = values
        self._pending, self._written = [], self.count


def _write_profile(file: h5py.File, records: Iterable[tuple[Record, bytes]]) -> None:
    facts: dict[str, Any] = {}
    streams: list[dict[str, Any]] = []
    blocks, counts = bytearray(), bytearray()
    heads = []
    entries = _EntryWriter(file.create_group("block_counts", track_order=True))
    for kind, payload in records:
        if kind == Record.FACTS:
            facts |= json.loads(payload)
        elif kind == Record.STREAMS:
            streams += json.loads(payload)
        elif kind == Record.BLOCKS:
            blocks += payload
        else:
            *head, count_bytes = ROW_HEAD.unpack_from(payload)
            counts += payload[ROW_HEAD.size : ROW_HEAD.size + count_bytes]
            begin = entries.count
            entries.add(_matrix(payload[ROW_HEAD.size + count_bytes :], len(ENTRY_FIELDS)))
            heads.append((*head, begin, entries.count))
    entries.flush()

    file.attrs["format"] = hdf5.FORMAT
    file.attrs["format_version"] = hdf5.FORMAT_VERSION
    names, files = facts.pop("count_names"), facts.pop("files", [])
    hdf5.write_json(file, "settings", facts.pop("settings"))
    hdf5.write_json(file, "run", facts)
    stream_table = {
        name: np.array([s[name] for s in streams], np.int64) for name in ("process", "thread", "parent", "forked")
    }
    hdf5.write_table(file, "streams", stream_table | {"program": [s["program"] for s in streams]})
    file_table = {name: [entry[name] for entry in files] for name in ("path", "sha256")}
    hdf5.write_table(file, "files", file_table | {"asks_cpu": np.array([entry["asks_cpu"] for entry in files], bool)})
    hdf5.write_table(file, "blocks", dict(zip(BLOCK_FIELDS, _matrix(blocks, len(BLOCK_FIELDS)).T, strict=True)))
    _write_rows(file, np.array(heads, np.int64).reshape(-1, 6), names, _matrix(counts, len(names)), stream_table)
    file.create_group("measurements", track_order=True)


def _matrix(words: bytes | bytearray, width: int) -> Integers:
    return np.frombuffer(words, np.int64).reshape(-1, width)


def _write_rows(
    file: h5py.File, heads: Integers, names: list[str], counts: Integers, streams: dict[str, Integers]
) -> None:
    """Rows are stored by process and thread, not in the order in which they happened to finish."""
    stream, analysed, start, instructions, begin, end = heads.T
    rows = np.flatnonzero(analysed)
    process, thread = streams["process"][stream[rows]], streams["thread"][stream[rows]]
    order = np.lexsort((start[rows], stream[rows], thread, process))
    rows, process, thread = rows[order], process[order], thread[order]

    index = np.arange(len(rows))
    opens_thread = (np.diff(process, prepend=-1) != 0) | (np.diff(thread, prepend=-1) != 0)
    stream_start = _instructions_before_exec(streams, np.bincount(stream, instructions, len(streams["process"])))
    intervals = {
        "process": process,
        "thread": thread,
        "interval": index - np.maximum.accumulate(index * opens_thread),
        "start": start[rows] + stream_start[stream[rows]],
        "instructions": instructions[rows],
        "stream": stream[rows],
    }
    table = {name: counts[order, column] for column, name in enumerate(names)}
    if is_sampled(table):
        table, intervals["estimated"] = estimate(table, intervals["instructions"])
    hdf5.write_table(file, "intervals", intervals)
    # Reading a long profile is mostly decompression, and half as many bytes take half as long.
    narrowest = np.int32 if counts.max(initial=0) < 2**31 else np.int64
    hdf5.write_table(file, "counts", {name: values.astype(narrowest) for name, values in table.items()})
    whole_run = file.create_group("whole_run", track_order=True)
    for name, total in merge_counts({"instructions": instructions[rows]} | table).items():
        whole_run[name] = np.int64(total)

    row_of_vector = np.full(len(heads), -1)
    row_of_vector[rows] = index
    vectors = {"stream": stream, "row": row_of_vector, "start": start, "instructions": instructions}
    hdf5.write_table(file, "block_vectors", vectors | {"begin": begin, "end": end})


def _instructions_before_exec(streams: dict[str, Integers], lengths: Any) -> Integers:
    """A thread's instruction count carries on through an exec."""
    so_far: dict[tuple[int, int], int] = {}
    before = np.zeros(len(lengths), np.int64)
    for stream, key in enumerate(zip(streams["process"].tolist(), streams["thread"].tolist(), strict=True)):
        before[stream] = so_far.get(key, 0)
        so_far[key] = int(before[stream] + lengths[stream])
    return before
