"""What the kernel's time is a sum of: the events that a profile counts, and two terms that follow from its counts."""

from collections.abc import Mapping

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.schema.analyses.kernel import EVENTS
from mica_phase.store.profile import Profile

# By term, the seconds that one might cost. They are only orders of magnitude, from which fitting starts.
_PLAUSIBLE_SECONDS = {
    **{name: event.plausible_nanoseconds * 1e-9 for name, event in EVENTS.items()},
    "instructions": 1.5e-12,  # the timer interrupts any program
    "mixed_calls": 0.1,
}
KERNEL_TERMS = tuple(_PLAUSIBLE_SECONDS)
PLAUSIBLE_KERNEL_SECONDS = np.array(list(_PLAUSIBLE_SECONDS.values()))

_CALLS = [name for name in EVENTS if name.startswith("calls_") or name == "connections"]
_TINY = 1e-30  # keeps a divisor and a logarithm's argument above 0


def kernel_terms(counts: Mapping[str, Integers], instructions: Integers) -> Floats | None:
    """Returns a row for each interval and a column for each of KERNEL_TERMS, or None without the analysis `kernel`."""
    if not counts.keys() >= EVENTS.keys():
        return None
    return np.column_stack([*(counts[name] for name in EVENTS), instructions, _mixed_calls(counts)])


def kernel_terms_of(profile: Profile) -> Floats | None:
    return kernel_terms(profile.counts, profile.intervals["instructions"])


def _mixed_calls(counts: Mapping[str, Integers]) -> Floats:
    """Returns the plausible seconds of an interval's calls, times the number of their classes beyond the first.

    A call that is repeated finds its code in the caches and the branch predictor. Unlike calls push each other out.
    The number of classes is the perplexity of their shares of the time, so a rare one counts for little.
    """
    seconds = np.column_stack([counts[name] * _PLAUSIBLE_SECONDS[name] for name in _CALLS])
    totals = seconds.sum(axis=1)
    shares = seconds / (totals[:, np.newaxis] + _TINY)
    classes = np.exp(-(shares * np.log(shares + _TINY)).sum(axis=1))
    mixed: Floats = totals * (classes - 1)
    return mixed
