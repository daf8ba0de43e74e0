"""The process of one job. It is a separate one, so that no crash or hang of it ends a campaign."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL
from types import FrameType

from mica_phase.base.atomic import check_output, make_folder
from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.progress import Pacer
from mica_phase.capture.engines import EMULATOR
from mica_phase.capture.run import profile
from mica_phase.store.header import update_run_facts
from mica_phase.store.profile import Profile, open_profile
from mica_phase.system.architectures import X86_64
from mica_phase.system.program import find_program
from mica_phase.timing.core_state import FULL_CROWDING, wait_until_uncrowded
from mica_phase.timing.labels import least_crowded
from mica_phase.timing.measuring import Timing, check_measure_options, start_timing
from mica_phase.timing.preparation import last_line, run_preparation
from mica_phase.timing.server_timing import ServerTiming

from .messages import Heartbeat, Message, Notice, RunBegins, TaskEnds, TimingOptions, decode_job, encode
from .task import Task

_ACCEPTABLE_NOISE = 0.03  # a measurement with more gets further runs
_BEST_ONE_IN = 20  # the crowding that this machine can attain is that of the best twentieth of all runs
_QUOTED_BYTES = 300  # the most that is quoted from the end of a failed program's standard error


def main() -> None:
    signal.signal(signal.SIGTERM, _exit_in_order)
    logging.getLogger("mica_phase").addHandler(_NoticeSender())
    job = decode_job(sys.stdin.read())
    if job.timing:
        _TimedJob(job.timing).run(job.tasks)
    else:
        (task,) = job.tasks
        with _reporting_failure(task):
            _profile_task(task)


def _profile_task(task: Task) -> None:
    make_folder(task.unfinished_path.parent)
    check_output(task.path, force=True)
    log = task.unfinished_path.with_suffix(".log")
    if task.prepare:
        run_preparation(task.prepare, task.cwd, task.env)
    options = dict(task.options)
    # One sysroot at the top of a file serves its foreign workloads, and must not send the others to the emulator.
    if options.get("engine") != EMULATOR and find_program(task.command, task.cwd, task.env).isa == X86_64:
        options.pop("sysroot", None)
    with ExitStack() as files:
        result = profile(
            task.command,
            task.unfinished_path,
            force=True,
            cwd=task.cwd,
            env=task.env,
            stdin=files.enter_context(open(task.stdin, "rb")) if task.stdin else DEVNULL,
            stdout=files.enter_context(open("/dev/zero", "wb")),  # as in timed runs
            stderr=files.enter_context(log.open("wb")),
            **options,
        )
    if result.exit_status or not result.complete:
        raise MicaPhaseError(_describe_failure(result, log))
    update_run_facts(result.path, task.stamp(result.facts))
    os.replace(result.path, task.path)
    log.unlink()
    _send(TaskEnds(task.name, problem=None))


def _describe_failure(result: Profile, log: Path) -> str:
    problem = "; ".join(result.warnings) or f"it exited with status {result.exit_status}"
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _QUOTED_BYTES, 0))
        complaint = last_line(file.read())
    return f"{problem}, saying {complaint!r}; see {log}" if complaint else problem


class _TimedJob:
    """Times tasks in passes. Each is stored as soon as its timing is steady, so only noisy ones get more runs."""

    def __init__(self, options: TimingOptions) -> None:
        self._options = options
        self._effort = options.effort
        self._deadline = time.monotonic() + options.effort.seconds
        self._timings: dict[str, Timing | ServerTiming] = {}  # of the tasks that need another run, by name
        self._crowdings: list[float] = []  # of all runs so far

    def run(self, tasks: Sequence[Task]) -> None:
        for pass_number in range(1, self._effort.most_passes + 1):
            pacer = Pacer(self._describe_pass(pass_number), len(tasks))
            for done, task in enumerate(tasks):
                _send(RunBegins(task.name, status=pacer.status(task.name, done)))
                with _reporting_failure(task):
                    self._time_once(task, pass_number)
            tasks = [task for task in tasks if task.name in self._timings]

    def _describe_pass(self, number: int) -> str:
        if number <= self._effort.uncrowded_runs:
            return f"timing pass {number} of {self._effort.uncrowded_runs}"
        return "timing noisy runs again"

    def _time_once(self, task: Task, pass_number: int) -> None:
        timing = self._timings.pop(task.name, None)  # so that a task that fails gets no more runs
        machine, source = check_measure_options(self._options.machine, repeats=1, source=self._options.source)
        program = find_program(task.command, task.cwd, task.env)
        if timing is None:
            timing = start_timing(
                open_profile(task.path),
                program,
                task.load,
                source=source,
                prepare=task.prepare,
                stdin=DEVNULL,
                progress=_send_heartbeat,
                timeout=task.native_timeout,
            )
        wait_until_uncrowded(self._attainable_crowding(), self._effort.wait_seconds)
        timing.repeat(purpose="")
        self._crowdings.append(timing.runs[-1].totals.crowding)
        if self._is_last_pass(pass_number) or self._is_steady(timing, machine):
            timing.store(machine)
            _send(TaskEnds(task.name, problem=None))
        else:
            self._timings[task.name] = timing

    def _attainable_crowding(self) -> float:
        if not self._crowdings:
            return FULL_CROWDING
        return sorted(self._crowdings)[len(self._crowdings) // _BEST_ONE_IN]

    def _is_last_pass(self, number: int) -> bool:
        if number == self._effort.most_passes:
            return True
        return number >= self._effort.uncrowded_runs and time.monotonic() > self._deadline

    def _is_steady(self, timing: Timing | ServerTiming, machine: str) -> bool:
        if len(least_crowded(timing.runs, self._attainable_crowding())) < self._effort.uncrowded_runs:
            return False
        noise = timing.result(machine).noise
        return noise is None or noise <= _ACCEPTABLE_NOISE


@contextmanager
def _reporting_failure(task: Task) -> Iterator[None]:
    try:
        yield
    except MicaPhaseError as error:
        _send(TaskEnds(task.name, problem=str(error)))
    except Exception as error:  # whatever it is, the job's other tasks carry on
        where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        _send(TaskEnds(task.name, problem=where + reason(error)))


def _send(message: Message) -> None:
    print(encode(message), flush=True)


def _send_heartbeat(status: str) -> None:
    _send(Heartbeat())


class _NoticeSender(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send(Notice(record.getMessage()))


def _exit_in_order(signal_number: int, frame: FrameType | None) -> None:
    """Unwinds the stack, so that what the job has started is ended too. The status is the one that a shell reports."""
    sys.exit(128 + signal_number)


if __name__ == "__main__":
    main()
