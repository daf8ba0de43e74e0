"""A profile in memory, and the ways to open one."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from msgspec import UNSET

from mica_phase.base.atomic import check_output
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.path_type import StrPath
from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.base.units import plural
from mica_phase.schema.columns import columns_for
from mica_phase.schema.records import Column
from mica_phase.schema.settings import Settings

from .assemble import MOST_ROWS_IN_MEMORY, Assembled
from .deferred import DeferredTable
from .features import feature_matrix, trainable_features
from .header import parse_run_facts, read_run, read_settings
from .layout import INDEX_COLUMNS
from .measurement import Measurement
from .profile_tables import ProfileTables
from .recovery import recover
from .run_facts import IMPORTED, RunFacts
from .safe_hdf5.files import reading
from .streams import Streams

if TYPE_CHECKING:
    import pandas as pd


class _Labelled(Protocol):
    """The part of `Phases` that a table needs."""

    @property
    def labels(self) -> Integers: ...


@dataclass(frozen=True, eq=False, repr=False)
class Profile(ShownAsTable):
    """The characteristics of one run of a program, interval by interval.

    Get one from `profile`, `open_profile` or `import_profiles`. Its `len` is the number of intervals. Every array has
    one value for each interval, sorted by process, then thread, then time.

    Attributes
    ----------
    path : Path
        The profile's file.
    settings : Settings
        What was analysed, and by which rules: `interval`, `analyses`, `definitions`, `block_size`, `page_size`,
        `ilp_windows` and `groups`.
    run : mapping
        How and where the profile was made, as its file states it. `facts` has the same as attributes.
    intervals : mapping of str to array of int
        Where each interval lies: its `process`, its `thread`, its number in the thread (`interval`), the thread's
        instructions before it (`start`), its `instructions`, and its `stream`, which is a thread between two execs.
        If threads waited in spin loops, `spinning` has the instructions of those.
    counts : mapping of str to array of int
        The raw counts that the characteristics are computed from.
    whole_run_counts : mapping of str to int
        The raw counts of the run as a whole.
    measurements : mapping of str to Measurement
        The timings of the run, by the name of the machine.
    """

    path: Path
    settings: Settings
    run: Mapping[str, Any]
    intervals: Mapping[str, Integers]
    counts: Mapping[str, Integers]
    whole_run_counts: Mapping[str, int]
    measurements: Mapping[str, Measurement]
    # The table of streams. Other modules call `streams_of`.
    _streams: Mapping[str, Any] = field(default_factory=dict)
    # False if the rows of a killed run could be recovered only in memory.
    _is_on_disk: bool = True
    # Where an interval spans a multiple of GRAIN: the `row` and the counts of each piece of it but the last. Other
    # modules call `pieces_of`.
    _pieces: Mapping[str, Integers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.intervals["instructions"])

    def _summary(self) -> str:
        return f"{str(self.path)!r}: {self.instructions:,} instructions in {plural(len(self), 'interval')}"

    def _shown_frame(self) -> "pd.DataFrame":
        frame = self.to_frame()
        shown = [*INDEX_COLUMNS, *(column.name for column in self.columns if column.headline)]
        return frame[shown + [f"ipc.{machine}" for machine in self.measurements]]

    @cached_property
    def facts(self) -> RunFacts:
        """The facts in `run` as attributes, such as `command`, `engine` and `isa`.

        A fact that the file does not state is `msgspec.UNSET`, which is false in a test.
        """
        return parse_run_facts(self.run)

    @property
    def instructions(self) -> int:
        """The number of instructions in all intervals together."""
        return self.whole_run_counts["instructions"]

    @property
    def complete(self) -> bool:
        """Whether the profile has all that it should. If not, `warnings` says why."""
        return self.facts.complete

    @property
    def exit_status(self) -> int | None:
        """The program's exit status, or 128 plus the number of a fatal signal. None if no program ran to its end."""
        status = self.facts.exit_status
        return None if status is UNSET else status

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a user of the profile should know about its run."""
        return tuple(self.facts.warnings)

    @property
    def untrusted(self) -> tuple[str, ...]:
        """The ways in which the engine may have made the program run otherwise than natively, each with a remedy."""
        return tuple(self.facts.untrusted or ())

    @property
    def processes(self) -> int:
        """The number of processes in the run."""
        return len(set(self._streams["process"].tolist()))

    @property
    def threads(self) -> int:
        """The number of threads in the run, over all processes."""
        processes = self._streams["process"].tolist()
        threads = self._streams["thread"].tolist()
        return len(set(zip(processes, threads, strict=True)))

    @property
    def units(self) -> int | None:
        """The units of work, such as requests, in a server's load. None if not given, or if some are missing."""
        server = self.facts.server
        return server.units if server and self.complete else None

    @property
    def has_blocks(self) -> bool:
        """Whether the file tells which code ran. An import's does not, and one recovered in memory has no file."""
        return self._is_on_disk and self.facts.engine != IMPORTED

    @property
    def estimated(self) -> Mask:
        """True for the intervals that `sample` only counted. Their values come from analysed ones like them."""
        if "estimated" not in self.intervals:
            return np.zeros(len(self), bool)
        return self.intervals["estimated"].astype(bool)

    @cached_property
    def columns(self) -> list[Column]:
        """The profile's characteristics, each with its `name`, `analysis`, `unit`, `meaning` and `formula`."""
        # A profile from an earlier release lacks the counts that were added since.
        columns = [column for column in columns_for(self.settings) if _has_counts(column, self.counts)]
        imported_names = self.facts.columns
        if imported_names is UNSET:
            return columns
        return [column for column in columns if column.name in imported_names]

    @cached_property
    def characteristics(self) -> Mapping[str, Floats]:
        """The value of each characteristic in each interval, by the name of its column.

        Those that a sampled run cannot know, such as far reuse, are NaN.
        """
        unknown = {column.name: np.full(len(self), np.nan) for column in left_out_columns(self)}
        return {**self._with_guesses, **unknown}

    @cached_property
    def _with_guesses(self) -> Mapping[str, Floats]:
        return {column.name: column.compute(self.counts) for column in self.columns}

    @cached_property
    def whole_run(self) -> Mapping[str, float]:
        """The characteristics of the run as a whole. The footprints of imported intervals have no such value.

        Those that a sampled run cannot know are NaN.
        """
        counts = {name: np.array([total]) for name, total in self.whole_run_counts.items()}
        characteristics: dict[str, float] = {}
        for column in self.columns:
            if _has_counts(column, counts):
                value = column.compute(counts)[0]
                characteristics[column.name] = float(value) if column.denominator else int(value)
        for column in left_out_columns(self):
            if column.name in characteristics and not column.is_watched_in_whole_run:
                characteristics[column.name] = np.nan
        return characteristics

    def to_frame(self, phases: _Labelled | None = None) -> "pd.DataFrame":
        """Returns the intervals as a table.

        Parameters
        ----------
        phases : Phases, optional
            The result of `phases` for this profile. It adds the column `phase`.

        Returns
        -------
        pandas.DataFrame
            A row for each interval, with the columns of the CSV export: its place in the run, its characteristics,
            and the `ipc` and `segment` of each measured machine, which are NaN where the interval was not timed.
        """
        import pandas as pd  # here, since it is slow to load

        frame = pd.DataFrame(table_of(self))
        if phases is not None:
            if len(getattr(phases, "labels", ())) != len(self):
                raise MicaPhaseError(f"those are not the phases of {self.path}; give the result of `phases` for it")
            frame.insert(len(INDEX_COLUMNS), "phase", phases.labels)
        return frame

    def features(self) -> "pd.DataFrame":
        """Returns the intervals as an `IpcRegressor` takes them.

        Returns
        -------
        pandas.DataFrame
            A row for each interval, and a column for each feature that the profile's analyses allow.
        """
        import pandas as pd  # here, since it is slow to load

        names = trainable_features(self)
        return pd.DataFrame(feature_matrix(self, names), columns=names)


