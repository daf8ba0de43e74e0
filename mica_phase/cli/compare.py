from typing import Any

import click

import mica_phase as api

from .terminal import PATH, json_option, percent, print_json, print_line, print_table, warn

_LARGEST_MATRIX = 12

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

    Two programs of the suite usually lie 1 apart. Without PROFILES, the suite is compared with itself.
    """
    result = api.compare(profiles, suite=suite or None, **options)
    if as_json:
        return print_json(result)
    if "subset" in result:
        _print_subset(result["subset"])
    if key := result.get("key"):
        print_line(f"Key characteristics: {', '.join(key['characteristics'])}")
        print_line(
            f"Correlation with the full distances: {key['correlation']:.3f}, on the programs that chose "
            f"them (at random: {key['random_correlation']:.3f})"
        )
        print_line(f"To collect just their analyses: mica-phase profile --analyses {','.join(key['analyses'])}")
    if "subset" not in result and "key" not in result:
        _print_programs(result, bool(profiles))
    return warn(result["warnings"])


def _print_programs(result: dict[str, Any], in_detail: bool) -> None:
    def listed(neighbours: list[dict[str, Any]]) -> str:
        return ", ".join(
            f"{'suite:' * (in_detail and own['in_suite'])}{own['name']} {own['distance']:.2f}" for own in neighbours
        )

    programs = result["programs"]
    rows = [
        (p["name"], listed(p["nearest"]), listed(p["nearest_by_phase"]), percent(p["uncovered_share"]))
        for p in programs
    ]
    print_table(("program", "nearest whole runs", "nearest by phases", "not in the suite"), rows, [3])
    names = [program["name"] for program in programs]
    for title, key in (
        (("whole runs", "distances"), ("by phases", "phase_distances")) if 1 < len(names) <= _LARGEST_MATRIX else ()
    ):
        print_line()
        matrix = [(name, *(f"{value:.2f}" for value in row)) for name, row in zip(names, result[key], strict=True)]
        print_table((title, *names), matrix, range(1, len(names) + 1))
    uncovered = [
        (
            program["name"],
            number,
            percent(phase["weight"]),
            f"{phase['nearest']} {phase['distance']:.2f}",
            "; ".join(phase["differs"]),
        )
        for program in programs
        for number, phase in enumerate(program["phases"])
        if in_detail and not phase["covered"]
    ]
    if uncovered:
        print_line()
        print_table(("not covered", "phase", "weight", "nearest", "how it differs from that"), uncovered, [1, 2])


def _print_subset(subset: dict[str, Any]) -> None:
    rows = [(own["name"], percent(own["weight"]), ", ".join(own["stands_for"])) for own in subset["programs"]]
    print_table(("representative", "weight", "also stands for"), rows, [1])
    print_line(
        f"Mean distance to a representative: {subset['mean_distance']:.2f} "
        f"(at random: {subset['random_mean_distance']:.2f})"
    )
