"""The features that take the counts of two analyses."""

from typing import TYPE_CHECKING

from .analyses import itypes, kernel, stalls
from .code_causes import FETCH
from .records import BRANCHES, SYSTEM, Feature, Values

if TYPE_CHECKING:
    from mica_phase.base.types import Floats

_POLLS = "kernel_calls_poll"
_WAITS = "kernel_calls_wait"
_CODE_MISSES = tuple(f"miss_code_ge_{distance}" for distance in stalls.CODE_MISS_DISTANCES)
_CODE_SIZES = (*stalls.CODE_MISS_DISTANCES, 4 * stalls.CODE_MISS_DISTANCES[-1])  # in blocks
_FIRST_JUMPS_THAT_MISS = 0.3  # of a cache that is still too small for any count of misses to apply
_NEVER = 1e-12  # a rate that can be divided by


def _code_refills(values: Values) -> "Floats":
    """Returns the blocks of code that run between two sleeps, per instruction.

    A cache that holds N blocks fills at the rate of the misses with a reuse distance of N or more.
    """
    sleeps = values[_POLLS] + values[_WAITS]
    first_rate = (_FIRST_JUMPS_THAT_MISS * values["stall_jumps"]).clip(min=values[_CODE_MISSES[0]])
    rates = (first_rate, *(values[name] for name in _CODE_MISSES))
    instructions_left = 1 / (sleeps + _NEVER)
    added_blocks = []
    for smaller, size, rate in zip((0, *_CODE_SIZES), _CODE_SIZES, rates, strict=False):
        added = (instructions_left * rate).clip(max=size - smaller)
        added_blocks.append(added)
        instructions_left = (instructions_left - added / (rate + _NEVER)).clip(min=0)
    refills: Floats = sum(added_blocks) * sleeps
    return refills


JOINT_FEATURES = (
    # Code that has left the caches has left the branch predictor too, which costs more the more branches it has.
    Feature(
        name="branches_in_missed_code",
        analyses=(itypes.NAME, stalls.NAME),
        inputs=("miss_code_ge_2048", "mix_conditional"),
        compute=lambda values: values["miss_code_ge_2048"] * values["mix_conditional"],
        cause=BRANCHES,
        code_cause=FETCH,
        plausible_cost=150,
    ),
    # While a thread sleeps, other work has its core. So it wakes to cold caches and predictors.
    Feature(
        name="code_refills",
        analyses=(stalls.NAME, kernel.NAME),
        inputs=(_POLLS, _WAITS, *_CODE_MISSES, "stall_jumps"),
        compute=_code_refills,
        cause=SYSTEM,
        plausible_cost=50,
        in_all_releases=False,
    ),
)
