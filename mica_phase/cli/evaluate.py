"""`mica-phase evaluate`."""

from pathlib import Path
from typing import Any

import click

import mica_phase as api
from mica_phase.models.calibrated.kinds import MODELS
from mica_phase.reporting import FIGURE_FORMATS

from .terminal import PATH, json_option, percent, print_json, print_line, print_table, quiet_option, status_line, warn
from .train import family_option

_LISTED_FEATURES = 8


@click.command("evaluate")
@click.argument("profiles", nargs=-1, type=PATH)
@click.option("--machine", metavar="NAME", help="Whose measurements to predict.")
@click.option("--model", "models", multiple=True, type=click.Choice(list(MODELS)), help="Only these.  [default: all]")
@family_option
@click.option("--figures", type=PATH, metavar="FOLDER", help="Draw predicted against measured here, for papers.")
@click.option("--figure-format", type=click.Choice(FIGURE_FORMATS), default="svg", show_default=True)
@click.option("--force", is_flag=True, help="Replace existing figures.")
@quiet_option
@json_option
def command(
    profiles: tuple[str, ...],
    models: tuple[str, ...],
    *,
    figures: str | None,
    figure_format: str,
    force: bool,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure the models' errors, leaving out one family of programs at a time.

    Without PROFILES, it uses those that `calibrate` made, or the measurements behind a shipped model.
    """
    with status_line(quiet) as progress:
        result = api.evaluate(profiles or None, models=models or None, progress=progress, **options)
    if as_json:
        print_json(result)
    else:
        _print_result(result)
    if figures:  # last, so that the errors are not lost if it fails
        # Imported here, to keep `--help` quick.
        from mica_phase.reporting.evaluation_charts import evaluation_figures
        from mica_phase.reporting.writing import save_figures

        save_figures(evaluation_figures(result), Path(figures), figure_format, force)


def _print_result(result: dict[str, Any]) -> None:
    set_aside = sum(program["set_aside"] for program in result["programs"])
    cross_validated = len(result["programs"]) - set_aside
    how = "each left out in turn" if result["folds"] == result["families"] else f"left out in {result['folds']} folds"
    print_line(f"{result['machine']}: {cross_validated} programs in {result['families']} families, {how}")
    _print_errors(result["models"], result["default"])
    if set_aside:
        print_line()
        print_line(f"{set_aside} programs that were set aside")
        on_set_aside = {model: errors | errors["set_aside"] for model, errors in result["models"].items()}
        _print_errors(on_set_aside, result["default"])
    print_line()
    important = list(result["importances"].items())[:_LISTED_FEATURES]
    header = (f"feature of {result['shown']}", "change in CPI at its median")
    print_table(header, [(name, f"{change:.1%}") for name, change in important], numbers=[1])
    print_line()
    print_line(
        f"Labels: {percent(result['labelled_share'])} of the instructions have one, {percent(result['coverage'])} in "
        f"segments of at most two intervals; their noise is {percent(result['label_noise'])}."
    )
    warn(result["warnings"])


def _print_errors(errors_by_model: dict[str, Any], default_model: str) -> None:
    titles = {"run_error": "run error", "worst_run_error": "worst", "interval_error": "interval error"}
    # Only programs that were set aside can test a range: the others' errors are what it is made of.
    if any(errors["range_coverage"] is not None for errors in errors_by_model.values()):
        titles["range_coverage"] = "in 90% range"

    rows = []
    for model, errors in errors_by_model.items():
        if errors["baseline"]:
            label = f"{model} (baseline)"
        elif model == default_model:
            label = f"{model} (default)"
        else:
            label = model
        percentages = [percent(errors[key]) for key in titles]
        range_ratio = f"{errors['range_ratio']:.2f}" if errors["range_ratio"] else "-"
        rows.append((label, *percentages, range_ratio))
    header = ("model", *titles.values(), "high/low")
    print_table(header, rows, numbers=range(1, len(header)))
