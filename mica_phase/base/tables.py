"""Reads a user's table, and hands out its columns as text or as numbers."""

import csv
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from .errors import MicaPhaseError, reason
from .frames import FramePath
from .numbers import MISSING, proven_decimal_marks, values_by_decimal_mark
from .table_layout import HeaderTest, Row, find_layout, is_remark, split_rows
from .text import read_text
from .types import Floats, Integers, Mask

# Larger tables are refused before they are parsed.
MOST_CELLS = 40_000_000
MOST_COLUMNS = 20_000

_CELLS_SEARCHED = 50_000  # for proof of the table's decimal mark
_LONGEST_QUOTE = 40  # characters of a cell that an error repeats
_EXACT_FLOATS = 2**53  # below this, a float holds every whole number


def key_of(name: str) -> str:
    """Returns what stays the same however a name is spelt: `Price per hour` and `price_per_hour` have one key."""
    return "".join(character for character in name.casefold() if character.isalnum())


def are_counts(values: Floats) -> Mask:
    """Returns which values are whole numbers from 0 up."""
    is_whole: Mask = values == np.rint(values)
    return is_whole & (values >= 0) & (values < _EXACT_FLOATS)


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells, as text. Rows and columns count from 0."""

    path: Path
    separator: str
    header: list[str]
    rows: list[list[str]]  # each as long as the header
    lines: list[int]  # the line of the file at which each row starts

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def keys(self) -> list[str]:
        """The `key_of` each title."""
        return [key_of(title) for title in self.header]

    def error(self, row: int, problem: str) -> MicaPhaseError:
        """Returns an error that names the file and the row's line."""
        if isinstance(self.path, FramePath):
            return MicaPhaseError(f"{self.path}, row {row} (counted from 0): {problem}")
        return MicaPhaseError(f"{self.path}, line {self.lines[row]}: {problem}")

    def refuse_rows(self, is_bad: Mask, problem: Callable[[int], str]) -> None:
        """Raises the error for the first bad row, if there is one. `problem` is given that row."""
        if is_bad.any():
            row = int(is_bad.argmax())
            raise self.error(row, problem(row))

    def find(self, *names: str) -> int | None:
        """Returns the column with the first of these names that the table has, or None."""
        for key in map(key_of, names):
            if key not in self.keys:
                continue
            column = self.keys.index(key)
            if self.keys.count(key) > 1:
                raise MicaPhaseError(f"{self.path} has two columns named {self.header[column]!r}; remove one")
            return column
        return None

    def texts(self, column: int | None) -> list[str]:
        """Returns a column's cells. Those of the column None are empty."""
        return ["" if column is None else row[column] for row in self.rows]

    def numbers(self, column: int, counts: bool = False) -> Floats:
        """Returns a column's numbers, with NaN for empty cells. In a column of `counts`, 1,234 is over a thousand."""
        cells = self.texts(column)
        if self.separator != ";":  # semicolons are a sign of decimal commas
            with suppress(ValueError):  # a fast path for the usual, clean column
                values = np.array(cells, np.float64)
                # A clean 1.234 is over a thousand if other cells have decimal commas.
                if np.isfinite(values).all() and "," not in self._decimal_marks:
                    return values
        marks = proven_decimal_marks(cells) or self._decimal_marks
        return np.array([self._number(row, column, marks, counts) for row in range(len(cells))], np.float64)

    def whole_numbers(self, *names: str) -> Integers | None:
        """Returns the column that `find` gives, which must have a whole number from 0 up in every row, or None."""
        column = self.find(*names)
        if column is None:
            return None
        values = self.numbers(column, counts=True)
        title = self.header[column]
        self.refuse_rows(~are_counts(values), lambda row: f"{title} must be a whole number from 0 up")
        return values.astype(np.int64)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return proven_decimal_marks(islice(chain.from_iterable(self.rows), _CELLS_SEARCHED))

    def _number(self, row: int, column: int, proven_marks: set[str], is_count: bool) -> float:
        cell = self.rows[row][column]
        if cell.lower() in MISSING:
            return np.nan
        values = values_by_decimal_mark(cell)
        where = f"{cell[:_LONGEST_QUOTE]!r} in column {self.header[column]!r}"
        if not values:
            raise self.error(row, f"{where} is not a number; correct it, or leave the cell empty")
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        # The cell is ambiguous, as 1,234 is.
        if len(proven_marks) == 1:
            (mark,) = proven_marks
            return values[mark]
        if is_count:
            return max(values.values())
        if not proven_marks and "." in cell and self.separator != ";":
            return values["."]
        raise self.error(
            row, f"{where} may be {values['.']:g} or {values[',']:g}; save without thousands marks, or add a decimal"
        )


def has_header(text: str, is_header: HeaderTest) -> bool:
    """Returns whether `read_table` would find a header in this text."""
    return find_layout(text, is_header) is not None


def read_table(
    path: Path,
    is_header: HeaderTest,
    wanted: str,
    text: str | None = None,
    titles: list[str] | None = None,
    spare: int = 0,
) -> Table:
    """Reads a table with any of the usual separators, and leaves out captions, comments and totals.

    Parameters
    ----------
    path : Path
        The file, which errors name.
    is_header : callable
        Is given a row's cells. The first row that it accepts is the header.
    wanted : str
        Describes the header to a user whose file has none.
    text : str, optional
        The file's text, if it has been read already.
    titles : list of str, optional
        The titles of a table that has no header. The row that `is_header` accepts is then the first of the data.
    spare : int
        How many cells a row may have beyond the header. Their columns get empty titles.
    """
    if text is None:
        text = read_text(path)
    if not text.strip():
        raise MicaPhaseError(f"{path} is empty; it needs {wanted}")
    layout = find_layout(text, is_header)
    if layout is None:
        raise MicaPhaseError(f"{path} has no header that can be used; it needs {wanted}")
    if titles:
        header = Row(layout.header.line - 1, titles)
        table = Table(path, layout.separator, titles, rows=[], lines=[])
    else:
        header = layout.header
        table = Table(path, layout.separator, header.cells + [""] * spare, rows=[], lines=[])
    _check_size(table, text)
    try:
        for row in split_rows(text, table.separator):
            repeats_header = row.cells == header.cells
            if row.line > header.line and not repeats_header and not is_remark(row.cells, table.separator):
                _add_row(table, row, spare)
    except csv.Error as error:
        last_good_line = table.lines[-1] if table.lines else header.line
        raise MicaPhaseError(
            f"{path}, from line {last_good_line + 1}: {reason(error)}; check the quotes there"
        ) from error
    if not table.rows:
        raise MicaPhaseError(f"{path} has a header but no rows")
    return table


def _check_size(table: Table, text: str) -> None:
    width = len(table.header)
    cells = max(text.count("\n") * width, text.count(table.separator))
    if width > MOST_COLUMNS or cells > MOST_CELLS:
        raise MicaPhaseError(
            f"{table.path} is over the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells; "
            "split it, or remove columns"
        )


def _add_row(table: Table, row: Row, spare: int) -> None:
    width = len(table.header)
    if len(row.cells) > width:
        raise MicaPhaseError(
            f"{table.path}, line {row.line}: it has {len(row.cells)} cells and the header {width}; "
            f"put quotes around any cell that contains {table.separator!r}"
        )
    if table.separator == " " and len(row.cells) < width - spare:
        raise MicaPhaseError(
            f"{table.path}, line {row.line}: it has {len(row.cells)} cells and the header {width - spare}; "
            "between spaces, write - for an empty one"
        )
    table.rows.append(row.cells + [""] * (width - len(row.cells)))
    table.lines.append(row.line)
