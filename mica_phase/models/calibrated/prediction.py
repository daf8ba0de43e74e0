"""Predicts a program's speed from a model that was fitted to measurements of one machine."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mica_phase.base.caveats import Minor, gravest_first
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats
from mica_phase.schema.records import SYSTEM
from mica_phase.store.caveats import distrust_warnings
from mica_phase.store.features import feature_matrix
from mica_phase.store.profile import Profile

from ..common.catalogue import MACHINE_MODELS
from ..common.caveats import NOTABLE_SHARE, profile_warnings
from ..common.elapsed import elapsed_on_cores, thread_warnings, working_share
from ..common.families import family_of
from ..common.grains import Grains
from ..common.prediction import Prediction
from ..common.ranges import bounds
from .correction import corrected_cpi, log_residuals
from .dataset import REAL, Example, counts_kernel_cycles
from .kernel_terms import kernel_terms_of
from .model_file import MachineModel, read_model
from .time_model import TimeModel
from .uncertainty import KERNEL, MEMORY, risks_of

_RISK_TEXTS = {KERNEL: "is spent in the kernel", MEMORY: "is spent waiting for memory"}


@dataclass(frozen=True, eq=False)
class RunEstimate:
    """A model's view of a run, before any correction. The time comes from the grains; the intervals share it out."""

    grains: Grains
    grain_features: Floats
    grain_cycles: Floats  # without `kernel_cycles`
    interval_user_cycles: Floats  # likewise
    interval_kernel_cycles: Floats  # 0 unless the kernel is modelled apart
    interval_cpi: Floats  # as the model's machine would measure it, which may leave out the kernel

    @property
    def kernel_cycles(self) -> float:
        return float(self.interval_kernel_cycles.sum())

    @property
    def cycles(self) -> float:
        return float(self.grain_cycles.sum()) + self.kernel_cycles

    @property
    def kernel_share(self) -> float:
        return self.kernel_cycles / self.cycles


def predict_calibrated(profile: Profile, name: str, model: MachineModel, *, correct: bool) -> Prediction:
    """With `correct`, measurements from other machines are used where the model's card shows that this helps."""
    if not len(profile):
        raise MicaPhaseError(f"{profile.path} has no finished interval; profile again")
    best_model = model
    model = model.suited_to(profile)
    if problem := model.obstacle(profile):
        raise MicaPhaseError(f"the model of {name} cannot read {profile.path}: {problem}")
    estimate = estimate_run(profile, name, model)
    cpi = estimate.interval_cpi
    aliases = (name, model.card.machine)  # they differ if the model's file was renamed
    residuals = _residuals_elsewhere(profile, model, aliases) if correct else {}
    if residuals:
        least_cpi = max(model.card.corrections[machine].least_cpi for machine in residuals)
        cpi = corrected_cpi(cpi, np.mean(list(residuals.values()), axis=0), least_cpi)

    instructions = profile.intervals["instructions"]
    ipc = profile.instructions / float(cpi @ instructions)
    correction = float(cpi @ instructions / (estimate.interval_cpi @ instructions))
    seconds = baseline_seconds = None
    if model.card.has_clock:
        seconds = working_share(profile, cpi) * correction * estimate.cycles / model.time.cycles_per_second
        working_instructions = working_share(profile) * profile.instructions
        baseline_seconds = working_instructions * model.baseline.cpi / model.baseline_cycles_per_second

    unfamiliar_share = model.familiar.unfamiliar_share(estimate.grain_features, estimate.grain_cycles)
    risks = risks_of(model.inputs.feature_names, estimate.grain_features, estimate.grain_cycles, estimate.kernel_share)
    factor = model.ranges.factor(risks, unfamiliar_share) if model.ranges else None
    warnings = [
        *distrust_warnings(profile),
        *_range_warnings(name, model, risks, unfamiliar_share),
        *_warnings(profile, model, estimate.grains, corrected_with=residuals.keys()),
    ]
    if model is not best_model:
        warnings.append(
            "the profile lacks counts of kernel work or of cache conflicts, so a rougher model predicts it; "
            "profile again with all analyses"
        )
    low, high = bounds(seconds, factor)
    measured = [profile.measurements[alias].seconds for alias in aliases if alias in profile.measurements]
    vcpus = _vcpus_of(model)
    elapsed_seconds, elapsed_range = elapsed_on_cores(profile, seconds, factor, vcpus)
    return Prediction(
        machine=name,
        elapsed_seconds=elapsed_seconds,
        elapsed_range=elapsed_range,
        vcpus=vcpus,
        seconds=seconds,
        system_seconds=seconds * estimate.kernel_share if seconds and model.time.kernel else None,
        low=low,
        high=high,
        ipc=ipc,
        ipc_range=(ipc / factor, ipc * factor) if factor else None,
        baseline_ipc=1 / model.baseline.cpi,
        baseline_seconds=baseline_seconds,
        measured_seconds=measured[0] if measured else None,
        causes=_causes(model, estimate),
        unfamiliar_share=unfamiliar_share,
        corrected_with=tuple(residuals),
        warnings=gravest_first(warnings),
        interval_ipc=1 / cpi,
    )


