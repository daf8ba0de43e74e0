"""Measures a profiled program's IPC, interval by interval, on this machine."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, prefixed, silent
from mica_phase.capture.serving.options import Load, parse_load
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.store.measurement import CROWDED, Measurement, check_machine_name, store_measurement
from mica_phase.store.profile import Profile, open_to_measure
from mica_phase.system.host import default_machine_name, timing_cores
from mica_phase.system.program import Command, Program, Redirection, find_program

from .core_state import CROWDING_TOLERANCE, wait_until_uncrowded
from .counters import CounterSource, why_no_counters
from .labels import combine
from .layout import find_layout
from .markers import MarkerSource
from .native_run import Probe, RunTotals, run_natively
from .preparation import run_preparation
from .repeatability import (
    check_arguments,
    check_instruction_set,
    check_layout,
    check_profiled_run,
    check_program,
    input_to_replay,
)
from .server_timing import ServerTiming
from .source_names import AUTO, COUNTERS, MARKERS, SOURCES
from .sources import DisturbedRunError, Source, TimedRun
from .threads.counters import ThreadCounterSource
from .threads.counting import ThreadsUnavailableError
from .threads.markers import ThreadMarkerSource
from .watching import RunWatch

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

# Before each run there is a wait, in seconds, for a crowded core to become free.
_LONGEST_WAIT = 3
_WAIT_PER_RUN_SECOND = 20  # so that a run that is over at once waits less
_UNANNOUNCED_WAIT = 1

_MOST_ATTEMPTS = 5  # at one run; what disturbs so many in a row will disturb them all


def measure(
    profile: StrPath | Profile,
    command: Command,
    *,
    machine: str | None = None,
    repeats: int = 3,
    source: str = AUTO,
    prepare: str | None = None,
    ready: str | None = None,
    load: str | None = None,
    units: int | str | None = None,
    ready_timeout: float | None = None,
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Redirection = None,
    progress: Progress = silent,
) -> Measurement:
    """Runs a profiled program natively, and adds the timing of each interval to the profile's file.

    The program's output is discarded. What a run waits for, and why one is repeated, is logged at once to the logger
    `mica_phase`.

    Parameters
    ----------
    profile : str, path or Profile
        The profile of a run of `command`. A `Profile` object is not changed; open its file again to see the result.
    command : sequence of str or path
        The program and its arguments. No shell is involved, and the command that a profile stores is never run.
    machine : str, optional
        The name under which the measurement is stored. By default, it is made from the name of the CPU.
    repeats : int, default 3
        The number of timed runs. Markers take one untimed run besides, or two for a program with threads.
    source : {"auto", "counters", "markers"}
        Where IPC comes from: hardware counters, or stops of the program at which its CPU clock is read. "auto" uses
        counters if they work.
    prepare : str, optional
        A shell command to run before each native run.
    ready, load : str, optional
        For a server, the shell commands that `profile` was given. Those that a profile stores are never run. Each run
        starts the server, and times it only during the load. Its intervals get no labels.
    units : int or str, optional
        The work in `load`. By default, it is as in the profile. If both have it, `load` may be of another size, and
        `seconds` is scaled to the profile's.
    ready_timeout : float, default 60
        The seconds for which `ready` is tried.
    force : bool, default False
        Replace an earlier measurement of the same name.
    cwd : str or path, optional
        The program's working folder. By default, it is ours.
    env : mapping of str to str, optional
        The program's whole environment. By default, it is ours.
    stdin : file or int, optional
        The standard input of every run, by default ours. If it is not a regular file, the runs get the file that the
        profiled run read, if any.
    progress : callable, optional
        It is called now and then with a line that says how far the runs have got.

    Returns
    -------
    Measurement
        The timing, as it was stored.

    Raises
    ------
    MicaPhaseError
        If an option is wrong, the profiled run cannot be repeated on this machine, or a native run differs from it.
    """
    options = check_measure_options(machine, repeats, source)
    server_load = parse_load(ready, load, units, ready_timeout)
    profile = open_to_measure(profile, options.machine, force)
    check_instruction_set(profile)  # before the program is examined, which would be refused with the wrong remedy
    program = find_program(command, cwd, env)
    timing = start_timing(
        profile, program, server_load, source=options.source, prepare=prepare, stdin=stdin, progress=progress
    )
    for number in range(1, repeats + 1):
        _wait_for_core(min(_LONGEST_WAIT, _WAIT_PER_RUN_SECOND * timing.last_seconds))
        timing.repeat(f"timed run {number} of {repeats}")
    return timing.store(options.machine)


class MeasureOptions(NamedTuple):
    """The options whose defaults depend on this machine."""

    machine: str
    source: str  # COUNTERS or MARKERS


def check_measure_options(machine: str | None, repeats: int, source: str) -> MeasureOptions:
    """Refuses wrong options of `measure`, and returns the machine's name and the source to use."""
    if repeats < 1:
        raise MicaPhaseError(f"--repeats must be at least 1, not {repeats}")
    source = _choose_source(source)
    if machine is None:
        machine = default_machine_name()
    return MeasureOptions(check_machine_name(machine), source)


