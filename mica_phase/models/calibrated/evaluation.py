"""How well each kind of model predicts programs that it has not seen."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, prefixed, silent
from mica_phase.store.profile import Profile, open_profile
from mica_phase.suite import suite_folder
from mica_phase.system.host import default_machine_name

from ..common.ranges import bounds
from .base_machine import with_base
from .dataset import REAL, SET_ASIDE, SYNTHETIC, Dataset, Example
from .importance import importances
from .kept_dataset import load_kept
from .kept_runs import kept_paths
from .kinds import BASELINES, DEFAULT_MODEL, MODELS
from .loading import MeasuredRuns, load_measured
from .time_model import TimeModel, training_runs
from .training import check_kind
from .training_phases import FamiliarPhases
from .validation import (
    LEAST_FAMILIES,
    PredictedRun,
    cross_validate,
    label_quality,
    model_errors,
    predict_set_aside,
    range_factor_for,
)

_FOLDS_WITH_KEPT_RUNS = 10  # they have over a hundred families
_MOST_STEPS = 200  # of a program's IPC over time


def evaluate(
    profiles: Iterable[StrPath | Profile] | None = None,
    machine: str | None = None,
    *,
    models: Iterable[str] | None = None,
    families: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Measures the errors of each kind of model, leaving out one family of programs at a time.

    Parameters
    ----------
    profiles : iterable of path or Profile, optional
        Measured programs of at least three families. By default, those that `calibrate` made, or failing that the
        measurements that ship with the machine's model. The families of either are left out in ten folds.
    machine : str, optional
        Whose measurements to predict. By default the only one that the profiles have, or without profiles, this one.
    models : iterable of str, optional
        The kinds of model; by default all. The baselines are always included.
    families : mapping of str to str, optional
        As for `train`.
    progress : callable
        Is called with a line of text at each step.

    Returns
    -------
    dict
        What `mica-phase evaluate --json` prints: the errors under `models`, and each prediction under `programs`. For
        the model that `shown` names, it also has the features' `importances`, and each program's IPC `over_time`.
    """
    if isinstance(models, str):
        models = [models]
    names = list(MODELS if models is None else models)
    for name in names:
        check_kind(name)
    if profiles is None:
        measured = _suite_runs(machine or default_machine_name(), families)
    else:
        measured = load_measured(profiles, machine, families)
    data = measured.dataset
    folds = len(data.families)
    if data.base or not measured.profiles:
        folds = min(folds, _FOLDS_WITH_KEPT_RUNS)
    if len(data.families) < LEAST_FAMILIES:
        raise MicaPhaseError(
            f"evaluation needs at least three families of programs, and these profiles have only "
            f"{', '.join(data.families) or 'kernels'}; "
            "add unlike programs, or tell families apart with --family"
        )

    judged = data.with_role(REAL, SET_ASIDE).examples
    programs = {example: _program_entry(example) for example in judged}
    kinds = {name: MODELS[name] for name in names} | dict(BASELINES)
    shown = DEFAULT_MODEL if DEFAULT_MODEL in kinds else next(iter(kinds))
    training = data.with_role(REAL, SYNTHETIC)
    has_set_aside = bool(data.with_role(SET_ASIDE).examples)
    familiar = FamiliarPhases.of(training_runs(training)) if has_set_aside else None
    errors = {}
    for name, kind in kinds.items():
        validation = cross_validate(kind, data, folds, prefixed(progress, f"evaluating {name}: "))
        set_aside = []
        if name == shown or has_set_aside:  # nothing else needs a fit to all the data
            time = TimeModel.fit(kind, training)
            set_aside = predict_set_aside(time, data, None if kind.IS_NAIVE else familiar)
        errors[name] = {**model_errors(validation, set_aside), "baseline": name in BASELINES}
        for run in (*validation, *set_aside):
            programs[run.example]["seconds"] = run.measured_seconds
            programs[run.example]["predictions"][name] = _prediction_entry(run, validation)
        if name == shown:
            feature_importances = _importances(time, data.with_role(REAL))
            for run in (*validation, *set_aside):
                programs[run.example]["over_time"] = _over_time(run)
    return {
        "machine": measured.machine,
        "default": DEFAULT_MODEL,
        "seconds_are_gigacycles": not measured.has_clock,
        "models": errors,
        "programs": list(programs.values()),
        "families": len(data.families),
        "folds": folds,
        "shown": shown,
        "importances": feature_importances,
        **label_quality(judged),
        "warnings": measured.warnings,
    }


def _suite_runs(machine: str, families: Mapping[str, str] | None) -> MeasuredRuns:
    profiles = [open_profile(path) for path in sorted(suite_folder().glob("*.h5"))]
    measured = [profile for profile in profiles if machine in profile.measurements]
    if not measured and not families and machine in kept_paths():
        return load_kept(kept_paths()[machine])
    if not measured:
        raise MicaPhaseError(
            f"there are no measurements from {machine} here; name measured profiles, "
            f"or run `mica-phase calibrate --machine {machine}`"
        )
    return with_base(load_measured(measured, machine, families))


def _importances(time: TimeModel, data: Dataset) -> dict[str, float]:
    """Returns them by feature, the largest first."""
    changes = importances(time.model, data)
    return {data.feature_names[column]: float(changes[column]) for column in np.argsort(-changes, kind="stable")}


def _over_time(run: PredictedRun) -> dict[str, list[float]]:
    """Returns the IPC in steps, each of one or more segments."""
    example = run.example
    segments = len(example.segment_cpi)
    step = np.arange(segments) * min(_MOST_STEPS, segments) // segments
    instructions = np.bincount(step, example.segment_instructions).astype(np.float64)
    steps = {"instructions": instructions}
    for key, cpi in (("measured_ipc", example.segment_cpi), ("predicted_ipc", example.segment_means(run.cpi))):
        steps[key] = instructions / np.bincount(step, cpi * example.segment_instructions)
    return {key: values.tolist() for key, values in steps.items()}


def _program_entry(example: Example) -> dict[str, Any]:
    return {"name": example.name, "family": example.family, "set_aside": example.role == SET_ASIDE, "predictions": {}}


def _prediction_entry(run: PredictedRun, validation: Sequence[PredictedRun]) -> dict[str, Any]:
    low, high = bounds(run.predicted_seconds, range_factor_for(run, validation))
    return {"seconds": run.predicted_seconds, "low": low, "high": high, "interval_error": run.interval_error}
