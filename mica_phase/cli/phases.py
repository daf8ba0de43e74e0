"""`mica-phase phases`."""

import os
from typing import Any

import click

import mica_phase as api
from mica_phase.base.units import cut_name, format_count, format_share, plural
from mica_phase.insight import BASES

from .terminal import PATH, json_option, print_json, print_line, print_table, warn
from .timelines import phase_name, phase_timeline


@click.command("phases")
@click.argument("profile", type=PATH)
@click.option(
    "--by", type=click.Choice(BASES), default="both", show_default=True, help="What intervals are compared by."
)
@click.option("-k", "--count", type=int, metavar="K", help="The number of phases.  [default: chosen]")
@click.option(
    "--max-count", type=int, metavar="K", help="The most to choose.  [default: a tenth of the intervals; 4 to 30]"
)
@click.option("-o", "--simpoints", type=PATH, metavar="PREFIX", help="Write PREFIX.simpoints and PREFIX.weights.")
@click.option(
    "--ipc",
    type=PATH,
    metavar="FILE|LIST",
    help="The representatives' IPC, as from a simulator: a table with interval and ipc, or 1.2,0.8,... by phase.",
)
@click.option("--force", is_flag=True, help="Replace existing files.")
@json_option
def command(profile: str, simpoints: str | None, ipc: str | None, force: bool, as_json: bool, **options: Any) -> None:
    """Find a run's phases, and an interval to stand for each."""
    found = api.phases(profile, **options)
    given_estimate = None if ipc is None else found.estimate_ipc(_numbers_or_path(ipc))
    if simpoints:
        found.write_simpoints(simpoints, force=force)
    if as_json:
        print_json(found.to_json() | {"ipc": given_estimate})
        return

    print_line(phase_timeline(found.labels))
    for number, phase in enumerate(found.phases):
        print_line()
        size = f"{plural(phase.intervals, 'interval')}, {format_share(phase.weight)} of the instructions"
        if phase.time_share is not None:
            size += f", {format_share(phase.time_share)} of the predicted time"
        print_line(f"phase {phase_name(number)}: {size}")
        print_table(None, [(f"  {title}", text) for title, text in _phase_rows(phase)])
    _print_estimates(found, given_estimate)
    warn(found.warnings)


def _numbers_or_path(argument: str) -> list[float] | str:
    """Returns the numbers that the argument of --ipc lists. A file's name stays one, even if it looks like a list."""
    if os.path.exists(argument):
        return argument
    try:
        numbers = [float(word) for word in argument.replace(",", " ").split()]
    except ValueError:
        return argument
    return numbers or argument


def _phase_rows(phase: "api.Phase") -> list[tuple[str, str]]:
    length = f"{format_count(phase.instructions)} instructions"
    representative = f"interval {phase.representative:,}: {length}, after the first {phase.start:,}"
    if phase.process or phase.thread:
        representative += f" (process {phase.process}, thread {phase.thread}, its interval {phase.interval})"
    rows = [("representative", representative)]
    if place := phase.place:
        file = place.file or "generated code"
        rows.append(("starts at", f"execution {place.hits:,} of the instruction at offset {place.offset:#x} in {file}"))
    if phase.functions:
        functions = [f"{cut_name(function.name)} ({function.share:.0%})" for function in phase.functions]
        rows.append(("time in", ", ".join(functions)))
    for index, difference in enumerate(phase.differs):
        rows.append(("unlike the rest" if index == 0 else "", difference))
    return rows


def _print_estimates(found: "api.Phases", given_estimate: float | None) -> None:
    rows = []
    for machine, ipc in found.estimates.items():
        measured = found.measured[machine]
        rows.append((f"on {machine}", f"{ipc:.3f}", f"{measured:.3f}", f"{ipc / measured - 1:+.1%}"))
    if rows:
        print_line()
        print_table(
            ("whole-run IPC", "from the representatives", "measured in all intervals", "error"), rows, numbers=[1, 2, 3]
        )
    if given_estimate:
        print_line()
        print_line(
            f"Whole-run IPC from the representatives alone, as given: {given_estimate:.3f} "
            f"(CPI {1 / given_estimate:.3f})"
        )
