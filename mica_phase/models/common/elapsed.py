"""From CPU time to elapsed time, by how much of a run can proceed side by side."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.store.profile import Profile
from mica_phase.store.run_facts import Parallelism
from mica_phase.store.spinning import without_spinning

from .caveats import NOTABLE_SHARE

# The error in a speed-up that comes from the replay of waits: a half width in log time, for a large speed-up.
_WAITS_HALF_WIDTH = 0.1
_SERIAL = Parallelism(shares=[1], spinning=0, covered=1)
_LEAST_COVERED = 0.5  # of the work; with less, the rest may well be unlike it
_NEARLY_SERIAL = 0.99  # of the work is done by one thread alone, as in a program with idle helper threads

_Gains = TypeVar("_Gains", float, Floats)


class Elapsed(NamedTuple):
    seconds: float | None = None
    range: tuple[float, float] | None = None


def parallelism_of(profile: Profile) -> Parallelism | None:
    """Returns None if the elapsed time cannot be told. `why_unknown` then has the reason."""
    if profile.facts.server:
        return None
    if profile.threads == 1:
        return _SERIAL
    parallelism = profile.facts.parallelism
    if not parallelism or parallelism.covered < _LEAST_COVERED or not sum(parallelism.shares):
        return None
    return parallelism


def why_unknown(profile: Profile) -> str:
    """Returns the cause and the remedy, for a profile that has no parallelism."""
    if profile.facts.server:
        return "a server's elapsed time is set by its load"
    if profile.facts.parallelism:
        return "its threads wait for each other more often than can be recorded; profile a shorter run"
    return "the profile does not record which threads wait for which; profile the whole run again"


def is_serial(parallelism: Parallelism) -> bool:
    return parallelism.shares[0] >= _NEARLY_SERIAL


def speedup(parallelism: Parallelism, cores: int) -> float:
    """Returns CPU time over elapsed time on cores that share nothing. More threads than cores take turns."""
    shares = parallelism.shares
    return sum(shares) / sum(share / min(threads, cores) for threads, share in enumerate(shares, 1))


def greatest_speedup(parallelism: Parallelism) -> float:
    """Returns the speed-up with a core for every thread."""
    return speedup(parallelism, len(parallelism.shares))


def waits_half_width(gain: _Gains) -> _Gains:
    """Returns the error that the replay of waits leaves in a speed-up on cores that share nothing."""
    return _WAITS_HALF_WIDTH * (1 - 1 / gain)


def elapsed_with_gain(seconds: float, factor: float | None, gain: float, gain_half_width: float) -> Elapsed:
    """Returns the elapsed time of a CPU time whose range has this factor, if threads make it `gain` times as fast."""
    elapsed = seconds / gain
    if factor is None:
        return Elapsed(elapsed)
    factor = math.exp(math.hypot(math.log(factor), gain_half_width))
    return Elapsed(elapsed, (elapsed / factor, elapsed * factor))


def elapsed_on_cores(profile: Profile, seconds: float | None, factor: float | None, cores: int | None) -> Elapsed:
    """The same on cores that share nothing. A serial run needs no number of them."""
    parallelism = parallelism_of(profile)
    if not seconds or not parallelism or not (cores or is_serial(parallelism)):
        return Elapsed()
    gain = speedup(parallelism, cores or 1)
    return elapsed_with_gain(seconds, factor, gain, waits_half_width(gain))


def working_share(profile: Profile, interval_cpi: Floats | float = 1) -> float:
    """Returns the share of the run's cycles that are no spinning; without a CPI, that of its instructions."""
    cycles = profile.intervals["instructions"].astype(np.float64) * interval_cpi
    return float(without_spinning(profile, cycles).sum() / cycles.sum())


def thread_warnings(profile: Profile) -> Iterator[str]:
    """Yields what limits the times of a run with several threads or processes."""
    if profile.threads == 1 or profile.facts.server:
        return
    parallelism = parallelism_of(profile)
    if parallelism is None:
        yield f"this is CPU time summed over all threads and processes, not elapsed time: {why_unknown(profile)}"
        return
    if parallelism.covered < 1 - NOTABLE_SHARE:
        yield f"the elapsed time rests on the waits in the first {parallelism.covered:.0%} of the run"
    if parallelism.spinning >= NOTABLE_SHARE:
        yield (
            f"{parallelism.spinning:.0%} of the instructions are threads' spinning, which is left out; natively that "
            "adds CPU time, and with fewer cores than threads it can add much elapsed time"
        )