def _vcpus_of(model: MachineModel) -> int | None:
    """A model of a simulator or of attached measurements has no host."""
    cores = model.card.host.get("cores")
    return cores if isinstance(cores, int) and cores > 0 else None


def estimate_run(profile: Profile, name: str, model: MachineModel) -> RunEstimate:
    def cpi_of(features: Floats, rows: Profile) -> Floats:
        cpi = model.time.model.predict(features, rows.intervals["instructions"])
        if not (np.isfinite(cpi) & (cpi > 0)).all():
            raise MicaPhaseError(f"the model of {name} is damaged: it predicts impossible speeds; train it again")
        return cpi

    grains = Grains.of(profile, model.inputs.settings.interval)
    grain_features = feature_matrix(grains.profile, model.inputs.feature_names)
    grain_cpi = cpi_of(grain_features, grains.profile)
    grain_cycles = grain_cpi * grains.profile.intervals["instructions"]
    if grains.profile is profile:
        interval_cpi = grain_cpi
    else:
        unscaled_cpi = cpi_of(feature_matrix(profile, model.inputs.feature_names), profile)
        interval_cpi = grains.interval_cycles(grain_cycles, unscaled_cpi) / profile.intervals["instructions"]
    user_cycles = interval_cpi * profile.intervals["instructions"]
    kernel_cycles = _kernel_cycles(profile, model.time, grains)
    if counts_kernel_cycles(model.card.source):
        interval_cpi = interval_cpi + kernel_cycles / profile.intervals["instructions"]
    return RunEstimate(grains, grain_features, grain_cycles, user_cycles, kernel_cycles, interval_cpi)


def _kernel_cycles(profile: Profile, time: TimeModel, grains: Grains) -> Floats:
    """Returns each interval's. They too come from the grains, since the mix of calls depends on a stretch's length."""
    of_intervals = time.kernel_cycles(kernel_terms_of(profile), len(profile))
    if time.kernel is None or grains.profile is profile:
        return of_intervals
    of_grains = time.kernel_cycles(kernel_terms_of(grains.profile), len(grains.profile))
    return grains.interval_cycles(of_grains, of_intervals / profile.intervals["instructions"])


def _causes(model: MachineModel, estimate: RunEstimate) -> dict[str, float]:
    """The stack's own share of kernel work is what that work costs the program's instructions afterwards."""
    of_stack = model.stack.causes(estimate.grain_features, estimate.grain_cycles)
    causes = {cause: share * (1 - estimate.kernel_share) for cause, share in of_stack.items()}
    causes[SYSTEM] += estimate.kernel_share
    return causes


def _residuals_elsewhere(profile: Profile, model: MachineModel, aliases: Collection[str]) -> dict[str, Floats]:
    """Returns log(measured / predicted CPI) by interval, for each other machine whose measurement is known to help."""
    paths = MACHINE_MODELS.paths()
    residuals = {}
    for name, test in sorted(model.card.corrections.items()):
        if not test.helps or name in aliases or name not in profile.measurements or name not in paths:
            continue
        try:
            other = read_model(paths[name]).suited_to(profile)
        except MicaPhaseError:  # `machines` reports it
            continue
        measurement = profile.measurements[name]
        counts_same_cycles = measurement.source == other.card.source == model.card.source
        has_labels = (measurement.segment >= 0).any()
        if not counts_same_cycles or not has_labels or other.obstacle(profile):
            continue
        example = Example(
            name=name,
            family="",
            role=REAL,
            features=np.empty((len(profile), 0)),  # only its labels are needed
            instructions=profile.intervals["instructions"],
            measurement=measurement,
        )
        residuals[name] = log_residuals(example, estimate_run(profile, name, other).interval_cpi)
    return residuals


def _range_warnings(
    name: str, model: MachineModel, risks: Mapping[str, float], unfamiliar_share: float
) -> Iterator[str]:
    """Yields what makes this program's range wider than others'."""
    if unfamiliar_share >= NOTABLE_SHARE:
        yield (
            f"{unfamiliar_share:.0%} of the time is spent in ways unlike anything that the model of {name} "
            "was trained on; the range is widened, but the truth may well lie outside it"
        )
    if model.ranges and (risk := model.ranges.risk_to_warn_of(risks)):
        yield (
            f"{risks[risk]:.0%} of the time {_RISK_TEXTS[risk]}, which the model of {name} predicts less well; "
            "the range is widened"
        )


def _warnings(
    profile: Profile, model: MachineModel, grains: Grains, *, corrected_with: Collection[str]
) -> Iterator[str]:
    yield from profile_warnings(profile, kernel_is_modelled=model.time.kernel is not None)
    yield from thread_warnings(profile)
    for machine in corrected_with:
        test = model.card.corrections[machine]
        yield Minor(
            f"the measurement from {machine} corrects this, which took the error on {test.families} families "
            f"from {test.error_without:.0%} to {test.error_with:.0%}; the range is as wide as without it"
        )
    yield from model.inputs.mismatch_warnings(profile, grains)
    if family_of(profile) in model.card.families:
        yield Minor("the model was trained on this program or a relative of it, so this is no test of the model")
    if not model.card.has_clock:
        yield "the machine's clock rate is unknown, so there are no seconds; `attach --clock` gives it one"
    if model.ranges is None:
        yield "the model's error is unknown: it was trained on fewer than three families of programs"
