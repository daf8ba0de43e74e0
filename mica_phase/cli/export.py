import sys

import click

import mica_phase as api

from .terminal import PATH, warn


@click.command("export")
@click.argument("profile", type=PATH)
@click.option("--format", type=click.Choice(["csv", "mica", "bbv"]), default="csv", show_default=True)
@click.option(
    "-o",
    "--output",
    default="-",
    type=PATH,
    metavar="PATH",
    help="A file, or for mica a folder.  [default: standard output]",
)
@click.option("--force", is_flag=True, help="Replace existing files.")
def command(profile: str, format: str, output: str, force: bool) -> None:
    """Write a profile as a CSV table, as MICA's files, or as SimPoint's block vectors."""
    warn(api.export(profile, sys.stdout if output in ("-", "/dev/stdout") else output, format=format, force=force))
