"""Profiles a program.

The engine is started before NumPy and h5py are loaded, so that it gets going on another core meanwhile. Hence nothing
that this module imports at its top may load them: see `Recording.load_next_library`.
"""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

import mica_phase
from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.frames import TableSource
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, silent
from mica_phase.base.units import parse_count
from mica_phase.isa.x86_64.groups import check_groups
from mica_phase.schema.analyses import REGISTRY
from mica_phase.schema.options import parse_settings
from mica_phase.schema.settings import DEFAULT_INTERVAL, DEFAULT_WINDOWS
from mica_phase.store.run_facts import InputFile, RunFacts, ServerFacts
from mica_phase.system.architectures import X86_64
from mica_phase.system.elf import has_section
from mica_phase.system.host import check_process_ids, cpu_flags, reserve_standard_descriptors
from mica_phase.system.native import core
from mica_phase.system.program import Command, Program, Redirection, describe_input_file, find_program

from .engine_choice import choose_engine
from .engines import AUTO_ENGINE
from .engines.record import Engine
from .inputs import FileRead, Surroundings
from .native_pipeline import Coverage
from .paused_run import PausedRun
from .program_run import ProgramRun, StandardStreams
from .recording import Recording
from .serving.options import Load, parse_load

# A program with region marks has a section of this name: see pintool/include/mica_phase.h.
_REGION_SECTION = ".mica_phase_regions"


