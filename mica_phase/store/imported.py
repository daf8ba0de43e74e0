"""Writes a profile whose counts come from another tool's files. It has no code: no files, blocks or block vectors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from msgspec import UNSET

from mica_phase.base.types import Integers
from mica_phase.base.version import __version__
from mica_phase.schema.columns import NOT_ADDITIVE
from mica_phase.schema.records import INCREMENT_PREFIX
from mica_phase.schema.settings import Settings
from mica_phase.system.architectures import DEFAULT_ISA

from .counts import Table, write_counts
from .header import write_header
from .layout import BLOCK_FIELDS, ENTRY_FIELDS, INDEX_COLUMNS, VECTOR_FIELDS
from .measurement import Measurement, write_measurement
from .run_facts import IMPORTED, RunFacts
from .safe_hdf5.files import creating
from .safe_hdf5.tables import write_table
from .streams import number_intervals


@dataclass(frozen=True, eq=False)
class Imported:
    """What an importer has read of one run."""

    name: str  # of the program
    settings: Settings
    counts: Mapping[str, Integers]  # by process, thread and time; with `instructions`, and any other index columns
    warnings: Sequence[str]
    measurements: Sequence[Measurement] = ()
    guessed: Collection[str] = ()  # counts that only give each interval the right shares
    columns: Sequence[str] | None = None  # the characteristics that the source had, if the counts allow more
    pids: Mapping[str, int] | None = None  # the ids in the names of MICA's files, by the number of the process
    isa: str = DEFAULT_ISA  # the instruction set that the program ran in


def write_imported(path: Path, imported: Imported, source: Path) -> None:
    """Writes the profile to `path`. `source` is the file or folder that it was read from."""
    counts = dict(imported.counts)
    given_index = {name: counts.pop(name) for name in (*INDEX_COLUMNS, "estimated") if name in counts}
    intervals, streams = _intervals_and_streams(given_index, imported.name)
    without_total = _unknown_totals(counts) | set(imported.guessed)
    with creating(path) as file:
        write_header(file, imported.settings.to_json(), _facts(imported, source).to_json())
        write_table(file, "intervals", intervals)
        write_counts(file, intervals["instructions"], counts, without_total)
        write_table(file, "streams", streams)
        _write_no_code(file)
        for measurement in imported.measurements:
            write_measurement(file, measurement, markers={})


def _facts(imported: Imported, source: Path) -> RunFacts:
    return RunFacts(
        command=[imported.name],
        folder=str(source.absolute()),
        engine=IMPORTED,
        isa=imported.isa,
        complete=True,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        mica_phase=__version__,
        warnings=list(dict.fromkeys(imported.warnings)),
        columns=UNSET if imported.columns is None else list(imported.columns),
        append_pid=True if imported.pids else UNSET,
        pids=dict(imported.pids) if imported.pids else UNSET,
    )


def _intervals_and_streams(given: Table, program: str) -> tuple[dict[str, Integers], dict[str, Any]]:
    """Returns those two tables, with a stream for each thread. Index columns that are not `given` are worked out."""
    instructions = given["instructions"]
    process = given.get("process", np.zeros_like(instructions))
    thread = given.get("thread", np.zeros_like(instructions))
    interval = number_intervals(process, thread)
    opens_stream = interval == 0
    first_rows = np.flatnonzero(opens_stream)
    stream = np.cumsum(opens_stream) - 1
    instructions_before = np.cumsum(instructions) - instructions
    start = instructions_before - instructions_before[first_rows][stream]

    intervals = {"process": process, "thread": thread, "interval": interval, "start": start, **given, "stream": stream}
    streams = {
        "process": process[first_rows],
        "thread": thread[first_rows],
        "parent": np.full_like(first_rows, -1),
        "forked": np.zeros_like(first_rows),
        "program": [program] * len(first_rows),
    }
    return intervals, streams


def _unknown_totals(counts: Table) -> set[str]:
    """Returns the counts without a whole-run value: the footprints of several intervals say nothing of the run's."""
    unknown = set()
    for name in NOT_ADDITIVE:
        has_increments = INCREMENT_PREFIX + name in counts
        if name in counts and not has_increments and np.count_nonzero(counts[name]) > 1:
            unknown.add(name)
    return unknown


def _write_no_code(file: h5py.File) -> None:
    """Writes the tables of code without any. The first file always stands for generated code."""
    write_table(file, "files", {"path": [""], "sha256": [""], "asks_cpu": np.zeros(1, bool)})
    empty = np.zeros(0, np.int64)
    write_table(file, "blocks", dict.fromkeys(BLOCK_FIELDS, empty))
    write_table(file, "block_counts", dict.fromkeys(ENTRY_FIELDS, empty))
    write_table(file, "block_vectors", dict.fromkeys(VECTOR_FIELDS, empty))
