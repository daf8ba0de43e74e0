"""Gives the time of Python's interpreter to the Python functions that it ran.

Under `python -X perf`, each function has a trampoline, which the map for perf names. The profile has the reference
cores' cycles in the interpreter by trampoline: see pintool/analyses/interpreted_calls.h.
"""

import numpy as np

from mica_phase.base.types import Floats, Mask
from mica_phase.schema import code_causes as causes
from mica_phase.store.code_rows import CodeRows

from .function_names import FunctionNames

_PREFIX = "py::"
_INTERPRETER_LOOP = "_PyEval_EvalFrameDefault"
# For each cause, the cycles that stand for it: those of one core, less those of another.
_CORES = {
    causes.DEPENDENCES: ("wide_ideal", None),
    causes.BRANCHES: ("wide_branches", "wide_ideal"),
    causes.FETCH: ("wide_branches", "wide_ideal"),
    causes.KERNEL: ("wide", None),
    **dict.fromkeys((causes.L2, causes.L3, causes.MEMORY, causes.TLB), ("wide", "wide_branches")),
}
_TINY = 1e-30  # keeps a divisor above 0


class PythonFunctions:
    """Its methods take a value for each row of the code, and return them with the interpreter's part moved."""

    def __init__(self, code: CodeRows, names: FunctionNames) -> None:
        functions = names.functions
        files = {function.file for function in functions if function.name == _INTERPRETER_LOOP}
        is_trampoline = np.array([not function.file and function.name.startswith(_PREFIX) for function in functions])
        is_interpreter = np.array([function.file in files for function in functions])
        self._counts = code.counts
        self._is_trampoline: Mask = is_trampoline[names.of_block][code.block]
        self._is_interpreter: Mask = is_interpreter[names.of_block][code.block]
        self.ran_python = bool(files)
        self.have_names = bool(self._is_trampoline.any()) and "interpreted_instructions" in code.counts

    def instructions(self, values: Floats) -> Floats:
        return self._moved(values, self._counts["interpreted_instructions"], self._counts["sampled_instructions"])

    def time(self, cause: str, values: Floats) -> Floats:
        return self._moved(values, self._cycles("interpreted", cause), self._cycles("sampled", cause))

    def _cycles(self, sort: str, cause: str) -> Floats:
        core, faster_core = _CORES[cause]
        cycles = self._counts[f"{sort}_cycles_{core}"]
        return cycles - self._counts[f"{sort}_cycles_{faster_core}"] if faster_core else cycles

    def _moved(self, values: Floats, by_trampoline: Floats, by_instruction: Floats) -> Floats:
        """What the interpreter does outside any function, such as starting up, stays with it."""
        weights = np.where(self._is_trampoline, by_trampoline, 0).clip(min=0)
        fractions = weights / max(by_instruction[self._is_interpreter].sum(), weights.sum(), _TINY)
        moved: Floats = values * np.where(self._is_interpreter, max(1 - fractions.sum(), 0), 1)
        moved += fractions * values[self._is_interpreter].sum()
        return moved
