"""Reads and writes tables. A table is a group of equally long, one-dimensional datasets: its columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mica_phase.base.damage import DamageError

from .errors import TooLargeError
from .members import (
    BEST_COMPRESSION,
    Dataset,
    file_size,
    member_names,
    open_dataset,
    open_group,
    read_dataset,
    write_dataset,
)

COMPRESSION_LEVEL = 1  # higher ones are much slower, and gain little
COMPRESSION = {"compression": "gzip", "compression_opts": COMPRESSION_LEVEL, "shuffle": True}  # for `create_dataset`
MOST_VALUES = 300_000_000  # in memory at once: over a million intervals

_COMPRESS_FROM = 2048  # values; smaller datasets would grow
_MOST_TEXTS = 1_000_000  # in one column
_TEXTS_AT_ONCE = 8  # few, since each may be as long as the file


def open_table(parent: h5py.Group, name: str, required: Iterable[str] = ()) -> dict[str, Dataset]:
    """Returns all the columns of a table, unread. Those named in `required` must be among them."""
    group = open_group(parent, name)
    column_names = dict.fromkeys([*member_names(group), *required])
    return {column: open_dataset(group, column) for column in column_names}


def check_size(*tables: Mapping[str, Dataset]) -> None:
    """Refuses open tables that together are too large for memory, although each may be small in the file."""
    columns = [column for table in tables for column in table.values()]
    values = sum(len(column) for column in columns)
    if values > MOST_VALUES:
        raise TooLargeError(f"{values:,} values, over the limit of {MOST_VALUES:,}")
    if columns and values > BEST_COMPRESSION * file_size(columns[0]):
        raise DamageError("it claims more data than the file can hold")


def read_table(
    parent: h5py.Group, name: str, *, required: Iterable[str] = (), length: int | None = None
) -> dict[str, NDArray[Any]]:
    """Opens a table and reads all of it. With `length`, it must have that many rows."""
    return read_columns(open_table(parent, name, required), length)


def read_columns(columns: Mapping[str, Dataset], length: int | None = None) -> dict[str, NDArray[Any]]:
    """Reads a table that is open already. Opening it again would take longer than reading a short one does."""
    if not columns:
        return {}
    check_size(columns)
    first_column = next(iter(columns.values()))
    if length is None:
        length = len(first_column)
    text_reader = _TextReader(file_size(first_column))
    table = {}
    for name, column in columns.items():
        if len(column) != length:
            raise DamageError(f"{column.name} has the wrong length")
        table[name] = text_reader.read(column) if column.dtype.kind == "O" else read_dataset(column)
    return table


class _TextReader:
    """Reads columns of text, up to the file's size in all: every entry may point to the same long text."""

    def __init__(self, file_bytes: int) -> None:
        self._bytes_left = file_bytes

    def read(self, column: Dataset) -> NDArray[Any]:
        if len(column) > _MOST_TEXTS:
            raise DamageError(f"{column.name} has more than {_MOST_TEXTS:,} texts")
        texts: list[str] = []
        for start in range(0, len(column), _TEXTS_AT_ONCE):
            batch = read_dataset(column, slice(start, start + _TEXTS_AT_ONCE)).tolist()
            texts += batch
            self._bytes_left -= sum(len(text) + 1 for text in batch)
            if self._bytes_left < 0:
                raise DamageError(f"{column.name} claims more text than the file can hold")
        return np.array(texts, object)


def write_table(parent: h5py.Group, name: str, table: Mapping[str, Any]) -> None:
    """Writes a table. Each of its columns is an array of numbers or a list of texts."""
    group = parent.create_group(name, track_order=True)
    for column, values in table.items():
        if isinstance(values, list):
            encoded = np.array([text.encode(errors="surrogateescape") for text in values], dtype=object)
            group.create_dataset(column, data=encoded, dtype=h5py.string_dtype())
        elif len(values) >= _COMPRESS_FROM:
            group.create_dataset(column, data=values, **COMPRESSION)
        else:
            write_dataset(group, column, np.asarray(values))