class Timing:
    """The timed runs of one program so far.

    Attributes
    ----------
    runs : list of TimedRun
        One for each call of `repeat`.
    last_seconds : float
        The CPU time of the latest native run, timed or not.
    """

    def __init__(
        self,
        profile: Profile,
        program: Program,
        *,
        source: str,
        prepare: str | None,
        stdin: Redirection,
        progress: Progress,
        timeout: float | None = None,
    ) -> None:
        """With markers, this does the untimed run. `timeout` is in seconds, for each run and each preparation."""
        self.runs: list[TimedRun] = []
        self.last_seconds = 0.0
        self._profile = profile
        self._program = program
        self._prepare = prepare
        self._progress = progress
        self._timeout = timeout
        self._executed = profile.facts.executed or profile.instructions

        check_instruction_set(profile)
        check_profiled_run(profile)
        self._input = input_to_replay(profile, stdin)
        vectors = BlockVectors(profile.path)
        self._layout = find_layout(profile, vectors)
        check_program(profile, program, vectors)
        check_layout(profile, self._layout)
        self._source = self._make_source(source, vectors)

    def repeat(self, purpose: str) -> None:
        """Times one more run. `purpose` goes into the status line."""
        run = _until_undisturbed(lambda: self._source.time(self._run, purpose))
        self.runs.append(run)

    def result(self, machine: str) -> Measurement:
        """Returns the measurement that the runs so far give."""
        return combine(self._profile, self.runs, layout=self._layout, source=self._source, machine=machine)

    def store(self, machine: str) -> Measurement:
        """Adds the result to the profile's file, and returns it. It is an error if nothing could be timed."""
        measurement = self.result(machine)
        if (measurement.segment < 0).all() and measurement.seconds is None:
            path_differs = len(self._source.differing_rows) > 0  # then the first warning says so
            cause = measurement.warnings[0] if path_differs else "no marker lies near its edges"
            raise MicaPhaseError(
                f"no interval could be timed with confidence: {cause}; profile a longer stretch, or the whole run"
            )
        store_measurement(self._profile.path, measurement, self._source.marker_table())
        return measurement

    def _make_source(self, name: str, vectors: BlockVectors) -> Source:
        hidden_features = self._profile.facts.hidden_features or []
        executable = self._program.executable
        if name == COUNTERS and self._layout.busy_threads:
            return ThreadCounterSource(
                vectors, self._layout, executable=executable, executed=self._executed, hidden_features=hidden_features
            )
        if name == COUNTERS:
            interval = self._profile.settings.interval
            return CounterSource(
                self._layout, interval=interval, executed=self._executed, hidden_features=hidden_features
            )

        def make_marker_source() -> Source:
            kind = ThreadMarkerSource if self._layout.busy_threads else MarkerSource
            return kind(vectors, self._layout, executable=executable, hidden_features=hidden_features, run=self._run)

        check_arguments(self._profile, self._program)
        try:
            return _until_undisturbed(make_marker_source)
        except ThreadsUnavailableError as error:
            _log.warning(str(error))
        self._layout = replace(self._layout, busy_threads=())
        return _until_undisturbed(make_marker_source)

    def _run(self, probe: Probe, purpose: str) -> RunTotals:
        """The `Runner` that the source is given: prepares one native run, does it, and checks how it ended."""
        program = self._program
        progress = prefixed(self._progress, f"measuring: {purpose}")
        progress("")
        if self._prepare:
            run_preparation(self._prepare, program.folder, program.environment, progress, timeout=self._timeout)
        parallel = min(self._profile.threads, len(timing_cores()))
        watch = RunWatch(progress, instructions=self._executed, parallel=parallel, timeout=self._timeout)
        try:
            with self._input.open() as stdin:
                totals = run_natively(program, self._layout.target, probe, stdin=stdin, check=watch.check)
        except OSError as error:
            raise MicaPhaseError(f"cannot time the program: {reason(error)}; see `mica-phase doctor`") from error
        if totals.suspended:  # it went on with cold caches, and perhaps with a system call cut short
            raise DisturbedRunError("the native run was suspended", "let a run finish without Ctrl-Z or SIGSTOP")
        if totals.exit_status != self._profile.exit_status:
            raise MicaPhaseError(
                f"the native run exited with status {totals.exit_status}, but the profiled run with "
                f"{self._profile.exit_status}; if a run leaves files in the next one's way, "
                "clear them with --prepare CMD"
            )
        self.last_seconds = totals.seconds
        return totals


def start_timing(profile: Profile, program: Program, load: Load | None, **options: Any) -> Timing | ServerTiming:
    """Returns the kind of timing that the profile needs. `options` are the keyword arguments of `Timing`."""
    if load or profile.facts.server:
        return ServerTiming(profile, program, load, **options)
    return Timing(profile, program, **options)


def _choose_source(wanted: str) -> str:
    if wanted not in SOURCES:
        raise MicaPhaseError(f"there is no source named {wanted!r}; choose from {', '.join(SOURCES)}")
    if wanted == MARKERS:
        return MARKERS
    obstacle = why_no_counters()
    if obstacle is None:
        return COUNTERS
    if wanted == COUNTERS:
        raise MicaPhaseError(obstacle)
    return MARKERS


def _wait_for_core(seconds: float) -> None:
    """Waits at most `seconds` for the timing core's crowding to fall below the level that gets a warning."""
    crowding = CROWDED / CROWDING_TOLERANCE
    if wait_until_uncrowded(crowding, min(seconds, _UNANNOUNCED_WAIT)):
        return
    remaining = seconds - _UNANNOUNCED_WAIT
    if remaining > 0:
        _log.info(f"another hardware thread is using the core; waiting up to {remaining:.1f} s more for that to pass")
        wait_until_uncrowded(crowding, remaining)


def _until_undisturbed(attempt: Callable[[], _Result]) -> _Result:
    """Returns the result of the first attempt whose native run is not disturbed."""
    for _ in range(_MOST_ATTEMPTS - 1):
        try:
            return attempt()
        except DisturbedRunError as error:
            _log.warning(f"{error.cause}, so that run is discarded and repeated")
    try:
        return attempt()
    except DisturbedRunError as error:
        raise MicaPhaseError(f"{error.cause}, and {_MOST_ATTEMPTS} runs in a row were lost; {error.remedy}") from error
