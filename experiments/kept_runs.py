"""The measurements of one CPU that are kept in models/data/, from which models are fitted without any timing.

A file is HDF5. Its attribute `runs` is JSON: a record for each run, whose rows follow one another in the datasets.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import h5py
import numpy as np

from mica_phase.base.types import Floats, Integers

FOLDER = Path(__file__).parents[1] / "models" / "data"

_SIGNIFICANT_BITS = 7  # of a kept count, which is then within 0.8%; timings are ten times as rough


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    name: str
    family: str
    role: str
    rows: int
    threads: int
    is_sampled: bool
    is_server: bool
    seconds: float  # the least CPU time of any plain run
    system_share: float  # of the CPU time of all plain runs; the kernel tells the two apart only at its ticks
    plain_spread: float  # median / least - 1
    clock_hz: float


@dataclass(frozen=True, eq=False)
class KeptRun:
    """The arrays have a row for each interval."""

    record: RunRecord
    counts: dict[str, Integers]  # with `instructions`
    segment: Integers  # -1 where there is no label
    interval_seconds: Floats


def _rounded(counts: Integers) -> Integers:
    """Numbers that end in zero bits compress well."""
    step = 2.0 ** np.maximum(np.frexp(counts)[1] - _SIGNIFICANT_BITS, 0)
    rounded: Integers = (np.rint(counts / step) * step).astype(np.int64)
    return rounded


def write_runs(path: Path, runs: Sequence[KeptRun], host: dict[str, object]) -> None:
    columns = {f"counts/{name}": np.concatenate([run.counts[name] for run in runs]) for name in runs[0].counts}
    for name, values in columns.items():
        columns[name] = (values if name == "counts/instructions" else _rounded(values)).astype(np.float32)
    columns["segment"] = np.concatenate([run.segment for run in runs]).astype(np.int32)
    columns["interval_seconds"] = np.concatenate([run.interval_seconds for run in runs]).astype(np.float32)
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs["host"] = json.dumps(host)
        file.attrs["runs"] = json.dumps([asdict(run.record) for run in runs])
        for name, values in columns.items():
            options = {"compression": "gzip", "compression_opts": 9, "shuffle": True, "track_times": False}
            file.create_dataset(name, data=values, chunks=values.shape, **options)


def read_runs(path: Path) -> list[KeptRun]:
    with h5py.File(path) as file:
        records = [RunRecord(**record) for record in json.loads(file.attrs["runs"])]
        counts = {name: values[:].astype(np.int64) for name, values in file["counts"].items()}
        segment = file["segment"][:].astype(np.int64)
        seconds = file["interval_seconds"][:].astype(np.float64)
    runs = []
    end = 0
    for record in records:
        rows = slice(end, end + record.rows)
        runs.append(
            KeptRun(record, {name: values[rows] for name, values in counts.items()}, segment[rows], seconds[rows])
        )
        end = rows.stop
    return runs
