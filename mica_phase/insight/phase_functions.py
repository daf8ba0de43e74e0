"""The functions in which each phase spends its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mica_phase.base.caveats import Minor
from mica_phase.base.sums import sums_by
from mica_phase.base.types import Floats, Integers
from mica_phase.models.calibrated.attribution import attribute_time
from mica_phase.models.common.inputs import as_if_of
from mica_phase.store.code_rows import CodeRows
from mica_phase.store.profile import Profile
from mica_phase.system.architectures import DEFAULT_ISA

from .function_names import FunctionNames
from .timed_code import default_model

_MOST_FUNCTIONS = 5  # of one phase
_LEAST_SHARE = 0.01  # of the phase; a function with less is not listed


@dataclass(frozen=True)
class Function:
    """A function that ran in a phase.

    Attributes
    ----------
    name : str
        Its name in the source. Without a symbol, the file's name and the function's offset.
    file : str
        The path of the file that holds it. Empty for generated code.
    share : float
        Its share of the phase's time, as `functions` predicts it on its default machine.
    instruction_share : float
        Its share of the phase's instructions.
    """

    name: str
    file: str
    share: float
    instruction_share: float = 0


class PhaseFunctions(NamedTuple):
    by_phase: list[tuple[Function, ...]]  # the dearest first
    time_shares: Sequence[float | None]  # of each phase, where time can be predicted
    warnings: list[str]


def functions_of_phases(profile: Profile, labels: Integers) -> PhaseFunctions:
    """A block's time in the whole run is split among the phases by how often it ran in each."""
    code = CodeRows(as_if_of(profile, DEFAULT_ISA))  # the default machine's costs serve for any instruction set
    names = FunctionNames.of(code)
    block_lengths = code.vectors.blocks["instructions"]
    is_in_phase = labels == np.arange(labels.max() + 1)[:, np.newaxis]
    executions = code.block_executions(is_in_phase.astype(np.float64))
    block_times = _block_times(code)
    costs = block_lengths if block_times is None else block_times / np.maximum(executions.sum(axis=0), 1)

    def shares_by_function(of_blocks: Floats) -> Floats:
        shares: Floats = sums_by(names.of_block, of_blocks, len(names.functions)) / (of_blocks.sum() or 1)
        return shares

    by_phase = [
        _dearest(names, shares_by_function(of_phase * costs), shares_by_function(of_phase * block_lengths))
        for of_phase in executions
    ]
    warnings: list[str] = [Minor(text) for text in names.warnings(shares_by_function(executions.sum(axis=0) * costs))]
    if block_times is None:
        warnings.append(
            "the functions' shares are of instructions, not of time; profile the program again, with the default "
            "analyses and settings"
        )
        return PhaseFunctions(by_phase, [None] * len(by_phase), warnings)
    return PhaseFunctions(by_phase, (executions @ costs).tolist(), warnings)


def _block_times(code: CodeRows) -> Floats | None:
    name, model = default_model()
    if model.obstacle(code.profile) or not code.details:
        return None
    return sums_by(code.block, attribute_time(code, name, model).shares, code.block_count)


def _dearest(names: FunctionNames, shares: Floats, instruction_shares: Floats) -> tuple[Function, ...]:
    return tuple(
        Function(
            name=names.functions[index].name,
            file=names.functions[index].file,
            share=float(shares[index]),
            instruction_share=float(instruction_shares[index]),
        )
        for index in np.argsort(-shares, kind="stable")[:_MOST_FUNCTIONS].tolist()
        if shares[index] >= _LEAST_SHARE
    )
