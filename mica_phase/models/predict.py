"""A program's predicted time on one machine, from that machine's model or from its benchmark scores."""

from dataclasses import replace

from mica_phase.base.path_type import StrPath
from mica_phase.store.profile import Profiles
from mica_phase.system.architectures import DEFAULT_ISA

from .calibrated.catalogue import find_model
from .calibrated.prediction import predict_calibrated
from .common.builds import build_for, open_builds
from .common.prediction import Prediction
from .scored.prediction import predict_scored


def predict(profile: Profiles, machine: StrPath, *, correct: bool = True, table: StrPath | None = None) -> Prediction:
    """Predicts how long the profiled run would take on a machine.

    Parameters
    ----------
    profile : path, Profile, or iterable of those
        The run to predict. Given those of builds for several instruction sets, the machine goes by its own.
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
    builds = open_builds(profile)
    if table is None and (found := find_model(machine)):
        profile = build_for(builds, found.model.inputs.isa)
        prediction = predict_calibrated(profile, found.name, found.model, correct=correct)
    else:
        profile = build_for(builds, DEFAULT_ISA)
        prediction = predict_scored(builds, str(machine), table, use_measurements=correct)
    seconds_per_unit = prediction.seconds / profile.units if profile.units and prediction.seconds else None
    return replace(prediction, name=prediction.name or prediction.machine, seconds_per_unit=seconds_per_unit)
