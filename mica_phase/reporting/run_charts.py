"""The figures of one run over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Literal

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.insight.phases import Phases
from mica_phase.insight.vectors import group_values
from mica_phase.schema.columns import group_means
from mica_phase.schema.records import Column
from mica_phase.store.measurement import Measurement
from mica_phase.store.profile import Profile

from .figure import INK, Axis, Figure, Series, colour

# One for each machine. They are dark, to stand out against the phases' bands.
_IPC_COLOURS = (INK, "#cc3311", "#0044aa", "#117733", "#aa4499")
# A y axis ends at this multiple of the largest value, so that a line does not touch the frame.
_HEADROOM = 1.08
# The fractional parts of its multiples spread evenly from 0 to 1, and never fall into step with a periodic run.
_GOLDEN_RATIO_FRACTION = 0.618034
# A segment that is at least this many steps long is drawn as one.
_LEAST_STROKE_STEPS = 2
# In pixels.
_HEIGHT_WITH_IPC = 340
_STRIP_HEIGHT = 170
_SEGMENTS_CAPTION = (
    "A stroke with two ends is a segment: intervals that could only be timed together. That machine's prediction is "
    "averaged over the same segments."
)


def explain(column: Column) -> str:
    """Returns a column's unit and meaning, for a caption or a tooltip."""
    return f"{column.unit}: {column.meaning}"


