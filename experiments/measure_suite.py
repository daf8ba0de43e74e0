"""Profiles and times the whole suite, applications included, and keeps this CPU's measurements in models/data/.

    measure_suite.py [--only STEP] [--ssbd] [WORKLOAD...]

It needs DynamoRIO and the packages that `--packages` prints. The steps are resumable; all but `profile`
need an idle machine. The unseen programs are measured too, as the test set.

`--ssbd` times the runs with speculative store bypass disabled, so that each load waits for the addresses of earlier
stores. That makes a second machine of this one, for transfer.py, and its measurements go to experiments/data/.
"""

import argparse
import json
import statistics
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import unseen_programs
from common import KEPT_FOLDER, VARIANTS_FOLDER, disable_store_bypass

import mica_phase
from mica_phase.base.errors import MicaPhaseError
from mica_phase.models.calibrated.dataset import REAL, SET_ASIDE, SYNTHETIC
from mica_phase.models.calibrated.kept_runs import KEPT_ANALYSES, SEALED, Circumstances, KeptRun, RunRecord, write_runs
from mica_phase.models.scored.probes import run_probes
from mica_phase.suite import WORKLOADS, Workload
from mica_phase.suite.applications import APPLICATIONS, APPLICATIONS_SET_ASIDE
from mica_phase.system.host import default_machine_name, describe_host
from mica_phase.system.installation import home_folder
from mica_phase.timing.source_names import MARKERS
from mica_phase.workflows.calibration import suite_task
from mica_phase.workflows.campaigns.pools import local_pool
from mica_phase.workflows.campaigns.stages import profile_all, time_all
from mica_phase.workflows.campaigns.task import Effort, Task
from mica_phase.workflows.plain_runs import PlainRun, run_plainly, system_share

FOLDER = home_folder() / "measured"  # apart from the profiles of `calibrate`, which are made with Valgrind
EFFORT = Effort(uncrowded_runs=3, most_passes=5, seconds=480, wait_seconds=0.3)
PLAIN_RUNS = 12  # more than `calibrate` has time for
TIMEOUT_SECONDS = 600  # of one profile
NOT_UNDER_DYNAMORIO = ("chez", "povray")  # one cannot read its boot file there, and the other never ends
IMPOSSIBLE_IPC = 10
MACHINE = default_machine_name() + ("-ssbd" if "--ssbd" in sys.argv else "")


def show(status: str) -> None:
    print(f"\r{status}\033[K", end="", file=sys.stderr)


def report(problems: dict[str, str]) -> None:
    for name, problem in problems.items():
        print(f"\n{name}: {problem}", file=sys.stderr)


def task_of(workload: Workload) -> Task:
    task = suite_task(workload, "valgrind" if workload.name in NOT_UNDER_DYNAMORIO else "dynamorio", KEPT_ANALYSES)
    return replace(task, folder=str(FOLDER), timeout=TIMEOUT_SECONDS)


def role_of(workload: Workload) -> str:
    if not workload.package:
        return SYNTHETIC
    if workload in unseen_programs.PROGRAMS:
        return SET_ASIDE
    return SEALED if workload.family in APPLICATIONS_SET_ASIDE else REAL


def profile(tasks: list[Task]) -> None:
    with local_pool(jobs=describe_host()["cores"]) as pool:
        report(profile_all(pool, [task for task in tasks if not task.path.exists()], show))


def label(tasks: list[Task]) -> None:
    """Times intervals. For a server, which nothing stops, these are the plain runs too."""
    untimed = [task for task in tasks if MACHINE not in mica_phase.open_profile(task.path).measurements]
    with local_pool() as pool:
        report(time_all(pool, untimed, machine=MACHINE, source=MARKERS, effort=EFFORT, progress=show))


def plain_path(task: Task) -> Path:
    return task.path.with_suffix(f".{MACHINE}.json")


def plain_runs(task: Task) -> list[PlainRun]:
    return [PlainRun(*run) for run in json.loads(plain_path(task).read_text())] if plain_path(task).exists() else []