def profile(
    command: Command,
    output: StrPath,
    *,
    interval: int | str = DEFAULT_INTERVAL,
    engine: str = AUTO_ENGINE,
    sysroot: StrPath | None = None,
    analyses: str | Iterable[str] | None = None,
    definitions: str = "default",
    skip: int | str = 0,
    limit: int | str | None = None,
    stop: bool = False,
    regions: bool | None = None,
    sample: bool = False,
    ready: str | None = None,
    load: str | None = None,
    units: int | str | None = None,
    ready_timeout: float | None = None,
    paused: bool = False,
    block_size: int = 64,
    page_size: int = 4096,
    ilp_windows: str | Iterable[int] = DEFAULT_WINDOWS,
    groups: TableSource | None = None,
    append_pid: bool = False,
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Redirection = None,
    stdout: Redirection = None,
    stderr: Redirection = None,
    progress: Progress = silent,
) -> "mica_phase.Profile":
    """Runs a program once, and writes its profile.

    Every instruction in user mode is counted, in all threads and child processes. A count of instructions may be
    given as text with a suffix, such as "10M".

    Parameters
    ----------
    command : sequence of str or path
        The program and its arguments. No shell is involved.
    output : str or path
        The profile to write.
    interval : int or str, default 10 million
        The instructions in each row, or "full" for one row for each thread.
    engine : str, default "auto"
        The engine that runs the program: "valgrind", "dynamorio", "qemu" or "pin". By default it is QEMU for an
        AArch64 or RISC-V program. For others it is DynamoRIO, if that is installed and passes the self-test, and
        otherwise Valgrind. `doctor` says which ones work on this machine.
    sysroot : str or path, optional
        The folder that holds an emulated program's loader and libraries, as / does natively. By default it is the one
        that the program lies in, or else that of the cross toolchain.
    analyses : str or iterable of str, optional
        Names of analyses or of characteristics, "key" for the key characteristics, or "predict" for just what the
        shipped models need. By default, all analyses run.
    definitions : {"default", "mica"}
        With "mica", the characteristics follow MICA 1.0's arithmetic.
    skip : int or str, default 0
        The instructions to leave out at the start, counted over all threads.
    limit : int or str, optional
        The most instructions to analyse after those. Past the limit, the program runs on unanalysed.
    stop : bool, default False
        End the program at the limit.
    regions : bool, optional
        Whether to analyse only the code between the marks of mica_phase.h. By default, marks are obeyed if the main
        executable has any.
    sample : bool, default False
        Analyse a few intervals of each phase, and estimate the others from them.
    ready : str, optional
        For a server, a shell command that is tried until it succeeds. Only then does `load` start.
    load : str, optional
        A shell command that puts the program, a server, under load. Only what the server does meanwhile is analysed,
        and it is ended afterwards. The command itself is not profiled.
    units : int or str, optional
        The work in `load`, such as its requests. Results are then also given per unit.
    ready_timeout : float, default 60
        The seconds for which `ready` is tried.
    paused : bool, default False
        Analyse nothing until this process gets SIGUSR1, and from then until SIGUSR2, any number of times.
    block_size : int, default 64
        The size of a cache block in bytes, a power of two.
    page_size : int, default 4096
        The size of a page in bytes, a power of two.
    ilp_windows : str or iterable of int, default (32, 64, 128, 256)
        The sizes of the instruction windows in which parallelism is measured.
    groups : str, path or DataFrame, optional
        A file of instruction groups to count, in MICA's format, or "mica" for MICA's default groups.
    append_pid : bool, default False
        Make an export to MICA's files put process ids in their names.
    force : bool, default False
        Replace `output` if it exists.
    cwd : str or path, optional
        The program's working folder. By default, it is ours.
    env : mapping of str to str, optional
        The program's whole environment. By default, it is ours.
    stdin, stdout, stderr : file or int, optional
        The program's standard streams, as in `subprocess` but without PIPE. By default, they are ours.
    progress : callable, optional
        It is called now and then with a line that says how far the run has got.

    Returns
    -------
    Profile
        The new profile. A program that fails is no error: see `exit_status`, `complete`, `untrusted` and `warnings`.

    Raises
    ------
    MicaPhaseError
        If an option is wrong, the program cannot be started, or the engine, a server or its load fails.
    """
    settings = parse_settings(
        interval=interval,
        analyses=analyses,
        definitions=definitions,
        block_size=block_size,
        page_size=page_size,
        ilp_windows=ilp_windows,
    )
    if groups is not None and any(REGISTRY[name].takes_groups for name in settings.analyses):
        from .group_files import read_groups

        settings = replace(settings, groups=read_groups(groups))
        check_groups(settings.groups)
    skip_count = parse_count(skip, "--skip")
    limit_count = None if limit is None else parse_count(limit, "--limit")
    if subprocess.PIPE in (stdin, stdout, stderr):
        raise MicaPhaseError("nothing would serve a subprocess.PIPE while the program runs; give an open file instead")
    if stop and limit_count is None:
        raise MicaPhaseError("--stop ends the program at the limit, so it needs --limit too")
    server_load = parse_load(ready, load, units, ready_timeout)
    if server_load and paused:
        raise MicaPhaseError("--load starts and stops the analysis by itself; leave out --paused")
    if units is not None and (skip_count or limit_count is not None):
        raise MicaPhaseError(
            "--units is the work of the whole load, of which --skip and --limit leave out a part; leave "
            "them out, and warm the server up in --ready"
        )

    reserve_standard_descriptors()
    check_process_ids()
    program = replace(find_program(command, cwd, env), sysroot=os.fspath(sysroot) if sysroot else None)
    if settings.groups and program.isa != X86_64:
        raise MicaPhaseError(f"--groups names x86-64 instructions, but the program is for {program.isa}; leave it out")
    chosen_engine = choose_engine(engine, program, profile, progress)
    installation = chosen_engine.find()
    _refuse_to_overwrite(program, output)
    if regions is None:
        regions = has_section(program.executable, _REGION_SECTION)
    coverage = Coverage(skip=skip_count, limit=limit_count, regions=regions, sample=sample)
    facts = _starting_facts(program, chosen_engine, stdin, append_pid)
    if server_load:
        facts = msgspec.structs.replace(
            facts, server=ServerFacts(ready=ready, load=server_load.command, units=server_load.units)
        )
    if paused:
        facts = msgspec.structs.replace(facts, paused=True)
    surroundings = Surroundings(stdin, has_load=bool(server_load))

    with (
        closing(Recording(Path(output), settings, facts, coverage, force=force)) as recording,
        closing(recording.open_stream()) as reader,
        closing(_make_run(reader, recording, server_load, paused)) as run,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        log_path = f"/proc/{os.getpid()}/fd/{log.fileno()}"  # it has no name, so that nothing is ever left behind
        wrapper = installation.wrapper(program, reader.path, log_path)
        run.start(program, wrapper, StandardStreams(stdin=stdin, stdout=stdout, stderr=stderr))
        try:
            run.supervise(stop, progress)
        except (RuntimeError, ValueError, MemoryError) as error:  # as the native core's exceptions arrive
            cause = "out of memory" if isinstance(error, MemoryError) else reason(error)
            raise MicaPhaseError(f"the analysis failed: {cause}; the rows finished so far are kept") from error

        if run.interrupted_by and not recording.pipeline.executed:  # while the engine started, which is not its failure
            recording.discard()
            signal.raise_signal(run.interrupted_by)
        outcome = run.judge(chosen_engine, log.read())
        if recording.pipeline.saw_region_mark and not regions:
            outcome.warn("the program has region marks, which were ignored; --regions obeys them", complete=True)
        unrepeatable_input = surroundings.unrepeatable_input(FileRead(*fields) for fields in reader.inputs())
        result = recording.finish(
            msgspec.structs.replace(run.final_facts(outcome), unrepeatable_input=unrepeatable_input), reader.pids()
        )
        wait_events = reader.wait_events()

    if run.interrupted_by:
        signal.raise_signal(run.interrupted_by)  # held back until the profile was safe
    if outcome.failure:
        raise MicaPhaseError(f"{outcome.failure}; the rows so far are in {output}")
    # A server's threads are as busy as its load makes them, and under an engine that is far busier than natively.
    if result.threads > 1 and result.complete and not server_load:
        from .parallelism import add_parallelism

        return add_parallelism(result, wait_events, Path(program.executable))
    return result


def _make_run(reader: core.StreamReader, recording: Recording, load: Load | None, paused: bool) -> ProgramRun:
    if load:
        from .served_run import ServedRun

        return ServedRun(reader, recording, load)
    if paused:
        return PausedRun(reader, recording)
    return ProgramRun(reader, recording)


def _refuse_to_overwrite(program: Program, output: StrPath) -> None:
    named_file = Path(program.folder, program.path)  # for a script, this is not the executable
    if os.path.realpath(output) in (os.path.realpath(named_file), os.path.realpath(program.executable)):
        raise MicaPhaseError(f"{output} is the program itself; choose another output name")


def _starting_facts(program: Program, engine: Engine, stdin: Redirection, append_pid: bool) -> RunFacts:
    input_file = describe_input_file(stdin)
    return RunFacts(
        command=program.arguments,
        folder=program.folder,
        engine=engine.name,
        isa=program.isa,
        emulated_cpu=engine.emulated_cpu(program) if engine.emulated_cpu else msgspec.UNSET,
        hidden_features=sorted(engine.hidden_features & cpu_flags()),
        input_file=InputFile(**input_file) if input_file else None,
        append_pid=bool(append_pid),
        complete=False,
        warnings=[],
        untrusted=[],
    )
