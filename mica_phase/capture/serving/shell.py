"""Runs the shell commands of --ready and --load."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import IO, NamedTuple

from mica_phase.system.architectures import X86_64
from mica_phase.system.process_tree import ProcessTree
from mica_phase.system.program import Program

from ..outcome import signal_name

_SHELL = "/bin/sh"
_QUOTED_BYTES = 300  # the most that is quoted from each end of a command's output


class Shell(NamedTuple):
    """A shell command that has been started."""

    tree: ProcessTree
    output: IO[bytes]  # standard output and error


@contextmanager
def running_shell(command: str, beside: Program) -> Iterator[Shell]:
    """Starts a command in the folder and environment of `beside`. At the end, all that is left of it is killed."""
    shell = replace(beside, arguments=["sh", "-c", command], path=_SHELL, isa=X86_64)
    with (
        tempfile.TemporaryFile() as output,
        closing(ProcessTree(shell, stdin=subprocess.DEVNULL, stdout=output, stderr=output)) as tree,
    ):
        yield Shell(tree, output)


def describe_ending(return_code: int, output: IO[bytes] | None = None) -> str:
    """Returns words such as "exited with status 1, saying 'refused'". `return_code` is as in `subprocess`."""
    ending = f"exited with status {return_code}" if return_code >= 0 else f"was ended by {signal_name(-return_code)}"
    if output is None:
        return ending
    size = os.fstat(output.fileno()).st_size
    # A wrong option is named first, before the usage. Other failures are named last.
    quoted = _lines_at(output, 0)[:1] + _lines_at(output, max(size - _QUOTED_BYTES, 0))[-1:]
    if not quoted:
        return ending
    return f"{ending}, saying {' ... '.join(map(repr, dict.fromkeys(quoted)))}"


def _lines_at(output: IO[bytes], offset: int) -> list[str]:
    text = os.pread(output.fileno(), _QUOTED_BYTES, offset).decode(errors="replace")
    return [line.strip() for line in text.strip().splitlines()]
