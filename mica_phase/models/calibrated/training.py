"""Fits a machine's model, and finds out how wrong it is."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, prefixed, silent
from mica_phase.base.version import __version__
from mica_phase.schema.features import FEATURES
from mica_phase.store.measurement import check_machine_name
from mica_phase.store.profile import Profile

from ..common.catalogue import MACHINE_MODELS
from .card import Card, CorrectionTest, LabelQuality, ModelErrors
from .catalogue import Machine, describe_machine
from .correction import assess_corrections
from .dataset import REAL, SET_ASIDE, SYNTHETIC
from .kinds import DEFAULT_MODEL, MODELS
from .kinds.constant import ConstantIpc
from .kinds.linear import CpiStack
from .loading import MeasuredRuns, load_measured
from .model_file import MachineModel, write_model
from .time_model import TimeModel, training_runs
from .training_phases import FamiliarPhases
from .validation import LEAST_FAMILIES, cross_validate, label_quality, model_errors, predict_set_aside, range_model

_FOLDS = 10  # `evaluate` leaves out one family at a time, which takes five times as long with the whole suite
_ENOUGH_FAMILIES = 15  # with fewer, the model gets a warning
_NOISY_LABELS = 0.08  # about the error of a model itself; the shipped ones were fitted to labels with 4% and 5%


def train(
    profiles: Iterable[StrPath | Profile],
    machine: str | None = None,
    *,
    model: str = DEFAULT_MODEL,
    families: Mapping[str, str] | None = None,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Machine:
    """Fits a model to the profiles' measurements from one machine, and stores it among the user's models.

    Parameters
    ----------
    profiles : iterable of path or Profile
        At least three programs that were measured on the machine.
    machine : str, optional
        Whose measurements to learn. It may be left out if the profiles have those of only one.
    model : str
        The kind of model, as for `mica-phase train --model`.
    families : mapping of str to str, optional
        Maps a profile's path to a name that its relatives share. By default that is its program's name. Relatives are
        left out together when errors are estimated.
    output : path, optional
        Writes the model to this file instead.
    force : bool
        Replaces an existing model.
    progress : callable
        Is called with a line of text at each step.

    Returns
    -------
    Machine
        The new model's file, errors and warnings.
    """
    check_kind(model)
    measured = load_measured(profiles, machine, families)
    return train_measured(measured, probes={}, model=model, output=output, force=force, progress=progress)


def train_measured(
    measured: MeasuredRuns,
    probes: Mapping[str, float],
    *,
    model: str = DEFAULT_MODEL,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Machine:
    """As `train`. `probes` are the machine's rates on a few scored workloads, which compare it with scored machines."""
    path = model_destination(measured.machine, output, force)
    write_model(fit_machine(measured, model, probes, prefixed(progress, "training: ")), path)
    return describe_machine(measured.machine, path)


def check_kind(name: str) -> None:
    if name not in MODELS:
        raise MicaPhaseError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")


def model_destination(machine: str, output: StrPath | None, force: bool) -> Path:
    """Returns where the machine's new model goes, after checking that it can."""
    if output is None:
        machine = check_machine_name(machine)
    return MACHINE_MODELS.destination(machine, output, force)


def fit_machine(
    measured: MeasuredRuns, kind: str, probes: Mapping[str, float], progress: Progress, fallback_kind: str = "linear"
) -> MachineModel:
    """A model that needs more than profiles of every release have comes with a fallback that does not.

    By default that is of the kind which is quickest to fit.
    """
    model = _fit(measured, kind, probes, progress)
    basic_names = tuple(name for name in measured.dataset.feature_names if FEATURES[name].in_all_releases)
    if not basic_names or (basic_names == measured.dataset.feature_names and not model.time.kernel):
        return model
    basic = replace(
        measured,
        dataset=measured.dataset.with_features(basic_names).without_kernel_terms(),
        inputs=replace(measured.inputs, feature_names=basic_names),
    )
    return replace(model, fallback=_fit(basic, fallback_kind, probes, prefixed(progress, "for older profiles, ")))


def _fit(measured: MeasuredRuns, kind: str, probes: Mapping[str, float], progress: Progress) -> MachineModel:
    data = measured.dataset
    training = data.with_role(REAL, SYNTHETIC)
    if not training.families:
        raise MicaPhaseError("these profiles are all kernels or set aside for testing; add real programs")
    time = TimeModel.fit(MODELS[kind], training)
    baseline = ConstantIpc.fit(training)
    modelled = training_runs(training)
    familiar = FamiliarPhases.of(modelled)

    errors: dict[str, ModelErrors] = {}
    corrections: dict[str, CorrectionTest] = {}
    ranges = None
    if len(training.families) >= LEAST_FAMILIES:
        baseline_validation = cross_validate(ConstantIpc, data, _FOLDS, progress)
        validation = cross_validate(MODELS[kind], data, _FOLDS, progress)
        errors["constant"] = model_errors(
            baseline_validation, predict_set_aside(TimeModel.fit(ConstantIpc, training), data)
        )
        errors[kind] = model_errors(validation, predict_set_aside(time, data, familiar))
        # A few small programs are easier to predict than the applications that the base has.
        least_ranges = range_model(cross_validate(CpiStack, data.base, _FOLDS)) if data.base else None
        ranges = range_model(validation, least_ranges)
        corrections = assess_corrections(measured, MODELS[kind], validation, folds=_FOLDS, progress=progress)

    labels = label_quality(training.with_role(REAL).examples)
    card = Card(
        machine=measured.machine,
        host=dict(measured.host),
        created=datetime.now(UTC).date().isoformat(),
        mica_phase=__version__,
        source=training.examples[0].measurement.source,
        programs=len(training.examples),
        instructions=int(sum(example.instructions.sum() for example in training.examples)),
        families=list(modelled.families),
        set_aside=sorted({example.family for example in data.with_role(SET_ASIDE).examples}),
        folds=min(_FOLDS, len(training.families)),
        errors=errors,
        **labels,
        corrections=corrections,
        traces=measured.inputs.of_traces,
        probes=dict(probes),
        has_clock=measured.has_clock,
        base_machine=measured.base_machine,
        warnings=[*measured.warnings, *_data_warnings(len(training.families), labels)],
    )
    return MachineModel(
        card=card,
        inputs=measured.inputs,
        kind=kind,
        time=time,
        stack=CpiStack.fit(modelled),
        baseline=baseline,
        baseline_cycles_per_second=training.cycles_per_second,
        familiar=familiar,
        ranges=ranges,
    )


def _data_warnings(families: int, labels: LabelQuality) -> Iterator[str]:
    if families < LEAST_FAMILIES:
        yield (
            "the profiles are of fewer than three families of programs, so the error on other programs is unknown; "
            "add unlike programs, or tell families apart with --family"
        )
    elif families < _ENOUGH_FAMILIES:
        yield f"only {families} families of programs were measured; `mica-phase calibrate` makes a better model"
    noise = labels["label_noise"]
    if noise and noise > _NOISY_LABELS:
        yield (
            f"repeated runs differ by {noise:.0%}, so the machine was busy, and the model may be of a "
            "slower one than it is when idle; measure again when it is quiet"
        )
