"""The figures that put runs beside each other, a suite, and machines."""

from textwrap import fill

import numpy as np
from scipy.cluster import hierarchy

from mica_phase.base.types import Floats
from mica_phase.insight.comparison_set import ComparisonSet
from mica_phase.insight.program import Program
from mica_phase.insight.space import LARGEST_DEVIATION, Space
from mica_phase.insight.suite_file import shipped_suite
from mica_phase.models.scored.ranking import Ranking

from .figure import GREY, INK, Axis, Figure, Ranges, Series, colour
from .run_charts import explain

# As many as the shipped suite has key characteristics.
KIVIAT_SPOKES = 8
_SPOKE_NAME_WIDTH = 17  # characters in a line
# A dendrogram shows this many members of the suite beside the user's programs.
_MOST_SUITE_LEAVES = 20
# A ranking shows this many CPUs.
_MOST_CPUS = 15

# SciPy puts a dendrogram's leaves at 5, 15, 25 and so on.
_FIRST_LEAF = 5
_LEAF_SPACING = 10

# Heights, in pixels.
_KIVIAT_HEIGHT = 270
_MAP_HEIGHT = 480  # also the least of the dendrogram, which stands beside the map
_LEAF_HEIGHT = 16
_RANKING_ROW_HEIGHT = 20
_RANKING_FRAME_HEIGHT = 110  # the legend and the x axis


