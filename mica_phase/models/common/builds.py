"""The profiles of one program's builds for several instruction sets. Each machine is predicted from its own."""

import os
from collections.abc import Mapping

from mica_phase.base.errors import MicaPhaseError
from mica_phase.store.profile import Profile, Profiles, open_profile

Builds = Mapping[str, Profile]  # by instruction set, in the user's order


def open_builds(profiles: Profiles) -> Builds:
    builds: dict[str, Profile] = {}
    for path in [profiles] if isinstance(profiles, str | os.PathLike | Profile) else profiles:
        profile = open_profile(path)
        if (other := builds.get(profile.facts.isa)) is not None:
            raise MicaPhaseError(
                f"{other.path} and {profile.path} are both of {profile.facts.isa} code; give one build for each "
                "instruction set, or compare these two with `mica-phase diff`"
            )
        builds[profile.facts.isa] = profile
    if not builds:
        raise MicaPhaseError("give a profile")
    return builds


def build_for(builds: Builds, isa: str) -> Profile:
    """Returns the one for this instruction set, or else the first, which a model then refuses with the reason."""
    return builds.get(isa, next(iter(builds.values())))
