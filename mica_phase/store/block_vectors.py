"""The code that a profile saw, and how often each block of it ran in each interval.

A block vector has an entry for each block that ran in one interval, or in one stretch that was not analysed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mica_phase.base.damage import DamageError
from mica_phase.base.types import Integers

from .layout import BLOCK_FIELDS, ENTRY_FIELDS, VECTOR_FIELDS
from .safe_hdf5.files import reading
from .safe_hdf5.members import Dataset, open_dataset, open_group, read_dataset
from .safe_hdf5.tables import read_table
from .safe_hdf5.values import checked_integers, checked_texts

_ENTRIES_PER_READ = 1 << 20  # 8 MB for each of their columns
_MOST_BLOCKS = 5_000_000  # a compiler runs 300,000
_LONGEST_BLOCK = 255  # instructions; a file with a longer block is refused


class BlockVector(NamedTuple):
    """The entries of one block vector."""

    block: Integers  # a row of `BlockVectors.blocks`
    executions: Integers
    first: Integers  # instructions from the vector's start to the block's first execution


def read_files(path: Path) -> dict[str, Any]:
    """Returns the table of the files that held a profiled program's code: `path`, `sha256` and `asks_cpu`."""
    with reading(path) as file:
        files = read_table(file, "files", required=("path", "sha256", "asks_cpu"))
        return {
            "path": checked_texts(files["path"]),
            "sha256": checked_texts(files["sha256"]),
            "asks_cpu": files["asks_cpu"],
        }


class BlockVectors:
    """The tables `files`, `blocks` and `vectors` of a profile, which docs/file-format.md describes.

    The vectors' entries stay in the file until they are asked for, since all of them may not fit in memory.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.files = read_files(path)
        with reading(path) as file:
            blocks = read_table(file, "blocks", required=BLOCK_FIELDS)
            vectors = read_table(file, "block_vectors", required=VECTOR_FIELDS)
            # Any 64-bit value may occur: an address with its top bit set is negative.
            self.blocks = {name: checked_integers(blocks[name], least=-(2**63), below=2**63) for name in BLOCK_FIELDS}
            self.vectors = {name: checked_integers(vectors[name], least=-1) for name in VECTOR_FIELDS}
            self._block_count = len(self.blocks["file"])
            self._check(file)

    def _check(self, file: h5py.File) -> None:
        begin = self.vectors["begin"]
        end = self.vectors["end"]
        checked_integers(self.blocks["file"], below=len(self.files["path"]))
        checked_integers(self.blocks["instructions"], least=1, below=_LONGEST_BLOCK + 1)
        checked_integers(self.vectors["stream"], below=_column_length(file, "streams", "process"))
        checked_integers(end - begin, least=1, below=self._block_count + 1)

        # The vectors follow each other without a gap, and end where each column of entries does.
        bounds = np.append(0, end)
        entry_counts = {len(column) for column in _open_entries(file).values()}
        fill_the_entries = np.array_equal(begin, bounds[:-1]) and entry_counts == {int(bounds[-1])}
        # Each interval has exactly one vector.
        rows = self.vectors["row"]
        all_intervals = np.arange(_column_length(file, "intervals", "start"))
        cover_the_intervals = np.array_equal(np.sort(rows[rows >= 0]), all_intervals)
        if self._block_count > _MOST_BLOCKS or not (fill_the_entries and cover_the_intervals):
            raise DamageError("its block vectors are malformed")

    def read(self, indexes: Integers, *, read_ahead: bool = True) -> Iterator[BlockVector]:
        """Yields the vectors at these rows of `vectors`.

        Ascending ones are the quickest to read. If they lie far apart, it is quicker not to `read_ahead`.
        """
        with reading(self._path) as file:
            columns = _open_entries(file)
            slab: BlockVector | None = None  # the entries from `slab_begin` up to `slab_end`
            slab_begin = slab_end = 0
            for index in indexes.tolist():
                begin = self.vectors["begin"][index]
                end = self.vectors["end"][index]
                if slab is None or begin < slab_begin or end > slab_end:
                    slab_begin = begin
                    slab_end = max(end, begin + _ENTRIES_PER_READ) if read_ahead else end
                    slab = self._read_entries(columns, slice(slab_begin, slab_end))
                part = slice(begin - slab_begin, end - slab_begin)
                yield BlockVector(slab.block[part], slab.executions[part], slab.first[part])

    def _read_entries(self, columns: dict[str, Dataset], part: slice) -> BlockVector:
        entries = {name: checked_integers(read_dataset(column, part)) for name, column in columns.items()}
        if (entries["block"] >= self._block_count).any():
            raise DamageError("a block vector names an unknown block")
        return BlockVector(**entries)

    def slabs(self) -> Iterator[tuple[Integers, Any]]:
        """Yields all vectors, some at a time: their rows in `vectors`, and a sparse matrix of block executions."""
        from scipy.sparse import csr_array  # here, since it is slow to load

        begin = self.vectors["begin"]
        end = self.vectors["end"]
        slab_starts = np.flatnonzero(np.diff(begin // _ENTRIES_PER_READ)) + 1
        with reading(self._path) as file:
            columns = _open_entries(file)
            for indexes in np.split(np.arange(len(begin)), slab_starts):
                if not len(indexes):  # there are no vectors at all
                    continue
                part = slice(begin[indexes[0]], end[indexes[-1]])
                blocks = checked_integers(read_dataset(columns["block"], part), below=self._block_count)
                executions = checked_integers(read_dataset(columns["executions"], part))
                bounds = np.append(begin[indexes], part.stop) - part.start
                yield indexes, csr_array((executions, blocks, bounds), shape=(len(indexes), self._block_count))


def _open_entries(file: h5py.File) -> dict[str, Dataset]:
    group = open_group(file, "block_counts")
    return {name: open_dataset(group, name) for name in ENTRY_FIELDS}


def _column_length(file: h5py.File, table: str, column: str) -> int:
    return len(open_dataset(open_group(file, table), column))
