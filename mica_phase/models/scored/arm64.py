"""Predicts arm64 machines from an arm64 build, with a model that was fitted to x86-64 profiles.

That model's features count events per cycle of a reference core, so it can tell arm64 machines apart by an arm64
profile too. It cannot tell the *gap*: the log speed of the median arm64 machine, less that of the median x86-64 one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np

from mica_phase.base.caveats import Grave
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats, Mask
from mica_phase.store.profile import Profile
from mica_phase.store.spinning import without_spinning

from .machine_facts import MachineFacts

_Coefficient = Annotated[float, msgspec.Meta(gt=-10, lt=10)]
# Few builds of one source differ by more in their instructions, unless they are given different work.
_NOTABLE_PATH_RATIO = 2
_NOTABLE_SVE_SHARE = 0.01  # of the instructions; the C library's copies, which ask the CPU first, seldom reach it
_CORES_WITHOUT_SVE = ("Cortex-A72", "Neoverse-N1")  # of those in the shipped table


class Arm64Gap(msgspec.Struct, frozen=True):
    """The gap as a line over the two builds' `work_ratio`."""

    intercept: _Coefficient
    slope: _Coefficient
    slope_half_width: _Coefficient
    alone: _Coefficient  # the gap if both builds took equally many cycles of the reference core

    def of(self, ratio: float | None) -> float:
        return self.alone if ratio is None else self.intercept + self.slope * ratio


def joined_log_speeds(of_x86_64: Floats, of_arm64: Floats, is_arm: Mask, gap: float) -> Floats:
    """Takes each machine's log speed from what was predicted for its own build."""
    level = np.median(of_x86_64[~is_arm]) + gap - np.median(of_arm64[is_arm])
    joined: Floats = np.where(is_arm, of_arm64 + level, of_x86_64)
    return joined - np.median(joined)


def work_ratio(instructions: Sequence[float], cycles: Sequence[float]) -> float:
    """Returns the logarithm of how much more the x86-64 build has to do. Both pairs have that build first.

    Instructions alone would overrate those that run in the shadow of a chain, so the reference core's cycles count too.
    """
    return (math.log(instructions[0] / instructions[1]) + math.log(cycles[0] / cycles[1])) / 2


def is_whole(profile: Profile) -> bool:
    """Whether it can be set beside another build's. The same --skip or --limit would cut that one elsewhere."""
    return profile.complete and not (profile.facts.skip or profile.facts.limit)


def work_ratio_of(profiles: Sequence[Profile], cycles: Sequence[float]) -> float:
    """Returns `work_ratio` for two runs. Those of a server are compared for one unit of work."""
    for profile in profiles:
        if not is_whole(profile):
            raise MicaPhaseError(
                f"two builds are compared on the same work, but {profile.path} has only a part of its run; "
                "profile whole runs, without --skip or --limit, and mend what `mica-phase show` warns of"
            )
    return work_ratio(_instructions(profiles), (cycles / _units(profiles)).tolist())


def _units(profiles: Sequence[Profile]) -> Floats:
    units = np.array([profile.units or 0 for profile in profiles], np.float64)
    return units if units.all() else np.ones(len(profiles))


def _instructions(profiles: Sequence[Profile]) -> list[float]:
    totals = [without_spinning(each, each.intervals["instructions"].astype(np.float64)).sum() for each in profiles]
    return list(totals / _units(profiles))


def mismatch_warnings(x86_64: Profile, arm64: Profile) -> Iterator[str]:
    """Yields the signs that two builds did not do the same work."""
    if x86_64.exit_status != arm64.exit_status or bool(x86_64.facts.regions) != bool(arm64.facts.regions):
        yield Grave("the two builds differ in their exit status or their regions; they must do the same work")
    of_x86_64, of_arm64 = _instructions([x86_64, arm64])
    if not 1 / _NOTABLE_PATH_RATIO < of_arm64 / of_x86_64 < _NOTABLE_PATH_RATIO:
        yield (
            f"the arm64 build runs {of_arm64 / of_x86_64:.3g} times the instructions of the x86-64 one; check that "
            "both had the same work, and see where with `mica-phase functions`"
        )
    elif x86_64.facts.command[1:] != arm64.facts.command[1:]:
        yield "the two builds had different arguments; they must do the same work"


def sve_warnings(arm64: Profile, machines: Iterable[MachineFacts]) -> Iterator[str]:
    """Yields a warning if the build uses SVE, and some of these machines lack it."""
    share = arm64.whole_run.get("mix_sve", 0)
    if share >= _NOTABLE_SVE_SHARE and any(machine.microarchitecture in _CORES_WITHOUT_SVE for machine in machines):
        yield Grave(
            f"{share:.0%} of the arm64 build's instructions are SVE, which {' and '.join(_CORES_WITHOUT_SVE)} cannot "
            "run; for such machines, profile with QEMU_CPU=neoverse-n1, and if need be a build without SVE"
        )
