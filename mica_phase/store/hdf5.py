"""Careful access to HDF5 files. docs/file-format.md describes their layout."""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from ..errors import MicaPhaseError, reason
from .atomic import one_at_a_time, replacing

FORMAT = "mica-phase profile"
FORMAT_VERSION = 1
COMPRESSION = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
_COMPRESS_FROM = 2048  # values; smaller datasets would grow
MOST_VALUES = 300_000_000  # in memory at once: over a million intervals
_MOST_MEMBERS, _MOST_TEXTS, _TEXTS_AT_ONCE, _LARGEST_CHUNK = 2000, 1_000_000, 8, 1 << 24
_BEST_COMPRESSION = 1100  # deflate's limit
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


@contextmanager
def reading(path: Path, name: Path | None = None) -> Iterator[h5py.File]:
    """Opens a profile. Whatever is wrong with it becomes one message, which calls the file `name`."""
    name = name or path
    not_ours = MicaPhaseError(f"{name} is not a mica-phase profile; make one with `mica-phase profile`")
    try:
        if path.exists() and not path.is_file():
            raise not_ours
        path.open("rb").close()
    except OSError as error:
        raise MicaPhaseError(f"cannot read {name}: {reason(error)}; check the path") from error
    if not h5py.is_hdf5(path):
        raise not_ours
    try:
        with h5py.File(path, "r", locking=False) as file:
            if str(file.attrs.get("format")) != FORMAT:
                raise not_ours
            if (version := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise MicaPhaseError(
                    f"{name} is from a newer version of mica-phase (format {version}; this one reads up to "
                    f"{FORMAT_VERSION}); upgrade mica-phase"
                )
            yield file
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError, OverflowError) as error:
        raise MicaPhaseError(f"{name} is damaged ({reason(error)}); copy it again, or profile again") from error


def member(group: h5py.Group, *names: str) -> Any:
    """A group or dataset that is really in this file: links and external storage could reach other files."""
    for name in names:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is missing or is a link")
        group = group[name]
    if isinstance(group, h5py.Dataset):
        _check_dataset(group)
    elif len(group) > _MOST_MEMBERS:
        raise ValueError(f"{group.name} has more than {_MOST_MEMBERS:,} members")
    return group


def _check_dataset(dataset: h5py.Dataset) -> None:
    properties = dataset.id.get_create_plist()
    if properties.get_layout() == h5py.h5d.VIRTUAL or properties.get_external_count():
        raise ValueError(f"{dataset.name} is stored outside the file")
    # Any other filter would make HDF5 look for a plug-in.
    if not {properties.get_filter(index)[0] for index in range(properties.get_nfilters())} <= _FILTERS:
        raise ValueError(f"{dataset.name} has an unknown filter")
    if dataset.ndim > 1 or not (
        dataset.dtype.kind in "iufb" or (h5py.check_string_dtype(dataset.dtype) and dataset.dtype.kind == "O")
    ):
        raise ValueError(f"{dataset.name} is neither numbers nor text")
    if max(dataset.nbytes, math.prod(dataset.chunks or ())) > _BEST_COMPRESSION * dataset.file.id.get_filesize():
        raise ValueError(f"{dataset.name} claims more data than the file can hold")
    if math.prod(dataset.chunks or ()) > _LARGEST_CHUNK:
        raise ValueError(f"{dataset.name} has oversized chunks")


def check_size(*groups: h5py.Group) -> None:
    """Before these tables are read: each may be small in the file, and all of them together too large for memory."""
    values = sum(member(group, name).size for group in groups for name in group)
    if values > MOST_VALUES:
        raise MicaPhaseError(
            f"{groups[0].file.filename} has {values:,} values, over the limit of {MOST_VALUES:,}; use longer intervals"
        )
    if values > _BEST_COMPRESSION * groups[0].file.id.get_filesize():
        raise ValueError("it claims more data than the file can hold")


def read_table(group: h5py.Group, length: int | None = None) -> dict[str, NDArray[Any]]:
    """A table is a group of equally long, one-dimensional datasets."""
    check_size(group)
    table, room = {}, group.file.id.get_filesize()
    for name in group:
        dataset = member(group, name)
        length = len(dataset) if length is None else length
        if dataset.shape != (length,):
            raise ValueError(f"{dataset.name} has the wrong length")
        table[name], room = _read_texts(dataset, room) if dataset.dtype.kind == "O" else (dataset[()], room)
    return table


def _read_texts(dataset: h5py.Dataset, room: int) -> tuple[NDArray[Any], int]:
    """Every entry may point to one long text, so they are counted against `room` as they are read."""
    if len(dataset) > _MOST_TEXTS:
        raise ValueError(f"{dataset.name} has more than {_MOST_TEXTS:,} texts")
    texts: list[str] = []
    reader = dataset.asstr(errors="surrogateescape")
    for start in range(0, len(dataset), _TEXTS_AT_ONCE):
        texts += (more := reader[start : start + _TEXTS_AT_ONCE].tolist())
        if (room := room - len(more) - sum(map(len, more))) < 0:
            raise ValueError(f"{dataset.name} claims more text than the file can hold")
    return np.array(texts, object), room


def integers(values: NDArray[Any], least: int = 0, end: int = 2**62) -> NDArray[np.int64]:
    """Whatever is used as a size or an index must pass through here."""
    checked = values.astype(np.int64, casting="same_kind", copy=False)
    if checked.size and not least <= checked.min() <= checked.max() < end:
        raise ValueError("a count or an index is out of range")
    return checked


def write_table(parent: h5py.Group, name: str, table: Mapping[str, Any]) -> h5py.Group:
    group = parent.create_group(name, track_order=True)
    for column, values in table.items():
        if isinstance(values, list):
            encoded = np.array([text.encode(errors="surrogateescape") for text in values], dtype=object)
            group.create_dataset(column, data=encoded, dtype=h5py.string_dtype())
        else:
            group.create_dataset(column, data=values, **(COMPRESSION if len(values) >= _COMPRESS_FROM else {}))
    return group


def read_json(group: h5py.Group, name: str) -> Any:
    return json.loads(group.attrs[name])


def write_json(group: h5py.Group, name: str, value: Any) -> None:
    group.attrs[name] = json.dumps(value, allow_nan=False)


class _GuardedFile:
    """Holds back a write error until HDF5 has closed the file: HDF5 itself may crash on a full disk."""

    def __init__(self, raw: BinaryIO) -> None:
        self._raw = raw
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._raw, name)

    def write(self, data: memoryview) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.failure:
                rest = rest[self._raw.write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int) -> None:
        try:
            self._raw.truncate(size)
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def writing(path: Path, update: bool = False) -> Iterator[h5py.File]:
    """Yields a new file, or with `update` a copy of the old one, which then replaces `path` atomically."""
    with one_at_a_time(path) if update else nullcontext(), replacing(path) as temporary:
        if update:
            shutil.copyfile(path, temporary)
        with temporary.open("rb+" if update else "wb+", buffering=0) as raw:
            guarded = _GuardedFile(raw)
            try:
                with h5py.File(guarded, "r+" if update else "w") as file:
                    yield file
            finally:
                if guarded.failure:
                    raise guarded.failure