Profiles = StrPath | Profile | Iterable[StrPath | Profile]


def _has_counts(column: Column, counts: Mapping[str, Integers]) -> bool:
    return all(name in counts for name in column.counts)


def streams_of(profile: Profile) -> Streams:
    """Returns the table that `intervals["stream"]` indexes."""
    table = profile._streams
    return Streams(process=table["process"], thread=table["thread"], forked=table["forked"], program=table["program"])


def pieces_of(profile: Profile) -> tuple[Integers, Mapping[str, Integers]]:
    """Returns the row and the counts of every piece, in order. A piece is the part of an interval in one grain."""
    rows = np.arange(len(profile))
    stored = profile._pieces
    if not stored:
        return rows, profile.counts
    rows = np.concatenate([stored["row"], rows])
    order = np.argsort(rows, kind="stable")
    counts = {}
    for name, values in profile.counts.items():
        # An interval's last piece is not stored: it is what the others leave.
        last_pieces = values.copy()
        np.subtract.at(last_pieces, stored["row"], stored[name])
        counts[name] = np.concatenate([stored[name], last_pieces])[order]
    return rows[order], counts


def with_rows(profile: Profile, intervals: Mapping[str, Integers], counts: Mapping[str, Integers]) -> Profile:
    """Returns the same run cut into other rows, without the measurements and pieces that belong to the old ones."""
    return replace(profile, intervals=intervals, counts=counts, measurements={}, _pieces={})


def left_out_columns(profile: Profile) -> list[Column]:
    """Returns the characteristics that depend on the accesses between samples, if the profile was sampled."""
    if not profile.estimated.any():
        return []
    return [column for column in profile.columns if column.needs_history]


def with_guesses(profile: Profile) -> Mapping[str, Floats]:
    """Returns the characteristics with a guess for each that is left out. They go into results, and are never shown."""
    return profile._with_guesses


