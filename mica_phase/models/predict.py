"""A program's predicted time on one machine, from that machine's model or from its benchmark scores."""

from dataclasses import replace

from mica_phase.base.types import StrPath
from mica_phase.store.profile import Profile, open_profile

from .calibrated.catalogue import find_model
from .calibrated.prediction import predict_calibrated
from .common.prediction import Prediction
from .scored.prediction import predict_scored


def predict(
    profile: StrPath | Profile, machine: StrPath, *, correct: bool = True, table: StrPath | None = None
) -> Prediction:
    """Predicts how long the profiled run would take on a machine.

    Parameters
    ----------
    profile : path or Profile
        The run to predict.
    machine : str or path
        A name from `machines()`, a model file, or the instance, family or CPU of a machine from `scored_machines()`.
    correct : bool
        Whether to use the profile's measurements from other machines. For a scored machine, they give the known time
        that its seconds rest on. For a calibrated machine, they are used only where its training showed that they help.
    table : str or path, optional
        Looks for the machine in this model of scores only, given by name or file.

    Returns
    -------
    Prediction
        The CPU time and the elapsed time with their 90% ranges, the naive baseline, and warnings.
    """
    profile = open_profile(profile)
    if table is None and (found := find_model(machine)):
        prediction = predict_calibrated(profile, found.name, found.model, correct=correct)
    else:
        prediction = predict_scored(profile, str(machine), table, use_measurements=correct)
    seconds_per_unit = prediction.seconds / profile.units if profile.units and prediction.seconds else None
    return replace(prediction, name=prediction.name or prediction.machine, seconds_per_unit=seconds_per_unit)
