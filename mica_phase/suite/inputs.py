"""Input files. A file's name says how it was made, so a cached one is reused only for the same recipe."""

import inspect
import shlex
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mica_phase.base.atomic import cannot_write, replacing
from mica_phase.base.errors import MicaPhaseError, reason

from .environment import ENVIRONMENT

_SCRIPTS = Path(__file__).with_name("scripts")

# Part of the name of every generated file. Raise it when a generator's output changes.
_REVISION = 2


@dataclass(frozen=True)
class Input:
    """The recipe for an input file."""

    name: str
    make: Callable[[Path], bytes]  # returns the content; it is given the folder, for the inputs that it needs in turn

    def write(self, folder: Path) -> Path:
        """Returns the path of the file in `folder`, after making it if it is not there."""
        path = folder / self.name
        if path.is_file():
            return path
        content = self.make(folder)
        try:
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        except OSError as error:
            raise cannot_write(path, error) from error
        return path


@dataclass(frozen=True)
class Shell:
    """A shell command, in which each `{}` stands for the next of `inputs`."""

    text: str
    inputs: tuple["Recipe", ...] = ()

    def __str__(self) -> str:
        first, *later = self.text.split("{}")
        return first + "".join(shlex.quote(source.name) + text for source, text in zip(self.inputs, later, strict=True))

    def prepare(self, folder: Path) -> str:
        """Returns the command, after making its inputs in `folder`."""
        for source in self.inputs:
            source.write(folder)
        return str(self)


def shell(text: str, *inputs: "Recipe") -> Shell:
    return Shell(text, inputs)


@dataclass(frozen=True)
class Built:
    """The recipe for a file or a folder that a shell command makes, at the path in its variable OUT."""

    name: str
    command: Shell

    def write(self, folder: Path) -> Path:
        """Returns its path in `folder`, after making it if it is not there."""
        path = folder / self.name
        if path.exists():
            return path
        command = self.command.prepare(folder)
        try:
            with tempfile.TemporaryDirectory(dir=folder) as unfinished:
                output = Path(unfinished, self.name)
                environment = ENVIRONMENT | {"OUT": str(output)}
                subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, check=True)
                output.rename(path)
        except subprocess.CalledProcessError as error:
            complaint = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MicaPhaseError(f"`{command}` could not make {self.name}: {complaint or reason(error)}") from error
        except OSError as error:
            raise cannot_write(path, error) from error
        return path


Recipe = Input | Built


def built(name: str, text: str, *inputs: Recipe) -> Built:
    """Returns what the shell command `text` makes at $OUT. Each `{}` in it stands for the next of `inputs`."""
    command = Shell(text, inputs)
    return Built(f"{zlib.crc32(str(command).encode()):08x}-{name}", command)


def generated(generator: Callable[..., bytes], suffix: str, *, seed: int = 0, **sizes: int) -> Input:
    """Returns the input that `generator(random, **sizes)` makes."""
    # In the order of the generator's parameters, so that the name does not depend on how the call is written.
    ordered_sizes = [str(sizes[name]) for name in inspect.signature(generator).parameters if name in sizes]
    stem = "-".join([generator.__name__, *ordered_sizes, f"s{seed}r{_REVISION}"])

    def generate(folder: Path) -> bytes:
        # Unlike that of a Generator, the stream of a RandomState is the same in every version of NumPy.
        return generator(np.random.RandomState(seed), **sizes)

    return Input(f"{stem}.{suffix}", generate)


def script(name: str) -> Input:
    """Returns a copy of a file in `scripts`, so that a command does not depend on where the package is installed."""
    content = (_SCRIPTS / name).read_bytes()
    return Input(f"{zlib.crc32(content):08x}-{name}", lambda folder: content)


def converted(source: Input, suffix: str, command: str) -> Input:
    """Returns the input that `command` prints when it reads `source`."""

    def convert(folder: Path) -> bytes:
        try:
            with source.write(folder).open("rb") as stdin:
                conversion = subprocess.run(
                    command.split(), stdin=stdin, cwd=folder, env=ENVIRONMENT, capture_output=True, check=True
                )
        except (OSError, subprocess.CalledProcessError) as error:
            raise MicaPhaseError(f"`{command}` could not convert {source.name}: {reason(error)}") from error
        return conversion.stdout

    return Input(f"{source.name}-{zlib.crc32(command.encode()):08x}.{suffix}", convert)


def repeated(source: Input, times: int) -> Input:
    """Returns the input that holds `source` several times over."""

    def repeat(folder: Path) -> bytes:
        return source.write(folder).read_bytes() * times

    return Input(f"{times}x-{source.name}", repeat)
