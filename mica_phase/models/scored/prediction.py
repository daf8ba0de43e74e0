"""Predicts a program's seconds on a machine that is known by its benchmark scores."""

import math
from collections.abc import Iterator

import numpy as np

from mica_phase.base.caveats import Grave, Minor, gravest_first
from mica_phase.base.path_type import StrPath
from mica_phase.base.units import format_bytes
from mica_phase.store.caveats import distrust_warnings
from mica_phase.store.profile import Profile
from mica_phase.system.architectures import AARCH64

from ..common.builds import Builds
from ..common.elapsed import Elapsed, elapsed_on_cores, elapsed_with_gain, is_serial, parallelism_of, thread_warnings
from ..common.prediction import Prediction
from ..common.ranges import bounds
from .catalogue import Target, find_target
from .instance_speeds import InstanceSpeeds
from .known_times import (
    KnownTime,
    basis_of,
    known_times,
    median_machine_baseline_seconds,
    median_machine_seconds,
    seconds_half_width,
    warnings_of,
)
from .machine_facts import ARM
from .speeds import PredictedSpeeds


def predict_scored(builds: Builds, machine: str, table: StrPath | None, *, use_measurements: bool) -> Prediction:
    target = find_target(machine, table)
    speeds = PredictedSpeeds.of(builds, target.model)
    is_arm = target.model.machines[speeds.runnable(target.members)[0]].architecture == ARM
    profile = builds[AARCH64] if speeds.arm64 and is_arm else speeds.profile
    times = _times_for(target, speeds, use_measurements)
    speed = math.exp(np.median(speeds.log_speeds[target.members]))
    seconds = baseline_seconds = None
    if times:
        seconds = median_machine_seconds(times) / speed
        baseline_log_speed = np.median(target.model.baseline_log_speeds[target.members])
        baseline_seconds = median_machine_baseline_seconds(times) / math.exp(baseline_log_speed)
    half_width = seconds_half_width(speeds, target.members, times)
    factor = None if half_width is None else math.exp(half_width)
    low, high = bounds(seconds, factor)
    elapsed = _elapsed(target, speeds, seconds, factor)

    measurement = profile.measurements.get(target.name)
    corrected_with = tuple(time.measured_on for time in times if time.measured_on)
    warnings = [*distrust_warnings(profile), *target.warnings, *_size_warnings(target, profile)]
    warnings += warnings_of(times)
    if not times:
        warnings.append(
            "no machine of this table has a known time for the program, so there is a speed but no seconds; "
            "measure it with `mica-phase measure --machine NAME`, named as in the table"
        )
    if use_measurements and profile.measurements and not measurement and not corrected_with:
        warnings.append(
            "the profile's measurement is not used, as its machine has no place among the scores; "
            "`mica-phase calibrate --quick` there, under the same machine name, gives it one"
        )
    if len(target.members) > 1 and not target.instances:
        warnings.append(Minor(f"this is the median of the {len(target.members)} machines with this CPU"))
    warnings += [*thread_warnings(profile), *speeds.warnings(target.members)]
    load = target.model.load
    return Prediction(
        machine=target.name,
        seconds=seconds,
        low=low,
        high=high,
        ipc=None,
        baseline_seconds=baseline_seconds,
        measured_seconds=measurement.seconds if measurement else None,
        causes={},
        unfamiliar_share=speeds.unfamiliar_share,
        corrected_with=corrected_with,
        warnings=gravest_first(warnings),
        interval_ipc=np.full(len(profile), np.nan),
        basis=basis_of(times),
        speed=speed,
        name=target.typed_name,
        elapsed_seconds=elapsed.seconds,
        elapsed_range=elapsed.range,
        vcpus=int(load.instances.vcpus[target.instances[0]]) if load and target.instances else None,
    )


def _times_for(target: Target, speeds: PredictedSpeeds, use_measurements: bool) -> list[KnownTime]:
    times = known_times(speeds, use_measurements=use_measurements)
    if any(target.name in build.measurements for build in speeds.builds.values()):
        # As for a calibrated machine, a measurement on the target itself is shown but not used.
        elsewhere = [time for time in times if time.measured_on != target.name]
        times = elsewhere or known_times(speeds, use_measurements=False)
    return times


def _elapsed(target: Target, speeds: PredictedSpeeds, seconds: float | None, factor: float | None) -> Elapsed:
    if not (seconds and target.instances and parallelism_of(speeds.profile)):
        return elapsed_on_cores(speeds.profile, seconds, factor, cores=None)
    on_instances = InstanceSpeeds.of(speeds, copies=False)
    gain = math.exp(np.median(np.log(on_instances.gains[target.instances])))
    return elapsed_with_gain(seconds, factor, gain, float(np.median(on_instances.half_widths[target.instances])))


def _size_warnings(target: Target, profile: Profile) -> Iterator[str]:
    """Yields what the instance's size, or the lack of one, means for this run."""
    parallelism = parallelism_of(profile)
    load = target.model.load
    if not load:
        return
    if not target.instances and parallelism and not is_serial(parallelism):
        example = target.model.machines[target.members[0]].instances[0]
        yield f"the elapsed time depends on the number of vCPUs; name an instance, such as {example}"
    peak_bytes = profile.facts.peak_bytes
    if peak_bytes and not load.instances.has_room(peak_bytes)[target.instances].all():
        yield Grave(f"{target.typed_name} has too little memory for the program's {format_bytes(peak_bytes)}")
