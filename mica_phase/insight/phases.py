"""A run's phases, and an interval to stand for each."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mica_phase.base.atomic import check_output, replacing
from mica_phase.base.caveats import Grave, Minor, gravest_first
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import Frame, Series, TableSource, table_path
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.path_type import StrPath
from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.base.units import cut_name, plural
from mica_phase.schema.columns import group_means
from mica_phase.store.caveats import distrust_warnings, sampling_warnings
from mica_phase.store.measurement import finely_timed
from mica_phase.store.profile import Profile, open_profile

from .code import ExecutedCode, Place
from .contrast import contrast, has_wording
from .labelling import label_intervals
from .phase_functions import Function, PhaseFunctions, functions_of_phases
from .representative_ipc import Representative, read_representative_ipc
from .vectors import group_values, method_columns

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Phase:
    """A set of intervals that behave alike, and the one that stands for them: its representative.

    Attributes
    ----------
    weight : float
        The phase's share of the run's instructions.
    intervals : int
        How many intervals the phase has.
    representative : int
        The representative's row in the profile, from 0.
    process : int
        The representative's process.
    thread : int
        The representative's thread.
    interval : int
        The representative's number within its thread, from 0.
    start : int
        The instructions that the representative's thread has executed before it.
    instructions : int
        The representative's length.
    place : Place or None
        The representative's start as a `file`, an `offset` and a number of `hits`. None for a profile without block
        vectors.
    functions : tuple of Function
        The phase's dearest functions, the dearest first. Each has a `name`, a `file`, a `share` of the phase's
        predicted time and an `instruction_share`.
    differs : tuple of str
        How the phase differs from the rest of the run, the most striking first.
    time_share : float or None
        The phase's share of the run's time, as `functions` predicts it on its default machine. None where it cannot.
    """

    weight: float
    intervals: int
    representative: int
    process: int
    thread: int
    interval: int
    start: int
    instructions: int
    place: Place | None
    functions: tuple[Function, ...]
    differs: tuple[str, ...]
    time_share: float | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Phases(ShownAsTable):
    """The phases of a run, as `phases` returns them.

    Attributes
    ----------
    labels : ndarray of int
        Each interval's index in `phases`.
    phases : tuple of Phase
        The phases, in the order in which they first appear.
    by : str
        What the intervals were compared by: "both", "characteristics" or "blocks".
    estimates : mapping of str to float
        The whole run's IPC from the representatives alone, for each machine that measured them all.
    warnings : tuple of str
        What limits the result.
    measured : mapping of str to float
        For those machines, the IPC of all intervals that they measured, which the estimates can be held against.
    """

    labels: Integers
    phases: tuple[Phase, ...]
    by: str
    estimates: Mapping[str, float]
    warnings: tuple[str, ...]
    measured: Mapping[str, float] = field(default_factory=dict)

    def _summary(self) -> str:
        return f"of {plural(len(self.labels), 'interval')}: {plural(len(self.phases), 'phase')}"

    def _shown_frame(self) -> "pd.DataFrame":
        frame = self.to_frame()[["weight", "intervals", "representative", "start"]]
        return frame.assign(
            functions=[", ".join(cut_name(function.name) for function in phase.functions) for phase in self.phases],
            differs=["; ".join(phase.differs) for phase in self.phases],
        )

    def estimate_ipc(self, ipc: Sequence[float] | TableSource) -> float:
        """Estimates the whole run's IPC from that of each phase's representative, by adding up cycles.

        Parameters
        ----------
        ipc : sequence of float, path or DataFrame
            The representatives' IPC in the order of `phases`, or a table with the columns `interval` or `phase`, and
            `ipc` or `cpi`.

        Returns
        -------
        float
            The run's instructions per cycle.
        """
        if isinstance(ipc, Series) and ipc.index.name in ("interval", "phase"):
            ipc = ipc.to_frame("ipc")
        if isinstance(ipc, str | os.PathLike | Frame):
            representatives = [
                Representative(phase.representative, phase.process, phase.thread, phase.interval)
                for phase in self.phases
            ]
            ipc = read_representative_ipc(table_path(ipc), representatives)
        if len(ipc) != len(self.phases) or not all(0 < value < math.inf for value in ipc):
            raise MicaPhaseError(f"give a positive IPC for each of the {plural(len(self.phases), 'phase')}, in order")
        cpi = sum(phase.weight / float(value) for phase, value in zip(self.phases, ipc, strict=True))
        return 1 / cpi

    def write_simpoints(self, prefix: StrPath, *, force: bool = False) -> None:
        """Writes the representatives and their weights in SimPoint's format.

        Intervals are numbered as the lines of the `bbv` export are.

        Parameters
        ----------
        prefix : path
            The files are PREFIX.simpoints and PREFIX.weights.
        force : bool, default False
            Replace files that exist.
        """
        files = {
            Path(f"{prefix}.simpoints"): [str(phase.representative) for phase in self.phases],
            Path(f"{prefix}.weights"): [f"{phase.weight:.9g}" for phase in self.phases],
        }
        for path in files:
            check_output(path, force)
        for path, values in files.items():
            lines = [f"{value} {number}\n" for number, value in enumerate(values)]
            with replacing(path) as temporary:
                temporary.write_text("".join(lines))

    def to_frame(self) -> "pd.DataFrame":
        """Returns the phases as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each phase, and a column for each attribute of `Phase` and of its `place`.
        """
        import pandas as pd  # slow to import, and no command needs it here

        return pd.json_normalize([asdict(phase) for phase in self.phases]).rename_axis("phase")

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase phases --json` prints.

        Returns
        -------
        dict
            A key for each attribute, with values that `json.dumps` takes.
        """
        return vars(self) | {"labels": self.labels.tolist(), "phases": [asdict(phase) for phase in self.phases]}


