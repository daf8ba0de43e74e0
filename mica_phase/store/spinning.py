"""The instructions that threads spent in spin loops, which are no work."""

from pathlib import Path

import numpy as np

from mica_phase.base.types import Floats, Integers

from .profile import Profile
from .safe_hdf5.files import updating
from .safe_hdf5.members import open_group

# An interval with a twentieth of spinning counts about a third as much towards the speed of the work.
_PURITY_POWER = 20


def store_spinning(path: Path, instructions: Integers) -> None:
    """Adds the column `spinning` to the intervals of a new profile."""
    with updating(path) as file:
        open_group(file, "intervals").create_dataset("spinning", data=instructions)


def without_spinning(profile: Profile, cycles: Floats) -> Floats:
    """Returns the part of each interval's `cycles` that is work.

    A spin loop is much faster or slower than other code. So the more an interval spins, the more its work is taken to
    have the speed of the intervals that spin least.
    """
    if "spinning" not in profile.intervals:
        return cycles
    instructions = profile.intervals["instructions"]
    working = instructions - profile.intervals["spinning"]
    purity = (working / instructions) ** _PURITY_POWER
    if not purity.any():  # the loop is all that was profiled, so it is what the user asks about
        return cycles
    cpi = cycles / instructions
    usual_cpi = np.average(cpi, weights=purity * instructions)
    work: Floats = np.minimum(working * (purity * cpi + (1 - purity) * usual_cpi), cycles)
    return work
