"""`mica-phase predict`."""

import click

import mica_phase as api
from mica_phase.base.caveats import merged
from mica_phase.base.units import format_seconds, format_seconds_range, unit_of_seconds

from .completion import machine_names
from .ranking_options import other_builds_argument, table_option
from .terminal import PATH, json_option, print_json, print_line, print_table, warn
from .timelines import timeline

# A reason that changes the ratio of two machines by less is not shown.
_LEAST_SHOWN_REASON = 0.015


@click.command("predict")
@click.argument("profile", type=PATH)
@other_builds_argument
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
def command(
    profile: str,
    other_builds: tuple[str, ...],
    machines: tuple[str, ...],
    no_correction: bool,
    table: str | None,
    as_json: bool,
) -> None:
    """Predict a program's run time and IPC on a machine. Further machines are compared with the first.

    Give the profiles of builds for several instruction sets, and each machine goes by its own.
    """
    opened = [api.open_profile(path) for path in (profile, *other_builds)]
    predictions = [api.predict(opened, machine, correct=not no_correction, table=table) for machine in machines]
    comparisons = [_comparison(opened, machine, machines[0], not no_correction, table) for machine in machines[1:]]
    if as_json:
        documents = [prediction.to_json() for prediction in predictions]
        for document, comparison in zip(documents[1:], comparisons, strict=True):
            document["comparison"] = comparison.to_json() if comparison else None
        print_json(documents if len(documents) > 1 else documents[0])
        return

    _print_side_by_side(predictions, has_threads=opened[0].threads > 1)
    print_line()
    for comparison in filter(None, comparisons):
        _print_comparison(comparison)
        print_line()
    _print_timelines(opened, predictions)
    names_by_basis: dict[str, list[str]] = {}
    for prediction in predictions:
        if prediction.speed and prediction.seconds:
            names_by_basis.setdefault(prediction.basis, []).append(prediction.name)
    for basis, names in names_by_basis.items():
        print_line(f"The seconds for {', '.join(names)} rest on {basis}.")
    warn(merged({prediction.name: prediction.warnings for prediction in predictions}))


def _comparison(
    builds: "list[api.Profile]", machine: str, first: str, correct: bool, table: str | None
) -> "api.MachineComparison | None":
    try:
        return api.compare_machines(builds, machine, first, correct=correct, table=table)
    except api.MicaPhaseError:  # one has no seconds, which its warnings say
        return None


def _print_comparison(comparison: "api.MachineComparison") -> None:
    print_line(
        f"{comparison.machine} is {comparison.ratio:.2f} times as fast as {comparison.other}, by {comparison.measure}"
    )
    rows = []
    if comparison.low and comparison.high and comparison.chance:
        rows.append(("  90% range", f"{comparison.low:.2f} to {comparison.high:.2f}"))
        rows.append(("  chance that it is faster", f"{comparison.chance:.0%}"))
    if comparison.baseline_ratio:
        rows.append(("  ignoring the program (baseline)", f"{comparison.baseline_ratio:.2f}"))
    for reason, factor in comparison.reasons.items():
        if abs(factor - 1) >= _LEAST_SHOWN_REASON:
            rows.append((f"  from {reason}", f"{factor - 1:+.0%}"))
    if rows:
        print_table(None, rows, numbers=[1])


def _print_side_by_side(predictions: "list[api.Prediction]", has_threads: bool) -> None:
    """Prints a column for each machine, and a row for each figure that any of them has."""
    columns = [_figures(prediction, has_threads) for prediction in predictions]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = []
    for label in labels:
        cells = [column.get(label, "-") for column in columns]
        rows.append([label, *cells])
    machines = [prediction.name for prediction in predictions]
    print_table(["", *machines], rows)


def _print_timelines(builds: "list[api.Profile]", predictions: "list[api.Prediction]") -> None:
    by_length = {len(build): build.intervals["instructions"] for build in builds}
    rows = [
        (prediction.name, timeline(prediction.interval_ipc, by_length[len(prediction.interval_ipc)], per_cycle=True))
        for prediction in predictions
        if prediction.ipc
    ]
    if rows:
        print_line("IPC over time")
        print_table(None, rows)


def _figures(prediction: "api.Prediction", has_threads: bool) -> dict[str, str]:
    """Returns the cells of a machine's column, by the labels of their rows. One thread's CPU time is elapsed time."""
    figures = {
        "CPU time": format_seconds(prediction.seconds) if prediction.seconds else "unknown",
        "90% range": _range(prediction),
    }
    if prediction.machine != prediction.name:
        figures["scored as"] = prediction.machine
    if prediction.system_seconds:
        figures["of it, in the kernel"] = format_seconds(prediction.system_seconds)
    if has_threads and prediction.elapsed_seconds:
        figures["vCPUs"] = str(prediction.vcpus or "any")
        figures["elapsed time"] = format_seconds(prediction.elapsed_seconds)
        if prediction.elapsed_range:
            figures["its 90% range"] = format_seconds_range(
                *prediction.elapsed_range, unit_of_seconds(prediction.elapsed_seconds)
            )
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
    elif prediction.seconds and prediction.low and prediction.high:
        return format_seconds_range(prediction.low, prediction.high, unit_of_seconds(prediction.seconds))
    return "unknown"
