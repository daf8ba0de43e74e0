"""Makes a model of this machine: profiles the training suite, times it, and trains."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL
from typing import TYPE_CHECKING, Any

from ..errors import MicaPhaseError
from ..installation import home_folder
from ..progress import Progress, prefixed, silent
from ..scores.probes import run_probes
from ..settings import Settings
from ..store.assemble import digest
from ..store.atomic import StrPath
from ..store.block_vectors import read_files
from ..store.profile import Profile, add_run_facts, open_profile
from ..suite import SET_ASIDE, WORKLOADS, Invocation, Workload
from . import dataset
from .catalogue import Machine
from .training import model_destination, train_with_probes

if TYPE_CHECKING:
    from ..timing.measuring import Timing


@dataclass(frozen=True)
class _Effort:
    calm_runs: int  # wanted of each program
    most_passes: int
    seconds: float  # after which noisy runs are repeated no more
    patience: float  # seconds to wait for a calm core, before each run


# The repeats of one program are spread over passes, since noise comes in spells of seconds.
_FULL, _QUICK = _Effort(4, 14, 18.5 * 60, 0.5), _Effort(2, 8, 2.6 * 60, 0.3)
_ACCEPTABLE_NOISE = 0.03


def suite_folder() -> Path:
    """Profiles do not depend on the machine, so all machine names share them."""
    return home_folder() / "suite"


@dataclass
class _Job:
    workload: Workload
    invocation: Invocation
    profile: Profile
    timing: "Timing | None" = None


def calibrate(
    machine: str | None = None,
    *,
    quick: bool = False,
    source: str = "auto",
    engine: str = "valgrind",
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Machine:
    """Work that an interrupted call finished is not done again. `force` replaces a model, and times everything anew."""
    from ..timing.measuring import check_measure_options

    machine, source = check_measure_options(machine, 1, source)
    destination = model_destination(machine, output, force)
    effort = _QUICK if quick else _FULL
    deadline = time.monotonic() + effort.seconds
    chosen = [workload for workload in WORKLOADS if workload.quick or not quick]
    problems = _missing_programs(chosen)
    jobs: list[_Job] = []
    for workload, report in _counted(
        [w for w in chosen if w.available()], "step 1 of 3, profiling", progress, lambda w: w.name
    ):
        with _noting_failure(workload, problems):
            jobs.append(_profile(workload, engine, report))

    # Measurements that are older than the model that they made are not those of an interrupted call.
    since = destination.stat().st_mtime if destination.exists() else 0
    pending = [job for job in jobs if not _is_measured(job.profile, machine, source, since)]
    failed = _time_all(pending, machine, source, effort, deadline, problems, progress)
    paths = [job.profile.path for job in jobs if job.workload not in failed]
    if len(paths) < dataset.LEAST_PROGRAMS:
        raise MicaPhaseError(f"fewer than three programs of the suite could be measured: {'; '.join(problems[:3])}")
    progress("step 2 of 3, timing a few of the published benchmarks")
    report = prefixed(progress, "step 3 of 3, ")
    result = train_with_probes(paths, machine, run_probes(), output=output, force=force, progress=report)
    return replace(result, warnings=(*problems, *result.warnings))


def _missing_programs(workloads: Sequence[Workload]) -> list[str]:
    absent = [workload for workload in workloads if not workload.available()]
    packages = sorted({package for workload in absent for package in workload.package.split()})
    if not absent:
        return []
    return [
        f"skipped {len(absent)} of {len(workloads)} workloads that are absent; "
        f"get them with `apt install {' '.join(packages)}`"
    ]


@contextmanager
def _noting_failure(workload: Workload, problems: list[str]) -> Iterator[None]:
    try:
        yield
    except MicaPhaseError as error:
        problems.append(f"skipped {workload.name}: {error}")


def _counted(
    items: Sequence[Any], step: str, progress: Progress, name: Callable[[Any], str]
) -> Iterator[tuple[Any, Progress]]:
    """Yields each item with a reporter that shows the time left. Items that were done before take no time."""
    durations: list[float] = []
    for number, item in enumerate(items):
        left = round(sum(durations) / max(len(durations), 1) * (len(items) - number))
        estimate = f", about {left // 60}:{left % 60:02} left in this step" if len(durations) > 1 else ""
        status = f"{step}: {name(item)} ({number + 1} of {len(items)}){estimate}"
        progress(status)
        started = time.monotonic()
        yield item, lambda _, status=status: progress(status)  # type: ignore[misc]
        if (duration := time.monotonic() - started) > 0.3 or "timing" in step:
            durations.append(duration)


def _profile(workload: Workload, engine: str, progress: Progress) -> _Job:
    from ..capture.run import profile

    invocation = workload.prepare(suite_folder() / "inputs")
    path = suite_folder() / f"{workload.name}.h5"
    if not (result := _reusable_profile(path, invocation, engine)):
        with ExitStack() as files:
            result = profile(
                invocation.command,
                path,
                engine=engine,
                force=True,
                cwd=invocation.cwd,
                env=invocation.env,
                stdin=files.enter_context(invocation.stdin.open("rb")) if invocation.stdin else DEVNULL,
                stdout=files.enter_context(open("/dev/zero", "wb")),  # as in timed runs
                stderr=DEVNULL,
                progress=progress,
            )
        if result.exit_status or not result.complete:
            raise MicaPhaseError("; ".join(result.warnings) or f"it exited with status {result.exit_status}")
        role = (
            dataset.SYNTHETIC
            if not workload.package
            else dataset.SET_ASIDE
            if workload.family in SET_ASIDE
            else dataset.REAL
        )
        add_run_facts(path, {"suite": {"family": workload.family, "role": role}})
    return _Job(workload, invocation, open_profile(path))


def _reusable_profile(path: Path, invocation: Invocation, engine: str) -> Profile | None:
    """One that is finished, and whose program has not been upgraded since."""
    try:
        old, files = open_profile(path), read_files(path)
    except MicaPhaseError:
        return None
    same = (old.run["command"], old.run["engine"], old.settings) == (invocation.command, engine, Settings())
    unchanged = all(digest(file) == sha256 for file, sha256 in zip(files["path"], files["sha256"], strict=True))
    return old if same and unchanged and "suite" in old.run else None


def _is_measured(profile: Profile, machine: str, source: str, since: float) -> bool:
    measurement = profile.measurements.get(machine)
    return measurement is not None and measurement.source == source and measurement.details.get("time", 0) >= since


def _time_all(
    jobs: list[_Job],
    machine: str,
    source: str,
    effort: _Effort,
    deadline: float,
    problems: list[str],
    progress: Progress,
) -> list[Workload]:
    """Returns the workloads that failed. Noisy ones get more passes; each is stored as soon as it is steady."""
    from ..program import find_program
    from ..timing.core_state import wait_for_calm
    from ..timing.labels import calmest
    from ..timing.measuring import Timing

    failed = []
    crowdings: list[float] = []
    calm = 2.0
    for number in range(1, effort.most_passes + 1):
        step = (
            f"timing pass {number} of {effort.calm_runs}" if number <= effort.calm_runs else "timing noisy runs again"
        )
        unfinished = []
        for job, _ in _counted(jobs, f"step 2 of 3, {step}", progress, lambda job: job.workload.name):
            failed.append(job.workload)
            with _noting_failure(job.workload, problems):
                program = find_program(job.invocation.command, job.invocation.cwd, job.invocation.env)
                job.timing = job.timing or Timing(job.profile, program, source, None, DEVNULL, silent)
                wait_for_calm(calm, effort.patience)
                job.timing.repeat("")
                crowdings.append(job.timing.runs[-1].totals.crowding)
                calm = sorted(crowdings)[len(crowdings) // 20]
                enough = len(calmest(job.timing.runs, calm)) >= effort.calm_runs
                out_of_time = number >= effort.calm_runs and time.monotonic() > deadline
                if (
                    out_of_time
                    or number == effort.most_passes
                    or (enough and (job.timing.result(machine).noise or 0) <= _ACCEPTABLE_NOISE)
                ):
                    job.timing.store(machine)
                    job.timing = None
                else:
                    unfinished.append(job)
                failed.pop()
        jobs = unfinished
    return failed
