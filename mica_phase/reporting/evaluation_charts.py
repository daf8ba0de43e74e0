"""The figures of `evaluate`: predictions of programs that the model had not seen, against their measurements."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mica_phase.models.calibrated.kinds import BASELINES

from .figure import GREY, INK, Axis, Figure, Ranges, Series, colour

Program = Mapping[str, Any]  # an entry of the evaluation's `programs`

_MOST_FEATURES = 20
_ROW_HEIGHT = 12  # pixels
_MARGIN_HEIGHT = 110
_HEADROOM = 1.08


def evaluation_figures(result: Mapping[str, Any]) -> Iterator[Figure]:
    """Takes what `evaluate` returns, and draws its `shown` model beside the better baseline."""
    model = result["shown"]
    programs = result["programs"]
    baseline = min(BASELINES, key=lambda name: result["models"][name]["run_error"])
    unit = "billions of cycles" if result["seconds_are_gigacycles"] else "seconds"
    yield _against_measured(programs, model, baseline, unit)
    yield _by_program(programs, model)
    yield _importances(result["importances"])
    for number, program in enumerate(programs, 1):
        yield _over_time(program, number)


def _measured(programs: Sequence[Program]) -> list[float]:
    return [program["seconds"] for program in programs]


def _predicted(programs: Sequence[Program], model: str, key: str = "seconds") -> list[float]:
    return [program["predictions"][model][key] or np.nan for program in programs]


def _groups(programs: Sequence[Program]) -> Iterator[tuple[str, str, list[int]]]:
    """Yields the name, the colour and the rows of the cross-validated programs, and then of those set aside."""
    for number, name in enumerate(("cross-validated", "set aside")):
        if rows := [row for row, program in enumerate(programs) if program["set_aside"] == bool(number)]:
            yield name, colour(number), rows


def _against_measured(programs: Sequence[Program], model: str, baseline: str, unit: str) -> Figure:
    measured = np.array(_measured(programs))
    predicted = np.array(_predicted(programs, model))
    ends = [measured.min(), measured.max()]
    series = [
        Series(style="points", colour=GREY, x=measured, y=_predicted(programs, baseline), name=f"baseline: {baseline}"),
        Series(style="dashes", colour=INK, x=ends, y=ends, name="no error"),
    ]
    for name, shade, rows in _groups(programs):
        series.append(Series(style="points", colour=shade, x=measured[rows], y=predicted[rows], name=name))
    return Figure(
        name="predicted-against-measured",
        title="Predicted against measured CPU time",
        series=series,
        x=Axis(f"measured {unit}", log=True),
        y=Axis(f"{unit} predicted by {model}", log=True),
        height=560,
    )


def _by_program(programs: Sequence[Program], model: str) -> Figure:
    programs = sorted(programs, key=lambda program: program["predictions"][model]["seconds"] / program["seconds"])
    ratios, low, high = (
        np.divide(_predicted(programs, model, key), _measured(programs)) for key in ("seconds", "low", "high")
    )
    limits = (-1, len(programs))
    series = [Series(style="dashes", colour=INK, x=[1, 1], y=limits)]
    for name, shade, rows in _groups(programs):
        ranges = Ranges(low[rows], high[rows])
        series.append(Series(style="points", colour=shade, x=ratios[rows], y=rows, name=name, x_ranges=ranges))
    return Figure(
        name="by-program",
        title="Error by program",
        series=series,
        x=Axis("predicted / measured CPU time, with the 90% range"),
        y=Axis(names=[program["name"] for program in programs], limits=limits),
        height=_MARGIN_HEIGHT + _ROW_HEIGHT * len(programs),
    )


def _importances(importances: Mapping[str, float]) -> Figure:
    names = list(importances)[:_MOST_FEATURES][::-1]
    percentages = [100 * importances[name] for name in names]
    return Figure(
        name="importances",
        title="The features that matter most",
        series=[Series(style="points", colour=colour(0), x=percentages, y=range(len(names)))],
        x=Axis("mean change in CPI when the feature takes its median, in %"),
        y=Axis(names=names),
        height=_MARGIN_HEIGHT + _ROW_HEIGHT * len(names),
    )


def _over_time(program: Program, number: int) -> Figure:
    """Draws each stretch that was timed as one step, with the prediction averaged over the same stretch."""
    steps = program["over_time"]
    edges = np.repeat(np.cumsum([0, *steps["instructions"]]), 2)[1:-1]
    highest = max(*steps["measured_ipc"], *steps["predicted_ipc"])
    return Figure(
        name=f"over-time-{number}-{program['name']}",  # two programs may have one name
        title=program["name"],
        series=[
            Series(style="line", colour=INK, x=edges, y=np.repeat(steps["measured_ipc"], 2), name="measured"),
            Series(style="line", colour=colour(1), x=edges, y=np.repeat(steps["predicted_ipc"], 2), name="predicted"),
        ],
        x=Axis(f"timed instructions of {program['name']}", limits=(0, float(edges[-1]))),
        y=Axis("IPC", limits=(0, _HEADROOM * highest)),
        height=240,
    )
