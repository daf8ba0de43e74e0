"""`mica-phase rank`."""

from collections.abc import Sequence
from typing import Any

import click

import mica_phase as api
from mica_phase.base.units import format_figure, format_seconds

from .ranking_options import other_builds_argument, ranking_options, table_option
from .terminal import PATH, json_option, print_json, print_line, print_table, warn

# The text lists this many machines, unless --top says otherwise.
_DEFAULT_TOP = 20
# By default, the text leaves out an instance unless it is so much faster than the smaller sizes of its machine.
_LEAST_GAIN_OF_SIZE = 1.03


@click.command("rank")
@click.argument("profile", type=PATH)
@other_builds_argument
@click.option(
    "--instances",
    is_flag=True,
    help="List instances by elapsed time, and recommend one. --vcpus, --memory and --copies imply it.",
)
@ranking_options
@table_option
@click.option(
    "--top", type=click.IntRange(0), help=f"How many to list; 0 is all.  [default: {_DEFAULT_TOP}, and all as JSON]"
)
@json_option
def command(profile: str, other_builds: tuple[str, ...], top: int | None, as_json: bool, **options: Any) -> None:
    """List machines by a program's predicted speed on one thread, or instances by its time, throughput or cost.

    The median machine has speed 1. `predict` with two machines says how sure it is that one beats the other.
    Give the profiles of an x86-64 and an arm64 build, and each machine goes by its own.
    """
    ranking = api.rank([profile, *other_builds], **options)
    if as_json:
        document = ranking.to_json()
        if top:
            document |= {key: document[key][:top] for key in ("machines", "instances")}
        print_json(document)
        return

    if ranking.instances:
        rows = _instance_rows(ranking.instances, ranking.by_throughput, every_size=top is not None)
    else:
        rows = [_cells(place, machine) for place, machine in enumerate(ranking.machines, start=1)]
    if top != 0:
        rows = rows[: top or _DEFAULT_TOP]
    _print_rows(rows)
    if left_out := len(ranking.instances or ranking.machines) - len(rows):
        print_line(f"and {left_out:,} more; --top 0 lists all")
    print_line()
    if ranking.recommendation:
        print_line(f"Recommended: {ranking.recommendation.instance.name}. {ranking.recommendation.reason}")
    resembled = [f"{name} ({share:.0%})" for name, share in ranking.resembles.items()]
    print_line(f"Most like: {', '.join(resembled)}")
    if ranking.credit:
        print_line(ranking.credit)
    warn(ranking.warnings)


def _print_rows(rows: list[dict[str, str]]) -> None:
    """Prints a table without the columns that would be empty, such as those of prices."""
    from mica_phase.reporting.instance_table import TEXT_COLUMNS, filled_columns  # here, to keep `--help` quick

    header = filled_columns(rows)
    numbers = [index for index, title in enumerate(header) if title not in TEXT_COLUMNS]
    print_table(header, [[row[title] for title in header] for row in rows], numbers=numbers)


def _instance_rows(
    instances: "Sequence[api.RankedInstance]", by_throughput: bool, *, every_size: bool
) -> list[dict[str, str]]:
    """Without prices, the sizes that a program cannot use would fill the list."""
    from mica_phase.reporting.instance_table import InstanceTable  # here, to keep `--help` quick

    useful = set()
    fastest_so_far: dict[str, float] = {}
    for instance in sorted(instances, key=lambda instance: (instance.vcpus, instance.memory_gib)):
        if instance.speed > _LEAST_GAIN_OF_SIZE * fastest_so_far.get(instance.machine, 0):
            fastest_so_far[instance.machine] = instance.speed
            useful.add(instance)
    table = InstanceTable.like(instances[:_DEFAULT_TOP], by_throughput=by_throughput)
    return [
        {"#": str(place), **table.cells(instance)}
        for place, instance in enumerate(instances, start=1)
        if every_size or instance.price or instance in useful
    ]


def _cells(place: int, machine: "api.RankedMachine") -> dict[str, str]:
    """Returns a machine's row, by the titles of the columns."""
    return {
        "#": str(place),
        "machine": machine.name,
        "speed": f"{machine.speed:.2f}",
        "90% range": f"{machine.low:.2f} to {machine.high:.2f}" if machine.low else "unknown",
        "typical benchmark": f"{machine.baseline_speed:.2f}",
        "CPU per unit": format_seconds(machine.seconds_per_unit) if machine.seconds_per_unit else "",
        "instance": machine.instance or "",
        "per hour": _format_if_known(machine.price, ".4g"),
        "per 1,000 runs": format_figure(1e3 * machine.cost) if machine.cost else "",
        "relative cost": _format_if_known(machine.relative_cost, ".2f"),
    }


def _format_if_known(value: float | None, number_format: str) -> str:
    return "" if value is None else format(value, number_format)
