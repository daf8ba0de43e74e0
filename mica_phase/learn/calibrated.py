"""Predicts a program's speed from a model that was fitted to measurements of one machine."""

from collections.abc import Iterator

import numpy as np

from ..columns import Floats
from ..errors import MicaPhaseError
from ..prediction import Prediction
from ..store.profile import Profile
from ..units import format_count
from .catalogue import model_paths
from .caveats import NOTABLE_SHARE, obstacle, profile_warnings
from .dataset import REAL, Example, family_of
from .features import feature_matrix
from .model_file import MachineModel, read_model


def predict_calibrated(profile: Profile, name: str, model: MachineModel, correct: bool) -> Prediction:
    """With `correct`, the prediction is scaled by how wrong the models of the profile's measured machines were."""
    if not len(profile):
        raise MicaPhaseError(f"{profile.path} has no finished interval; profile again")
    if problem := obstacle(profile, model.settings, model.feature_names):
        raise MicaPhaseError(f"the model of {name} cannot read {profile.path}: {problem}")
    instructions = profile.intervals["instructions"]
    features = feature_matrix(profile, model.feature_names)
    cpi = model.model.predict(features, instructions)
    own_names = (name, model.card["machine"])
    corrections = dict(_corrections(profile, own_names)) if correct else {}
    if corrections:
        cpi = cpi * np.exp(np.mean(list(corrections.values()), axis=0))
    if not (np.isfinite(cpi) & (cpi > 0)).all():
        raise MicaPhaseError(f"the model of {name} is damaged: it predicts impossible speeds; train it again")

    cycles = cpi * instructions
    has_clock, ipc = model.card.get("has_clock", True), float(profile.instructions / cycles.sum())
    seconds = float(cycles.sum() / model.cycles_per_second) if has_clock else None
    unfamiliar = float(cycles[model.territory.is_outside(features)].sum() / cycles.sum())
    # Nothing has measured the error out there; twice the usual one is a guess, and the warning says so.
    factor = model.range_factor and model.range_factor ** (1 + unfamiliar)
    measurement = next((profile.measurements[own] for own in own_names if own in profile.measurements), None)
    return Prediction(
        machine=name,
        seconds=seconds,
        low=factor and seconds and seconds / factor,
        high=factor and seconds and seconds * factor,
        ipc=ipc,
        ipc_range=(ipc / factor, ipc * factor) if factor else None,
        baseline_ipc=1 / model.baseline.cpi,
        baseline_seconds=seconds and profile.instructions * model.baseline.cpi / model.cycles_per_second,
        measured_seconds=measurement.seconds if measurement else None,
        causes=model.stack.causes(features, cycles),
        unfamiliar_share=unfamiliar,
        corrected_with=tuple(corrections),
        warnings=tuple(_warnings(profile, model, unfamiliar, bool(corrections))),
        interval_ipc=1 / cpi,
    )


def _corrections(profile: Profile, own_names: tuple[str, ...]) -> Iterator[tuple[str, Floats]]:
    """For each other machine that is both measured and modelled: log(measured / predicted CPI), by interval."""
    instructions, paths = profile.intervals["instructions"], model_paths()
    for name in sorted(profile.measurements.keys() & paths.keys() - set(own_names)):
        try:
            other, measurement = read_model(paths[name]), profile.measurements[name]
        except MicaPhaseError:  # `machines` reports it
            continue
        if obstacle(profile, other.settings, other.feature_names):
            continue
        run = Example(name, "", REAL, feature_matrix(profile, other.feature_names), instructions, measurement)
        predicted = run.segment_means(other.model.predict(run.features, instructions))
        ratios = np.zeros(len(profile))
        ratios[run.labelled] = np.log(run.segment_cpi / predicted)[run.segment]
        yield name, ratios


def _warnings(profile: Profile, model: MachineModel, unfamiliar: float, corrected: bool) -> Iterator[str]:
    if unfamiliar >= NOTABLE_SHARE:
        yield (
            f"{unfamiliar:.0%} of the cycles are in intervals unlike anything in training; the range is widened, "
            "but the truth may well lie outside it"
        )
    yield from profile_warnings(profile)
    if corrected:
        yield "the range is that of the uncorrected model; the error after correction has not been measured"
    own, trained = (
        format_count(size) if size else "full" for size in (profile.settings.interval, model.settings.interval)
    )
    if own != trained:
        yield (
            f"the profile's interval is {own} and the model's {trained}; features are rates, so they carry over, "
            "but the stated error may not"
        )
    if family_of(profile) in model.card["families"]:
        yield "the model was trained on this program or a relative of it, so this is no test of the model"
    if not model.card.get("has_clock", True):
        yield "the machine's clock rate is unknown, so there are no seconds; `attach --clock` gives it one"
    if model.range_factor is None:
        yield "the model's error is unknown: it was trained on fewer than three families of programs"
