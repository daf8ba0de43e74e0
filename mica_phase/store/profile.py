"""A profile, as read from its file."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column, Floats, Integers, columns_for
from ..errors import MicaPhaseError
from ..settings import Settings
from . import hdf5
from .assemble import recover
from .atomic import StrPath
from .measurement import Measurement, read_measurement

INDEX_COLUMNS = ("process", "thread", "interval", "start", "instructions")
IMPORTED = "import"  # in place of an engine


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Get one from `open_profile`. Arrays have one value per interval, by process, then thread, then time."""

    path: Path
    settings: Settings
    run: Mapping[str, Any]  # how and where it was made
    intervals: Mapping[str, Integers]  # process, thread, interval, start, instructions, stream
    counts: Mapping[str, Integers]  # the raw counts behind the characteristics
    whole_run_counts: Mapping[str, int]
    measurements: Mapping[str, Measurement]
    _streams: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.intervals["instructions"])

    def __repr__(self) -> str:
        return f"<Profile {str(self.path)!r}: {self.instructions} instructions in {len(self)} intervals>"

    @property
    def instructions(self) -> int:
        return self.whole_run_counts["instructions"]

    @property
    def complete(self) -> bool:
        return bool(self.run["complete"])

    @property
    def exit_status(self) -> int | None:
        """As a shell reports it: 128 plus the number of a fatal signal. None if no program ran to its end."""
        status: int | None = self.run.get("exit_status")
        return status

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.run["warnings"])

    @property
    def processes(self) -> int:
        return len(set(self._streams["process"].tolist()))

    @property
    def threads(self) -> int:
        return len(set(zip(self._streams["process"].tolist(), self._streams["thread"].tolist(), strict=True)))

    @property
    def has_blocks(self) -> bool:
        """An imported profile knows nothing of the code that ran."""
        return bool(self.run["engine"] != IMPORTED)

    @property
    def estimated(self) -> NDArray[np.bool_]:
        """The intervals that `sample` only counted, and whose characteristics come from analysed ones like them."""
        return self.intervals.get("estimated", np.zeros(len(self))).astype(bool)

    @cached_property
    def characteristics(self) -> Mapping[str, Floats]:
        return {column.name: column.compute(self.counts) for column in self.columns}

    @cached_property
    def whole_run(self) -> Mapping[str, float]:
        """The characteristics of the run as a whole."""
        counts = {name: np.array([value]) for name, value in self.whole_run_counts.items()}
        values = {column: column.compute(counts)[0] for column in self.columns}
        return {column.name: float(value) if column.denominator else int(value) for column, value in values.items()}

    @cached_property
    def columns(self) -> list[Column]:
        """A profile from an earlier release lacks the counts that were added since."""
        return [column for column in columns_for(self.settings) if all(name in self.counts for name in column.counts)]


def open_profile(path: StrPath | Profile) -> Profile:
    """Reads a profile. If the run that made it was killed, this finds its finished rows."""
    if isinstance(path, Profile):
        return path
    path = Path(path)
    if path.name:
        try:
            recover(path)
        except MicaPhaseError as error:
            if not isinstance(error.__cause__, OSError):
                raise
            # The disk is still full, or is not ours to write to.
            with tempfile.TemporaryDirectory(prefix="mica-phase-") as folder:
                recover(path, copy := Path(folder, "recovered.h5"))
                return _read(copy, path)
    return _read(path, path)


Profiles = StrPath | Profile | Iterable[StrPath | Profile]


def open_profiles(paths: Profiles) -> list[Profile]:
    """Each file once, however often it is named."""
    listed = [paths] if isinstance(paths, str | os.PathLike | Profile) else paths
    return list({os.path.realpath(profile.path): profile for profile in map(open_profile, listed)}.values())


def check_not_a_profile(output: Path, profiles: Iterable[Profile]) -> None:
    if output.exists() and any(profile.path.exists() and output.samefile(profile.path) for profile in profiles):
        raise MicaPhaseError(f"{output} is the profile itself; choose another output name")


def _read(source: Path, path: Path) -> Profile:
    with hdf5.reading(source, path) as file:
        stored = hdf5.read_table(hdf5.member(file, "intervals"))
        intervals = {name: _integers(stored[name]) for name in (*INDEX_COLUMNS, "stream")}
        length = len(intervals["instructions"])
        if "estimated" in stored:
            intervals["estimated"] = _integers(stored["estimated"])
        counts = {"instructions": intervals["instructions"]}
        counts |= {
            name: _integers(values) for name, values in hdf5.read_table(hdf5.member(file, "counts"), length).items()
        }
        totals, machines = hdf5.member(file, "whole_run"), hdf5.member(file, "measurements")
        profile = Profile(
            path,
            Settings.from_json(hdf5.read_json(file, "settings")),
            hdf5.read_json(file, "run"),
            intervals,
            counts,
            {name: int(hdf5.member(totals, name)[()]) for name in counts},
            {name: read_measurement(hdf5.member(machines, name), length) for name in machines},
            hdf5.read_table(hdf5.member(file, "streams")),
        )
        # Read once here, where a missing part is reported as damage.
        _ = profile.complete, profile.warnings, profile.threads, profile.run["command"], profile.run["engine"]
        return profile


def _integers(values: Any) -> Integers:
    integers: Integers = values.astype(np.int64, casting="same_kind", copy=False)
    if (integers < 0).any():
        raise ValueError("a count is negative")
    return integers


def add_run_facts(path: Path, facts: Mapping[str, Any]) -> None:
    with hdf5.writing(path, update=True) as file:
        hdf5.write_json(file, "run", hdf5.read_json(file, "run") | facts)
