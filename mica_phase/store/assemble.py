"""Turns a journal into a profile: at the end of a run, or after its writer was killed."""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Collection, Iterable, Mapping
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
VECTOR_FIELDS = ("stream", "row", "start", "instructions", "begin", "end")
_ENTRIES_PER_WRITE = 1 << 16
_LARGEST_CODE_FILE = 16 << 30
_MOST_DESCRIBED = 1 << 29  # bytes of facts, streams and blocks in a journal


def digest(path: str | Path) -> str:
    """Empty for what cannot be read, such as generated code."""
    try:
        # A file of the kernel's has no size, or a huge one, and reading it may never end.
        if not Path(path).is_file() or not 0 < os.path.getsize(path) <= _LARGEST_CODE_FILE:
            return ""
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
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
            except (ValueError, KeyError, IndexError, TypeError, struct.error, zlib.error) as error:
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
    heads: list[tuple[int, ...]] = []
    described = 0
    entries = _EntryWriter(file.create_group("block_counts", track_order=True))
    for kind, payload in records:
        described += len(payload) * (kind != Record.ROW)
        if described > _MOST_DESCRIBED or len(counts) + 64 * len(heads) > 8 * hdf5.MOST_VALUES:
            raise ValueError("it is over the limits of a profile")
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

    names, files = facts.pop("count_names"), facts.pop("files", [])
    stream_table = {
        name: np.array([s[name] for s in streams], np.int64) for name in ("process", "thread", "parent", "forked")
    }
    hdf5.write_table(file, "streams", stream_table | {"program": [s["program"] for s in streams]})
    file_table = {name: [entry[name] for entry in files] for name in ("path", "sha256")}
    hdf5.write_table(file, "files", file_table | {"asks_cpu": np.array([entry["asks_cpu"] for entry in files], bool)})
    hdf5.write_table(file, "blocks", dict(zip(BLOCK_FIELDS, _matrix(blocks, len(BLOCK_FIELDS)).T, strict=True)))
    heads_table = np.array(heads, np.int64).reshape(-1, 6)
    facts["warnings"] += _write_rows(file, heads_table, names, _matrix(counts, len(names)), stream_table)
    write_header(file, facts.pop("settings"), facts)


def write_header(file: h5py.File, settings: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    file.attrs["format"] = hdf5.FORMAT
    file.attrs["format_version"] = hdf5.FORMAT_VERSION
    hdf5.write_json(file, "settings", settings)
    hdf5.write_json(file, "run", facts)
    file.create_group("measurements", track_order=True)


def write_counts(
    file: h5py.File, instructions: Integers, counts: Mapping[str, Integers], without_total: Collection[str] = ()
) -> None:
    # Reading a long profile is mostly decompression, and half as many bytes take half as long.
    narrowest = np.int32 if all(values.max(initial=0) < 2**31 for values in counts.values()) else np.int64
    hdf5.write_table(file, "counts", {name: values.astype(narrowest) for name, values in counts.items()})
    whole_run = file.create_group("whole_run", track_order=True)
    for name, total in merge_counts({"instructions": instructions, **counts}).items():
        if name not in without_total:
            whole_run[name] = np.int64(total)


def number_intervals(process: Integers, thread: Integers) -> Integers:
    """From 0 in each thread."""
    index = np.arange(len(process))
    opens_thread = (np.diff(process, prepend=-1) != 0) | (np.diff(thread, prepend=-1) != 0)
    return index - np.maximum.accumulate(index * opens_thread)


def _matrix(words: bytes | bytearray, width: int) -> Integers:
    return np.frombuffer(words, np.int64).reshape(-1, width)


def _write_rows(
    file: h5py.File, heads: Integers, names: list[str], counts: Integers, streams: dict[str, Integers]
) -> list[str]:
    """Rows are stored by process and thread, not in the order in which they finished. Returns any warnings."""
    stream, analysed, start, instructions, begin, end = heads.T
    rows = np.flatnonzero(analysed)
    process, thread = streams["process"][stream[rows]], streams["thread"][stream[rows]]
    order = np.lexsort((start[rows], stream[rows], thread, process))
    rows, process, thread = rows[order], process[order], thread[order]

    stream_start = _instructions_before_exec(streams, np.bincount(stream, instructions, len(streams["process"])))
    intervals = {
        "process": process,
        "thread": thread,
        "interval": number_intervals(process, thread),
        "start": start[rows] + stream_start[stream[rows]],
        "instructions": instructions[rows],
        "stream": stream[rows],
    }
    table = {name: counts[order, column] for column, name in enumerate(names)}
    warnings: list[str] = []
    if is_sampled(table):
        table, intervals["estimated"], warnings = estimate(table, intervals["instructions"])
    hdf5.write_table(file, "intervals", intervals)
    write_counts(file, instructions[rows], table)

    row_of_vector = np.full(len(heads), -1)
    row_of_vector[rows] = np.arange(len(rows))
    vectors = (stream, row_of_vector, start, instructions, begin, end)
    hdf5.write_table(file, "block_vectors", dict(zip(VECTOR_FIELDS, vectors, strict=True)))
    return warnings


def _instructions_before_exec(streams: dict[str, Integers], lengths: Any) -> Integers:
    """A thread's instruction count carries on through an exec."""
    so_far: dict[tuple[int, int], int] = {}
    before = np.zeros(len(lengths), np.int64)
    for stream, key in enumerate(zip(streams["process"].tolist(), streams["thread"].tolist(), strict=True)):
        before[stream] = so_far.get(key, 0)
        so_far[key] = int(before[stream] + lengths[stream])
    return before
