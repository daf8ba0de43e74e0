"""How much faster one machine runs a program than another does, and why."""

import math

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.store.profile import Profiles

from .calibrated.catalogue import find_model
from .common.builds import open_builds
from .common.comparison import CPU_TIME, ELAPSED_TIME, MachineComparison, comparison_of
from .common.elapsed import parallelism_of
from .common.prediction import Prediction
from .predict import predict
from .scored.catalogue import Target, find_target
from .scored.comparing import compare_scored
from .scored.instance_speeds import InstanceSpeeds
from .scored.speeds import PredictedSpeeds

_CPU_TIME_REASON = "one thread's speed on this program"
_THREADS_REASON = "the gain from several vCPUs"


def compare_machines(
    profile: Profiles,
    machine: StrPath,
    other: StrPath,
    *,
    copies: bool = False,
    correct: bool = True,
    table: StrPath | None = None,
) -> MachineComparison:
    """Predicts the ratio of a program's speeds on two machines.

    Parameters
    ----------
    profile : path, Profile, or iterable of those
        The run to predict.
    machine, other : str or path
        Each is a machine as for `predict`.
    copies : bool
        Compares the throughput of two instances, with a copy of the program on every vCPU.
    correct, table
        As for `predict`.

    Returns
    -------
    MachineComparison
        The ratio with a 90% range of its own, the chance that `machine` is faster, and the reasons.
    """
    builds = open_builds(profile)
    first, second = _scored_target(machine, table), _scored_target(other, table)
    are_instances = bool(first and second and first.instances and second.instances)
    if copies and not are_instances:
        raise MicaPhaseError("throughput is known only for instances; name two, such as c7g.large and c7a.large")
    if first and second and first.model.card == second.model.card:
        speeds = PredictedSpeeds.of(builds, first.model)
        for target in (first, second):
            speeds.runnable(target.members)
        has_gains = copies or (are_instances and parallelism_of(speeds.profile))
        return compare_scored(speeds, InstanceSpeeds.of(speeds, copies=copies) if has_gains else None, first, second)
    return _compare_times(*(predict(builds.values(), name, correct=correct, table=table) for name in (machine, other)))


def _scored_target(name: StrPath, table: StrPath | None) -> Target | None:
    return None if table is None and find_model(name) else find_target(str(name), table)


def _compare_times(first: Prediction, second: Prediction) -> MachineComparison:
    """For machines of different models, whose errors are taken to be independent."""
    if not first.seconds or not second.seconds:
        untimed = second if first.seconds else first
        raise MicaPhaseError(f"{untimed.name} has no predicted seconds to compare; `predict` says what would give some")
    log_factors = _by_cause(first, second, math.log(second.seconds / first.seconds))
    measure, of_threads = CPU_TIME, 0.0
    if first.elapsed_seconds and second.elapsed_seconds:
        of_threads = math.log(second.elapsed_seconds / second.seconds) - math.log(first.elapsed_seconds / first.seconds)
        measure = ELAPSED_TIME
    half_width = baseline_ratio = None
    if first.high and second.high:
        half_width = math.hypot(math.log(first.high / first.seconds), math.log(second.high / second.seconds))
    if first.baseline_seconds and second.baseline_seconds and first.ipc and second.ipc:  # both at constant IPC
        baseline_ratio = second.baseline_seconds / first.baseline_seconds * math.exp(of_threads)
    return comparison_of(
        (first.name, second.name),
        measure,
        log_factors | {_THREADS_REASON: of_threads},
        half_width=half_width,
        baseline_ratio=baseline_ratio,
    )


def _by_cause(first: Prediction, second: Prediction, log_ratio: float) -> dict[str, float]:
    """Shares out the ratio of two CPU times by the seconds that each cause saves."""
    if not (first.causes and second.causes and log_ratio):
        return {_CPU_TIME_REASON: log_ratio}
    ratio = math.exp(log_ratio)
    saved = {
        f"the cost of {cause}": ratio * second.causes.get(cause, 0) - first.causes.get(cause, 0)
        for cause in {**first.causes, **second.causes}
    }
    return {reason: log_ratio * seconds / sum(saved.values()) for reason, seconds in saved.items()}