def phases(
    profile: StrPath | Profile, *, by: str = "both", count: int | None = None, max_count: int | None = None
) -> Phases:
    """Finds a run's phases by clustering its intervals, and chooses an interval to stand for each.

    Parameters
    ----------
    profile : path or Profile
        The run.
    by : {"both", "characteristics", "blocks"}, default "both"
        What intervals are compared by. "blocks" is the code that ran; "both" takes whichever the profile has.
    count : int, optional
        The number of phases, from 1 to 100. By default it is chosen.
    max_count : int, optional
        The most phases to choose. By default a tenth of the intervals, but from 4 to 30.

    Returns
    -------
    Phases
        Each interval's phase, and a description of each phase.
    """
    profile = open_profile(profile)
    labelling = label_intervals(profile, by=by, count=count, max_count=max_count)
    labels = labelling.labels
    intervals = profile.intervals
    weights = np.bincount(labels, intervals["instructions"]) / intervals["instructions"].sum()

    places: Sequence[Place | None]
    if profile.has_blocks:
        places = ExecutedCode(profile).start_places(labelling.representatives)
        functions = functions_of_phases(profile, labels)
    else:
        places = [None] * len(weights)
        functions = PhaseFunctions(by_phase=[()] * len(weights), time_shares=[None] * len(weights), warnings=[])

    found = []
    for number, row in enumerate(labelling.representatives.tolist()):
        is_member = labels == number
        phase = Phase(
            weight=float(weights[number]),
            intervals=int(is_member.sum()),
            representative=row,
            process=int(intervals["process"][row]),
            thread=int(intervals["thread"][row]),
            interval=int(intervals["interval"][row]),
            start=int(intervals["start"][row]),
            instructions=int(intervals["instructions"][row]),
            place=places[number],
            functions=functions.by_phase[number],
            differs=_differences_from_rest(profile, is_member),
            time_share=functions.time_shares[number],
        )
        found.append(phase)

    estimates = _ipc_estimates(profile, labelling.representatives, weights)
    return Phases(
        labels=labels,
        phases=tuple(found),
        by=labelling.by,
        estimates=estimates,
        measured={machine: _measured_ipc(profile, machine) for machine in estimates},
        warnings=gravest_first([*_warnings(profile, found, count), *functions.warnings]),
    )


def _differences_from_rest(profile: Profile, is_member: Mask) -> tuple[str, ...]:
    if is_member.all():
        return ()
    columns = [column for column in method_columns(profile) if has_wording(column)]
    # It is no part of the method, but its page faults are often all that sets a phase apart.
    columns += [column for column in profile.columns if column.name == "footprint_new_pages"]
    rest_values, phase_values = group_values(profile, is_member.astype(np.int64), columns)
    return contrast(phase_values, rest_values, columns)


def _ipc_estimates(profile: Profile, representatives: Integers, weights: Floats) -> dict[str, float]:
    """Returns the whole run's IPC from the representatives', for each machine that timed them all finely."""
    estimates = {}
    for machine, measurement in profile.measurements.items():
        if finely_timed(measurement.segment)[representatives].all():
            cpi = (weights / measurement.interval_ipc[representatives]).sum()
            estimates[machine] = float(1 / cpi)
    return estimates


def _measured_ipc(profile: Profile, machine: str) -> float:
    interval_ipc = profile.measurements[machine].interval_ipc
    one_group = np.zeros(len(profile), np.int64)
    return float(group_means(interval_ipc, profile.intervals["instructions"], one_group, per_cycle=True)[0])


def _warnings(profile: Profile, found: Sequence[Phase], wanted_count: int | None) -> list[str]:
    warnings = distrust_warnings(profile)
    if not profile.complete:
        warnings.append(Grave("the profile is incomplete, so these are the phases of only part of the run"))
    if len(profile) == 1:
        warnings.append("the profile has a single interval; profile with a shorter --interval to see phases")
    if wanted_count is not None and len(found) < wanted_count:
        warnings.append(f"only {plural(len(found), 'phase')} can be told apart")
    if profile.threads > 1:
        warnings.append(
            Minor("the intervals of all threads are clustered together, and each start counts its own thread alone")
        )
    interval_length = profile.settings.interval or 0
    if any(phase.start != phase.representative * interval_length for phase in found):
        warnings.append(
            Minor(
                "a representative does not start at its number times the interval; give a simulator its start instead"
            )
        )
    return warnings + sampling_warnings(profile)
