from dataclasses import asdict

import click

import mica_phase as api

from .terminal import json_option, percent, print_json, print_line, print_table, warn


def print_machines(machines: "list[api.Machine]") -> None:
    header = ("machine", "CPU", "model", "programs", "run error", "constant IPC", "origin")
    rows = [
        (m.name, m.cpu, m.model, m.programs, percent(m.run_error), percent(m.baseline_error), m.origin)
        for m in machines
    ]
    print_table(header, rows, numbers=[3, 4, 5])


@click.command("machines")
@click.argument("pattern", default="")
@json_option
def command(pattern: str, as_json: bool) -> None:
    """List the machines that can be predicted: those with a model of their own, and those with benchmark scores.

    PATTERN is part of a name, an instance or a CPU's name, and may hold * and ?. Errors are those on unseen programs.
    """
    found, scored = api.machines(pattern), api.scored_machines(pattern)
    if as_json:
        modelled = [asdict(machine) | {"path": str(machine.path)} for machine in found]
        return print_json({"machines": modelled, "scored_machines": list(map(asdict, scored))})
    if scored:
        rows = [(m.name, m.cpu, m.architecture, "".join(m.instances[:1]), m.table) for m in scored]
        print_table(("scored machine", "CPU", "architecture", "instance", "table"), rows)
    if usable := [machine for machine in found if not machine.problem]:
        if scored:
            print_line()
        print_machines(usable)
    elif not scored:
        print_line(f"No machine matches {pattern!r}." if pattern else "No models yet: run `mica-phase calibrate`.")
    return warn(machine.problem for machine in found if machine.problem)
