"""`mica-phase report`."""

from typing import Any

import click

import mica_phase as api
from mica_phase.reporting import FIGURE_FORMATS

from .compare import suite_option
from .completion import machine_names
from .ranking_options import ranking_options
from .terminal import PATH, say, warn


@click.command("report")
@click.argument("profiles", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", default="report.html", show_default=True, type=PATH, metavar="FILE")
@click.option(
    "--machine",
    "machines",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Predict for this machine. Repeatable.",
)
@ranking_options
@suite_option
@click.option("--figures", type=PATH, metavar="FOLDER", help="Also save each figure here, for papers.")
@click.option("--figure-format", type=click.Choice(FIGURE_FORMATS), default="svg", show_default=True)
@click.option("--force", is_flag=True, help="Replace existing files.")
def command(profiles: tuple[str, ...], output: str, suite: tuple[str, ...], **options: Any) -> None:
    """Write one HTML page that recommends an instance, and shows phases and characteristics. It works offline."""
    warnings = api.report(profiles, output, suite=suite or None, **options)
    say(f"wrote {output}")
    warn(warnings)