def table_of(profile: Profile) -> dict[str, Any]:
    """Returns the columns of the CSV export. A machine's are NaN where it has not timed the interval."""
    table: dict[str, Any] = {name: profile.intervals[name] for name in INDEX_COLUMNS}
    for column in profile.columns:
        values = profile.characteristics[column.name]
        table[column.name] = values if column.denominator or np.isnan(values).any() else values.astype(np.int64)
    if "estimated" in profile.intervals:
        table["estimated"] = profile.intervals["estimated"]
    for machine, measurement in profile.measurements.items():
        labelled = measurement.segment >= 0
        table[f"ipc.{machine}"] = np.where(labelled, measurement.interval_ipc, np.nan)
        table[f"segment.{machine}"] = np.where(labelled, measurement.segment, np.nan)
    return table


def open_profile(path: StrPath | Profile) -> Profile:
    """Reads a profile from its file.

    If the run that was making it was killed, the intervals that it had finished are recovered from its journal.

    Parameters
    ----------
    path : str, path-like or Profile
        The profile's HDF5 file. A `Profile` is returned as it is.

    Returns
    -------
    Profile
        The profile, in memory. The file is not kept open.

    Raises
    ------
    MicaPhaseError
        If the file is missing, damaged, still being written, or no profile that this release can read.
    """
    if isinstance(path, Profile):
        return path
    path = Path(path)
    try:
        warnings = recover(path) if path.name else []
    except MicaPhaseError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        return _recover_in_memory(path)
    profile = _read(path, name=path)
    return replace(profile, run={**profile.run, "warnings": [*profile.warnings, *warnings]})


def open_profiles(paths: Profiles) -> list[Profile]:
    """Opens one profile or several. Each file is returned once, however often it is named."""
    listed = [paths] if isinstance(paths, str | os.PathLike | Profile) else paths
    by_file = {}
    for path in listed:
        profile = open_profile(path)
        by_file[os.path.realpath(profile.path)] = profile
    return list(by_file.values())


def open_new_profile(path: Path, assembled: Assembled | None = None) -> Profile:
    """Opens a profile for the run that has just written it, whose memory must not grow with its length.

    Given what `assemble` returned, this does not read the file.
    """
    if assembled is None:
        return _read(path, name=path, defer_counts=True)
    return Profile(
        path=path,
        settings=assembled.settings,
        run=assembled.run,
        intervals=assembled.intervals,
        counts=assembled.counts,
        whole_run_counts=assembled.whole_run_counts,
        measurements={},
        _streams=assembled.streams,
        _pieces=assembled.pieces,
    )


def open_to_measure(profile: StrPath | Profile, machine: str, force: bool) -> Profile:
    """Returns the profile as it is on disk now, after checking that a measurement of `machine` may be added to it."""
    path = profile.path if isinstance(profile, Profile) else profile
    current = open_profile(path)
    if machine in current.measurements and not force:
        raise MicaPhaseError(
            f"{current.path} already has a measurement from {machine}; "
            f"name another --machine, or replace it with --force"
        )
    check_output(current.path, force=True)
    return current


def check_not_a_profile(output: Path, profiles: Iterable[Profile]) -> None:
    """Refuses an output file that is one of the profiles which it would be made from."""
    if not output.exists():
        return
    for profile in profiles:
        if profile.path.exists() and output.samefile(profile.path):
            raise MicaPhaseError(f"{output} is the profile itself; choose another output name")


def _recover_in_memory(path: Path) -> Profile:
    """Recovers a killed run whose profile cannot be written: the disk is still full, or is not ours to write to."""
    with tempfile.TemporaryDirectory(prefix="mica-phase-") as folder:
        copy = Path(folder, "recovered.h5")
        recover(path, copy)
        if not copy.exists():
            return _read(path, name=path)
        return replace(_read(copy, name=path), _is_on_disk=False)


def _read(source: Path, name: Path, defer_counts: bool = False) -> Profile:
    """Reads the file `source`. Users know it as `name`. With `defer_counts`, a long run's are read only if used."""
    counts: Mapping[str, Integers]
    pieces: Mapping[str, Integers] = {}
    with reading(source, name) as file:
        tables = ProfileTables(file)
        if defer_counts and tables.length > MOST_ROWS_IN_MEMORY:
            counts = DeferredTable(source, tables.count_names, lambda held: _read(held, name).counts)
            if tables.has_pieces():
                pieces = DeferredTable(source, [*tables.count_names, "row"], lambda held: _read(held, name)._pieces)
        else:
            counts = tables.read_counts()
            pieces = tables.read_pieces(counts)
        return Profile(
            path=name,
            settings=read_settings(file),
            run=read_run(file),
            intervals=tables.intervals,
            counts=counts,
            whole_run_counts=tables.read_whole_run_counts(),
            measurements=tables.read_measurements(),
            _streams=tables.streams,
            _pieces=pieces,
        )
