"""Runs workloads with nothing attached. The best such run is the time that a model is to predict.

Timed runs are a few percent slower: they are stopped at markers, and a label is their median.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from subprocess import DEVNULL
from typing import NamedTuple

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.progress import Progress
from mica_phase.models.calibrated.dataset import Example, counts_kernel_cycles
from mica_phase.models.calibrated.loading import MeasuredRuns
from mica_phase.system.program import find_program, shell_status
from mica_phase.timing.core_state import wait_until_uncrowded
from mica_phase.timing.preparation import run_preparation

from .campaigns.task import Task

PLAIN_RUNS = 6  # the best of twice as many is about 1% faster

_UNCROWDED = 1.3
_WAIT_SECONDS = 0.1  # for an uncrowded core; on a busy host, every run waits this long


class PlainRun(NamedTuple):
    user_seconds: float
    system_seconds: float

    @property
    def seconds(self) -> float:
        return self.user_seconds + self.system_seconds


def system_share(runs: Sequence[PlainRun]) -> float:
    """The kernel tells user from system time only at its ticks, so one run says little."""
    return sum(run.system_seconds for run in runs) / sum(run.seconds for run in runs)


def run_plainly(task: Task) -> PlainRun:
    if task.prepare:
        run_preparation(task.prepare, task.cwd, task.env)
    wait_until_uncrowded(_UNCROWDED, _WAIT_SECONDS)
    program = find_program(task.command, task.cwd, task.env)
    with open(task.stdin or os.devnull, "rb") as stdin, open("/dev/zero", "wb") as stdout:  # as in timed runs
        process = program.start(stdin=stdin, stdout=stdout, stderr=DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise MicaPhaseError(
            f"{task.name} exited with status {shell_status(process.returncode)}, after it had been timed; "
            "run the same command again to carry on"
        )
    return PlainRun(usage.ru_utime, usage.ru_stime)


def run_in_passes(tasks: Sequence[Task], passes: int, progress: Progress) -> dict[str, list[PlainRun]]:
    """Returns each task's runs. They are spread over passes, since noise comes in spells."""
    runs: dict[str, list[PlainRun]] = {task.name: [] for task in tasks}
    for number in range(1, passes + 1):
        for task in tasks:
            progress(f"plain run {number} of {passes}: {task.name}")
            runs[task.name].append(run_plainly(task))
    return runs


def scaled_to_best(measured: MeasuredRuns, runs: Mapping[str, Sequence[PlainRun]]) -> MeasuredRuns:
    """Scales each example's labels to the best of its plain runs, as those of the kept measurements are."""
    examples = (_scaled(example, runs[example.name]) for example in measured.dataset.examples)
    return replace(measured, dataset=measured.dataset.select(examples))


def _scaled(example: Example, runs: Sequence[PlainRun]) -> Example:
    best = min(run.seconds for run in runs)
    scale = best / example.labels_seconds
    old = example.measurement
    new = replace(
        old,
        seconds=best,
        system_seconds=system_share(runs) * best,
        interval_seconds=old.interval_seconds * scale,
        interval_ipc=old.interval_ipc / scale if counts_kernel_cycles(old.source) else old.interval_ipc,
    )
    return replace(example, measurement=new)
