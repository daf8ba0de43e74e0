"""Scores give only ratios of speeds. Seconds need one machine on which the run's time is known.

That machine is usually not in the table, so it is first *placed*: matched with scored machines that are like it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mica_phase.base.caveats import Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats
from mica_phase.store.caveats import distrust_warnings
from mica_phase.store.measurement import CROWDED, Measurement

from ..calibrated.model_file import read_model
from ..calibrated.prediction import predict_calibrated
from ..common.catalogue import MACHINE_MODELS, is_shipped
from ..common.caveats import profile_warnings
from ..common.elapsed import thread_warnings
from ..common.ranges import normal_half_width
from .machine_facts import ARM, with_cpu_of
from .model_file import ScoreModel
from .speeds import PredictedSpeeds

_MEASURING_HALF_WIDTH = 0.05  # of one measurement on a quiet machine; docs/measuring.md has the figures
_PEER_SHARE = 0.15  # of the scored machines; so many stand for a machine whose CPU none of them has


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownTime:
    """The run's time on the median machine, and how it is known."""

    source: str  # in words
    placed: str = ""  # how the source's machine was placed, in words
    log_seconds: float
    baseline_log_seconds: float  # the same if the run were the typical workload
    half_width: float
    peers: Sequence[int] = ()  # the scored machines that stand for the one where it was known
    measured_on: str | None = None  # the name of the profile's measurement, if it rests on one
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Placement:
    """A machine is taken to be like some scored machines, its peers, and faster than each by an offset."""

    how: str  # in words
    peers: list[int]
    offsets: Floats  # in log speed

    def log_speeds(self, of_all: Floats) -> Floats:
        """Returns the machine's log speed by each of its peers, given that of all scored machines."""
        return of_all[self.peers] + self.offsets


def known_times(speeds: PredictedSpeeds, *, use_measurements: bool) -> list[KnownTime]:
    """Returns those from the best source that has any: measurements, the shipped models, or a table of times."""
    measured = list(_from_measurements(speeds)) if use_measurements else []
    return measured or _from_shipped_models(speeds) or list(_from_table(speeds))


def basis_of(times: Sequence[KnownTime]) -> str:
    """Returns in words what the seconds rest on."""
    sources: dict[str, list[str]] = {}
    for time in times:
        sources.setdefault(time.placed, []).append(time.source)
    parts = [" and ".join(alike) + (f", {placed}" if placed else "") for placed, alike in sources.items()]
    return " and ".join(parts) or "nothing"


def warnings_of(times: Sequence[KnownTime]) -> tuple[str, ...]:
    """Returns those of the surest time, which counts most. Several models would each say much the same."""
    return min(times, key=lambda time: time.half_width).warnings if times else ()


def median_machine_seconds(times: Sequence[KnownTime]) -> float:
    return math.exp(_mean(times, [time.log_seconds for time in times]))


def median_machine_baseline_seconds(times: Sequence[KnownTime]) -> float:
    return math.exp(_mean(times, [time.baseline_log_seconds for time in times]))


def seconds_half_width(speeds: PredictedSpeeds, members: list[int], times: Sequence[KnownTime]) -> float | None:
    """Returns the error in the CPU time on these machines, which are taken as one."""
    if not times or speeds.half_widths is None:
        return None
    widths = []
    for time in times:
        if time.peers:
            of_ratio = speeds.ratio_half_width(members, time.peers) or 0
        else:
            of_ratio = float(np.median(speeds.half_widths[members]))
        widths.append(math.hypot(time.half_width, of_ratio))
    # The errors of several known times go together, so their mean is taken to be no better than one of them.
    return math.hypot(_mean(times, widths), normal_half_width(float(speeds.log_speeds[members].std())))


def _mean(times: Sequence[KnownTime], values: Sequence[float]) -> float:
    """The surer a time is, the more it counts. All machines go by the same mean, so their times keep their ratios."""
    return float(np.average(values, weights=[time.half_width**-2 for time in times]))


