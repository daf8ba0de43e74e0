"""The result of `predict`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.types import Floats
from mica_phase.base.units import format_seconds, format_seconds_range, unit_of_seconds

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(ShownAsTable):
    """A run's predicted speed on one machine.

    A calibrated machine has a model that was fitted to measurements on it. A scored machine is known only by its
    benchmark scores, which say nothing of cycles.

    Attributes
    ----------
    machine : str
        The machine's full name.
    seconds : float or None
        CPU time, summed over all threads and processes, without their spinning.
        None where no clock rate or time is known.
    low, high : float or None
        The 90% range of `seconds`. None if the model's error is unknown.
    ipc : float or None
        Instructions per cycle of the whole run. None for a scored machine.
    baseline_seconds : float or None
        The naive prediction: at the machine's average IPC, or at its typical score.
    measured_seconds : float or None
        The profile's measurement on this very machine, if it has one. The prediction does not use it.
    causes : mapping of str to float
        The share of the cycles that each kind of behaviour costs. Empty for a scored machine.
    unfamiliar_share : float
        The share of the cycles in intervals that are unlike anything in training.
    corrected_with : tuple of str
        The other machines whose measurements were used.
    warnings : tuple of str
        Reasons to doubt the figures.
    interval_ipc : array of float
        The IPC of each of the profile's intervals. NaN for a scored machine.
    basis : str
        What the seconds rest on, in words.
    ipc_range : (float, float) or None
        The 90% range of `ipc`.
    baseline_ipc : float or None
        The IPC behind `baseline_seconds`, for a calibrated machine.
    speed : float or None
        The speed of a scored machine, where the median machine of its table has 1.
    seconds_per_unit : float or None
        For a server, `seconds` divided by the units of work in its load. None if either is unknown.
    system_seconds : float or None
        The part of `seconds` that is spent in the kernel. None unless the machine's model has costs for kernel work,
        and the profile has the analysis `kernel`.
    name : str
        The machine as it was asked for, such as "c7g.large".
    elapsed_seconds : float or None
        The time from the run's start to its end, on all the machine's vCPUs, without waiting for disks and networks.
        None for a server, and for a run with several threads unless their waits and the number of vCPUs are known.
    elapsed_range : (float, float) or None
        The 90% range of `elapsed_seconds`.
    vcpus : int or None
        The vCPUs of an instance, or of the host on which a machine was calibrated.
    """

    machine: str
    seconds: float | None
    low: float | None
    high: float | None
    ipc: float | None
    baseline_seconds: float | None
    measured_seconds: float | None
    causes: Mapping[str, float]
    unfamiliar_share: float
    corrected_with: tuple[str, ...]
    warnings: tuple[str, ...]
    interval_ipc: Floats
    basis: str = "the machine's own model"
    ipc_range: tuple[float, float] | None = None
    baseline_ipc: float | None = None
    speed: float | None = None
    seconds_per_unit: float | None = None
    system_seconds: float | None = None
    name: str = ""
    elapsed_seconds: float | None = None
    elapsed_range: tuple[float, float] | None = None
    vcpus: int | None = None

    def _summary(self) -> str:
        figures = []
        if self.seconds:
            figures.append(f"{format_seconds(self.seconds)} of CPU time")
            if self.low and self.high:
                figures.append(f"90% range {format_seconds_range(self.low, self.high, unit_of_seconds(self.seconds))}")
        if self.ipc:
            figures.append(f"IPC {self.ipc:.2f}")
        if self.speed:
            figures.append(f"speed {self.speed:.2f}")
        return f"for {self.name or self.machine}: {', '.join(figures)}"

    def _shown_frame(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import

        names = ("seconds", "low", "high", "system_seconds", "elapsed_seconds", "ipc", "speed", "baseline_seconds")
        figures = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return pd.DataFrame([figures | dict(self.causes)], index=[self.name or self.machine])

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each interval, and the column `ipc`."""
        import pandas as pd  # slow to import

        return pd.DataFrame({"ipc": self.interval_ipc})

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase predict --json` prints."""
        document = {field.name: getattr(self, field.name) for field in fields(self)}
        del document["interval_ipc"]
        document["intervals"] = [{"ipc": None if math.isnan(ipc) else ipc} for ipc in self.interval_ipc.tolist()]
        return document