class Timeline:
    """A run in at most `most_steps` steps, each of one or more intervals. Threads follow one another."""

    def __init__(self, profile: Profile, most_steps: int) -> None:
        self._profile = profile
        self._instructions = profile.intervals["instructions"]
        step_count = min(most_steps, len(profile))
        self._step_of_interval = np.arange(len(profile)) * step_count // len(profile)
        step_instructions = np.bincount(self._step_of_interval, self._instructions)
        # The instructions before each step, and after the last.
        self.edges = np.append(0, np.cumsum(step_instructions))
        title = "instructions, thread after thread" if profile.threads > 1 else "instructions"
        self._axis = Axis(title, limits=(0, float(self.edges[-1])))

    def values(self, columns: Sequence[Column]) -> Floats:
        """Returns the characteristics, with a row for each step."""
        return group_values(self._profile, self._step_of_interval, columns)

    def phases_figure(self, found: Phases, predicted_ipc: Mapping[str, Floats]) -> Figure:
        """Draws the phases as bands, under each machine's measured and predicted IPC."""
        lines = self._ipc_lines(predicted_ipc)
        highest_ipc = max((float(np.nan_to_num(line.y).max()) for line in lines), default=0)
        return Figure(
            name="timeline",
            title="Phases over time",
            series=[*self._bands(found), *lines],
            x=self._axis,
            y=Axis("IPC", limits=(0, _HEADROOM * highest_ipc)) if highest_ipc else Axis(),
            caption=_SEGMENTS_CAPTION if any(line.style == "segments" for line in lines) else "",
            height=_HEIGHT_WITH_IPC if highest_ipc else _STRIP_HEIGHT,
        )

    def characteristic_figure(self, column: Column, values: Floats) -> Figure:
        """Draws a column's value in each step."""
        top = _HEADROOM * float(np.nan_to_num(values).max())
        return Figure(
            name=column.name,
            title=column.title or column.name,
            series=[self._stairs(values, style="line", line_colour=colour(0))],
            x=self._axis,
            y=Axis(column.title or column.name, limits=(0, top or 1)),
            caption=f"{column.name} ({explain(column)})",
            height=_STRIP_HEIGHT,
            narrow=True,
        )

    def _bands(self, found: Phases) -> list[Series]:
        """Returns a series for each phase, with a band for each stretch of steps that it lasts."""
        phase_of_step = found.labels[self._sampled_intervals()]
        starts = np.flatnonzero(np.diff(phase_of_step, prepend=-1))
        ends = np.append(starts[1:], len(phase_of_step))
        phase_of_stretch = phase_of_step[starts]
        bands = []
        for phase in np.unique(phase_of_stretch).tolist():
            in_phase = phase_of_stretch == phase
            left = self.edges[starts[in_phase]]
            right = self.edges[ends[in_phase]]
            bands.append(Series(style="bands", name=f"phase {phase}", colour=colour(phase), x=left, y=right))
        return bands

    def _sampled_intervals(self) -> Integers:
        """Returns one interval of each step. Showing a step's commonest phase instead would hide every rare one."""
        steps, firsts, sizes = np.unique(self._step_of_interval, return_index=True, return_counts=True)
        fractions = steps * _GOLDEN_RATIO_FRACTION % 1
        sampled: Integers = firsts + (fractions * sizes).astype(int)
        return sampled

    def _ipc_lines(self, predicted: Mapping[str, Floats]) -> list[Series]:
        """A prediction is averaged over the same segments as that machine's measurement, so that the two compare."""
        measured = {
            machine: measurement
            for machine, measurement in self._profile.measurements.items()
            if (measurement.segment >= 0).any()
        }
        colours = dict(zip({**measured, **predicted}, cycle(_IPC_COLOURS), strict=False))
        lines = []
        for machine, measurement in measured.items():
            lines += self._measured_lines(measurement, colours[machine])
        for machine, ipc in predicted.items():
            if machine in measured:
                ipc = self._by_segment(ipc, measured[machine].segment)
            name = f"predicted for {machine}"
            lines.append(self._stairs(self._step_ipc(ipc), style="dashes", line_colour=colours[machine], name=name))
        return lines

    def _measured_lines(self, measurement: Measurement, line_colour: str) -> list[Series]:
        """Returns stairs for what was timed finely, and a stroke with two ends for each longer segment."""
        segment = measurement.segment
        firsts = np.flatnonzero(np.diff(segment, prepend=-2))  # of the stretches with one segment
        lengths = np.diff(firsts, append=len(segment))
        intervals_per_step = len(segment) / (len(self.edges) - 1)
        # A shorter segment is averaged into its step anyway.
        is_long = (segment[firsts] >= 0) & (lengths >= _LEAST_STROKE_STEPS * intervals_per_step)
        lines = []
        fine_ipc = self._step_ipc(np.where(np.repeat(is_long, lengths), np.nan, measurement.interval_ipc))
        if np.isfinite(fine_ipc).any():
            name = f"measured on {measurement.machine}"
            lines.append(self._stairs(fine_ipc, style="line", line_colour=line_colour, name=name))
        if is_long.any():
            bounds = np.append(0, np.cumsum(self._instructions))
            firsts, ends = firsts[is_long], (firsts + lengths)[is_long]
            ipc = measurement.interval_ipc[firsts]
            gaps = np.full(len(firsts), np.nan)
            x = np.column_stack([bounds[firsts], bounds[ends], gaps]).ravel()
            y = np.column_stack([ipc, ipc, gaps]).ravel()
            name = f"measured on {measurement.machine}, mean of a segment"
            lines.append(Series(style="segments", name=name, colour=line_colour, x=x, y=y))
        return lines

    def _by_segment(self, interval_ipc: Floats, segment: Integers) -> Floats:
        """Gives each interval of a segment the segment's mean."""
        groups = segment + 1  # those without a segment have -1
        means = group_means(interval_ipc, self._instructions, groups, per_cycle=True)
        return np.where(segment >= 0, means[groups], interval_ipc)

    def _step_ipc(self, interval_ipc: Floats) -> Floats:
        return group_means(interval_ipc, self._instructions, self._step_of_interval, per_cycle=True)

    def _stairs(self, values: Floats, *, style: Literal["line", "dashes"], line_colour: str, name: str = "") -> Series:
        """Returns a line that is level over each step."""
        x = np.repeat(self.edges, 2)[1:-1]
        y = np.repeat(values, 2)
        return Series(style=style, name=name, colour=line_colour, x=x, y=y)
