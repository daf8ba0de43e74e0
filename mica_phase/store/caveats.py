"""Warnings that go with any result that is made from a profile."""

from mica_phase.base.caveats import Grave, Minor
from mica_phase.base.units import plural

from .profile import Profile


def distrust_warnings(profile: Profile) -> list[str]:
    """Returns a warning for each way in which the program may have run wrongly. These come before other warnings."""
    return [
        Grave(f"do not trust this result, as the program may not have run as it does natively: {cause}")
        for cause in profile.untrusted
    ]


def sampling_warnings(profile: Profile) -> list[str]:
    """Returns a warning if some intervals were estimated, and not analysed."""
    estimated = int(profile.estimated.sum())
    if not estimated:
        return []
    return [
        Minor(
            f"with --sample, {estimated:,} of {plural(len(profile), 'interval')} {'was' if estimated == 1 else 'were'} "
            "estimated from the others; data footprints and long reuse distances are left out"
        )
    ]
