"""Writes the raw counts of a profile a slab of rows at a time, so that memory does not grow with their number."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import h5py
import numpy as np

from mica_phase.base.types import Integers
from mica_phase.schema.columns import merge_counts

from .safe_hdf5.members import write_dataset
from .safe_hdf5.tables import COMPRESSION

SLAB_ROWS = 2048  # of some 200 counts each, so 3 MB

Table = Mapping[str, Integers]
Slabs = Callable[[], Iterable[Table]]  # each call gives all the rows again, in at least one slab


def write_counts(file: h5py.File, instructions: Integers, counts: Table, without_total: Collection[str] = ()) -> None:
    """Writes counts that are in memory already, and the whole-run values of all but those in `without_total`."""
    totals = write_slabs(file, "counts", lambda: [counts])
    known_totals = {name: total for name, total in totals.items() if name not in without_total}
    write_totals(file, instructions, known_totals)


def write_totals(file: h5py.File, instructions: Integers, totals: Mapping[str, int]) -> dict[str, int]:
    """Writes the group `whole_run` and returns it: the sum of the intervals' instructions, and `totals`."""
    whole_run = {"instructions": int(instructions.sum()), **totals}
    group = file.create_group("whole_run", track_order=True)
    for name, total in whole_run.items():
        write_dataset(group, name, np.array(total, np.int64))
    return whole_run


def write_slabs(file: h5py.File, table_name: str, slabs: Slabs) -> Mapping[str, int]:
    """Writes one table, and returns the whole-run value of each of its counts."""
    # The first pass finds what the datasets must hold, and the second fills them.
    totals: Counter[str] = Counter()
    rows = 0
    largest = 0
    for slab in slabs():
        totals.update(merge_counts(slab))
        rows += _row_count(slab)
        for values in slab.values():
            largest = max(largest, int(values.max(initial=0)))

    group = file.create_group(table_name, track_order=True)
    # Reading a long profile is mostly decompression, and half as many bytes take half as long.
    dtype = np.int32 if largest <= np.iinfo(np.int32).max else np.int64
    if rows < SLAB_ROWS:
        for name, values in join_slabs(slabs).items():
            write_dataset(group, name, values.astype(dtype))
        return totals
    # Without a cache, HDF5 does not hold on to the chunks of every column until the file is closed.
    options = {"shape": (rows,), "dtype": dtype, "chunks": (SLAB_ROWS,), "rdcc_nbytes": 1, **COMPRESSION}
    datasets = {name: group.create_dataset(name, **options) for name in totals}
    written = 0
    for slab in slabs():
        for name, values in slab.items():
            datasets[name][written : written + len(values)] = values
        written += _row_count(slab)
    return totals


def join_slabs(slabs: Slabs) -> Table:
    """Returns all the rows at once."""
    parts = list(slabs())
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _row_count(slab: Table) -> int:
    first_column = next(iter(slab.values()), ())
    return len(first_column)
