"""The QEMU engine, which runs programs of other instruction sets. Its front end is a plugin for QEMU's user mode."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.isa.aarch64.probe import probe_executable
from mica_phase.system.architectures import AARCH64, RISCV64, X86_64
from mica_phase.system.executable import script_arguments
from mica_phase.system.installation import INSTALL_BUILD_TOOLS, built_folder
from mica_phase.system.program import Program
from mica_phase.system.sysroot import find_sysroot

from .record import Engine, Limit

# For each instruction set, the first that QEMU knows is emulated. Vectors have 128 bits, as on Graviton4 and Axion.
# Pointer authentication is off, since emulating it takes longer than all else.
_CPUS = {
    AARCH64: ("neoverse-n2,pauth=off", "max,sve128=on,sme=off,pauth=off"),
    RISCV64: ("rv64,v=true,vlen=128,vext_spec=v1.0",),
    X86_64: ("max",),
}
_NOT_FOUND_STATUS = 127  # of the dynamic loader


@dataclass(frozen=True)
class _Emulator:
    path: str
    cpu: str
    vectors: str  # for AArch64, where the plugin finds the vector registers, their length, and that of DC ZVA


class QemuInstallation:
    """The plugin that was built with the package. Which QEMU it goes into depends on the program."""

    def __init__(self) -> None:
        if not _plugin_path().is_file():
            raise MicaPhaseError(f"the plugin for QEMU was not built: {INSTALL_BUILD_TOOLS}")

    def wrapper(self, program: Program, stream: str, log: str) -> list[str]:
        """The plugin reads these words again, to start QEMU for an exec."""
        emulator = _emulator_for(program)
        options = [f"stream={stream}", *([f"vectors={emulator.vectors}"] if emulator.vectors else [])]
        words = [emulator.path, "-cpu", emulator.cpu, "-L", str(find_sysroot(program))]
        interpreter = script_arguments(program.path, program.folder)[:-1]  # QEMU runs no script
        name = (interpreter or program.arguments)[0]
        return [*words, "-plugin", _plugin_option(*options), "-0", name, "--", *interpreter]


def _plugin_path() -> Path:
    return built_folder() / "mica-phase-qemu.so"


def _plugin_option(*options: str) -> str:
    return ",".join([f"file={str(_plugin_path()).replace(',', ',,')}", *options])


def _emulated_cpu(program: Program) -> str:
    find_sysroot(program)  # so that a missing one is reported before any file is made
    return _emulator_for(program).cpu


def _emulator_for(program: Program) -> _Emulator:
    return _examine(find_qemu(program.isa), program.isa, program.environment.get("QEMU_CPU"))


def _describe() -> str:
    """Returns which of the foreign instruction sets can be run, and by which QEMU."""
    parts = []
    for isa in (AARCH64, RISCV64):
        try:
            emulator = _examine(find_qemu(isa), isa, None)
        except MicaPhaseError as error:
            parts.append(f"no {isa}: {error}")
        else:
            parts.append(f"{isa} by {emulator.path}")
    return "; ".join(parts)


def find_qemu(isa: str) -> str:
    """Returns the path of the emulator: in the folder MICA_PHASE_QEMU, or else on the path."""
    folder = os.environ.get("MICA_PHASE_QEMU")
    if path := shutil.which(f"qemu-{isa}", path=folder or None):
        return os.path.abspath(path)
    if folder:
        raise MicaPhaseError(f"MICA_PHASE_QEMU is {folder}, which has no qemu-{isa}; name the folder that holds it")
    raise MicaPhaseError(f"qemu-{isa} was not found, and is needed to emulate the program; run `apt install qemu-user`")


@cache
def _examine(path: str, isa: str, chosen_cpu: str | None) -> _Emulator:
    if "-plugin" not in _run(path, "-h").stdout:
        raise MicaPhaseError(
            f"{path} cannot load plugins, as is so for static builds such as Debian 13's; get another with "
            "scripts/unpack-qemu from mica-phase's sources, and set MICA_PHASE_QEMU to its folder"
        )
    *preferred, usual = _CPUS[isa]
    known = _run(path, "-cpu", "help").stdout.split() if preferred else []
    cpu = chosen_cpu or next((cpu for cpu in preferred if cpu.split(",")[0] in known), usual)
    return _Emulator(path, cpu, _find_vector_registers(path, cpu) if isa == AARCH64 else "")


def _find_vector_registers(path: str, cpu: str) -> str:
    with tempfile.NamedTemporaryFile(prefix="mica-phase-") as probe:
        probe.write(probe_executable())
        probe.flush()
        os.chmod(probe.name, 0o700)
        result = _run(path, "-cpu", cpu, "-plugin", _plugin_option("probe=on"), probe.name)
    if result.returncode:
        cause = " ".join(result.stderr.split()) or f"status {result.returncode}"
        raise MicaPhaseError(f"{path} cannot run a program on the CPU {cpu!r}: {cause}; check QEMU_CPU and the QEMU")
    found = result.stdout.strip().rpartition("\n")[2]  # by the program's last block
    if not found.replace(":", "").isdecimal():
        raise MicaPhaseError(f"the plugin cannot find the registers in {path}; use a QEMU from 7.2 to 10")
    return found


def _run(*command: str) -> "subprocess.CompletedProcess[str]":
    environment = {name: value for name, value in os.environ.items() if not name.startswith("QEMU_")}
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", env=environment
        )
    except OSError as error:
        raise MicaPhaseError(f"cannot start {command[0]}: {reason(error)}; install QEMU again") from error


ENGINE = Engine(
    name="qemu",
    find=QemuInstallation,
    instruction_sets=tuple(_CPUS),
    emulated_cpu=_emulated_cpu,
    describe=_describe,
    complaint_pattern=r"^mica-phase: ",
    limits={
        "accesses": Limit(
            "an instruction of {path} makes more accesses than the plugin can hold, and some are missing; "
            "use --engine valgrind"
        )
    },
    survives_kills=True,
    why_unfollowed="it is of another instruction set; put a build for this one at its path in the --sysroot",
    advice_by_return_code={
        -signal.SIGILL: "the emulated CPU may lack an extension that the program uses; set QEMU_CPU to another",
        _NOT_FOUND_STATUS: "if the program misses a library, give a --sysroot that has it",
    },
)
