"""The measurements that ship with the package, from which models are fitted without any timing.

There is a file for each CPU. docs/file-format.md describes it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

from mica_phase.base.atomic import replacing
from mica_phase.base.types import Floats, Integers
from mica_phase.system.installation import built_folder

SEALED = "sealed"  # a role: the run is kept for one last test, so nothing else loads it
KEPT_ANALYSES = ("itypes", "memfootprint", "stalls", "kernel")  # the others double the time of profiling, for little

_SIGNIFICANT_BITS = 7  # of a kept count, which is then within 0.8%; timings are several times as rough


class RunRecord(msgspec.Struct, frozen=True, kw_only=True):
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
    label_noise: float | None  # as `Measurement.noise`
    clock_hz: float


class Circumstances(msgspec.Struct, frozen=True, kw_only=True):
    """Where and how all runs of a file were measured."""

    machine: str
    host: dict[str, Any]
    date: str
    source: str
    isa: str
    settings: dict[str, Any]
    probes: dict[str, float]


@dataclass(frozen=True, eq=False)
class KeptRun:
    """The arrays have a row for each interval."""

    record: RunRecord
    counts: Mapping[str, Integers]  # with `instructions`
    segment: Integers  # -1 where there is no label
    interval_seconds: Floats


def kept_paths() -> dict[str, Path]:
    """Returns the installed files by the names of their machines."""
    return {path.stem: path for path in sorted((built_folder() / "models" / "data").glob("*.h5"))}


def _rounded(counts: Integers) -> Floats:
    """Numbers that end in zero bits compress well."""
    step = 2.0 ** np.maximum(np.frexp(counts)[1] - _SIGNIFICANT_BITS, 0)
    rounded: Floats = np.rint(counts / step) * step
    return rounded


def write_runs(path: Path, circumstances: Circumstances, runs: Sequence[KeptRun]) -> None:
    columns: dict[str, Any] = {}
    for name in runs[0].counts:
        counts = np.concatenate([run.counts[name] for run in runs])
        columns[f"counts/{name}"] = counts if name == "instructions" else _rounded(counts).astype(np.float32)
    columns["segment"] = np.concatenate([run.segment for run in runs]).astype(np.int32)
    columns["interval_seconds"] = np.concatenate([run.interval_seconds for run in runs]).astype(np.float32)
    options = {"compression": "gzip", "compression_opts": 9, "shuffle": True, "track_times": False}
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        file.attrs["circumstances"] = msgspec.json.encode(circumstances).decode()
        file.attrs["runs"] = msgspec.json.encode([run.record for run in runs]).decode()
        for name, values in columns.items():
            file.create_dataset(name, data=values, chunks=values.shape, **options)


def read_runs(path: Path) -> tuple[Circumstances, list[KeptRun]]:
    with h5py.File(path) as file:
        circumstances = msgspec.json.decode(file.attrs["circumstances"], type=Circumstances)
        records = msgspec.json.decode(file.attrs["runs"], type=list[RunRecord])
        counts = {name: values[:].astype(np.int64) for name, values in file["counts"].items()}
        segment = file["segment"][:].astype(np.int64)
        seconds = file["interval_seconds"][:].astype(np.float64)
    runs = []
    end = 0
    for record in records:
        rows = slice(end, end + record.rows)
        run_counts = {name: values[rows] for name, values in counts.items()}
        runs.append(KeptRun(record, run_counts, segment[rows], seconds[rows]))
        end = rows.stop
    return circumstances, runs
