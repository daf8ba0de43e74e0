"""`mica-phase calibrate`."""

from typing import Any

import click

import mica_phase as api
from mica_phase.capture.engines import BUILT_IN_ENGINE, ENGINES

from .measure import machine_option, source_option
from .terminal import PATH, json_option, print_line, quiet_option, status_line
from .train import print_trained


@click.command("calibrate")
@machine_option
@click.option("--quick", is_flag=True, help="A small part of the suite: a rougher model, in a few minutes.")
@click.option("--full", is_flag=True, help="The whole suite with all analyses, and not only a choice from it.")
@source_option
@click.option("--engine", type=click.Choice(list(ENGINES)), default=BUILT_IN_ENGINE, show_default=True)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the model here instead of among your models.")
@click.option("--force", is_flag=True, help="Replace an existing model, with new measurements.")
@click.option("--packages", is_flag=True, help="Only print the Debian packages that the suite uses.")
@quiet_option
@json_option
def command(packages: bool, quiet: bool, as_json: bool, **options: Any) -> None:
    """Make a model of this machine from the training suite.

    Keep the machine idle meanwhile. After an interruption, the same command carries on.
    """
    if packages:
        print_line(" ".join(_debian_packages(quick=options["quick"], full=options["full"])))
        return
    with status_line(quiet) as progress:
        machine = api.calibrate(progress=progress, **options)
    print_trained(machine, as_json)


def _debian_packages(*, quick: bool, full: bool) -> list[str]:
    from mica_phase.workflows.calibration import choose_workloads  # here, to keep `--help` quick

    workloads = choose_workloads(quick=quick, full=full)
    return sorted({package for workload in workloads for package in workload.package.split()})
