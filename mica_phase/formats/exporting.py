"""Writes a profile in another tool's format."""

import os
from pathlib import Path
from typing import TextIO

from mica_phase.base.atomic import check_output, replacing
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.store.caveats import distrust_warnings, sampling_warnings
from mica_phase.store.profile import Profile, check_not_a_profile, open_profile

from .registry import EXPORTERS, FileExporter, FolderExporter, alternatives


def export(
    profile: StrPath | Profile, output: StrPath | TextIO, *, format: str = "csv", force: bool = False
) -> list[str]:
    """Writes a profile as a CSV table, as MICA's files, or as SimPoint's basic block vectors.

    Parameters
    ----------
    profile : path or Profile
        The profile to write.
    output : path or text stream
        A file or an open stream. For "mica" it is a folder, which is made if need be.
    format : {"csv", "mica", "bbv"}
        A table with a row for each interval, the output files of MICA 1.0, or SimPoint's vectors.
    force : bool
        Replace files that exist.

    Returns
    -------
    list of str
        Warnings about what was written, such as that the profile is incomplete.
    """
    exporter = _exporter_named(format)
    profile = open_profile(profile)
    warnings = distrust_warnings(profile)
    if not profile.complete:
        warnings.append(f"{profile.path} is incomplete")
    if exporter.has_characteristics:
        warnings += sampling_warnings(profile)

    if isinstance(exporter, FolderExporter):
        if not isinstance(output, str | os.PathLike):
            raise MicaPhaseError(f"{exporter.tool}'s format is a folder of files; name the folder with -o")
        warnings += exporter.write(profile, Path(output), force)
    elif isinstance(output, str | os.PathLike):
        _write_file(exporter, profile, Path(output), force)
    else:
        exporter.write(profile, output)
    return warnings


def _exporter_named(name: str) -> FileExporter | FolderExporter:
    for exporter in EXPORTERS:
        if exporter.name == name:
            return exporter
    names = [exporter.name for exporter in EXPORTERS]
    raise MicaPhaseError(f"there is no format named {name!r}; choose {alternatives(names)}")


def _write_file(exporter: FileExporter, profile: Profile, path: Path, force: bool) -> None:
    check_not_a_profile(path, [profile])
    check_output(path, force)
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        exporter.write(profile, file)
