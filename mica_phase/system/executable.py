"""Finds the ELF file that a command ends up running, and says why if it cannot be run."""

import os
import re
import stat
from pathlib import Path

from mica_phase.base.errors import ProgramNotFoundError, ProgramNotRunnableError, reason

from .architectures import ISA_OF_ELF_MACHINE

# The kernel's limits: on the scripts that interpret one another, and on the bytes of a script's first line.
_DEEPEST_INTERPRETER = 4
_HEADER_SIZE = 256

_SCRIPT_MAGIC = b"#!"
_ELF_MAGIC = b"\x7fELF"

# Where the ELF header has its class and its machine.
_ELF_CLASS = slice(4, 5)
_ELF_MACHINE = slice(18, 20)
_ELF_CLASS_64_BIT = b"\x02"


def find_executable(name: str, path: Path, folder: str) -> tuple[Path, str]:
    """Returns `path`, or the interpreter if it is a script, and that file's instruction set.

    `name` is the command, and `folder` is where it starts.
    """
    subject = "it"  # what messages call the file at `path`
    for _ in range(_DEEPEST_INTERPRETER + 1):
        header = _read_header(name, subject, path)
        if not header.startswith(_SCRIPT_MAGIC):
            break
        interpreter = _interpreter_line(header)[0]
        path = Path(folder, interpreter)
        subject = f"its interpreter {interpreter!r}"
    if problem := _why_not_runnable(header):
        raise ProgramNotRunnableError(f"cannot run {name}: {subject} {problem}")
    return path, ISA_OF_ELF_MACHINE[_machine(header)]


def script_arguments(path: str, folder: str) -> list[str]:
    """Returns what the kernel puts in place of a script's name among its arguments, or [] if `path` is no script."""
    arguments = [path]
    for _ in range(_DEEPEST_INTERPRETER):
        header = _read_header(path, "it", Path(folder, arguments[0]))
        if not header.startswith(_SCRIPT_MAGIC):
            break
        arguments = [*_interpreter_line(header), *arguments]
    return arguments if len(arguments) > 1 else []


def _read_header(name: str, subject: str, path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ProgramNotRunnableError(
                f"cannot run {name}: {subject} is not a regular file; name the program itself"
            )
        if not os.access(path, os.X_OK):
            raise ProgramNotRunnableError(f"cannot run {name}: {subject} is not executable; allow that with chmod +x")
        with path.open("rb") as file:
            return file.read(_HEADER_SIZE)
    except FileNotFoundError:
        raise ProgramNotFoundError(f"cannot run {name}: {subject} was not found; check the path") from None
    except OSError as error:
        raise ProgramNotRunnableError(f"cannot run {name}: {reason(error)}; it must be readable") from error


def _interpreter_line(header: bytes) -> list[str]:
    """Returns the first word after `#!`, and the rest of the line if there is any.

    As for the kernel, a carriage return does not end either.
    """
    first_line = header.removeprefix(_SCRIPT_MAGIC).split(b"\n")[0].strip(b" \t")
    return [os.fsdecode(part) for part in re.split(rb"[ \t]+", first_line, maxsplit=1)]


def _why_not_runnable(header: bytes) -> str | None:
    if not header.startswith(_ELF_MAGIC):
        return "is neither a Linux program nor a script; a script needs a first line such as #!/bin/sh"
    if header[_ELF_CLASS] != _ELF_CLASS_64_BIT:
        return "is a 32-bit program, and only 64-bit ones are supported; build it for 64 bits, as with -m64"
    if _machine(header) not in ISA_OF_ELF_MACHINE:
        return f"is built for another architecture; build it for one of {', '.join(ISA_OF_ELF_MACHINE.values())}"
    return None


def _machine(header: bytes) -> int:
    return int.from_bytes(header[_ELF_MACHINE], "little")
