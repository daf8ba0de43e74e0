from dataclasses import asdict
from typing import Any

import click

import mica_phase as api

from .measure import machine_option
from .terminal import PATH, json_option, print_json, print_table, quiet_option, say, status_line, warn


@click.command("campaign")
@click.argument("workloads", type=PATH, metavar="WORKLOADS.toml")
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="[default: the file's output, or profiles]")
@machine_option
@click.option("-j", "--jobs", type=int, help="Profiles at once on this host.  [default: one for four cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--force", is_flag=True, help="Replace profiles that are out of date.")
@quiet_option
@json_option
def command(workloads: str, quiet: bool, as_json: bool, **options: Any) -> int:
    """Profile and measure many workloads.

    A failure stops no other workload, and makes the exit status 1. The same command carries on where it left off.
    """
    with status_line(quiet) as progress:
        results = api.campaign(workloads, progress=progress, **options)
    failed = [result for result in results if result.problem]
    if as_json:
        print_json({"workloads": [asdict(own) | {"path": own.path and str(own.path)} for own in results]})
    else:
        states = ("FAILED" if own.problem else "done before" if own.reused else "done" for own in results)
        rows = [
            (own.name, state, ", ".join(own.machines), own.path or "")
            for own, state in zip(results, states, strict=True)
        ]
        print_table(("workload", "state", "measured on", "profile"), rows)
        warn(f"{own.name}: {warning}" for own in results if not own.reused for warning in own.warnings)
    for result in failed:
        say(f"error: {result.name}: {result.problem}")
    return 1 if failed else 0
