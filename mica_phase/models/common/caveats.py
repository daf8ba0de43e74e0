"""What a profile itself does to any prediction that is made from it."""

from collections.abc import Iterator

from mica_phase.base.caveats import Grave, Minor
from mica_phase.store.profile import Profile

from .cpu_dispatch import dispatching_shares

NOTABLE_SHARE = 0.1  # of a run; unfamiliar behaviour gets a warning from here on
_NOTABLE_AVX512 = 0.05  # of the instructions; the C library's string functions alone seldom reach it
_SHORT_RUN = 20_000_000  # instructions; below that, starting the process is much of the time


def profile_warnings(profile: Profile, *, kernel_is_modelled: bool = False) -> Iterator[str]:
    """Yields the warnings that hold on every machine."""
    if not profile.complete:
        yield Grave("the profile is incomplete, so this covers only part of the run")
    elif is_partial(profile) and not _is_whole_load(profile):
        yield "this covers only the instructions that were analysed, and takes their first use of any data as cached"
    if profile.facts.server and not kernel_is_modelled:
        yield (
            "this is the server's CPU time during its load; much of that may be in the kernel, which this model does "
            "not see, so the truth may well lie outside the range"
        )
    if profile.estimated.any():
        yield Minor("the profile was sampled; the range leaves out that error, which grows with the program's data")
    if profile.exit_status:
        yield Grave(f"the profiled program exited with status {profile.exit_status}")
    if profile.instructions < _SHORT_RUN and not profile.facts.server and not kernel_is_modelled:
        yield "the run is so short that starting the process, which is not modelled, may take most of its time"
    if (avx512_share := profile.whole_run.get("mix_avx512", 0)) >= _NOTABLE_AVX512:
        yield (
            f"{avx512_share:.0%} of the instructions are AVX-512, which the shipped models hardly know and many "
            "machines lack; for those, profile a build without it, or use --engine valgrind, which hides it"
        )
    yield from _hidden_feature_warnings(profile)


def _hidden_feature_warnings(profile: Profile) -> Iterator[str]:
    hidden = profile.facts.hidden_features or []
    shares = dispatching_shares(profile) if hidden else {}
    if sum(shares.values()) < NOTABLE_SHARE:
        return
    where = f"{sum(shares.values()):.0%} of the instructions are in {', '.join(shares)}, which asks what the CPU can do"
    remedy = "so natively faster code may run; --engine dynamorio hides nothing"
    if any(feature.startswith("avx512") for feature in hidden):
        yield f"{where}; the engine hid AVX-512, {remedy}"
    else:
        yield Minor(f"{where}; the engine hid its newest instructions, mostly for cryptography and hashing, {remedy}")


def _is_whole_load(profile: Profile) -> bool:
    facts = profile.facts
    return bool(facts.server) and not (facts.skip or facts.limit or facts.regions)


def is_partial(profile: Profile) -> bool:
    """Whether the program's run has instructions that the profile lacks."""
    facts = profile.facts
    return not facts.complete or bool(facts.stopped) or (facts.executed or 0) > profile.instructions
