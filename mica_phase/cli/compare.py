"""`mica-phase compare`."""

from collections.abc import Callable
from typing import Any

import click

import mica_phase as api
from mica_phase.base.units import format_count

from .terminal import PATH, json_option, percent, print_json, print_line, print_table, warn

# With more programs, the matrices of distances would be too wide to read, and are left out.
_LARGEST_MATRIX = 12
# The text has the largest loadings of the first principal components, and the JSON all.
_COMPONENTS_SHOWN = 3
_LOADINGS_SHOWN = 4

suite_option = click.option(
    "--suite",
    multiple=True,
    type=PATH,
    metavar="FOLDER|FILE",
    help="Profiles to compare with. Repeatable.  [default: the training suite]",
)


@click.command("compare")
@click.argument("profiles", nargs=-1, type=PATH)
@suite_option
@click.option("--subset", type=int, metavar="K", help="Choose K programs to stand for all.")
@click.option("--key", type=int, metavar="N", help="Search for the N characteristics that keep the distances best.")
@json_option
def command(profiles: tuple[str, ...], suite: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Say which programs are alike, and what a suite does not cover.

    Two programs of the suite usually lie 1 apart. Without PROFILES, the suite is compared with itself. For builds
    of one program for several instruction sets, it says what those change.
    """
    result = api.compare(profiles, suite=suite or None, **options)
    if as_json:
        print_json(result)
        return
    if "subset" in result:
        _print_subset(result["subset"])
    if "key" in result:
        _print_key(result["key"])
    if result["builds"]:
        _print_builds(result["builds"])
    elif "subset" not in result and "key" not in result:
        _print_neighbours(result["programs"], mark_suite=bool(profiles))
        _print_matrices(result)
        if profiles:
            _print_uncovered_phases(result["programs"])
        _print_loadings(result["loadings"])
    warn(result["warnings"])


def _print_builds(builds: list[dict[str, Any]]) -> None:
    from mica_phase.insight.builds import FIGURES  # here, to keep `--help` quick

    formats: dict[str, Callable[[float], str]] = {"count": format_count, "share": percent, "mean": "{:.2f}".format}
    header = ["", *(f"{build['name']} ({build['isa']})" for build in builds)]
    header += [f"{build['isa']} / {builds[0]['isa']}" for build in builds[1:]]
    rows = []
    for name, title, unit in FIGURES:
        first, *others = values = [build[name] for build in builds]
        if None not in values:
            ratios = [f"{value / first:.2f}" if first and unit != "share" else "" for value in others]
            rows.append([title, *map(formats[unit], values), *ratios])
    print_table(header, rows, numbers=range(1, len(header)))
    print_line()
    print_line("These are taken for builds of one program, doing the same work. --json also has their distances.")


def _print_loadings(components: list[dict[str, Any]]) -> None:
    rows = []
    for number, component in enumerate(components[:_COMPONENTS_SHOWN], start=1):
        heading = [str(number), f"{component['variance_share']:.0%}"]
        for characteristic in component["characteristics"][:_LOADINGS_SHOWN]:
            rows.append([*heading, f"{characteristic['weight']:+.2f}", characteristic["title"], characteristic["name"]])
            heading = ["", ""]
    print_line()
    print_table(("component", "variance", "loading", "characteristic", ""), rows, numbers=[0, 1, 2])


def _print_subset(subset: dict[str, Any]) -> None:
    rows = [
        (program["name"], percent(program["weight"]), ", ".join(program["stands_for"]))
        for program in subset["programs"]
    ]
    print_table(("representative", "weight", "also stands for"), rows, numbers=[1])
    print_line(
        f"Mean distance to a representative: {subset['mean_distance']:.2f} "
        f"(at random: {subset['random_mean_distance']:.2f})"
    )


def _print_key(key: dict[str, Any]) -> None:
    print_line(f"Key characteristics: {', '.join(key['characteristics'])}")
    print_line(
        f"Correlation with the full distances: {key['correlation']:.3f}, on the programs that chose "
        f"them (at random: {key['random_correlation']:.3f})"
    )
    print_line(f"To collect just their analyses: mica-phase profile --analyses {','.join(key['analyses'])}")


def _print_neighbours(programs: list[dict[str, Any]], mark_suite: bool) -> None:
    rows = [
        (
            program["name"],
            _list_of_neighbours(program["nearest"], mark_suite),
            _list_of_neighbours(program["nearest_by_phase"], mark_suite),
            percent(program["uncovered_share"]),
        )
        for program in programs
    ]
    print_table(("program", "nearest whole runs", "nearest by phases", "not in the suite"), rows, numbers=[3])


def _list_of_neighbours(neighbours: list[dict[str, Any]], mark_suite: bool) -> str:
    entries = []
    for neighbour in neighbours:
        mark = "suite:" if mark_suite and neighbour["in_suite"] else ""
        entries.append(f"{mark}{neighbour['name']} {neighbour['distance']:.2f}")
    return ", ".join(entries)


def _print_matrices(result: dict[str, Any]) -> None:
    names = [program["name"] for program in result["programs"]]
    if 1 < len(names) <= _LARGEST_MATRIX:
        _print_matrix("whole runs", names, result["distances"])
        _print_matrix("by phases", names, result["phase_distances"])


def _print_matrix(title: str, names: list[str], matrix: list[list[float]]) -> None:
    rows = []
    for name, distances in zip(names, matrix, strict=True):
        rows.append([name, *(f"{distance:.2f}" for distance in distances)])
    print_line()
    print_table((title, *names), rows, numbers=range(1, len(names) + 1))


def _print_uncovered_phases(programs: list[dict[str, Any]]) -> None:
    rows = []
    for program in programs:
        for number, phase in enumerate(program["phases"]):
            if not phase["covered"]:
                nearest = f"{phase['nearest']} {phase['distance']:.2f}"
                rows.append((program["name"], number, percent(phase["weight"]), nearest, "; ".join(phase["differs"])))
    if rows:
        print_line()
        print_table(("not covered", "phase", "weight", "nearest", "how it differs from that"), rows, numbers=[1, 2])
