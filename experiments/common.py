"""What the experiments share: inputs, timing, and Markdown tables."""

import ctypes
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import mica_phase
from mica_phase.base.progress import silent
from mica_phase.models.calibrated.dataset import SYNTHETIC
from mica_phase.models.calibrated.loading import role_of
from mica_phase.suite import WORKLOADS, Invocation, suite_folder
from mica_phase.workflows.campaigns.pools import local_pool
from mica_phase.workflows.campaigns.stages import time_all
from mica_phase.workflows.campaigns.task import Effort, Task

KEPT_FOLDER = Path(__file__).parents[1] / "models" / "data"
VARIANTS_FOLDER = Path(__file__).parent / "data"  # measurements that do not ship


class Cost(NamedTuple):
    wall: float
    cpu: float


def invocation(name: str, folder: Path) -> Invocation:
    return next(workload for workload in WORKLOADS if workload.name == name).prepare(folder)


def real_suite_profiles() -> list[mica_phase.Profile]:
    """Those that `mica-phase calibrate --full` made, without the generated kernels."""
    profiles = map(mica_phase.open_profile, sorted(suite_folder().glob("*.h5")))
    return [profile for profile in profiles if role_of(profile) != SYNTHETIC]


def disable_store_bypass() -> None:
    """Turns the mitigation SSBD on, for this process and its children."""
    set_speculation_control, store_bypass, disable = 53, 0, 4
    if ctypes.CDLL(None).prctl(set_speculation_control, *map(ctypes.c_ulong, (store_bypass, disable, 0, 0))):
        raise SystemExit("this kernel does not let a process disable speculative store bypass")


def valgrind(tool: str, *options: str) -> list[str]:
    """Debian's `valgrind` is a script that changes the program's environment."""
    return [shutil.which("valgrind.bin") or shutil.which("valgrind") or "valgrind", f"--tool={tool}", *options]


def cachegrind() -> list[str]:
    return valgrind("cachegrind", "--cache-sim=yes", "--branch-sim=yes", f"--cachegrind-out-file={os.devnull}")


def _streams(run: Invocation, files: ExitStack) -> dict[str, Any]:
    stdin = files.enter_context(open(run.stdin or os.devnull, "rb"))  # noqa: SIM115
    stdout = files.enter_context(open("/dev/zero", "wb"))  # noqa: SIM115
    return {"stdin": stdin, "stdout": stdout, "stderr": subprocess.DEVNULL, "cwd": run.cwd, "env": run.env}


def profile(run: Invocation, output: Path, **options: Any) -> mica_phase.Profile:
    with ExitStack() as files:
        return mica_phase.profile(run.command, output, force=True, **_streams(run, files), **options)


def measure(run: Invocation, path: Path, **options: Any) -> mica_phase.Measurement:
    return mica_phase.measure(
        path, run.command, cwd=run.cwd, env=run.env, stdin=subprocess.DEVNULL, force=True, **options
    )


def measure_in_passes(runs: Mapping[Path, Invocation], machine: str) -> None:
    """As `calibrate` does: those without a measurement are repeated until four runs had the core to themselves."""
    tasks = [
        Task(name=path.stem, folder=str(path.parent), command=run.command, cwd=str(run.cwd), env=run.env)
        for path, run in runs.items()
        if machine not in mica_phase.open_profile(path).measurements
    ]
    with local_pool() as pool:
        effort = Effort(uncrowded_runs=4, most_passes=20, seconds=1200, wait_seconds=0.5)
        if problems := time_all(pool, tasks, machine=machine, source="auto", effort=effort, progress=silent):
            raise SystemExit(str(problems))


def usage_of(run: Invocation, wrapper: Sequence[str] = ()) -> resource.struct_rusage:
    with ExitStack() as files:
        process = subprocess.Popen([*wrapper, *run.command], **_streams(run, files))
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{process.args!r} exited with status {process.returncode}")
    return usage


def cost_of(run: Invocation, wrapper: Sequence[str] = ()) -> Cost:
    started = time.monotonic()
    usage = usage_of(run, wrapper)
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime)


def cost_and_megabytes(run: Invocation, wrapper: Sequence[str] = ()) -> tuple[Cost, float]:
    """The peak of the largest process. It needs GNU time: a direct child would inherit this process's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        return cost_of(run, ["/usr/bin/time", "-f", "%M", "-o", report.name, *wrapper]), int(report.read()) / 1024


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
