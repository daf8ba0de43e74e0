"""Finds the rows that a killed run left in its journal, and never replaces a newer profile with them."""

from itertools import count
from pathlib import Path
from typing import BinaryIO

from mica_phase.base.damage import DamageError
from mica_phase.base.errors import MicaPhaseError

from .journal import Record, file_stamp, is_journal, journal_path, parse_json, read_records, try_lock


def recover(profile: Path, output: Path | None = None) -> list[str]:
    """Makes `profile`, or else `output`, from the journal of `profile`, if it has one that is not outdated.

    Without `output`, the journal is then removed. Returns a warning if a journal with rows in it had to be left alone.
    """
    path = journal_path(profile)
    try:
        journal = path.open("rb")
    except OSError:
        return []
    with journal:
        if not is_journal(journal):
            return []
        if not try_lock(journal):
            raise MicaPhaseError(f"{profile} is still being written; wait for that run to end")
        if not path.exists():  # its writer finished in the meantime
            return []
        try:
            if _has_enough(journal, profile):
                if _is_outdated(journal, profile):
                    return [
                        f"{path} is from a run that was cut short, and is not used because {profile} may be newer; "
                        "remove it, or rename it to OTHER.h5.journal and open OTHER.h5 to see its rows"
                    ]
                from .assemble import assemble  # here, so that a run need not load NumPy to start

                assemble(journal, output or profile)
        except DamageError as error:
            raise MicaPhaseError(f"{path} is damaged ({error}); remove it") from error
        if output is None:
            path.unlink(missing_ok=True)
    return []


def move_journal_aside(profile: Path) -> Path:
    """Makes room for a new run's journal. Returns the name under which the old one's rows can be opened."""
    names = (profile.with_stem(f"{profile.stem}.earlier{number}") for number in count(1))
    aside = next(name for name in names if not name.exists() and not journal_path(name).exists())
    journal_path(profile).rename(journal_path(aside))
    return aside


def _has_enough(journal: BinaryIO, profile: Path) -> bool:
    """Tells whether the journal is worth a profile. A run that finished no row does not get to replace an older one."""
    needed = Record.ROW if profile.exists() else Record.FACTS
    return any(entry.kind == needed for entry in read_records(journal))


def _is_outdated(journal: BinaryIO, profile: Path) -> bool:
    """Tells whether a file has come to be at `profile` that the journal's run was not told to replace."""
    if not profile.exists():
        return False
    first = next(read_records(journal))
    stamp_at_start = parse_json(first.payload) if first.kind == Record.REPLACES else None
    return stamp_at_start != file_stamp(profile)
