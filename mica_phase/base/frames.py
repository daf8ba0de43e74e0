"""Lets a pandas DataFrame stand wherever the file of a table may."""

from pathlib import Path, PosixPath
from typing import TYPE_CHECKING, TypeAlias

from .types import StrPath

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "StrPath | pd.DataFrame"


class FramePath(PosixPath):
    """Takes the place of a file's path in readers and in their messages. `read_text` gives its `csv`."""

    csv: str


def is_frame(source: object) -> bool:
    """Tells it without importing pandas, which is slow."""
    return hasattr(source, "to_csv")


def table_path(source: TableSource) -> Path:
    """Returns the path to read a table from. A frame's index counts as columns, unless it only numbers the rows."""
    if not is_frame(source):
        return Path(source)  # type: ignore[arg-type]
    frame: pd.DataFrame = source  # type: ignore[assignment]
    has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    path = FramePath("DataFrame")
    path.csv = frame.to_csv(index=has_labels, lineterminator="\n")
    return path