def add_plain_runs(tasks: list[Task]) -> None:
    """In passes, since noise comes in spells."""
    for number in range(1, PLAIN_RUNS + 1):
        for task in tasks:
            if task.load or len(plain_runs(task)) >= number:
                continue
            show(f"plain run {number} of {PLAIN_RUNS}: {task.name}")
            plain_path(task).write_text(json.dumps([*plain_runs(task), run_plainly(task)]))


def kept_run(workload: Workload, task: Task, clock_hz: float) -> KeptRun:
    """A run whose intervals could not be timed is kept for the time of the whole."""
    profiled = mica_phase.open_profile(task.path)
    measurement = profiled.measurements.get(MACHINE)
    runs = plain_runs(task)
    if task.load and measurement and measurement.seconds:
        runs = [PlainRun(measurement.seconds - measurement.system_seconds, measurement.system_seconds)]
    if not runs:
        raise MicaPhaseError(f"{task.name} has not been timed")
    seconds = [run.seconds for run in runs]
    record = RunRecord(
        name=workload.name,
        family=workload.family,
        role=role_of(workload),
        rows=len(profiled),
        threads=profiled.threads,
        is_sampled=bool(profiled.estimated.any()),
        is_server=bool(task.load),
        seconds=min(seconds),
        system_share=system_share(runs),
        plain_spread=statistics.median(seconds) / min(seconds) - 1,
        label_noise=measurement.noise if measurement else None,
        clock_hz=measurement.clock_hz if measurement else clock_hz,
    )
    if profiled.instructions > IMPOSSIBLE_IPC * record.seconds * record.clock_hz:
        raise MicaPhaseError(f"{task.name} ran far more instructions when profiled, as threads that spin do")
    counts = {"instructions": profiled.intervals["instructions"], **profiled.counts}
    if not measurement:
        return KeptRun(record, counts, np.full(len(profiled), -1), np.full(len(profiled), np.nan))
    return KeptRun(record, counts, measurement.segment, measurement.interval_seconds)


def keep(workloads: list[Workload], tasks: list[Task], folder: Path) -> None:
    measurements = (mica_phase.open_profile(task.path).measurements.get(MACHINE) for task in tasks)
    clock_hz = statistics.median(measurement.clock_hz for measurement in measurements if measurement)
    by_name = {workload.name: workload for workload in workloads}
    runs = []
    for task in tasks:
        try:
            runs.append(kept_run(by_name[task.name], task, clock_hz))
        except MicaPhaseError as error:
            report({task.name: str(error)})
    first = mica_phase.open_profile(tasks[0].path)
    circumstances = Circumstances(
        machine=MACHINE,
        host=dict(describe_host()),
        date=datetime.now(UTC).date().isoformat(),
        source=MARKERS,
        isa=first.facts.isa,
        settings=first.settings.to_json(),
        probes=run_probes(),
    )
    write_runs(folder / f"{MACHINE}.h5", circumstances, runs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--packages", action="store_true")
    parser.add_argument("--only", choices=("profile", "label", "plain", "keep"))
    parser.add_argument("--ssbd", action="store_true")
    options = parser.parse_args()
    if options.ssbd:
        disable_store_bypass()
    workloads = [*APPLICATIONS, *WORKLOADS, *unseen_programs.PROGRAMS]
    if options.packages:
        print(*sorted({package for workload in workloads for package in workload.package.split()}))
        return
    if options.names:
        workloads = [workload for workload in workloads if workload.name in options.names]
    tasks = [task_of(workload) for workload in workloads if workload.available()]
    if options.only in (None, "profile"):
        profile(tasks)
    tasks = [task for task in tasks if task.path.exists()]
    if options.only in (None, "label"):
        label(tasks)
    if options.only in (None, "plain"):
        add_plain_runs(tasks)
    if options.only in (None, "keep") and not options.names:  # a file with a few runs would replace that of all
        keep(workloads, tasks, VARIANTS_FOLDER if options.ssbd else KEPT_FOLDER)


if __name__ == "__main__":
    main()
