"""Runs the workloads of a TOML file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, silent
from mica_phase.store.measurement import Measurement
from mica_phase.store.profile import Profile, open_profile
from mica_phase.system.architectures import X86_64
from mica_phase.timing.source_names import AUTO, CLOCKS, COUNTERS, MARKERS

from .plan import Plan, read_plan
from .pools import dask_pool, local_pool
from .stages import profile_all, time_all
from .task import Effort

_MOST_JOBS = 1024  # at once on this host; more is taken to be a mistake
_WAIT_SECONDS = 1.0  # for an uncrowded core, before each timed run
_TASKS_PER_TIMED_JOB = 4  # few enough to spread over hosts and to lose, and enough to spread each one's repeats


@dataclass(frozen=True, kw_only=True)
class WorkloadResult:
    """What became of one workload of a campaign.

    Attributes
    ----------
    name : str
        The workload's name.
    path : Path or None
        The file of its profile. None if it could not be profiled, or if the file there is out of date.
    reused : bool
        Whether an earlier call had done everything.
    machines : tuple of str
        The machines that have measured it.
    problem : str or None
        Why it failed. None if it did not.
    warnings : tuple of str
        Those of its profile and of its measurements.
    """

    name: str
    path: Path | None
    reused: bool
    machines: tuple[str, ...]
    problem: str | None
    warnings: tuple[str, ...]


def campaign(
    workloads: StrPath,
    *,
    output: StrPath | None = None,
    machine: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> list[WorkloadResult]:
    """Profiles and measures the workloads of a TOML file. What an earlier call has finished is not done again.

    Parameters
    ----------
    workloads : str or path
        The TOML file. docs/campaigns.md describes it.
    output : str or path, optional
        The folder for the profiles. By default, it is the one that the file names, or `profiles` beside the file.
    machine : str, optional
        The name under which measurements are stored. By default, it is the one in the file, or is made from the name
        of the CPU that does the timing.
    jobs : int, optional
        How many profiles are made at once on this host. By default, one for every four cores.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work. It cannot be given together with `jobs`.
    force : bool, default False
        Replace profiles that are out of date, and measurements with another source or number of repeats.
    progress : callable, optional
        It is called now and then with a line that says how far the campaign has got.

    Returns
    -------
    list of WorkloadResult
        One for each workload, in the file's order. A workload that fails stops no other, and has a `problem`.

    Raises
    ------
    MicaPhaseError
        If the file or an option is wrong, or the scheduler cannot be reached.
    """
    plan = read_plan(Path(workloads), None if output is None else Path(output))
    machine = _check_timing_options(plan, machine or plan.machine, on_cluster=bool(scheduler))
    if jobs is not None and (scheduler or not 1 <= jobs <= _MOST_JOBS):
        raise MicaPhaseError(
            f"--jobs is from 1 to {_MOST_JOBS}, and only for this host; with --scheduler, its workers decide"
        )

    problems = {}
    unprofiled = []
    measured_names = set()
    for task in plan.tasks:
        if profile := task.finished_profile():
            if _is_measured(profile, machine, plan, force):
                measured_names.add(task.name)
        elif task.path.exists() and not force:
            problems[task.name] = (
                f"{task.path} is not of this workload, or its program has changed; replace it with --force"
            )
        else:
            unprofiled.append(task)

    with dask_pool(scheduler) if scheduler else local_pool(jobs) as pool:
        problems |= profile_all(pool, unprofiled, progress)
        profiled = [task for task in plan.tasks if task.name not in problems]
        untimed = [task for task in profiled if task.measure and task.name not in measured_names]
        untimed = [task for task in untimed if open_profile(task.path).facts.isa == X86_64]  # no other runs here
        # Every workload gets just the repeats that the file asks for, however noisy they are.
        effort = Effort(uncrowded_runs=plan.repeats, most_passes=plan.repeats, seconds=0, wait_seconds=_WAIT_SECONDS)
        problems |= time_all(
            pool,
            untimed,
            machine=machine,
            source=plan.source,
            effort=effort,
            progress=progress,
            tasks_per_job=_TASKS_PER_TIMED_JOB,
        )

    worked_names = {task.name for task in unprofiled + untimed}
    profiles = {task.name: open_profile(task.path) for task in profiled}
    common_warnings = _mixed_cpu_warnings(profiles.values(), machine)
    return [
        _result(
            task.name,
            profiles.get(task.name),
            was_worked_on=task.name in worked_names,
            problem=problems.get(task.name),
            common_warnings=common_warnings,
        )
        for task in plan.tasks
    ]


def _check_timing_options(plan: Plan, machine: str | None, on_cluster: bool) -> str | None:
    """Refuses wrong options before any work is done. Returns the machine's name, or None to let each worker choose."""
    from mica_phase.timing.measuring import check_measure_options  # imported here, since it loads the native core

    if not on_cluster:
        return check_measure_options(machine, plan.repeats, plan.source).machine
    # Only a worker knows its CPU, and whether it has counters.
    check_measure_options(machine, plan.repeats, AUTO if plan.source == COUNTERS else plan.source)
    return machine


def _is_measured(profile: Profile, machine: str | None, plan: Plan, force: bool) -> bool:
    """Says whether a profile has a measurement that may stay. If `machine` is None, that of any machine will do."""
    for name, measurement in profile.measurements.items():
        if machine is not None and name != machine:
            continue
        if not force or _follows_plan(measurement, plan):
            return True
    return False


def _follows_plan(measurement: Measurement, plan: Plan) -> bool:
    source = MARKERS if measurement.source == CLOCKS else measurement.source
    return plan.source in (AUTO, source) and plan.repeats == measurement.repeats


def _mixed_cpu_warnings(profiles: Iterable[Profile], machine: str | None) -> list[str]:
    """Returns a warning if measurements under one machine's name come from several kinds of CPU."""
    if machine is None:
        return []
    measurements = [profile.measurements[machine] for profile in profiles if machine in profile.measurements]
    cpus = sorted({str(measurement.host.get("cpu")) for measurement in measurements})
    if len(cpus) <= 1:
        return []
    return [f"{machine} stands for several CPUs ({', '.join(cpus)}); use one kind of node"]


def _result(
    name: str, profile: Profile | None, *, was_worked_on: bool, problem: str | None, common_warnings: list[str]
) -> WorkloadResult:
    if profile is None:
        return WorkloadResult(name=name, path=None, reused=False, machines=(), problem=problem, warnings=())
    warnings = list(profile.warnings)
    for measurement in profile.measurements.values():
        warnings += measurement.warnings
    return WorkloadResult(
        name=name,
        path=profile.path,
        reused=not was_worked_on,
        machines=tuple(profile.measurements),
        problem=problem,
        warnings=(*warnings, *common_warnings),
    )
