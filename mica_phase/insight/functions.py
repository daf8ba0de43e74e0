"""Where in its code a run's predicted time goes, and why."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mica_phase.base.atomic import check_output, replacing
from mica_phase.base.caveats import gravest_first
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.path_type import StrPath
from mica_phase.base.sums import sums_by
from mica_phase.base.types import Floats
from mica_phase.store.profile import Profile, check_not_a_profile, open_profile

from .callgrind import callgrind_lines
from .hot_lines import lines_of_rows
from .timed_code import TimedCode

if TYPE_CHECKING:
    import pandas as pd

# These are shares of the run's time. Reading debug information is slow, so only dear functions get their lines.
_LEAST_SHARE_WITH_LINES = 0.005
_LEAST_SHARE_OF_LINE = 0.001


@dataclass(frozen=True, kw_only=True)
class TimedLine:
    """A source line of a function.

    Attributes
    ----------
    file : str
        The path of the source file, as the compiler saw it.
    line : int
        The line's number, from 1.
    share : float
        Its share of the run's predicted time.
    causes : mapping of str to float
        The share of its own time that each cause has, as for a function.
    """

    file: str
    line: int
    share: float
    causes: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class TimedFunction:
    """A function with its own time, which leaves out the functions that it calls.

    Attributes
    ----------
    name : str
        Its name in the source, without parameters. Without a symbol, its file's name and its offset there.
    file : str
        The path of the program or library that holds it. Empty for generated code.
    share : float
        Its share of the run's predicted time.
    instruction_share : float
        Its share of the run's instructions.
    seconds : float or None
        Its predicted time. None where the run has none.
    causes : mapping of str to float
        The share of its own time that each cause has: "dependences", "branches", "fetch", data from "l2", "l3" and
        "memory", "tlb" and "kernel". Empty if the profile has no stalls by instruction.
    lines : tuple of TimedLine
        Its lines with a thousandth of the run or more, the dearest first. Empty without debug information, and for a
        function with less than 0.5% of the run.
    """

    name: str
    file: str
    share: float
    instruction_share: float
    seconds: float | None
    causes: Mapping[str, float]
    lines: tuple[TimedLine, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Functions(ShownAsTable):
    """The result of `functions`.

    Attributes
    ----------
    machine : str
        The machine that the time is predicted for.
    seconds : float or None
        The whole run's predicted CPU time.
    causes : mapping of str to float
        The share of that time that each cause has.
    functions : tuple of TimedFunction
        Every function that ran, the dearest first.
    warnings : tuple of str
        Reasons to doubt the figures, the gravest first.
    """

    machine: str
    seconds: float | None
    causes: Mapping[str, float]
    functions: tuple[TimedFunction, ...]
    warnings: tuple[str, ...]
    _code: TimedCode = field(compare=False)

    def _summary(self) -> str:
        dearest = self.functions[0]
        return f"on {self.machine}: of {len(self.functions):,}, {dearest.name} has {dearest.share:.0%} of the time"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each function, and a column for each cause's share of its time."""
        import pandas as pd  # slow to import

        columns = ("name", "file", "share", "instruction_share", "seconds")
        return pd.DataFrame(
            [{name: getattr(function, name) for name in columns} | dict(function.causes) for function in self.functions]
        )

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase functions --json` prints."""
        return {
            "machine": self.machine,
            "seconds": self.seconds,
            "causes": dict(self.causes),
            "functions": [asdict(function) for function in self.functions],
            "warnings": list(self.warnings),
        }

    def write_callgrind(self, output: StrPath, *, force: bool = False) -> None:
        """Writes the time of every function and source line in Callgrind's format, for KCachegrind.

        Parameters
        ----------
        output : path
            The file. KCachegrind lists those whose names start with "callgrind.out".
        force : bool, default False
            Replace the file if it exists.
        """
        path = Path(output)
        check_not_a_profile(path, [self._code.rows.profile])
        check_output(path, force)
        with replacing(path) as temporary, temporary.open("w", encoding="utf-8", errors="surrogateescape") as file:
            file.writelines(f"{line}\n" for line in callgrind_lines(self._code))


def functions(profile: StrPath | Profile, machine: StrPath | None = None) -> Functions:
    """Lists the functions of a run by their predicted time on a machine, each with its causes and source lines.

    Parameters
    ----------
    profile : path or Profile
        The run.
    machine : str or path, optional
        As for `predict`. By default amd-epyc-f25-m1, a Zen 3.

    Returns
    -------
    Functions
    """
    code = TimedCode.of(open_profile(profile), machine)
    seconds = code.prediction.seconds
    shares = code.by_function(code.time.shares)
    instructions = code.by_function(code.instructions)
    by_cause = {cause: code.by_function(values) for cause, values in code.time.by_cause.items()}
    lines = _dear_lines(code, shares)
    total_instructions = instructions.sum()
    timed = [
        TimedFunction(
            name=code.names.functions[index].name,
            file=code.names.functions[index].file,
            share=float(shares[index]),
            instruction_share=float(instructions[index] / total_instructions),
            seconds=seconds * float(shares[index]) if seconds else None,
            causes=_causes_of(by_cause, index),
            lines=tuple(lines.get(index, ())),
        )
        for index in np.argsort(-shares, kind="stable").tolist()
        if instructions[index] > 0
    ]
    return Functions(
        machine=code.prediction.name,
        seconds=seconds,
        causes={cause: float(values.sum()) for cause, values in by_cause.items()},
        functions=tuple(timed),
        warnings=gravest_first([*code.warnings, *code.names.warnings(shares), *code.prediction.warnings]),
        _code=code,
    )


def _causes_of(by_cause: Mapping[str, Floats], index: int) -> dict[str, float]:
    parts = {cause: float(values[index]) for cause, values in by_cause.items()}
    whole = sum(parts.values()) or 1
    return {cause: part / whole for cause, part in parts.items()}


def _dear_lines(code: TimedCode, function_shares: Floats) -> dict[int, list[TimedLine]]:
    """Returns them by the index of their function. A profile without counts by instruction cannot tell lines apart."""
    if not code.time.by_cause:
        return {}
    is_wanted = (function_shares >= _LEAST_SHARE_WITH_LINES)[code.function_of_row]
    lines = lines_of_rows(code.rows, is_wanted)
    places, place_of_row = np.unique(code.function_of_row * len(lines.lines) + lines.of_row, return_inverse=True)
    shares = sums_by(place_of_row, code.time.shares)
    by_cause = {cause: sums_by(place_of_row, values) for cause, values in code.time.by_cause.items()}
    found: dict[int, list[TimedLine]] = {}
    for place in np.argsort(-shares, kind="stable")[: (shares >= _LEAST_SHARE_OF_LINE).sum()].tolist():
        function, line_index = divmod(int(places[place]), len(lines.lines))
        if line := lines.lines[line_index]:
            share = float(shares[place])
            timed = TimedLine(file=line.file, line=line.line, share=share, causes=_causes_of(by_cause, place))
            found.setdefault(function, []).append(timed)
    return found
