"""`mica-phase import`."""

from typing import Any

import click

import mica_phase as api
from mica_phase.base.units import plural
from mica_phase.formats.registry import IMPORTERS, PPM_ORDER_CHOICES, alternatives
from mica_phase.schema.settings import DEFINITIONS

from .profile import written
from .terminal import PATH, json_option, print_json, say, warn

_SOURCES = alternatives([importer.help for importer in IMPORTERS], before_last=", or ")


@click.command("import", help=f"Make profiles of {_SOURCES}.")
@click.argument("source", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="The profile, or for many programs a folder.")
@click.option("--program", metavar="NAME", help="Only this program of MICA's table.")
@click.option(
    "--ppm-order",
    type=click.Choice(PPM_ORDER_CHOICES),
    default="auto",
    help="Of the history lengths; MICA's was descending until February 2024.  [default: detected]",
)
@click.option("--interval", metavar="N|full", help="Where the files do not say.")
@click.option("--instructions", metavar="N", help="The run's length, where MICA's files do not say.")
@click.option(
    "--definitions", type=click.Choice(DEFINITIONS), default="default", help="Those that a CSV was made with."
)
@click.option("--block-size", default=64, show_default=True, metavar="BYTES", help="Where no mica.conf says.")
@click.option("--page-size", default=4096, show_default=True, metavar="BYTES", help="Where no mica.conf says.")
@click.option("--force", is_flag=True, help="Replace existing profiles.")
@json_option
def command(source: str, output: str, as_json: bool, **options: Any) -> None:
    profiles = api.import_profiles(source, output, **options)
    if len(profiles) == 1:
        say(written(profiles[0]))
    else:
        say(f"wrote {plural(len(profiles), 'profile')} to {output}")
    warnings = [warning for profile in profiles for warning in profile.warnings]
    warn(warnings)
    if as_json:
        shown = [api.show(profile) | {"path": str(profile.path)} for profile in profiles]
        print_json(shown if len(shown) > 1 else shown[0])
