"""The source lines of a run's code."""

from typing import NamedTuple

import numpy as np

from mica_phase.base.types import Integers, Mask
from mica_phase.store.code_rows import CodeRows
from mica_phase.system.source_lines import SourceLine, find_source_lines


class RowLines(NamedTuple):
    lines: list[SourceLine | None]  # None stands first, for the rows whose line is unknown
    of_row: Integers  # an index into `lines`


def lines_of_rows(code: CodeRows, is_wanted: Mask) -> RowLines:
    """Looks up the lines of these rows. That reads the debug information of each file that holds one."""
    files = code.vectors.files
    file_of_row = code.vectors.blocks["file"][code.block]
    numbers: dict[SourceLine | None, int] = {None: 0}
    of_row = np.zeros(len(code), np.int64)
    for file in np.unique(file_of_row[is_wanted]).tolist():
        rows = np.flatnonzero(is_wanted & (file_of_row == file))
        offsets, indexes = np.unique(code.offset[rows], return_inverse=True)
        if lines := find_source_lines(str(files["path"][file]), files["sha256"][file], offsets):
            of_row[rows] = np.array([numbers.setdefault(line, len(numbers)) for line in lines])[indexes]
    return RowLines(list(numbers), of_row)
