"""`mica-phase show`."""

import math
import os
import shlex
from typing import Any

import click

import mica_phase as api
from mica_phase.base.caveats import about
from mica_phase.base.units import format_bytes, format_count, plural

from .measure import describe
from .terminal import PATH, json_option, percent, print_json, print_line, print_table, warn
from .timelines import phase_timeline, timeline

# The characteristics that get a timeline, in this order: one each for parallelism, memory and branches.
_SHOWN_OVER_TIME = {"ilp_128": "ILP", "mix_load": "loads", "ppm_gas_12": "mispredicted"}
# A profile with more intervals gets no timeline of phases, as finding them would keep `show` from being quick.
_MOST_INTERVALS_CLUSTERED = 20_000
_MOST_THREADS = 8


@click.command("show")
@click.argument("profile", type=PATH)
@click.option("--all", "everything", is_flag=True, help="List every thread, and every characteristic with its meaning.")
@json_option
def command(profile: str, everything: bool, as_json: bool) -> None:
    """Summarise a profile."""
    opened = api.open_profile(profile)
    summary = api.show(opened)
    if as_json:
        print_json(summary)
        return
    print_table(None, [*_run_rows(opened), *_timeline_rows(opened), *_measurement_rows(opened)])
    print_line()
    _print_misses(summary["misses"])
    _print_threads(summary["thread_work"], everything)
    _print_characteristics(opened, everything)
    measurements = opened.measurements.items()
    warn([*summary["warnings"], *(about(name, text) for name, measured in measurements for text in measured.warnings)])


def _print_misses(misses: dict[str, list[dict[str, Any]]]) -> None:
    def cell(entry: dict[str, Any]) -> str:
        return "not sampled" if entry["mpki"] is None else f"{entry['mpki']:.3f}"

    def print_rates(sizes: list[str], rows: dict[str, list[dict[str, Any]]]) -> None:
        cells = [[title, *map(cell, entries)] for title, entries in rows.items()]
        print_table(("misses per 1,000 instructions", *sizes), cells, numbers=range(1, len(sizes) + 1))
        print_line()

    if misses["data"]:
        sizes = [format_bytes(entry["bytes"]) for entry in misses["data"]]
        print_rates(sizes, {"data cache, 8 ways": misses["data"], "code cache, 8 ways": misses["code"]})
    if misses["tlb"]:
        print_rates([f"{entry['entries']:,} pages" for entry in misses["tlb"]], {"data TLB": misses["tlb"]})


def _print_threads(threads: list[dict[str, Any]], everything: bool) -> None:
    if len(threads) <= 1:
        return
    total = sum(thread["instructions"] for thread in threads) or 1
    busiest_first = sorted(threads, key=lambda thread: -thread["instructions"])
    shown = busiest_first if everything else busiest_first[:_MOST_THREADS]
    has_spinning = any(thread["spinning"] for thread in shown)
    rows = []
    for thread in shown:
        instructions = thread["instructions"]
        row = [thread["process"], thread["thread"], os.path.basename(thread["program"])]
        row += [format_count(instructions), percent(instructions / total)]
        rows.append([*row, percent(thread["spinning"] / max(instructions, 1))] if has_spinning else row)
    header = ["process", "thread", "program", "instructions", "of the run", *(["spinning"] if has_spinning else [])]
    print_table(header, rows, numbers=[0, 1, 3, 4, 5])
    if rest := busiest_first[len(shown) :]:
        share = sum(thread["instructions"] for thread in rest) / total
        print_line(f"and {plural(len(rest), 'more thread')} with {percent(share)} of the run; --all lists all")
    print_line()


def _run_rows(profile: "api.Profile") -> list[tuple[str, str]]:
    facts = profile.facts
    about_run = [
        f"{format_count(profile.instructions)} instructions",
        plural(profile.threads, "thread"),
        plural(profile.processes, "process"),
    ]
    if not profile.complete:
        about_run.append("incomplete")
    if profile.untrusted:
        about_run.append("NOT TO BE TRUSTED")
    interval = profile.settings.interval
    interval_length = format_count(interval) if interval else "full length"

    rows = [
        ("command", shlex.join(facts.command)),
        *_server_rows(profile),
        ("run", ", ".join(about_run)),
        *_demand_rows(profile),
        ("intervals", f"{len(profile):,} of {interval_length}"),
        (
            "made with",
            f"{facts.engine} engine, {profile.settings.definitions} definitions, {facts.isa} instruction set",
        ),
    ]
    if facts.emulated_cpu:
        rows.append(("emulated CPU", facts.emulated_cpu))
    if profile.exit_status:
        rows.append(("exit status", str(profile.exit_status)))
    return rows


def _demand_rows(profile: "api.Profile") -> list[tuple[str, str]]:
    """Returns what the run asks of an instance: cores and memory."""
    from mica_phase.models.common.elapsed import greatest_speedup, parallelism_of  # here, to keep `--help` quick

    rows = []
    if profile.threads > 1 and (parallelism := parallelism_of(profile)):
        text = (
            f"{greatest_speedup(parallelism):.1f} threads work at once on average; "
            f"{parallelism.shares[0]:.0%} of the work is done by one alone"
        )
        if round(parallelism.spinning, 2):
            text += f"; {parallelism.spinning:.0%} of the instructions are spinning"
        rows.append(("side by side", text))
    if profile.facts.peak_bytes:
        rows.append(("peak memory", format_bytes(profile.facts.peak_bytes)))
    return rows


def _server_rows(profile: "api.Profile") -> list[tuple[str, str]]:
    server = profile.facts.server
    if not server:
        return []
    rows = [("ready", server.ready)] if server.ready else []
    rows.append(("load", server.load))
    if profile.units:
        each = format_count(profile.instructions / profile.units)
        rows.append(("work", f"{plural(profile.units, 'unit')}, of {each} instructions each"))
    return rows


def _timeline_rows(profile: "api.Profile") -> list[tuple[str, str]]:
    if len(profile) <= 1:
        return []
    rows = []
    if len(profile) <= _MOST_INTERVALS_CLUSTERED:
        from mica_phase.insight.labelling import label_intervals  # here, to keep `--help` quick

        rows.append(("phases", phase_timeline(label_intervals(profile).labels)))
    columns = {column.name: column for column in profile.columns}
    for name, title in _SHOWN_OVER_TIME.items():
        if column := columns.get(name):
            values = column.compute(profile.counts)
            rows.append((title, timeline(values, profile.intervals["instructions"], per_cycle=column.per_cycle)))
    return rows


def _measurement_rows(profile: "api.Profile") -> list[tuple[str, str]]:
    instructions = profile.intervals["instructions"]
    rows = []
    for measurement in profile.measurements.values():
        rows.append(("measured", describe(measurement)))
        if bars := timeline(measurement.interval_ipc, instructions, per_cycle=True):
            rows.append(("IPC over time", bars))
    return rows


def _print_characteristics(profile: "api.Profile", everything: bool) -> None:
    rows = []
    for column in profile.columns:
        if column.name in profile.whole_run and (everything or column.headline):
            value = profile.whole_run[column.name]
            number = f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
            if math.isnan(value):
                number = "not sampled"
            rows.append((column.name, number, f"{column.unit}: {column.meaning}"))
    print_table(("characteristic", "whole run", ""), rows, numbers=[1])
    left_out = len(profile.whole_run) - len(rows)
    if left_out:
        print_line(f"and {left_out} more with --all")
