"""A machine's model as one JSON file. docs/file-format.md describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mica_phase.base.damage import convert, to_stored
from mica_phase.base.json_arrays import Positive
from mica_phase.base.sealed_json import read_sealed, write_sealed
from mica_phase.store.profile import Profile

from ..common.catalogue import once_if_shipped
from ..common.files import header_json, read_header
from ..common.inputs import ModelInputs
from .card import Card
from .kernel_costs import KernelCosts
from .kernel_terms import kernel_terms_of
from .kinds import MODELS
from .kinds.constant import ConstantIpc
from .kinds.linear import CpiStack
from .time_model import TimeModel
from .training_phases import FamiliarPhases, StoredFamiliarPhases
from .uncertainty import RangeModel

FORMAT = "mica-phase model"
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class MachineModel:
    """All that is needed to predict one machine."""

    card: Card
    inputs: ModelInputs
    kind: str  # a name in MODELS
    time: TimeModel
    stack: CpiStack  # explains the model's predictions
    baseline: ConstantIpc
    baseline_cycles_per_second: float  # below `time`'s where that is of user time, and counters left out the kernel
    familiar: FamiliarPhases
    ranges: RangeModel | None  # None with too few families
    fallback: "MachineModel | None" = None  # for profiles without the analysis `kernel`, or from earlier releases

    def obstacle(self, profile: Profile) -> str | None:
        """Returns why this very model cannot read the profile, with the remedy, or None if it can."""
        if problem := self.inputs.obstacle(profile):
            return problem
        if self.time.kernel and kernel_terms_of(profile) is None:
            return "it lacks columns of kernel; profile again with all analyses"
        return None

    def suited_to(self, profile: Profile) -> "MachineModel":
        return self.fallback if self.fallback and self.obstacle(profile) else self


class _Stored(msgspec.Struct):
    """The file's keys besides those of the header."""

    card: Card
    cycles_per_second: Positive
    range_factor: Annotated[float, msgspec.Meta(ge=1, lt=1e300)] | None
    baseline: dict[str, Any]
    stack: dict[str, Any]
    model: dict[str, Any]
    territory: StoredFamiliarPhases
    baseline_cycles_per_second: Positive | None = None
    range_terms: dict[str, Annotated[float, msgspec.Meta(ge=0, lt=100)]] = {}
    kernel: dict[str, Any] | None = None
    fallback: dict[str, Any] | None = None


def write_model(model: MachineModel, path: Path) -> None:
    write_sealed(path, FORMAT, FORMAT_VERSION, _content(model))


def _content(model: MachineModel) -> dict[str, Any]:
    return {
        "card": to_stored(model.card),
        **header_json(model.inputs, model.kind),
        "cycles_per_second": model.time.cycles_per_second,
        "range_factor": model.ranges.least_factor if model.ranges else None,
        "range_terms": dict(model.ranges.terms) if model.ranges else {},
        "kernel": model.time.kernel.to_json() if model.time.kernel else None,
        "baseline": model.baseline.to_json(),
        "baseline_cycles_per_second": model.baseline_cycles_per_second,
        "stack": model.stack.to_json(),
        "model": model.time.model.to_json(),
        "territory": model.familiar.to_json(),
        "fallback": _content(model.fallback) if model.fallback else None,
    }


@once_if_shipped
def read_model(path: Path) -> MachineModel:
    remedy = "make one with `mica-phase calibrate` or `train`"
    return read_sealed(path, FORMAT, FORMAT_VERSION, remedy=remedy, parse=partial(_parse, path))


def _parse(path: Path, document: Mapping[str, Any]) -> MachineModel:
    header = read_header(path, document, MODELS)
    stored = convert("the file", document, _Stored)
    familiar = FamiliarPhases.from_stored(stored.territory, len(header.features))
    return MachineModel(
        card=stored.card,
        inputs=header.inputs(stored.card.traces, familiar.scaling.centre),
        kind=header.kind,
        time=TimeModel(
            model=MODELS[header.kind].from_json(stored.model, header.features),
            kernel=KernelCosts.from_json(stored.kernel) if stored.kernel is not None else None,
            cycles_per_second=stored.cycles_per_second,
        ),
        stack=CpiStack.from_json(stored.stack, header.features),
        baseline=ConstantIpc.from_json(stored.baseline, header.features),
        baseline_cycles_per_second=stored.baseline_cycles_per_second or stored.cycles_per_second,
        familiar=familiar,
        ranges=RangeModel(stored.range_factor, stored.range_terms) if stored.range_factor else None,
        fallback=_parse(path, stored.fallback) if stored.fallback is not None else None,
    )
