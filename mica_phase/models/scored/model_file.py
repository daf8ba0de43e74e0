"""A model of many machines' scores, as one JSON file. docs/file-format.md describes it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mica_phase.base.damage import convert, to_stored
from mica_phase.base.json_arrays import Positive, array_of, rounded
from mica_phase.base.sealed_json import read_sealed, write_sealed
from mica_phase.base.types import Floats

from ..common.catalogue import once_if_shipped
from ..common.files import header_json, read_header
from ..common.inputs import ModelInputs
from .arm64 import Arm64Gap
from .imputation import DONOR_KINDS
from .kinds import REGRESSORS
from .kinds.base import Regressor
from .load import LoadModel, StoredLoad
from .machine_facts import ARM, MachineFacts
from .ranges import Ranges, StoredRanges
from .validation import RankingErrors
from .workload_phases import StoredWorkloadPhases, WorkloadPhases

FORMAT = "mica-phase score model"
FORMAT_VERSION = 1
MOST_MACHINES = 10_000
LARGEST_LOG_SPEED = 50  # no real table comes near it, and its exponential is still finite
_LogSpeeds = list[Annotated[float, msgspec.Meta(gt=-LARGEST_LOG_SPEED, lt=LARGEST_LOG_SPEED)]]
_STORED_DONOR_KINDS = ("", *DONOR_KINDS)  # the file has an index into these for each machine


class Card(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The data, its credit and the measured errors. Each field is stored under its name, unless it has its default."""

    name: str
    created: str  # the date
    mica_phase: str  # the version
    credit: str  # to the makers of the scores; it is printed with every ranking
    machines: int
    workloads: tuple[str, ...]
    families: list[str | int]  # earlier releases stored them as they were given
    errors: dict[str, RankingErrors]  # of this kind of model and of the baselines; empty with too few families
    baseline: str | None = None  # the kind of model behind `baseline_log_speeds`
    traces: bool | None = None  # whether all profiles were of traces
    warnings: list[str]
    licence: str | None = None
    blind_spot: str | None = None  # a warning for every prediction: what the workloads do not cover


@dataclass(frozen=True, eq=False)
class ProbeScores:
    """The scored machines on the workloads of probes.py, to compare another machine with."""

    median_rates: Mapping[str, float]  # of the median machine, on the probes' text
    levels: Floats  # each machine's mean log speed on those workloads


class TimeScale(msgspec.Struct, frozen=True):
    """From a table of times: the median machine's seconds for each cycle of the reference core."""

    seconds_per_cycle: Positive
    half_width: Positive = msgspec.field(name="half_range")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreModel:
    """All that is needed to predict the machines of one table."""

    card: Card
    inputs: ModelInputs
    kind: str  # a name in REGRESSORS
    regressor: Regressor
    workload_phases: WorkloadPhases
    machines: tuple[MachineFacts, ...]
    donor_kinds: tuple[str, ...]  # for each machine, where its missing scores came from, if any were
    baseline_log_speeds: Floats  # the mean or the median of all workloads, whichever predicts better
    ranges: Ranges | None  # None where too few families were scored
    probes: ProbeScores | None = None
    time_scale: TimeScale | None = None
    load: LoadModel | None = None  # only the shipped model has instances
    arm64: Arm64Gap | None = None  # and reads arm64 profiles besides its own


class _StoredProbes(msgspec.Struct):
    median_rates: dict[str, Positive]
    levels: _LogSpeeds


class _Stored(msgspec.Struct):
    """The file's keys besides those of the header."""

    card: Card
    machines: Annotated[tuple[MachineFacts, ...], msgspec.Meta(min_length=1, max_length=MOST_MACHINES)]
    lenders: list[Annotated[int, msgspec.Meta(ge=0, lt=len(_STORED_DONOR_KINDS))]]
    average: _LogSpeeds  # the baseline
    ranges: StoredRanges | None
    model: dict[str, Any]
    landmarks: StoredWorkloadPhases
    probes: _StoredProbes | None
    pace: TimeScale | None
    load: StoredLoad | None = None
    arm64: Arm64Gap | None = None


def write_score_model(model: ScoreModel, path: Path) -> None:
    probes = None
    if model.probes:
        probes = {"median_rates": model.probes.median_rates, "levels": rounded(model.probes.levels)}
    content = {
        "card": to_stored(model.card),
        **header_json(model.inputs, model.kind),
        "machines": [asdict(machine) for machine in model.machines],
        "lenders": [_STORED_DONOR_KINDS.index(kind) for kind in model.donor_kinds],
        "average": rounded(model.baseline_log_speeds),
        "ranges": model.ranges.to_json() if model.ranges else None,
        "model": model.regressor.to_json(),
        "landmarks": model.workload_phases.to_json(),
        "probes": probes,
        "pace": to_stored(model.time_scale),
        "load": model.load.to_json() if model.load else None,
        "arm64": to_stored(model.arm64),
    }
    write_sealed(path, FORMAT, FORMAT_VERSION, content)


@once_if_shipped
def read_score_model(path: Path) -> ScoreModel:
    remedy = "make one with `mica-phase train --scores`"
    return read_sealed(path, FORMAT, FORMAT_VERSION, remedy=remedy, parse=partial(_parse, path))


def _parse(path: Path, document: Mapping[str, Any]) -> ScoreModel:
    header = read_header(path, document, REGRESSORS)
    stored = convert("the file", document, _Stored)
    machine_count = len(stored.machines)
    if len(stored.lenders) != machine_count:
        raise ValueError("its list of machines is impossible")
    if stored.arm64 and len({machine.architecture == ARM for machine in stored.machines}) < 2:
        raise ValueError("it has a gap between two architectures, but machines of only one")
    phases = WorkloadPhases.from_stored(stored.landmarks, len(header.features))
    probes = None
    if stored.probes:
        probes = ProbeScores(stored.probes.median_rates, array_of(stored.probes.levels, machine_count))
    return ScoreModel(
        card=stored.card,
        inputs=header.inputs(stored.card.traces, phases.space.scaling.centre),
        kind=header.kind,
        regressor=REGRESSORS[header.kind].from_json(stored.model, len(header.features), machine_count),
        workload_phases=phases,
        machines=stored.machines,
        donor_kinds=tuple(_STORED_DONOR_KINDS[index] for index in stored.lenders),
        baseline_log_speeds=array_of(stored.average, machine_count),
        ranges=Ranges.from_stored(stored.ranges, machine_count, len(phases.names)) if stored.ranges else None,
        probes=probes,
        time_scale=stored.pace,
        load=LoadModel.from_stored(stored.load, stored.machines, header.features) if stored.load else None,
        arm64=stored.arm64,
    )
