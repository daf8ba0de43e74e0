from typing import Any

import click

import mica_phase as api

from ..reporting import FIGURE_FORMATS
from ..units import plural
from .compare import suite_option
from .terminal import say


@click.command("report")
@click.argument("profiles", nargs=-1, required=True, type=click.Path())
@click.option("-o", "--output", default="report.html", show_default=True, type=click.Path(), metavar="FILE")
@click.option("--machine", "machines", multiple=True, metavar="NAME", help="Predict for this machine. Repeatable.")
@suite_option
@click.option("--figures", type=click.Path(), metavar="FOLDER", help="Also save each figure here, for papers.")
@click.option("--figure-format", type=click.Choice(FIGURE_FORMATS), default="svg", show_default=True)
@click.option("--force", is_flag=True, help="Replace existing files.")
def command(profiles: tuple[str, ...], output: str, suite: tuple[str, ...], **options: Any) -> None:
    """Write one HTML page with phases, characteristics, comparisons and machines. It works offline."""
    warnings = api.report(profiles, output, suite=suite or None, **options)
    say(f"wrote {output}" + (f"; it lists {plural(len(warnings), 'warning')}" if warnings else ""))
