"""`mica-phase functions`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import mica_phase as api
from mica_phase.base.units import cut_name, format_seconds, plural, unit_of_seconds
from mica_phase.insight import DEFAULT_MACHINE
from mica_phase.schema.code_causes import causes_text

from .completion import machine_names
from .terminal import PATH, json_option, percent, print_json, print_line, print_table, warn

if TYPE_CHECKING:
    from mica_phase.insight.functions import TimedFunction

_DEFAULT_TOP = 15
_LEAST_SHOWN_SHARE = 0.001  # of the run, by default
_MOST_LINES = 10


@click.command("functions")
@click.argument("profile", type=PATH)
@click.option(
    "--machine",
    metavar="NAME|FILE",
    shell_complete=machine_names,
    help=f"As for predict.  [default: {DEFAULT_MACHINE}]",
)
@click.option(
    "--top", type=click.IntRange(0), help=f"How many to list; 0 is all.  [default: {_DEFAULT_TOP}, and all as JSON]"
)
@click.option("--callgrind", type=PATH, metavar="FILE", help="Also write every function and line, for KCachegrind.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@json_option
def command(
    profile: str, machine: str | None, top: int | None, callgrind: str | None, force: bool, as_json: bool
) -> None:
    """List a run's functions by predicted time, each with its causes, and the dearest source lines."""
    result = api.functions(profile, machine)
    if callgrind:
        result.write_callgrind(callgrind, force=force)
    if as_json:
        document = result.to_json()
        print_json(document | {"functions": document["functions"][: top or None]})
        return

    total = f"{format_seconds(result.seconds)} of CPU time" if result.seconds else "The cycles"
    print_line(f"{total} on {result.machine}" + (f": {causes_text(result.causes)}" if result.causes else ""))
    print_line()
    if top is None:
        shown = [function for function in result.functions[:_DEFAULT_TOP] if function.share >= _LEAST_SHOWN_SHARE]
    else:
        shown = list(result.functions[: top or None])
    _print_functions(shown or result.functions[:1])
    if rest := result.functions[len(shown) :]:
        share = sum(function.share for function in rest)
        print_line(f"and {plural(len(rest), 'more function')} with {percent(share)} of the time; --top 0 lists all")
    _print_lines(shown)
    warn(result.warnings)


def _print_functions(functions: "Sequence[TimedFunction]") -> None:
    unit = unit_of_seconds((functions[0].seconds or 1) / 10)  # it must suit the cheaper ones too
    rows = [
        (
            percent(function.share),
            format_seconds(function.seconds, unit) if function.seconds else "",
            percent(function.instruction_share),
            cut_name(function.name),
            os.path.basename(function.file),
            causes_text(function.causes),
        )
        for function in functions
    ]
    print_table(("time", "", "instructions", "function", "in", "causes"), rows, numbers=[0, 1, 2])


def _print_lines(functions: "Sequence[TimedFunction]") -> None:
    lines = [(line, function.name) for function in functions for line in function.lines]
    lines.sort(key=lambda entry: -entry[0].share)
    rows = [
        (percent(line.share), f"{os.path.basename(line.file)}:{line.line}", cut_name(name), causes_text(line.causes))
        for line, name in lines[:_MOST_LINES]
    ]
    if rows:
        print_line()
        print_table(("time", "source line", "function", "causes"), rows, numbers=[0])
    if functions and functions[0].file and functions[0].causes and not functions[0].lines:
        print_line()
        print_line(
            f"Source lines need {os.path.basename(functions[0].file)} built with -g, and here as it was profiled."
        )
