"""A run's code with its predicted time and the names of its functions. `functions` and `diff` start from this."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mica_phase.base.caveats import Grave, Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.sums import sums_by
from mica_phase.base.types import Floats, Integers
from mica_phase.models.calibrated.attribution import CodeTime, attribute_time
from mica_phase.models.calibrated.catalogue import NamedModel, find_model
from mica_phase.models.calibrated.model_file import MachineModel
from mica_phase.models.common.caveats import NOTABLE_SHARE
from mica_phase.models.common.inputs import as_if_of
from mica_phase.models.common.prediction import Prediction
from mica_phase.models.predict import predict
from mica_phase.store.code_rows import CodeRows
from mica_phase.store.profile import Profile
from mica_phase.system.architectures import DEFAULT_ISA

from . import DEFAULT_MACHINE
from .function_names import FunctionNames
from .python_functions import PythonFunctions


@dataclass(frozen=True, eq=False, kw_only=True)
class TimedCode:
    rows: CodeRows
    names: FunctionNames
    function_of_row: Integers  # an index into `names.functions`
    instructions: Floats  # of each row
    time: CodeTime
    model: MachineModel  # that the time was split by
    prediction: Prediction
    warnings: list[str]  # besides the prediction's

    @classmethod
    def of(cls, profile: Profile, machine: StrPath | None) -> Self:
        if not profile.has_blocks:
            raise MicaPhaseError(
                f"{profile.path} does not tell which code ran, as after an import; profile the program"
            )
        # A measurement says nothing of single functions, and would bring its noise into a comparison of builds.
        prediction = predict(profile, machine, correct=False) if machine else _on_default_machine(profile)
        warnings: list[str] = []
        found = find_model(machine) if machine else None
        if found is None:
            found = default_model()
            profile = as_if_of(profile, found.model.inputs.isa)
            if machine:
                warnings.append(
                    Minor(f"a machine that is known by its scores has no causes; the time is split as on {found.name}")
                )
        rows = CodeRows(profile)
        names = FunctionNames.of(rows)
        model = found.model.suited_to(profile)
        if problem := model.obstacle(profile):
            raise MicaPhaseError(f"the model of {found.name} cannot read {profile.path}: {problem}")
        time = attribute_time(rows, found.name, model)
        if not time.by_cause:
            warnings.append(
                Grave(
                    "the profile has no stalls by instruction, so within each interval the time is split by counts "
                    "of instructions; profile again, with all analyses"
                )
            )

        instructions = rows.instructions
        python = PythonFunctions(rows, names)
        if python.have_names and time.by_cause and not profile.estimated.any():
            by_cause = {cause: python.time(cause, shares) for cause, shares in time.by_cause.items()}
            time = CodeTime(np.sum(list(by_cause.values()), axis=0), by_cause)
            instructions = python.instructions(instructions)
        elif python.ran_python:
            warnings.append(
                Minor("to see Python's own functions, profile `python -X perf` (3.12 or later), without --sample")
            )
        if "spinning" in profile.intervals:
            spinning = profile.intervals["spinning"].sum() / profile.instructions
            if spinning >= NOTABLE_SHARE:
                warnings.append("the time leaves out threads' spinning, but the functions that spin keep some share")
        return cls(
            rows=rows,
            names=names,
            function_of_row=names.of_block[rows.block],
            instructions=instructions,
            time=time,
            model=model,
            prediction=prediction,
            warnings=warnings,
        )

    def by_function(self, values: Floats) -> Floats:
        """Adds up a value of each row."""
        return sums_by(self.function_of_row, values, len(self.names.functions))


def _on_default_machine(profile: Profile) -> Prediction:
    """For another instruction set than its own, an imaginary core with the same costs stands in."""
    prediction = predict(as_if_of(profile, DEFAULT_ISA), DEFAULT_MACHINE, correct=False)
    if profile.facts.isa == DEFAULT_ISA:
        return prediction
    caveat = (
        f"the times are those of an imaginary {profile.facts.isa} core with the costs of {DEFAULT_MACHINE}, and their "
        "error is unknown; name a real one with --machine"
    )
    name = f"a core like {DEFAULT_MACHINE}"
    return replace(prediction, name=name, low=None, high=None, warnings=(caveat, *prediction.warnings))


def default_model() -> NamedModel:
    found = find_model(DEFAULT_MACHINE)
    if found is None:
        raise MicaPhaseError(f"the model of {DEFAULT_MACHINE} is missing; install mica-phase again")
    return found
