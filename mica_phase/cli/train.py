"""`mica-phase train`."""

from typing import Any

import click

import mica_phase as api
from mica_phase.models.calibrated import kinds as calibrated
from mica_phase.models.scored import kinds as scored

from .machines import machine_json, print_machines
from .terminal import PATH, json_option, percent, print_json, print_line, print_table, quiet_option, status_line, warn

# Each name once, though some are of both kinds.
_MODEL_NAMES = list(dict.fromkeys([*calibrated.MODELS, *scored.REGRESSORS]))


def _parse_families(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    """Returns the family of each profile that --family names."""
    families = {}
    for pair in pairs:
        path, _, family = pair.rpartition("=")
        if not path or not family:
            raise click.BadParameter("write it as PROFILE=FAMILY.")
        families[path] = family
    return families


family_option = click.option(
    "--family",
    "families",
    multiple=True,
    metavar="PROFILE=FAMILY",
    callback=_parse_families,
    help="Relatives are left out together when errors are estimated.  [default: the program's name]",
)


def print_trained(machine: "api.Machine", as_json: bool) -> None:
    """Prints what a new model of one machine is, and where it was written."""
    if as_json:
        print_json(machine_json(machine))
        return
    print_machines([machine])
    print_line(f"The model is {machine.path}")
    warn(machine.warnings, in_full=True)


def _print_trained_on_scores(card: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(card)
        return
    print_line(f"{card['machines']} machines, {len(card['workloads'])} workloads in {len(card['families'])} families")
    rows = [
        (
            model,
            f"{errors['spearman']:.3f}",
            f"{errors['worst_spearman']:.3f}",
            percent(errors["ratio_error"]),
            percent(errors["range_coverage"]),
        )
        for model, errors in card["errors"].items()
    ]
    if rows:
        header = ("on unseen families", "Spearman", "worst", "ratio error", "in 90% range")
        print_table(header, rows, numbers=[1, 2, 3, 4])
    print_line(f"The model is {card['path']}; use it with `mica-phase rank PROFILE --table {card['table']}`")
    warn(card["warnings"])


@click.command("train")
@click.argument("profiles", nargs=-1, type=PATH)
@click.option(
    "--machine",
    metavar="NAME",
    help="Whose measurements to learn, or with --scores the model's name.  [default: the only one; the table's name]",
)
@click.option(
    "--scores", "table", type=PATH, metavar="FILE", help="Learn many machines from this table of benchmark scores."
)
@click.option("--values", type=click.Choice(["times", "rates"]), help="What the scores are, if the table does not say.")
@click.option(
    "--facts", type=PATH, metavar="FILE", help="A table of the scored machines' vendor, instance, cpu and architecture."
)
@click.option(
    "--model",
    type=click.Choice(_MODEL_NAMES),
    help=f"[default: {calibrated.DEFAULT_MODEL}; with --scores, {scored.DEFAULT_MODEL}]",
)
@family_option
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the model here instead of among your models.")
@click.option("--force", is_flag=True, help="Replace an existing model.")
@quiet_option
@json_option
def command(
    profiles: tuple[str, ...],
    machine: str | None,
    table: str | None,
    values: str | None,
    facts: str | None,
    model: str | None,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a machine's model to measured profiles, or many machines' to their benchmark scores.

    With --scores, each profile is named after its workload; by default they are those beside the table.
    """
    if model:  # otherwise, each kind of training has its default
        options["model"] = model
    if table is not None:
        with status_line(quiet) as progress:
            card = api.train_scores(
                table, profiles, name=machine, values=values, facts=facts, progress=progress, **options
            )
        _print_trained_on_scores(card, as_json)
        return

    if not profiles:
        raise click.UsageError("Missing argument 'PROFILES...'.")
    if values or facts:
        raise click.UsageError("--values and --facts go with --scores.")
    with status_line(quiet) as progress:
        trained = api.train(profiles, machine, progress=progress, **options)
    print_trained(trained, as_json)