def _place(model: ScoreModel, name: str, host: Mapping[str, Any], probes: Mapping[str, float]) -> _Placement | None:
    """Places a machine by its name, or else by its rates on the probes, or else by its CPU."""
    named = [index for index, machine in enumerate(model.machines) if machine.name.casefold() == name.casefold()]
    if named:
        return _Placement("which is in the table", named, np.zeros(len(named)))
    peers = with_cpu_of(model.machines, host)
    if model.probes and (shared := sorted(probes.keys() & model.probes.median_rates.keys())):
        # The median, since another tenant can slow one probe by half, through the shared cache.
        level = np.median([math.log(probes[probe] / model.probes.median_rates[probe]) for probe in shared])
        offsets = level - model.probes.levels
        if not peers:
            by_likeness = np.argsort(abs(offsets)).tolist()
            candidates = [index for index in by_likeness if model.machines[index].architecture != ARM]
            peers = candidates[: math.ceil(_PEER_SHARE * len(candidates))]
        return _Placement("placed by the benchmarks that `calibrate` ran there", peers, offsets[peers])
    if peers:
        return _Placement("placed by its CPU model", peers, np.zeros(len(peers)))
    return None


def _known_time(
    speeds: PredictedSpeeds, placement: _Placement, *, source: str, seconds: float, half_width: float
) -> KnownTime:
    """Carries the run's seconds on a placed machine over to the median machine."""
    model = speeds.model
    by_peer = placement.log_speeds(speeds.log_speeds)
    baseline_by_peer = placement.log_speeds(model.baseline_log_speeds)
    return KnownTime(
        source=source,
        placed=placement.how,
        log_seconds=math.log(seconds) + float(np.median(by_peer)),
        baseline_log_seconds=math.log(seconds) + float(np.median(baseline_by_peer)),
        half_width=math.hypot(half_width, normal_half_width(float(by_peer.std()))),
        peers=placement.peers,
    )


def _from_measurements(speeds: PredictedSpeeds) -> Iterator[KnownTime]:
    builds = speeds.builds.values() if speeds.arm64 else [speeds.profile]
    for name, measurement in (entry for build in builds for entry in build.measurements.items()):
        placement = _place(speeds.model, name, measurement.host, _probes_of(name, measurement))
        if not placement or not measurement.seconds:
            continue
        time = _known_time(
            speeds,
            placement,
            source=f"the profile's measurement on {name}",
            seconds=measurement.seconds,
            half_width=max(_MEASURING_HALF_WIDTH, measurement.spread or 0),
        )
        warnings = []
        if measurement.details.get("crowding", 1) > CROWDED:
            warnings.append(f"the measurement on {name} shared its core, so these seconds may be too many")
        yield replace(time, measured_on=name, warnings=tuple(warnings))


def _probes_of(name: str, measurement: Measurement) -> Mapping[str, float]:
    """Returns the rates that `calibrate` found on the machine of a measurement, if it was run there."""
    path = MACHINE_MODELS.paths().get(name)
    # A default name stands for a CPU model, so a shipped model's probes are from another host.
    if path is None or is_shipped(path):
        return {}
    try:
        card = read_model(path).card
    except MicaPhaseError:  # `machines` reports it
        return {}
    return card.probes if card.cpu == measurement.host.get("cpu") else {}


def _from_shipped_models(speeds: PredictedSpeeds) -> list[KnownTime]:
    times = []
    for name, path in MACHINE_MODELS.shipped_paths().items():
        try:
            time = _from_shipped_model(speeds, name, path)
        except MicaPhaseError:  # such as a profile without the model's columns
            continue
        if time:
            times.append(time)
    return times


def _from_shipped_model(speeds: PredictedSpeeds, name: str, path: Path) -> KnownTime | None:
    profile = speeds.profile
    model = read_model(path)
    placement = _place(speeds.model, name, model.card.host, model.card.probes)
    if not placement:
        return None
    prediction = predict_calibrated(profile, name, model, correct=False)
    if not prediction.seconds or not prediction.high:
        return None
    time = _known_time(
        speeds,
        placement,
        source=f"the shipped model of {name}",
        seconds=prediction.seconds,
        half_width=math.log(prediction.high / prediction.seconds),
    )
    said_anyway = {
        *distrust_warnings(profile),
        *profile_warnings(profile),
        *thread_warnings(profile),
        *speeds.model.inputs.mismatch_warnings(profile, speeds.grains),
    }
    warnings = [text for text in prediction.warnings if text not in said_anyway and not isinstance(text, Minor)]
    return replace(time, warnings=tuple(warnings))


def _from_table(speeds: PredictedSpeeds) -> Iterator[KnownTime]:
    if scale := speeds.model.time_scale:
        log_seconds = math.log(scale.seconds_per_cycle * speeds.run.cycles)
        yield KnownTime(
            source="the table's own times",
            log_seconds=log_seconds,
            baseline_log_seconds=log_seconds,
            half_width=scale.half_width,
        )
