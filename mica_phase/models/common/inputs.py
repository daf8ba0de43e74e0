"""Which profiles a model can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from mica_phase.base.units import format_count
from mica_phase.schema.features import FEATURES, NEEDS_OPCODES
from mica_phase.schema.settings import Settings
from mica_phase.store.features import available_features, is_trace
from mica_phase.store.profile import Profile

from .grains import Grains


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    """The features that a model takes, and how the profiles that it was fitted to were made."""

    feature_names: tuple[str, ...]
    settings: Settings
    isa: str
    of_traces: bool  # they were made from traces, which have no opcodes

    @classmethod
    def like(cls, profiles: Sequence[Profile], feature_names: Sequence[str]) -> Self:
        """Returns the inputs of a model that is fitted to these profiles."""
        return cls(
            feature_names=tuple(feature_names),
            settings=profiles[0].settings,
            isa=profiles[0].facts.isa,
            of_traces=all(is_trace(profile) for profile in profiles),
        )

    def obstacle(self, profile: Profile) -> str | None:
        """Returns why the model cannot read the profile, with the remedy, or None if it can."""
        if not len(profile):
            return "it has no finished interval; profile again"
        if conflict := isa_conflict(profile, self.isa):
            return conflict
        if difference := profile.settings.conflict_with(self.settings):
            return f"it has {difference}; profile again with the model's settings"
        needed = set(self.feature_names)
        if is_trace(profile):
            if needed & NEEDS_OPCODES and not self.of_traces:
                return (
                    "it was made from a trace, which has no instruction mix; profile the program itself, "
                    "or train a model on traces"
                )
            needed -= NEEDS_OPCODES  # to a model of traces, the instruction mix of a trace is the usual one
        if missing := needed - set(available_features(profile)):
            # A feature of two analyses may be missing for want of only one.
            single = [name for name in missing if len(FEATURES[name].analyses) == 1]
            analyses = sorted({analysis for name in single or missing for analysis in FEATURES[name].analyses})
            return (
                f"it lacks columns of {', '.join(analyses)}; "
                "profile again with all analyses and the default ILP windows"
            )
        return None

    def mismatch_warnings(self, profile: Profile, grains: Grains) -> Iterator[str]:
        """Yields the ways in which a profile that the model can read still differs from those of its training."""
        if not grains.have_wanted_length:
            yield (
                f"the profile's interval is {_interval_text(profile.settings)} and the model's "
                f"{_interval_text(self.settings)}; the stated error may not hold at another; "
                f"profile again with --interval {self.settings.interval or 'full'}"
            )
        if self.of_traces and not is_trace(profile):
            yield (
                "the model was trained on traces, where every operation takes one cycle, and this profile is not of "
                "one; its stated error may not hold"
            )


def isa_conflict(profile: Profile, isa: str) -> str | None:
    """Returns the cause and the remedy if the profile is of another instruction set. Its counts would mislead."""
    if profile.facts.isa == isa:
        return None
    return f"it is a profile of {profile.facts.isa} code, not of {isa} code; profile a build of the program for {isa}"


def as_if_of(profile: Profile, isa: str) -> Profile:
    """Returns the profile as one of another instruction set. Its counts then stand for an imaginary build's."""
    return profile if profile.facts.isa == isa else replace(profile, run={**profile.run, "isa": isa})


def _interval_text(settings: Settings) -> str:
    return format_count(settings.interval) if settings.interval else "full"
