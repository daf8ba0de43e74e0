"""`mica-phase diff`."""

import math
from collections.abc import Sequence

import click

import mica_phase as api
from mica_phase.base.caveats import merged
from mica_phase.insight import DEFAULT_MACHINE

from .completion import machine_names
from .terminal import PATH, is_verbose, json_option, print_json, print_line, print_table, say, warn

_DEFAULT_TOP = 10
_SLOWER_STATUS = 3  # 1 is an error, and 2 a wrong command line


def _parse_percentage(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    """A bare 0.05 could mean 5% or 0.05%, and a gate must not guess."""
    if text is None:
        return None
    number, sign, rest = text.strip().partition("%")
    try:
        fraction = float(number) / 100
    except ValueError:
        fraction = math.nan
    if not sign or rest or not -1 < fraction < math.inf:
        raise click.BadParameter(f"give a percentage such as 5%, not {text!r}.")
    return fraction


@click.command("diff")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--machine",
    "machines",
    multiple=True,
    metavar="NAME|FILE",
    shell_complete=machine_names,
    help=f"As for predict. Give several to check each.  [default: {DEFAULT_MACHINE}]",
)
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=_parse_percentage,
    help=f"Exit with status {_SLOWER_STATUS} if the time grows by more, such as 5%, on any machine.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    help=f"How many functions to list; 0 is all.  [default: {_DEFAULT_TOP}, and all as JSON]",
)
@click.option("--markdown", is_flag=True, help="Print the result as Markdown, for a pull request.")
@json_option
def command(
    old: str,
    new: str,
    machines: tuple[str, ...],
    fail_above: float | None,
    top: int | None,
    markdown: bool,
    as_json: bool,
) -> int:
    """Predict how a new build or input changes a program's time, and in which functions and why."""
    from mica_phase.reporting import difference_tables as tables  # here, to keep `--help` quick

    if markdown and as_json:
        raise click.UsageError("Give either --markdown or --json.")
    profiles = api.open_profile(old), api.open_profile(new)
    if fail_above is not None:
        _check_whole_runs(*profiles)
    differences = [api.diff(*profiles, machine) for machine in machines or [None]]
    verdict = "" if fail_above is None else _verdict(differences, fail_above)
    warnings = merged({difference.machine: difference.warnings for difference in differences})
    shown = _DEFAULT_TOP if top is None else top

    if as_json:
        documents = [difference.to_json() for difference in differences]
        documents = [document | {"functions": document["functions"][: top or None]} for document in documents]
        print_json(documents if len(documents) > 1 else documents[0])
    elif markdown:
        for line in tables.markdown_lines(differences, shown, verdict, warnings, all_warnings=is_verbose()):
            print_line(line)
    else:
        print_table(*tables.summary_table(differences))
        details = [tables.function_table(differences[0], shown), tables.cause_table(differences[0])]
        if len(differences) > 1 and any(table.rows for table in details):
            print_line()
            print_line(f"On {differences[0].machine}:")
        for table in details:
            if table.rows:
                print_line()
                print_table(*table)
        warn(warnings)
    if not verdict:
        return 0
    say(verdict)
    return _SLOWER_STATUS


def _verdict(differences: "Sequence[api.Difference]", limit: float) -> str:
    """Returns why the gate fails, or nothing if it does not."""
    slower = [f"{each.ratio - 1:+.2%} on {each.machine}" for each in differences if each.ratio - 1 > limit]
    if not slower:
        return ""
    return f"the time changes by {', '.join(slower)}, which is above the limit of {100 * limit:g}%"


def _check_whole_runs(old: "api.Profile", new: "api.Profile") -> None:
    """A run that ends early looks fast, and would pass the gate."""
    for profile in (old, new):
        if not profile.complete or profile.untrusted:
            raise api.MicaPhaseError(
                f"--fail-above needs whole runs, but {profile.path} is not of one: {'; '.join(profile.warnings)}"
            )
    if old.exit_status != new.exit_status or (old.facts.skip, old.facts.limit) != (new.facts.skip, new.facts.limit):
        raise api.MicaPhaseError(
            "--fail-above needs two runs of the same work, but these differ in their exit status, --skip or --limit; "
            "`mica-phase show` tells in which"
        )
