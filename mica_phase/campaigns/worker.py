"""Runs a job on this host, in a process of its own. A timed job has the host to itself."""

import fcntl
import json
import math
import os
import re
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from ..errors import MicaPhaseError
from ..program import find_program
from ..progress import Progress, silent
from .task import Task

Problems = dict[str, str | None]  # by task; None for one that went well
_GLANCE, _GRACE = 0.1, 10  # seconds


@dataclass(frozen=True)
class Job:
    """It profiles one task, or with `timing` it times several."""

    tasks: Sequence[Task]
    timing: dict[str, Any] | None = None
    threads: int | None = None


@contextmanager
def host_share(folder: Path, alone: bool, cancelled: threading.Event) -> Iterator[None]:
    """The lock is in the campaign's folder, since a batch system may give each worker a /tmp of its own."""
    if not folder.is_dir():
        raise MicaPhaseError(f"{socket.gethostname()} has no folder {folder}; put the output on a shared file system")
    name = re.sub(r"[^\w.-]", "_", socket.gethostname())
    with (folder / f".{name}.lock").open("a+") as lock:
        while not cancelled.is_set():
            try:
                fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(_GLANCE)
            except OSError as error:
                raise MicaPhaseError(
                    f"{folder} has no file locks, which keep timed runs apart; choose another output"
                ) from error
        yield


def run_job(job: Job, report: Progress = silent, cancelled: threading.Event | None = None) -> Problems:
    cancelled = cancelled or threading.Event()
    environment = os.environ | ({"MICA_PHASE_THREADS": str(job.threads)} if job.threads else {})
    program = find_program([sys.executable, "-P", "-m", f"{__package__}.job"], "/", environment)
    # A timed job reports before each run. The first also chooses markers, and runs twice.
    timeouts = [task.timeout or math.inf for task in job.tasks]
    timeout = 3 * max(timeouts) + _GRACE if job.timing else timeouts[0]
    with (
        host_share(Path(job.tasks[0].folder), bool(job.timing), cancelled),
        tempfile.TemporaryFile() as order,
        tempfile.TemporaryFile() as complaints,
    ):
        order.write(json.dumps(asdict(job)).encode())
        order.seek(0)
        with program.start(stdin=order, stdout=subprocess.PIPE, stderr=complaints) as process:
            problems, timed_out = _follow(process, timeout, report, cancelled)
        ending = (
            f"a run in its job took longer than the timeout of {max(timeouts):g} s"
            if timed_out
            else _crash(process, complaints)
        )
    return {task.name: problems.get(task.name, ending) for task in job.tasks}


def _follow(
    process: "subprocess.Popen[bytes]", timeout: float, report: Progress, cancelled: threading.Event
) -> tuple[Problems, bool]:
    assert process.stdout
    deadline, pending, asked_to_end = time.monotonic() + timeout, b"", False
    problems: Problems = {}
    while True:
        if time.monotonic() > deadline or (cancelled.is_set() and not asked_to_end):
            (process.kill if asked_to_end else process.terminate)()
            asked_to_end, deadline = True, time.monotonic() + _GRACE
        if not select.select([process.stdout], [], [], _GLANCE)[0]:
            if process.poll() is None:
                continue
            return problems, asked_to_end
        if not (more := os.read(process.stdout.fileno(), 1 << 16)):
            return problems, asked_to_end
        *lines, pending = (pending + more).split(b"\n")
        for message in (json.loads(line) for line in lines if line.startswith(b"{")):
            if "task" in message:
                problems[message["task"]] = message["problem"]
            else:
                report(message["status"])
                deadline = deadline if asked_to_end else time.monotonic() + timeout


def _crash(process: "subprocess.Popen[bytes]", complaints: IO[bytes]) -> str:
    complaints.seek(0)
    said = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"its job ended with status {process.returncode}" + f": {said[:200]}" * bool(said)
