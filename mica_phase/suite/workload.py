"""A workload, and how to run it."""

import glob
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mica_phase.base.atomic import make_folder
from mica_phase.base.errors import MicaPhaseError

from .environment import ENVIRONMENT, PATH
from .inputs import Recipe, Shell


@dataclass(frozen=True)
class Invocation:
    """A command that is ready to run."""

    command: list[str]
    cwd: Path
    env: dict[str, str]  # complete: nothing is inherited
    stdin: Path | None
    reset: str | None = None  # a shell command to run before each run
    options: dict[str, Any] = field(default_factory=dict)  # further keyword arguments of `profile`


@dataclass(frozen=True)
class ServerLoad:
    """How a server is put under load; docs/servers.md explains the parts."""

    ready: str
    load: Shell
    units: int


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A program of the suite, with its arguments and the recipes for its inputs."""

    name: str
    family: str  # relatives share one, so that evaluation can leave them out together
    package: str  # the Debian packages that provide it, space-separated; empty for our synthetic kernels
    quick: bool  # `calibrate --quick` includes it
    program: str = ""  # a name on PATH, or an absolute path that may have wildcards
    arguments: tuple[str | Recipe, ...] = field(default=(), repr=False)
    stdin: Recipe | None = field(default=None, repr=False)
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # added to the suite's environment
    needs: tuple[str, ...] = field(default=(), repr=False)  # further programs or files, written as `program` is
    reset: Shell | None = field(default=None, repr=False)  # runs before each run, to restore what the last one changed
    server: ServerLoad | None = field(default=None, repr=False)
    is_long: bool = False  # it runs for seconds, and so is profiled with `--sample`

    def available(self) -> bool:
        """Returns whether the program, and all else that it needs, is installed."""
        return all(_locate(path) for path in (self.program, *self.needs))

    def prepare(self, folder: Path) -> Invocation:
        """Returns how to run the workload in `folder`, after making the inputs that are not there yet."""
        executable = _locate(self.program)
        if executable is None or not self.available():
            remedy = f"run `apt install {self.package}`" if self.package else "install mica-phase with a C compiler"
            raise MicaPhaseError(f"the workload {self.name} is not installed; {remedy}")
        folder = folder.absolute()
        make_folder(folder)
        arguments = [word if isinstance(word, str) else word.write(folder).name for word in self.arguments]
        stdin = self.stdin.write(folder) if self.stdin else None
        environment = ENVIRONMENT | dict(self.variables)
        options: dict[str, Any] = {"sample": True} if self.is_long else {}
        if self.server:
            options |= {
                "ready": self.server.ready,
                "load": self.server.load.prepare(folder),
                "units": self.server.units,
            }
        return Invocation(
            command=[executable, *arguments],
            cwd=folder,
            env=environment,
            stdin=stdin,
            reset=self.reset.prepare(folder) if self.reset else None,
            options=options,
        )


@dataclass(frozen=True)
class Family:
    """Related workloads, such as a compressor and its decompressor."""

    name: str
    package: str  # for the workloads that name no other

    def workload(
        self,
        name: str,
        command: str,
        *inputs: Recipe,
        stdin: Recipe | None = None,
        quick: bool = False,
        package: str | None = None,
        env: Mapping[str, str] | None = None,
        needs: tuple[str, ...] = (),
        reset: Shell | None = None,
        server: ServerLoad | None = None,
        is_long: bool = False,
    ) -> Workload:
        """Returns a workload of this family. Each `{}` in `command` stands for the next of `inputs`."""
        program, *words = shlex.split(command)
        remaining = iter(inputs)
        arguments = tuple(next(remaining) if word == "{}" else word for word in words)
        return Workload(
            name=name,
            family=self.name,
            package=package or self.package,
            quick=quick,
            program=program,
            arguments=arguments,
            stdin=stdin,
            variables=tuple(env.items()) if env else (),
            needs=needs,
            reset=reset,
            server=server,
            is_long=is_long,
        )


def _locate(program: str) -> str | None:
    """Returns the path of a program or file. Of several that match a wildcard, it is the last by name."""
    if program.startswith("/"):
        return max(glob.glob(program), default=None)
    return shutil.which(program, path=PATH)
