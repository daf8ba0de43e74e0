"""Chooses the engine when the user names none.

That is QEMU for a foreign program. Otherwise it is DynamoRIO if that is installed and works here, or else Valgrind.
"""

import hashlib
import logging
import platform
from contextlib import suppress
from pathlib import Path

from mica_phase.base.errors import MicaPhaseError, ProgramNotRunnableError
from mica_phase.base.progress import Progress
from mica_phase.system.architectures import X86_64
from mica_phase.system.host import cpu_flags
from mica_phase.system.program import Program

from .engines import AUTO_ENGINE, BUILT_IN_ENGINE, EMULATOR, dynamorio, engine_named
from .engines.record import Engine
from .self_test import Profiler, run_self_test


def choose_engine(name: str, program: Program, profiler: Profiler, progress: Progress) -> Engine:
    """Returns the engine that `name` stands for. `profiler` runs the self-test, if one is needed."""
    is_foreign = program.isa != X86_64
    if name == AUTO_ENGINE and not is_foreign and not program.sysroot:
        return _native_engine(profiler, progress)
    engine = engine_named(EMULATOR if name == AUTO_ENGINE else name)
    if program.isa not in engine.instruction_sets:
        raise ProgramNotRunnableError(
            f"{program.arguments[0]} is built for {program.isa}, which the engine {name} cannot run; "
            f"use --engine {EMULATOR}"
        )
    if program.sysroot and not engine.emulated_cpu:
        raise MicaPhaseError(f"--sysroot is for emulated programs; leave it out, or use --engine {EMULATOR}")
    return engine


def _native_engine(profiler: Profiler, progress: Progress) -> Engine:
    if not dynamorio.named_release():
        return engine_named(BUILT_IN_ENGINE)
    try:
        _check_dynamorio(profiler, progress)
    except MicaPhaseError as error:
        logging.getLogger("mica_phase").warning("using Valgrind, as DynamoRIO does not work here: %s", error)
        return engine_named(BUILT_IN_ENGINE)
    return dynamorio.ENGINE


def _check_dynamorio(profiler: Profiler, progress: Progress) -> None:
    progress("preparing DynamoRIO")
    passed = _mark_of_passing(dynamorio.DynamoRioInstallation().client)
    if passed.exists():
        return
    progress("running DynamoRIO's self-test, once for this machine")
    for name, fault in run_self_test(dynamorio.ENGINE.name, profiler).items():
        if fault:
            raise MicaPhaseError(f"its self-test `{name}` fails: {fault}; `mica-phase doctor --self-test` shows more")
    with suppress(OSError):  # the test is then run again next time
        passed.touch()


def _mark_of_passing(client: Path) -> Path:
    """Returns the file that says a client has passed with this kernel and CPU. Machines may share a home folder."""
    machine = repr((platform.release(), sorted(cpu_flags())))
    return client.with_name(f"passed-{hashlib.sha256(machine.encode()).hexdigest()[:16]}")
