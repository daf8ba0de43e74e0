"""One program's predicted speed on all the machines of a table, and where that is weak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mica_phase.base.caveats import Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats, Mask
from mica_phase.store.caveats import distrust_warnings
from mica_phase.store.profile import Profile
from mica_phase.system.architectures import AARCH64, X86_64

from ..calibrated.kernel_terms import PLAUSIBLE_KERNEL_SECONDS, kernel_terms_of
from ..common.builds import Builds, build_for
from ..common.caveats import NOTABLE_SHARE, profile_warnings
from ..common.families import family_of
from ..common.grains import Grains
from ..common.inputs import as_if_of
from .arm64 import joined_log_speeds, mismatch_warnings, sve_warnings, work_ratio_of
from .machine_facts import ARM
from .model_file import LARGEST_LOG_SPEED, ScoreModel
from .run_phases import RunPhases

_NOTABLE_VECTOR_SHARE = 0.1  # of the instructions; the C library alone seldom reaches it
_REMEDY = "; give a profile of the arm64 build too"
_PLAUSIBLE_CLOCK_HZ = 3e9
_NOTABLE_FLOAT_SHARE = 0.02  # of the instructions; with less, `long double` cannot matter much


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictedSpeeds:
    """The arrays have a value for each machine of the model."""

    profile: Profile  # that the model read; with an arm64 build alone, that one as if it were of x86-64
    model: ScoreModel
    grains: Grains
    run: RunPhases
    log_speeds: Floats
    half_widths: Floats | None  # of the 90% ranges; None if the model's error is unknown
    range_scale: float  # how much wider they are than a usual program's
    unfamiliar_share: float
    builds: Builds
    arm64: "_Arm64Build | None" = None

    @classmethod
    def of(cls, builds: Builds, model: ScoreModel) -> Self:
        if model.arm64 and builds.keys().isdisjoint((X86_64, AARCH64)):
            profile = build_for(builds, X86_64)
            raise MicaPhaseError(
                f"{profile.path} is a profile of {profile.facts.isa} code, which no scored machine runs; profile a "
                "build for x86-64 or arm64, or `attach` the IPC of such a machine and `train` a model of it"
            )
        if not (model.arm64 and AARCH64 in builds):
            return cls._of_one(build_for(builds, model.inputs.isa), builds, model)
        of_arm64 = cls._of_one(as_if_of(builds[AARCH64], model.inputs.isa), builds, model)
        speeds, ratio = of_arm64, None
        if X86_64 in builds:
            speeds = cls._of_one(builds[X86_64], builds, model)
            ratio = work_ratio_of([builds[X86_64], builds[AARCH64]], [speeds.run.cycles, of_arm64.run.cycles])
        is_arm = np.array([machine.architecture == ARM for machine in model.machines])
        log_speeds = joined_log_speeds(speeds.log_speeds, of_arm64.log_speeds, is_arm, model.arm64.of(ratio))
        build = _Arm64Build(
            speeds=of_arm64,
            is_arm=is_arm,
            log_factor=model.arm64.slope * (ratio or 0),
            half_width=abs(model.arm64.slope_half_width * (ratio or 0)),
        )
        half_widths = None if speeds.half_widths is None else np.hypot(speeds.half_widths, is_arm * build.half_width)
        return replace(speeds, log_speeds=log_speeds, half_widths=half_widths, arm64=build)

    @classmethod
    def _of_one(cls, profile: Profile, builds: Builds, model: ScoreModel) -> Self:
        if problem := model.inputs.obstacle(profile):
            raise MicaPhaseError(f"the model of scores cannot read {profile.path}: {problem}")
        grains = Grains.of(profile, model.inputs.settings.interval)
        run = RunPhases.of(grains.profile, model.inputs.feature_names)
        with np.errstate(all="ignore"):  # a damaged model may overflow, which is reported below
            log_speeds = model.regressor.predict(run)
            unfamiliar_share = model.workload_phases.unfamiliar_share(run)
            range_scale = model.ranges.scale(run, model.workload_phases) if model.ranges else 1
            half_widths = model.ranges.half_widths(range_scale) if model.ranges else None
        extremes = abs(log_speeds) if half_widths is None else abs(log_speeds) + half_widths
        if not (extremes < LARGEST_LOG_SPEED).all():
            raise MicaPhaseError("the model of scores is damaged: it predicts impossible speeds; train it again")
        return cls(
            profile=profile,
            model=model,
            grains=grains,
            run=run,
            log_speeds=log_speeds,
            half_widths=half_widths,
            range_scale=range_scale,
            unfamiliar_share=unfamiliar_share,
            builds=builds,
        )

    def runnable(self, machines: Sequence[int]) -> list[int]:
        """Returns those of these machines that there is a build for. It is an error if there is none."""
        if not self.arm64 or X86_64 in self.builds:
            return list(machines)
        if chosen := [index for index in machines if self.arm64.is_arm[index]]:
            return chosen
        raise MicaPhaseError(
            f"{self.profile.path} is a profile of aarch64 code, which an x86-64 machine cannot run; "
            "choose arm64 machines, or give a profile of the x86-64 build too"
        )

    def ratio_half_width(self, machines: Sequence[int], others: Sequence[int]) -> float | None:
        """Returns that of the range of one machine's speed over another's. Each list is of machines taken as one."""
        if self.model.ranges is None:
            return None
        half_widths = self.model.ranges.ratio_half_widths(self.range_scale, machines, others)
        if self.arm64:
            crosses_gap = self.arm64.is_arm[list(machines), None] != self.arm64.is_arm[list(others)]
            half_widths = np.hypot(half_widths, crosses_gap * self.arm64.half_width)
        return float(np.median(half_widths))

    def warnings(self, shown: Sequence[int]) -> Iterator[str]:
        """Yields the warnings that bear on the machines with these indexes."""
        model, profile = self.model, self.profile
        if model.inputs.isa == X86_64 and any(model.machines[index].architecture == ARM for index in shown):
            yield from self._arm64_warnings()
        if self.arm64:
            yield from sve_warnings(self.builds[AARCH64], (model.machines[index] for index in shown))
        used = {model.inputs.isa, AARCH64 if self.arm64 else ""}
        for unused in (build for isa, build in self.builds.items() if isa not in used):
            yield f"{unused.path} is not used: the model {model.card.name} reads no {unused.facts.isa} profiles"
        if self.unfamiliar_share >= NOTABLE_SHARE:
            yield (
                f"{self.unfamiliar_share:.0%} of the run is unlike any benchmark behind the scores; the ranges are "
                "widened, but the truth may well lie outside them"
            )
        if model.card.blind_spot and self._spends_much_in_kernel():
            yield model.card.blind_spot
        # In a long list, some machines always borrow. Their ranges show it.
        donor_kinds = {model.donor_kinds[index] for index in shown}
        if all(donor_kinds):
            whom = "this machine" if len(shown) == 1 else "these machines"
            donor = donor_kinds.pop() if len(donor_kinds) == 1 else "machines like them"
            yield Minor(f"some scores of {whom} are borrowed from {donor}; that widens the range")
        if "mix_x87" not in profile.whole_run and profile.whole_run.get("mix_float", 0) > _NOTABLE_FLOAT_SHARE:
            yield Minor(
                "the profile has no column mix_x87, so it is taken not to use long double; profile again to know"
            )
        yield from profile_warnings(profile)
        yield from model.inputs.mismatch_warnings(profile, self.grains)
        if family_of(profile) in model.card.families:
            yield Minor(
                "this program or a relative of it is among the scored workloads, so this is no test of the model"
            )
        if self.half_widths is None:
            yield "the model's error is unknown: its table has too few families of workloads"

    def _arm64_warnings(self) -> Iterator[str]:
        if not self.arm64:
            yield _arm_warning(self.profile)
        elif X86_64 in self.builds:
            yield from mismatch_warnings(self.builds[X86_64], self.builds[AARCH64])
            yield from distrust_warnings(self.builds[AARCH64])
        else:
            yield Minor(
                "with an arm64 build alone, the seconds come from models of x86-64 cores, and their error is unmeasured"
            )

    def _spends_much_in_kernel(self) -> bool:
        """A profile without counts of the kernel's work may."""
        terms = kernel_terms_of(self.profile)
        if terms is None or self.profile.facts.server:
            return True
        kernel_cycles = terms.sum(axis=0) @ PLAUSIBLE_KERNEL_SECONDS * _PLAUSIBLE_CLOCK_HZ
        return bool(kernel_cycles >= NOTABLE_SHARE * (kernel_cycles + self.run.cycles))


class _Arm64Build(NamedTuple):
    """What an arm64 build adds to a prediction."""

    speeds: PredictedSpeeds  # from that build alone, as if it were of x86-64
    is_arm: Mask  # of each machine
    log_factor: float  # what its instructions and reference cycles add to the gap
    half_width: float  # of the gap, besides that of any program


def _arm_warning(profile: Profile) -> str:
    """Code that was tuned for x86-64 mostly has vector instructions."""
    vector_share = profile.whole_run.get("mix_vector", 0)
    if vector_share < _NOTABLE_VECTOR_SHARE:
        return Minor(
            "arm64 is predicted from an x86-64 profile; any assembly for x86-64 may make it far slower there" + _REMEDY
        )
    return (
        f"arm64 is predicted from an x86-64 profile with {vector_share:.0%} vector instructions; if that code is tuned "
        "for x86-64, it may run far slower there" + _REMEDY
    )
