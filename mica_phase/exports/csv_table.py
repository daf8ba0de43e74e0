"""A table with a row for each interval."""

import csv
from typing import Any, TextIO

import numpy as np

from ..store.profile import INDEX_COLUMNS, Profile

_ROWS_AT_ONCE = 4096


def write_csv(profile: Profile, file: TextIO) -> None:
    """Only numbers and our own column names are written, so no cell can be taken for a formula."""
    columns: dict[str, Any] = {name: profile.intervals[name] for name in INDEX_COLUMNS}
    for name, values in profile.characteristics.items():
        columns[name] = values.astype(np.int64) if isinstance(profile.whole_run[name], int) else values
    if "estimated" in profile.intervals:
        columns["estimated"] = profile.intervals["estimated"]
    for machine, measurement in profile.measurements.items():
        labelled = measurement.segment >= 0
        columns[f"ipc.{machine}"] = np.where(labelled, measurement.interval_ipc.astype(object), "")
        columns[f"segment.{machine}"] = np.where(labelled, measurement.segment.astype(object), "")
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for start in range(0, len(profile), _ROWS_AT_ONCE):
        writer.writerows(
            zip(*(values[start : start + _ROWS_AT_ONCE].tolist() for values in columns.values()), strict=True)
        )
