"""A table with a row for each interval."""

import csv
from typing import Any, TextIO

import numpy as np

from ..store.profile import INDEX_COLUMNS, Profile

_ROWS_AT_ONCE = 4096


def table_of(profile: Profile) -> dict[str, Any]:
    """NaN where an interval has no label."""
    columns: dict[str, Any] = {name: profile.intervals[name] for name in INDEX_COLUMNS}
    for column in profile.columns:
        values = profile.characteristics[column.name]
        columns[column.name] = values if column.denominator else values.astype(np.int64)
    if "estimated" in profile.intervals:
        columns["estimated"] = profile.intervals["estimated"]
    for machine, measurement in profile.measurements.items():
        labelled = measurement.segment >= 0
        columns[f"ipc.{machine}"] = np.where(labelled, measurement.interval_ipc, np.nan)
        columns[f"segment.{machine}"] = np.where(labelled, measurement.segment, np.nan)
    return columns


def write_csv(profile: Profile, file: TextIO) -> None:
    """It has only numbers, our own column names and checked machine names, so no cell can be a formula."""
    columns = table_of(profile)
    for machine, measurement in profile.measurements.items():
        for name, values in (("ipc", measurement.interval_ipc), ("segment", measurement.segment)):
            columns[f"{name}.{machine}"] = np.where(measurement.segment >= 0, values.astype(object), "")
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for start in range(0, len(profile), _ROWS_AT_ONCE):
        writer.writerows(
            zip(*(values[start : start + _ROWS_AT_ONCE].tolist() for values in columns.values()), strict=True)
        )
