"""The user's command: what it runs, and with which input and environment."""

import fcntl
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from mica_phase.base.errors import MicaPhaseError, ProgramNotFoundError, ProgramNotRunnableError, reason

from .architectures import X86_64
from .executable import find_executable
from .installation import launcher_path

Redirection = IO[Any] | int | None
Command = Sequence[str | os.PathLike[str]]

# A shell reports a death by a signal as this plus the signal's number.
_SIGNAL_STATUS_BASE = 128

# The file names of the dynamic loader, and of the C library with its mathematical parts.
_SYSTEM_LIBRARY = re.compile(r"ld-.*|lib(c|m|mvec)([-.].*)?")


class FileIdentity(NamedTuple):
    device: int
    inode: int


@dataclass(frozen=True, kw_only=True)
class Program:
    """A command that was found, and can be started."""

    arguments: list[str]  # as the user gave them, with the program's name first
    path: str  # as exec takes it, from `folder`
    executable: Path  # the ELF file that ends up running: for a script, its interpreter
    folder: str  # the working folder
    environment: dict[str, str]
    isa: str = X86_64  # of the executable
    sysroot: str | None = None  # as the user gave it, for an emulator

    def file_and_arguments(self, wrapper: Sequence[str] = ()) -> list[str]:
        """Returns the file to execute, followed by its argv: that of the program, or of `wrapper` around it."""
        if wrapper:
            return [wrapper[0], *wrapper, self.path, *self.arguments[1:]]
        self.check_runs_natively()
        return [self.path, *self.arguments]

    def check_runs_natively(self) -> None:
        if self.isa != X86_64:
            raise ProgramNotRunnableError(
                f"{self.arguments[0]} is built for {self.isa}, so it cannot be timed on this machine; "
                "time it on such a machine with perf, and `attach` the result"
            )

    def start(
        self,
        wrapper: Sequence[str] = (),
        *,
        traced: bool = False,
        stdin: Redirection = None,
        stdout: Redirection = None,
        stderr: Redirection = None,
    ) -> "subprocess.Popen[bytes]":
        """Starts the program: under the command `wrapper` if there is one, and for us to ptrace if `traced`.

        The program is killed if the calling thread ends before it does.
        """
        mode = "trace" if traced else "run"
        helper = [str(launcher_path()), mode, str(os.getpid())]
        return self.start_through(helper, wrapper, stdin=stdin, stdout=stdout, stderr=stderr)

    def start_through(
        self,
        helper: Sequence[str],
        wrapper: Sequence[str],
        *,
        stdin: Redirection,
        stdout: Redirection,
        stderr: Redirection,
    ) -> "subprocess.Popen[bytes]":
        """Starts the command `helper` in the program's surroundings, followed by the file to run and its arguments."""
        try:
            return subprocess.Popen(
                [*helper, *self.file_and_arguments(wrapper)],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=self.environment,
                close_fds=False,  # the program inherits what it would from a shell
            )
        except (OSError, ValueError) as error:
            raise ProgramNotRunnableError(f"cannot start {self.arguments[0]}: {reason(error)}") from error


def find_program(
    command: Command, cwd: str | os.PathLike[str] | None = None, env: Mapping[str, str] | None = None
) -> Program:
    """Returns the program that a shell would run for `command`, in the folder `cwd` and with the variables `env`."""
    if isinstance(command, str | bytes) or not command:
        raise MicaPhaseError("give the command as a list of the program and its arguments, such as ['gzip', '-k', 'a']")
    arguments = [os.fspath(argument) for argument in command]
    folder = os.path.abspath(cwd or ".")
    environment = _inherited_environment() if env is None else dict(env)
    name = arguments[0]
    if "/" not in name:
        path = _search_path(name, folder, environment)
    elif name.startswith("-"):
        path = os.path.join(".", name)  # or an engine would take it for an option
    else:
        path = name
    executable, isa = find_executable(name, Path(folder, path), folder)
    return Program(
        arguments=arguments, path=path, executable=executable, folder=folder, environment=environment, isa=isa
    )


def _search_path(name: str, folder: str, environment: Mapping[str, str]) -> str:
    # A relative entry of PATH starts from the program's folder, not from ours.
    entries = [os.path.join(folder, entry) for entry in os.get_exec_path(environment)]
    if path := shutil.which(name, path=os.pathsep.join(entries)):
        return path
    hint = f"write ./{name} for the file here" if Path(folder, name).is_file() else "install it, or give its path"
    raise ProgramNotFoundError(f"cannot run {name!r}: program not found on PATH; {hint}")


def _inherited_environment() -> dict[str, str]:
    """Returns our environment, without the LC_CTYPE that Python sets for itself in the C locale.

    That one would change how a program treats text.
    """
    environment = dict(os.environ)
    if environment.get("LC_CTYPE") == "C.UTF-8":
        original = _environment_at_start().get(b"LC_CTYPE")
        if original is None:
            del environment["LC_CTYPE"]
        elif original in (b"C", b"POSIX"):
            environment["LC_CTYPE"] = original.decode()
    return environment


def _environment_at_start() -> dict[bytes, bytes]:
    variables = {}
    for entry in Path("/proc/self/environ").read_bytes().split(b"\0"):
        name, _, value = entry.partition(b"=")
        variables[name] = value
    return variables


def shell_status(return_code: int) -> int:
    """Returns the exit status that a shell would report. In `subprocess`, a negative code is a signal."""
    if return_code < 0:
        return _SIGNAL_STATUS_BASE + abs(return_code)
    return return_code


def descriptor_of(stdin: Redirection) -> int:
    """Returns our descriptor of what will be the program's standard input."""
    if stdin is None:
        return 0
    if isinstance(stdin, int):
        return stdin
    return stdin.fileno()


def describe_input_file(stdin: Redirection) -> dict[str, Any] | None:
    """Returns what is needed to replay standard input, or None if it is no regular file."""
    try:
        descriptor = descriptor_of(stdin)
        status = os.fstat(descriptor)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return {
        "path": os.readlink(f"/proc/self/fd/{descriptor}"),
        "offset": os.lseek(descriptor, 0, os.SEEK_CUR),
        "size": status.st_size,
        "modified": status.st_mtime_ns,
    }


def inherited_files(stdin: Redirection) -> set[FileIdentity]:
    """Returns every file that a program would find open, if it were started now."""
    input_descriptor = descriptor_of(stdin)
    open_descriptors = [int(name) for name in os.listdir("/proc/self/fd")]
    files = set()
    for descriptor in {input_descriptor, *open_descriptors}:
        with suppress(OSError, ValueError):  # that of the listing is closed by now, and subprocess.DEVNULL is none
            if descriptor == input_descriptor or _survives_exec(descriptor):
                status = os.fstat(descriptor)
                files.add(FileIdentity(status.st_dev, status.st_ino))
    return files


def _survives_exec(descriptor: int) -> bool:
    return not fcntl.fcntl(descriptor, fcntl.F_GETFD) & fcntl.FD_CLOEXEC


def is_system_library(path: str) -> bool:
    """Returns whether a file is the loader or the C library. They run first, and pick their code by CPUID."""
    return ".so" in path and _SYSTEM_LIBRARY.fullmatch(os.path.basename(path)) is not None