def key_columns(space: Space) -> list[int]:
    """Returns the indexes of the shipped key characteristics. Others, evenly spread, replace any that are missing."""
    key = [index for index, column in enumerate(space.columns) if column.name in shipped_suite().key]
    others = [index for index in range(len(space.columns)) if index not in key]
    missing = min(KIVIAT_SPOKES - len(key), len(others))
    replacements = [others[number * len(others) // missing] for number in range(missing)]
    return sorted(key + replacements)


def kiviat(space: Space, values: Floats, *, name: str, title: str, line_colour: str) -> Figure:
    """Draws the key characteristics of a run or a phase, in standard deviations from the space's centre."""
    key = key_columns(space)
    columns = [space.columns[index] for index in key]
    notes = [
        f"{column.name}: {value:.4g}\n{explain(column)}" for column, value in zip(columns, values[key], strict=True)
    ]
    deviations = space.standardised(values)[0, key]
    return Figure(
        name=name,
        title=title,
        series=[Series(style="kiviat", colour=line_colour, x=range(len(key)), y=deviations, notes=notes)],
        x=Axis(names=[fill(column.title, _SPOKE_NAME_WIDTH) for column in columns]),
        y=Axis(limits=(-LARGEST_DEVIATION, LARGEST_DEVIATION)),
        height=_KIVIAT_HEIGHT,
        narrow=True,
    )


def pca_map(compared: ComparisonSet) -> Figure:
    """Draws the suite, the programs and their phases in the first two principal components."""
    space = compared.space
    series = []
    if compared.suite:
        points = space.project_runs(compared.suite)
        names = [member.name for member in compared.suite]
        series.append(Series(style="points", name="suite", colour=GREY, x=points[:, 0], y=points[:, 1], notes=names))
    for number, program in enumerate(compared.programs):
        series += _program_on_map(space, program, colour(number))
    return Figure(
        name="map",
        title="Map of programs",
        series=series,
        x=_component_axis(space, 0),
        y=_component_axis(space, 1),
        caption="Dotted lines lead to a program's phases. Points that are near here may differ in further components.",
        height=_MAP_HEIGHT,
        narrow=True,
    )


def _component_axis(space: Space, component: int) -> Axis:
    """Names a component by the characteristic with its largest loading, which is positive."""
    leading = space.columns[int(space.loadings[:, component].argmax())]
    share = space.variance_shares[component]
    return Axis(f"component {component + 1} ({share:.0%} of the variance)\nled by {leading.title}")


def _program_on_map(space: Space, program: Program, program_colour: str) -> list[Series]:
    """Returns a point for the whole run, and if it has several phases, a line from there to each."""
    run_x, run_y = space.project_runs([program])[0, :2]
    # The legend names it. Labels beside the points would run into each other, as like programs lie close.
    point = Series(style="points", name=program.name, colour=program_colour, x=[run_x], y=[run_y], notes=[program.name])
    if len(program.phases) == 1:
        return [point]

    x = []
    y = []
    notes = []
    for phase, (phase_x, phase_y) in enumerate(space.project(program.phases)[:, :2]):
        x += [run_x, phase_x, np.nan]
        y += [run_y, phase_y, np.nan]
        notes += [program.name, f"{program.name}, phase {phase}", ""]
    return [Series(style="dashes", colour=program_colour, x=x, y=y, notes=notes), point]


def dendrogram(compared: ComparisonSet) -> Figure | None:
    """Draws the tree of the programs and the suite's nearest members. Returns None if that is a single leaf."""
    members = _nearest_members(compared)
    everyone = [*compared.programs, *members]
    if len(everyone) < 2:
        return None
    linkage = hierarchy.linkage(compared.space.project_runs(everyone), "average")
    layout = hierarchy.dendrogram(linkage, no_plot=True)
    distances = _joined_with_gaps(layout["dcoord"])
    positions = (_joined_with_gaps(layout["icoord"]) - _FIRST_LEAF) / _LEAF_SPACING
    series = [Series(style="line", colour=INK, x=distances, y=positions)]

    leaf_names = []
    for position, leaf in enumerate(layout["leaves"]):
        name = everyone[leaf].name
        if leaf < len(compared.programs):
            leaf_names.append(name)
            series.append(Series(style="points", colour=colour(leaf), x=[0], y=[position], notes=[name]))
        else:
            leaf_names.append(f"suite:{name}")

    caption = "Average linkage."
    if members:
        caption += " Of the suite, the nearest members are shown; two usually lie 1 apart."
    return Figure(
        name="dendrogram",
        title="Dendrogram",
        series=series,
        x=Axis("distance"),
        y=Axis(names=leaf_names),
        caption=caption,
        height=max(_MAP_HEIGHT, _LEAF_HEIGHT * len(everyone)),
        narrow=True,
    )


def _nearest_members(compared: ComparisonSet) -> list[Program]:
    """Returns members of the suite: first each program's nearest, then each one's second nearest, and so on."""
    if not compared.suite:
        return []
    suite_points = compared.space.project_runs(compared.suite)
    program_points = compared.space.project_runs(compared.programs)
    distances = np.linalg.norm(suite_points[:, None] - program_points, axis=2)
    ranks = distances.argsort(axis=0).argsort(axis=0)  # of each member, among each program's neighbours
    nearest_first = np.argsort(ranks.min(axis=1))
    return [compared.suite[index] for index in nearest_first[:_MOST_SUITE_LEAVES]]


def _joined_with_gaps(lines: list[list[float]]) -> Floats:
    """Returns one coordinate of several lines as that of a single series, with a NaN after each line."""
    return np.concatenate([[*line, np.nan] for line in lines])


def machine_ranking(ranking: Ranking) -> Figure:
    """Draws the predicted speed of the fastest machine of each CPU, since many machines share one."""
    slowest_first = sorted(ranking.machines, key=lambda machine: machine.speed)
    fastest_by_cpu = {machine.cpu or machine.name: machine for machine in slowest_first}
    shown = sorted(fastest_by_cpu.values(), key=lambda machine: machine.speed)[-_MOST_CPUS:]
    rows = range(len(shown))
    notes = [
        f"{machine.name}\n{machine.cpu}\n"
        f"speed {machine.speed:.2f}; on the typical benchmark {machine.baseline_speed:.2f}"
        for machine in shown
    ]
    baseline = Series(
        style="points",
        name="on the typical benchmark (baseline)",
        colour=GREY,
        x=[machine.baseline_speed for machine in shown],
        y=rows,
        notes=notes,
    )
    predicted = Series(
        style="points",
        name="predicted, with its 90% range",
        colour=colour(0),
        x=[machine.speed for machine in shown],
        y=rows,
        notes=notes,
        x_ranges=Ranges(
            low=[machine.low or machine.speed for machine in shown],
            high=[machine.high or machine.speed for machine in shown],
        ),
    )
    caption = f"The fastest machine with each of the {len(shown)} fastest CPUs, among {len(ranking.machines)} machines."
    return Figure(
        name="ranking",
        title="Machine ranking",
        series=[baseline, predicted],
        x=Axis("speed of one thread (the median machine has 1)"),
        y=Axis(names=[machine.name for machine in shown]),
        caption=f"{caption} {ranking.credit}",
        height=_RANKING_FRAME_HEIGHT + _RANKING_ROW_HEIGHT * len(shown),
    )
