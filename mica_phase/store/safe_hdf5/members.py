"""Opens and reads one group, dataset or attribute, after checking that this is safe.

A profile has hundreds of small datasets. They go through h5py's low-level interface, which takes a third of the time.
"""

import json
import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mica_phase.base.damage import DamageError

from .errors import library_call

BEST_COMPRESSION = 1100  # deflate makes no data smaller by a larger factor

_SMALLEST_FILE = 48  # bytes; every HDF5 file has a superblock
_MOST_MEMBERS = 2000  # of one group; this also limits the machines of a profile
_LARGEST_CHUNK = 1 << 24  # values; HDF5 unpacks a whole chunk to read any part of it
# The filters that are built into HDF5. Any other would make it look for a plug-in.
_KNOWN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


def member_names(parent: h5py.Group) -> list[str]:
    """Returns the names of a group's members."""
    with library_call():
        names = list(islice(parent, _MOST_MEMBERS + 1))
    if len(names) > _MOST_MEMBERS:
        raise DamageError(f"{parent.name} has more than {_MOST_MEMBERS:,} members")
    if not all(isinstance(name, str) for name in names):
        raise DamageError(f"{parent.name} has a member whose name is not text")
    return names


@dataclass(frozen=True, eq=False, slots=True)
class Dataset:
    """One that `open_dataset` has checked."""

    handle: h5py.h5d.DatasetID
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def name(self) -> str:
        return _name_of(self.handle)


def open_group(parent: h5py.Group, name: str) -> h5py.Group:
    """Returns the member of that name, which must be a group."""
    handle = _open_member(parent, name)
    if not isinstance(handle, h5py.h5g.GroupID):
        raise DamageError(f"{name} is not a group")
    return h5py.Group(handle)


def open_dataset(parent: h5py.Group, name: str, dimensions: int = 1) -> Dataset:
    """Returns the member of that name, which must be a dataset that reaches neither other files nor all memory."""
    handle = _open_member(parent, name)
    if not isinstance(handle, h5py.h5d.DatasetID):
        raise DamageError(f"{name} is not a dataset")
    with library_call():
        properties = handle.get_create_plist()
        layout = properties.get_layout()
        external_files = properties.get_external_count()
        filters = {properties.get_filter(index)[0] for index in range(properties.get_nfilters())}
        shape = handle.shape
        chunk_shape = properties.get_chunk() if layout == h5py.h5d.CHUNKED else ()
        dtype = handle.dtype

    if layout == h5py.h5d.VIRTUAL or external_files:
        raise DamageError(f"{_name_of(handle)} is stored outside the file")
    if not filters <= _KNOWN_FILTERS:
        raise DamageError(f"{_name_of(handle)} has an unknown filter")
    if shape is None or len(shape) != dimensions:
        raise DamageError(f"{_name_of(handle)} has the wrong shape")
    dataset = Dataset(handle, shape, dtype)
    is_numbers = dtype.kind in "iufb"
    is_text = dtype.kind == "O" and h5py.check_string_dtype(dtype)
    if not (is_numbers or is_text):
        raise DamageError(f"{dataset.name} is neither numbers nor text")
    chunk_values = math.prod(chunk_shape)
    claimed = max(math.prod(shape) * dtype.itemsize, chunk_values)
    if claimed > BEST_COMPRESSION * _SMALLEST_FILE and claimed > BEST_COMPRESSION * file_size(dataset):
        raise DamageError(f"{dataset.name} claims more data than the file can hold")
    if chunk_values > _LARGEST_CHUNK:
        raise DamageError(f"{dataset.name} has oversized chunks")
    return dataset


def _open_member(parent: h5py.Group, name: str) -> Any:
    """Opens only what is really in this file, since a link could reach another."""
    with library_call():
        encoded = name.encode()
        links = parent.id.links
        if links.exists(encoded) and links.get_info(encoded).type == h5py.h5l.TYPE_HARD:
            return h5py.h5o.open(parent.id, encoded)
    raise DamageError(f"{name} is missing or is a link")


def _name_of(handle: h5py.h5d.DatasetID) -> str:
    return str(h5py.h5i.get_name(handle).decode(errors="replace"))


def file_size(dataset: Dataset) -> int:
    """Returns the bytes of the dataset's file."""
    with library_call():
        return int(h5py.h5i.get_file_id(dataset.handle).get_filesize())


def read_dataset(dataset: Dataset, part: slice | None = None) -> NDArray[Any]:
    """Returns all of a dataset, or a part of it."""
    with library_call():
        if part is None and dataset.dtype.kind != "O":
            values = np.zeros(dataset.shape, dataset.dtype)
            dataset.handle.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
            return values
        whole = h5py.Dataset(dataset.handle, readonly=True)
        if dataset.dtype.kind == "O":
            whole = whole.asstr(errors="surrogateescape")
        return np.asarray(whole[... if part is None else part])


def write_dataset(parent: h5py.Group, name: str, values: NDArray[Any]) -> None:
    """Stores numbers without compression."""
    kind, space = _type_and_space(values.dtype, values.shape)
    handle = h5py.h5d.create(parent.id, name.encode(), kind, space, dcpl=_without_dates())
    handle.write(h5py.h5s.ALL, h5py.h5s.ALL, np.asarray(values, order="C"), mtype=kind)


@lru_cache(maxsize=1)  # the columns of a table are alike, and making these takes a third of writing a short one
def _type_and_space(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[Any, Any]:
    return h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple(shape)


@cache
def _without_dates() -> Any:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_obj_track_times(False)
    return properties


def read_attribute(parent: h5py.Group, name: str) -> Any:
    """Returns the attribute of that name, or None if there is none."""
    with library_call():
        return parent.attrs.get(name)


def read_json(parent: h5py.Group, name: str) -> Any:
    """Returns the JSON value in an attribute. Check it with `base.damage.convert`."""
    text = read_attribute(parent, name)
    if not isinstance(text, str | bytes):
        raise DamageError(f"its {name} attribute is missing or is not text")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamageError(f"its {name} attribute is not JSON") from error


def write_json(parent: h5py.Group, name: str, value: Any) -> None:
    """Stores a value in an attribute, as JSON."""
    parent.attrs[name] = json.dumps(value, allow_nan=False)
