"""Brings a user's profiles and a suite into one space."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mica_phase.base.caveats import Grave, about, gravest_first
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.types import Integers
from mica_phase.base.units import plural
from mica_phase.store.caveats import distrust_warnings, sampling_warnings
from mica_phase.store.profile import Profile, Profiles, open_profiles

from .program import Program, common_columns
from .space import Space
from .suite_file import shipped_suite

# A comparison holds the distance between every two programs, so its cost grows with the square of their number.
_MOST_PROGRAMS = 2000
# With a smaller suite, the space is fitted to the user's programs too.
_LEAST_SUITE_FOR_SPACE = 10


@dataclass(frozen=True)
class ComparisonSet:
    """The programs that are compared. All have the same columns."""

    programs: list[Program]  # the user's
    suite: list[Program]  # empty if it cannot be compared with
    space: Space  # fitted to the suite, so that distances do not depend on what else is compared
    warnings: list[str]


def distinct_names(profiles: Sequence[Profile]) -> list[str]:
    """Returns a name for each profile: that of its file, or its path where several files have one name."""
    uses = Counter(profile.path.stem for profile in profiles)
    return [profile.path.stem if uses[profile.path.stem] == 1 else str(profile.path) for profile in profiles]


def summarise(profiles: Sequence[Profile], labels: Sequence[Integers] = ()) -> list[Program]:
    """Returns a program for each profile. `labels` are each one's phases, if those are known already."""
    if len(profiles) > _MOST_PROGRAMS:
        raise MicaPhaseError(f"at most {_MOST_PROGRAMS:,} profiles can be compared at once; give fewer")
    return [
        Program.from_profile(profile, name, known_labels)
        for profile, name, known_labels in zip_longest(profiles, distinct_names(profiles), labels)
    ]


def comparison_set(
    profiles: Sequence[Profile], suite: Profiles | None, labels: Sequence[Integers] = ()
) -> ComparisonSet:
    """Prepares profiles and a suite, by default the shipped one, for comparing. `labels` are as in `summarise`."""
    suite_profiles = _open_suite(suite or (), without=profiles)
    programs = summarise(profiles, labels)
    members = list(shipped_suite().programs) if suite is None else summarise(suite_profiles)
    warnings = _profile_warnings([*profiles, *suite_profiles])

    _check_settings_agree(programs)
    _check_settings_agree(members)
    if programs and members and (difference := programs[0].settings.conflict_with(members[0].settings)):
        problem = f"the suite cannot be compared with {programs[0].name}, which has {difference}"
        if suite is not None:
            raise MicaPhaseError(f"{problem}; profile them alike")
        warnings.append(f"{problem}; give your own with --suite")
        members = []

    everyone = [*programs, *members]
    if not everyone:
        raise MicaPhaseError("there is nothing to compare; give some profiles")
    columns = common_columns(everyone)
    if not columns:
        raise MicaPhaseError("the profiles have no comparable characteristic in common; profile them with all analyses")
    # Profiles have a few characteristics that are newer than the shipped suite. No user can change that.
    most_columns = max(len(program.columns) for program in (members if members and suite is None else everyone))
    if len(columns) < most_columns:
        warnings.append(
            f"the comparison uses only {plural(len(columns), 'characteristic')} of {most_columns}, as the profiles "
            "or the suite differ in their analyses or intervals"
        )

    programs = [program.with_columns(columns) for program in programs]
    members = [member.with_columns(columns) for member in members]
    space = Space.fit(members if len(members) >= _LEAST_SUITE_FOR_SPACE else [*programs, *members])
    return ComparisonSet(programs=programs, suite=members, space=space, warnings=list(gravest_first(warnings)))


def _open_suite(suite: Profiles, without: Sequence[Profile]) -> list[Profile]:
    """Opens a suite's profiles, but for the user's, which would each be their own nearest neighbour."""
    excluded = {os.path.realpath(profile.path) for profile in without}
    members = open_profiles(_expand_folders(suite))
    return [member for member in members if os.path.realpath(member.path) not in excluded]


def _expand_folders(suite: Profiles) -> Iterator[StrPath | Profile]:
    """Yields the suite's entries, with the profiles in a folder in place of the folder."""
    entries = [suite] if isinstance(suite, str | os.PathLike | Profile) else suite
    for entry in entries:
        if isinstance(entry, Profile) or not Path(entry).is_dir():
            yield entry
            continue
        paths = sorted(Path(entry).glob("*.h5"))
        if not paths:
            raise MicaPhaseError(f"there are no profiles (*.h5) in {entry}; check the path")
        yield from paths


def _profile_warnings(profiles: Sequence[Profile]) -> list[str]:
    distrusted = [about(str(profile.path), text) for profile in profiles for text in distrust_warnings(profile)]
    incomplete = [Grave(f"{profile.path} is incomplete") for profile in profiles if not profile.complete]
    sampled = [about(str(profile.path), text) for profile in profiles for text in sampling_warnings(profile)]
    return [*distrusted, *incomplete, *sampled]


def _check_settings_agree(programs: Sequence[Program]) -> None:
    for other in programs[1:]:
        if difference := other.settings.conflict_with(programs[0].settings):
            raise MicaPhaseError(
                f"{other.name} cannot be compared with {programs[0].name}: it has {difference}; profile it again"
            )
