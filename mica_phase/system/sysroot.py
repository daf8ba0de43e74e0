"""Finds the *sysroot* of an emulated program: the folder that holds its loader and libraries, as / does natively."""

from pathlib import Path

from mica_phase.base.errors import MicaPhaseError

from .architectures import DEBIAN_ARCHITECTURES
from .elf import loader_of
from .program import Program


def find_sysroot(program: Program) -> Path:
    """Returns the one that the user named, or else the one that the program lies in, or the cross toolchain's."""
    loader = loader_of(program.executable)
    if named := program.sysroot or program.environment.get("QEMU_LD_PREFIX"):
        # The option starts from our folder, and QEMU's variable from the program's.
        sysroot = Path(named).absolute() if program.sysroot else Path(program.folder, named)
        if not sysroot.is_dir():
            raise MicaPhaseError(f"the sysroot {named} is not a folder; name the one that holds the program's lib/")
        if loader and not _holds(sysroot, loader):
            raise MicaPhaseError(
                f"the sysroot {named} has no {loader}, which {program.arguments[0]} needs as a program for "
                f"{program.isa}; name the folder that has it, or give the program by its path inside the sysroot"
            )
        return sysroot
    if not loader:
        return Path("/")
    for sysroot in (*program.executable.resolve().parents, Path(f"/usr/{program.isa}-linux-gnu")):
        if _holds(sysroot, loader):
            return sysroot
    raise MicaPhaseError(
        f"{program.arguments[0]} needs {loader} and libraries for {program.isa}; run `apt install "
        f"libc6-{DEBIAN_ARCHITECTURES[program.isa]}-cross`, or give --sysroot the folder that holds them"
    )


def _holds(sysroot: Path, loader: str) -> bool:
    return (sysroot / loader.lstrip("/")).is_file()
