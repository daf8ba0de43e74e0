"""Makes a model of this machine: profiles the training suite, times it, and trains."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, prefixed, silent
from mica_phase.capture.engines import BUILT_IN_ENGINE
from mica_phase.models.calibrated import dataset
from mica_phase.models.calibrated.base_machine import most_informative, with_base
from mica_phase.models.calibrated.catalogue import Machine
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kept_runs import KEPT_ANALYSES, kept_paths
from mica_phase.models.calibrated.loading import LEAST_PROGRAMS, load_measured
from mica_phase.models.calibrated.training import model_destination, train_measured
from mica_phase.models.scored.probes import run_probes
from mica_phase.schema.columns import columns_for
from mica_phase.schema.settings import ANALYSES
from mica_phase.store.profile import Profile
from mica_phase.store.run_facts import SuiteEntry
from mica_phase.suite import SET_ASIDE, WORKLOADS, Workload, suite_folder

from .campaigns.pools import local_pool
from .campaigns.stages import profile_all, time_all
from .campaigns.task import Effort, Task
from .plain_runs import PLAIN_RUNS, run_in_passes, scaled_to_best

# How hard the timing tries. The seconds are for making inputs and profiling too.
_USUAL = Effort(uncrowded_runs=4, most_passes=14, seconds=9 * 60, wait_seconds=0.5)
_QUICK = Effort(uncrowded_runs=2, most_passes=8, seconds=1.8 * 60, wait_seconds=0.3)
_FULL = Effort(uncrowded_runs=4, most_passes=14, seconds=20 * 60, wait_seconds=0.5)

_USUAL_PROGRAMS = 30  # real ones, each of another family
_NEVER_CHOSEN = {"phmmer"}  # it flushes denormal numbers, which Valgrind does not, so its profile gets a warning

# An error quotes at most so many of the reasons why workloads were skipped.
_MOST_REASONS = 3


def calibrate(
    machine: str | None = None,
    *,
    quick: bool = False,
    full: bool = False,
    source: str = "auto",
    engine: str = BUILT_IN_ENGINE,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Machine:
    """Makes a model of this machine from the training suite.

    It times the workloads that say most about a machine, and carries the other programs over from the measurements
    that ship. Keep the machine idle meanwhile. Work that an interrupted call finished is not done again.

    Parameters
    ----------
    machine : str, optional
        The name of the machine, and of its model. By default, it is made from the name of the CPU.
    quick : bool, default False
        Use a small part of the suite. That takes a few minutes, and gives a rougher model.
    full : bool, default False
        Profile the whole suite with all analyses, and test the model on families that are set aside.
    source : {"auto", "counters", "markers"}
        How the native runs are timed, as for `measure`.
    engine : str, default "valgrind"
        The engine that profiles the suite.
    output : str or path, optional
        The file of the model. By default, it goes among the user's models, where `predict` finds it by name.
    force : bool, default False
        Replace an existing model, and time every workload anew.
    progress : callable, optional
        It is called now and then with a line that says how far the work has got.

    Returns
    -------
    Machine
        The new model's entry in the catalogue. Its `warnings` say which workloads were skipped, and why.
    """
    # Imported only now, since it loads the native core, which not every installation has.
    from mica_phase.timing.measuring import check_measure_options

    machine, source = check_measure_options(machine, 1, source)
    destination = model_destination(machine, output, force)
    effort = _QUICK if quick else _FULL if full else _USUAL
    deadline = time.monotonic() + effort.seconds
    workloads = choose_workloads(quick=quick, full=full)
    absent = [workload for workload in workloads if not workload.available()]
    if absent and not quick and not full:  # the next best stand in for them
        workloads = [*_informative([workload for workload in WORKLOADS if workload.available()]), *absent]
    first_step = prefixed(progress, "step 1 of 3, ")
    second_step = prefixed(progress, "step 2 of 3, ")
    third_step = prefixed(progress, "step 3 of 3, ")

    analyses = ANALYSES if full else KEPT_ANALYSES
    tasks, problems = _make_tasks(workloads, engine, analyses, first_step)
    earlier_profiles = {task.name: _reusable_profile(task, analyses) for task in tasks}
    since = _oldest_reusable_time(destination, force)
    with local_pool() as pool:
        unprofiled = [task for task in tasks if not earlier_profiles[task.name]]
        problems |= profile_all(pool, unprofiled, first_step)

        profiled = [task for task in tasks if task.name not in problems]
        untimed = [task for task in profiled if not _is_measured(earlier_profiles[task.name], machine, source, since)]
        effort = replace(effort, seconds=deadline - time.monotonic())
        problems |= time_all(pool, untimed, machine=machine, source=source, effort=effort, progress=second_step)

    warnings = _skipped_workloads(workloads, problems)
    timed = [task for task in tasks if task.name not in problems]
    if len(timed) < LEAST_PROGRAMS:
        reasons = "; ".join(warnings[:_MOST_REASONS])
        raise MicaPhaseError(f"fewer than three programs of the suite could be measured: {reasons}")
    plain_runs = run_in_passes(timed, PLAIN_RUNS, second_step)
    second_step("timing a few of the published benchmarks")
    probes = run_probes()

    measured = scaled_to_best(load_measured([task.path for task in timed], machine), plain_runs)
    result = train_measured(with_base(measured), probes, output=output, force=force, progress=third_step)
    return replace(result, warnings=(*warnings, *result.warnings))


def choose_workloads(*, quick: bool, full: bool) -> list[Workload]:
    """Returns those that `calibrate` runs if they are installed."""
    if quick and full:
        raise MicaPhaseError("--quick and --full exclude each other; give one of them, or neither")
    if quick:
        return [workload for workload in WORKLOADS if workload.quick]
    return list(WORKLOADS) if full else _informative(WORKLOADS)


def _informative(workloads: Sequence[Workload]) -> list[Workload]:
    """Returns the kernels, and the real programs that say most about a machine."""
    kept = load_kept(next(iter(kept_paths().values()))).dataset.of_user_time  # all machines' have the same features
    candidates = {workload.name for workload in workloads if _role(workload) == dataset.REAL}
    chosen = most_informative(kept, candidates - _NEVER_CHOSEN, _USUAL_PROGRAMS)
    return [workload for workload in workloads if workload.name in chosen or _role(workload) == dataset.SYNTHETIC]


def _make_tasks(
    workloads: Sequence[Workload], engine: str, analyses: Sequence[str], progress: Progress
) -> tuple[list[Task], dict[str, str]]:
    """Returns the tasks of the installed workloads, and by name the problems of those whose inputs were not made."""
    tasks = []
    problems = {}
    for workload in workloads:
        if not workload.available():
            continue
        progress(f"making the input of {workload.name}")
        try:
            tasks.append(suite_task(workload, engine, analyses))
        except MicaPhaseError as error:
            problems[workload.name] = str(error)
    return tasks, problems


def suite_task(workload: Workload, engine: str, analyses: Sequence[str]) -> Task:
    """Returns how to profile and measure a workload of the suite, after making its inputs."""
    invocation = workload.prepare(suite_folder() / "inputs")
    entry = SuiteEntry(family=workload.family, role=_role(workload))
    return Task(
        name=workload.name,
        folder=str(suite_folder()),
        command=invocation.command,
        cwd=str(invocation.cwd),
        env=invocation.env,
        stdin=str(invocation.stdin) if invocation.stdin else None,
        suite=entry,
        options={"engine": engine, "analyses": ",".join(analyses), **invocation.options},
        prepare=invocation.reset,
    )


def _role(workload: Workload) -> str:
    """Returns how training is to use the workload."""
    if not workload.package:
        return dataset.SYNTHETIC
    if workload.family in SET_ASIDE:
        return dataset.SET_ASIDE
    return dataset.REAL


def _reusable_profile(task: Task, analyses: Sequence[str]) -> Profile | None:
    """One from a release that had fewer counts would take those from the whole model."""
    profile = task.finished_profile()
    if profile is None:
        return None
    wanted = columns_for(replace(profile.settings, analyses=tuple(analyses)))
    return profile if all(profile.counts.keys() >= set(column.counts) for column in wanted) else None


def _oldest_reusable_time(model: Path, force: bool) -> float:
    """Returns the Unix time from which a measurement is taken for the work of an interrupted call."""
    if model.exists():
        return model.stat().st_mtime  # the older ones made the model that is now to be replaced
    if force:
        return time.time()
    return 0.0


def _is_measured(profile: Profile | None, machine: str, source: str, since: float) -> bool:
    if not profile or machine not in profile.measurements:
        return False
    measurement = profile.measurements[machine]
    measured_at: float = measurement.details.get("time", 0)
    return measurement.source == source and measured_at >= since


def _skipped_workloads(workloads: Sequence[Workload], problems: dict[str, str]) -> list[str]:
    """Returns one warning for all the workloads that are not installed, and one for each that had a problem."""
    warnings = []
    absent = [workload for workload in workloads if not workload.available()]
    if absent:
        packages = sorted({package for workload in absent for package in workload.package.split()})
        warnings.append(
            f"skipped {len(absent)} of {len(workloads)} workloads that are absent; "
            f"get them with `apt install {' '.join(packages)}`"
        )
    for name, problem in problems.items():
        warnings.append(f"skipped {name}: {problem}")
    return warnings
