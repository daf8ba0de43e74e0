"""Makes profiles of other tools' results, and of our CSV export."""

import re
from collections import Counter
from pathlib import Path

from mica_phase.base.atomic import check_output, make_folder
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import TableSource, table_path
from mica_phase.base.path_type import StrPath
from mica_phase.base.units import parse_count
from mica_phase.schema.options import parse_settings
from mica_phase.schema.settings import DEFAULT_INTERVAL, DEFAULT_WINDOWS
from mica_phase.store.imported import Imported, write_imported
from mica_phase.store.profile import Profile, open_profile

from .import_source import ImportOptions, ImportSource, pick_programs
from .registry import IMPORTERS, PPM_ORDER_CHOICES, Importer

_PROFILE_SUFFIXES = (".h5", ".hdf5")
_UNSAFE_IN_FILE_NAME = re.compile(r"^\W+|[^\w.+-]+")
_LONGEST_FILE_STEM = 100  # characters of a program's name


def import_profiles(
    source: TableSource,
    output: StrPath,
    *,
    program: str | None = None,
    ppm_order: str = "auto",
    interval: int | str | None = None,
    instructions: int | str | None = None,
    definitions: str = "default",
    block_size: int = 64,
    page_size: int = 4096,
    force: bool = False,
) -> list[Profile]:
    """Makes profiles of MICA's results, or of a CSV table that `export` wrote.

    Parameters
    ----------
    source : path or DataFrame
        A folder of MICA's output files, one of those files, MICA's table of many programs, or a CSV from `export`.
    output : path
        The profile to write. For several programs it is a folder, which gets a profile for each.
    program : str, optional
        Import only this program of MICA's table. An application's name picks all of its data sets.
    ppm_order : {"auto", "ascending", "descending"}
        The order of the history lengths in MICA's PPM columns. It was descending until February 2024.
    interval : int or str, optional
        The instructions in an interval, such as "10M", or "full", where the source does not say.
    instructions : int or str, optional
        The run's length, where MICA's files do not say.
    definitions : {"default", "mica"}
        The definitions that a CSV was made with.
    block_size, page_size : int
        In bytes, where no mica.conf says.
    force : bool
        Replace profiles that exist.

    Returns
    -------
    list of Profile
        One for each program.
    """
    if ppm_order not in PPM_ORDER_CHOICES:
        raise MicaPhaseError(f"--ppm-order is one of {', '.join(PPM_ORDER_CHOICES)}, not {ppm_order!r}")
    settings = parse_settings(
        interval=interval or DEFAULT_INTERVAL,
        analyses=None,
        definitions=definitions,
        block_size=block_size,
        page_size=page_size,
        ilp_windows=DEFAULT_WINDOWS,
    )
    options = ImportOptions(
        settings=settings,
        interval_given=interval is not None,
        instructions=None if instructions is None else parse_count(instructions, "--instructions"),
        ppm_order=ppm_order,
        program=program,
    )
    source = table_path(source)
    programs = _read_programs(ImportSource(source), options)
    paths = _output_paths(programs, source, Path(output))
    for path in paths:
        if path.exists() and source.exists() and path.samefile(source):
            raise MicaPhaseError(f"{path} is the source itself; choose another output name")
        check_output(path, force)
    for path, imported in zip(paths, programs, strict=True):
        write_imported(path, imported, source)
    return [open_profile(path) for path in paths]


def _read_programs(source: ImportSource, options: ImportOptions) -> list[Imported]:
    programs = _importer_for(source).read(source, options)
    names = [imported.name for imported in programs]
    return [programs[index] for index in pick_programs(names, options.program, source.path)]


def _importer_for(source: ImportSource) -> Importer:
    for importer in IMPORTERS:
        if importer.recognises(source):
            return importer
    signs = " nor ".join(importer.sign for importer in IMPORTERS if importer.sign)
    raise MicaPhaseError(f"{source.path} has neither {signs}; give one of those, or the folder with MICA's files")


def _output_paths(programs: list[Imported], source: Path, output: Path) -> list[Path]:
    """Returns a path for each program's profile. If `output` is to be a folder of them, this makes it."""
    if len(programs) == 1 and not output.is_dir():
        return [output]
    if output.suffix in _PROFILE_SUFFIXES:
        raise MicaPhaseError(
            f"{source} has {len(programs)} programs, such as {programs[0].name}; "
            "name a folder with -o, or one of them with --program"
        )
    stems = [_UNSAFE_IN_FILE_NAME.sub("_", imported.name)[:_LONGEST_FILE_STEM] for imported in programs]
    commonest, uses = Counter(stems).most_common(1)[0]
    if uses > 1:
        raise MicaPhaseError(f"{source} has two programs named like {commonest}; rename one")
    make_folder(output)
    return [output / f"{stem}.h5" for stem in stems]
