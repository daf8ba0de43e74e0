"""`mica-phase predict`."""

import click

import mica_phase as api
from mica_phase.base.units import format_seconds

from .completion import machine_names
from .rank import table_option
from .terminal import PATH, json_option, print_json, print_line, print_table, warn
from .timelines import timeline


@click.command("predict")
@click.argument("profile", type=PATH)
@click.option(
    "--machine",
    "machines",
    multiple=True,
    required=True,
    metavar="NAME|FILE",
    shell_complete=machine_names,
    help="A name from `mica-phase machines`; an instance, family or CPU; or a model file. Give several to compare.",
)
@click.option("--no-correction", is_flag=True, help="Ignore the profile's measurements from other machines.")
@table_option
@json_option
def command(profile: str, machines: tuple[str, ...], no_correction: bool, table: str | None, as_json: bool) -> None:
    """Predict a program's run time and IPC on a machine."""
    opened = api.open_profile(profile)
    predictions = [api.predict(opened, machine, correct=not no_correction, table=table) for machine in machines]
    if as_json:
        documents = [prediction.to_json() for prediction in predictions]
        print_json(documents if len(documents) > 1 else documents[0])
        return

    _print_side_by_side(predictions)
    print_line()
    _print_timelines(opened, predictions)
    for prediction in predictions:
        if prediction.speed and prediction.seconds:
            print_line(f"The seconds for {prediction.machine} rest on {prediction.basis}.")
    for prediction in predictions:
        prefix = f"{prediction.machine}: " if len(predictions) > 1 else ""
        warn(prefix + text for text in prediction.warnings)


def _print_side_by_side(predictions: "list[api.Prediction]") -> None:
    """Prints a column for each machine, and a row for each figure that any of them has."""
    columns = [_figures(prediction) for prediction in predictions]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = []
    for label in labels:
        cells = [column.get(label, "-") for column in columns]
        rows.append([label, *cells])
    machines = [prediction.machine for prediction in predictions]
    print_table(["", *machines], rows)


def _print_timelines(profile: "api.Profile", predictions: "list[api.Prediction]") -> None:
    instructions = profile.intervals["instructions"]
    rows = [
        (prediction.machine, timeline(prediction.interval_ipc, instructions, per_cycle=True))
        for prediction in predictions
        if prediction.ipc
    ]
    if rows:
        print_line("IPC over time")
        print_table(None, rows)


def _figures(prediction: "api.Prediction") -> dict[str, str]:
    """Returns the cells of a machine's column, by the labels of their rows."""
    figures = {
        "CPU time": format_seconds(prediction.seconds) if prediction.seconds else "unknown",
        "90% range": _range(prediction),
    }
    if prediction.system_seconds:
        figures["of it, in the kernel"] = format_seconds(prediction.system_seconds)
    if prediction.seconds_per_unit:
        figures["CPU time per unit"] = format_seconds(prediction.seconds_per_unit)
    if prediction.ipc:
        figures["IPC"] = f"{prediction.ipc:.2f}"
    if _has_only_ipc(prediction):
        figures["constant IPC (baseline)"] = f"{prediction.baseline_ipc:.2f}"
    if prediction.speed:
        figures["speed (median machine: 1)"] = f"{prediction.speed:.2f}"
    if prediction.baseline_seconds:
        baseline = "constant IPC" if prediction.ipc else "its typical score"
        figures[f"at {baseline} (baseline)"] = format_seconds(prediction.baseline_seconds)
    if prediction.measured_seconds is not None:
        figures["measured"] = format_seconds(prediction.measured_seconds)
    if prediction.corrected_with and prediction.ipc:
        figures["corrected with"] = ", ".join(prediction.corrected_with)
    for cause, share in prediction.causes.items():
        figures[f"cycles: {cause}"] = f"{share:.0%}"
    return figures


def _has_only_ipc(prediction: "api.Prediction") -> bool:
    """Returns whether the model gives IPC but no time, as one that knows no clock rate does."""
    return prediction.seconds is None and bool(prediction.baseline_ipc)


def _range(prediction: "api.Prediction") -> str:
    if _has_only_ipc(prediction):
        if prediction.ipc_range:
            low, high = prediction.ipc_range
            return f"IPC {low:.2f} to {high:.2f}"
    elif prediction.low is not None and prediction.high is not None:
        return f"{format_seconds(prediction.low)} to {format_seconds(prediction.high)}"
    return "unknown"
