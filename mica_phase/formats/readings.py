"""What a profiler or simulator reported, in the order of the run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..columns import Floats
from ..errors import MicaPhaseError

MOST_READINGS = 10_000_000


@dataclass(frozen=True, eq=False)
class Readings:
    """Totals so far. The first reading is where measuring began, which after a warm-up is not 0."""

    instructions: Floats
    cycles: Floats
    seconds: Floats | None
    open_ended: bool = False  # the run went on for less than a step after the last one
    warnings: tuple[str, ...] = ()
    hint: str = ""  # why its length may differ from the profile's

    @classmethod
    def of_steps(cls, path: Path, steps: Sequence[Sequence[float]] | Floats, start: float = 0, **more: object) -> Self:
        """Each step is instructions, cycles and seconds, which may be NaN."""
        table = np.array(steps, np.float64).reshape(-1, 3)
        if not (table[:, :2].sum(axis=0) > 0).all():
            raise MicaPhaseError(f"{path} counts no instructions or no cycles; check that the run was measured")
        if not ((table[:, :2] >= 0) & (table[:, :2] < 2.0**62)).all() or (table[:, 2] < 0).any():
            raise MicaPhaseError(
                f"{path} has counts that run backwards or are too large; give the output of a single run"
            )
        totals = np.vstack([np.zeros(3), np.cumsum(table, axis=0)])
        # Cycles without instructions go to the next step.
        totals = totals[np.append(True, table[:, 0] > 0)]
        seconds = totals[:, 2] if 0 < totals[-1, 2] < np.inf else None
        return cls(start + totals[:, 0], totals[:, 1], seconds, **more)  # type: ignore[arg-type]


def choose_cpu(path: Path, busy: Collection[str], wanted: str | None) -> str:
    named = [name for name in busy if wanted is None or name == wanted] or [n for n in busy if n.endswith(wanted or "")]
    if len(named) != 1:
        raise MicaPhaseError(f"{path} has counts for the CPUs {', '.join(sorted(busy)[:8])}; choose one with --cpu")
    return named[0]
