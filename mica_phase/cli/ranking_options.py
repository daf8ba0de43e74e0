"""The options that choose machines, instances and prices. `rank` and `report` share them."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from .terminal import PATH

Command = TypeVar("Command", bound=Callable[..., Any])

table_option = click.option(
    "--table", metavar="NAME|FILE", help="A model of your own scores, from `mica-phase train --scores`."
)

_OPTIONS = (
    click.option(
        "--vendor", multiple=True, metavar="NAME", help="Only this vendor's machines, such as aws. Repeatable."
    ),
    click.option("--architecture", "--arch", "architecture", metavar="x86_64|arm64"),
    click.option(
        "--pattern", "--match", "pattern", default="", help="Part of a name, instance or CPU; may hold * and ?."
    ),
    click.option("--vcpus", metavar="N[-M]", help="Only instances with so many vCPUs."),
    click.option("--memory", metavar="SIZE", help="Only instances with at least so much memory, such as 16G."),
    click.option("--copies", is_flag=True, help="Go by throughput, with a copy of the program on every vCPU."),
    click.option(
        "--prices",
        type=PATH,
        metavar="FILE",
        help="Go by cost: a table of instance and price per hour, SkyPilot's vms.csv, or Vantage's export.",
    ),
    click.option("--region", multiple=True, metavar="NAME", help="Take this region's prices. Repeatable."),
    click.option("--spot", is_flag=True, help="Take the spot prices."),
)


def ranking_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


other_builds_argument = click.argument("other_builds", nargs=-1, type=PATH, metavar="[OTHER_BUILD]...")
