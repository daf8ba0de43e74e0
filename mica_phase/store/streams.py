"""The threads of a run. A stream is one thread between two execs, so it runs one program."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mica_phase.base.types import Integers


@dataclass(frozen=True, eq=False, kw_only=True)
class Streams:
    """The streams of a profile, with an array for each field of `journal.Stream` that is read back."""

    process: Integers
    thread: Integers
    forked: Integers
    program: NDArray[Any]  # of str


def number_intervals(process: Integers, thread: Integers) -> Integers:
    """Returns the `interval` column, which counts from 0 in each thread. The rows are sorted by process and thread."""
    rows = np.arange(len(process))
    opens_thread = (np.diff(process, prepend=-1) != 0) | (np.diff(thread, prepend=-1) != 0)
    first_row_of_thread = np.maximum.accumulate(np.where(opens_thread, rows, 0))
    return rows - first_row_of_thread
