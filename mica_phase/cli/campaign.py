"""`mica-phase campaign`."""

from dataclasses import asdict
from typing import Any

import click

import mica_phase as api
from mica_phase.base.caveats import merged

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
    if as_json:
        print_json({"workloads": [_to_json(result) for result in results]})
    else:
        _print_results(results)
    failed = [result for result in results if result.problem]
    for result in failed:
        say(f"error: {result.name}: {result.problem}")
    return 1 if failed else 0


def _to_json(result: "api.WorkloadResult") -> dict[str, Any]:
    return asdict(result) | {"path": None if result.path is None else str(result.path)}


def _print_results(results: list["api.WorkloadResult"]) -> None:
    rows = [(result.name, _state(result), ", ".join(result.machines), result.path or "") for result in results]
    print_table(("workload", "state", "measured on", "profile"), rows)
    # The call that did the work has given the warnings of those that are reused.
    warn(merged({result.name: () if result.reused else result.warnings for result in results}), in_full=True)


def _state(result: "api.WorkloadResult") -> str:
    if result.problem:
        return "FAILED"
    return "done before" if result.reused else "done"
