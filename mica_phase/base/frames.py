"""Lets a pandas DataFrame stand wherever the file of a table may."""

from pathlib import Path, PosixPath
from typing import Any, Protocol, runtime_checkable

from .path_type import StrPath


@runtime_checkable
class Frame(Protocol):
    """The part of a DataFrame that is used. Importing pandas itself is slow."""

    @property
    def columns(self) -> Any: ...

    @property
    def index(self) -> Any: ...

    @property
    def to_csv(self) -> Any: ...


@runtime_checkable
class Series(Protocol):
    """The part of a pandas Series that is used."""

    @property
    def index(self) -> Any: ...

    @property
    def to_frame(self) -> Any: ...


TableSource = StrPath | Frame


class FramePath(PosixPath):
    """Takes the place of a file's path in readers and in their messages. `read_text` gives its `csv`."""

    csv: str


def table_path(source: TableSource) -> Path:
    """Returns the path to read a table from. A frame's index counts as columns, unless it only numbers the rows."""
    if not isinstance(source, Frame):
        return Path(source)
    has_labels = any(source.index.names) or source.index.dtype.kind not in "iu"
    path = FramePath("DataFrame")
    # Titles that only number the columns would pass for a row.
    titles = [f"column {title}" if isinstance(title, int) else title for title in source.columns]
    path.csv = source.to_csv(index=has_labels, header=titles, lineterminator="\n")
    return path
