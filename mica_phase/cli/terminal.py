"""Printing. Results go to standard output, and everything else to standard error."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click

from mica_phase.base.caveats import MOST_SHOWN, gravest_first
from mica_phase.base.progress import Progress, silent
from mica_phase.base.units import format_share
from mica_phase.system.host import reserve_standard_descriptors

PATH = click.Path(readable=False)  # it only makes shells complete file names; the commands do the checking
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
_VERBOSE = "mica_phase.verbose"  # a key of the context's `meta`, so that commands need not pass it on to `warn`
verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({_VERBOSE: value}),
    help=f"Print every warning, not only the {MOST_SHOWN} gravest.",
)

# Erases from the cursor to the end of the line.
ERASE_LINE = "\x1b[K"

# A table for a file or a pipe may be this wide, so that its rows stay on one line.
_PIPED_TABLE_WIDTH = 400
# For a terminal that does not know its width.
_DEFAULT_TERMINAL_WIDTH = 80
# The least time between two messages of progress. On a terminal each replaces the last, but in a log they pile up.
_TERMINAL_PAUSE_SECONDS = 0.2
_LOG_PAUSE_SECONDS = 10


def replace_closed_streams() -> None:
    """Gives Python a standard stream for each that is None, as after `>&-`. What goes there is dropped."""
    reserve_standard_descriptors()
    if sys.stdin is None:
        sys.stdin = os.fdopen(0, "r", errors="replace", closefd=False)
    if sys.stdout is None:
        sys.stdout = os.fdopen(1, "w", errors="replace", closefd=False)
    if sys.stderr is None:
        sys.stderr = os.fdopen(2, "w", errors="replace", closefd=False)


def percent(fraction: float | None) -> str:
    """Returns a fraction as a percentage, or a dash if it is unknown."""
    return "-" if fraction is None else format_share(fraction)


def say(message: str) -> None:
    """Prints one line on standard error. A command does not fail because that cannot be written to."""
    with suppress(OSError):
        click.echo(f"mica-phase: {_printable(message)}", err=True)


def warn(warnings: Iterable[str], *, in_full: bool = False) -> None:
    """Prints the gravest warnings, or with --verbose all. Those that no later command could show go `in_full`."""
    warnings = gravest_first(warnings)
    shown = warnings if in_full or is_verbose() else warnings[:MOST_SHOWN]
    for warning in shown:
        say(f"warning: {warning}")
    if len(shown) < len(warnings):
        say(f"--verbose shows {len(warnings) - len(shown)} more")


def is_verbose() -> bool:
    return bool(click.get_current_context().meta.get(_VERBOSE))


def print_line(text: str = "") -> None:
    _echo(_printable(text))


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]], numbers: Sequence[int] = ()) -> None:
    """Prints rows in aligned columns. Those whose index is in `numbers` are aligned to the right."""
    # Here, to keep `--help` quick.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Rich would read markup in a string, but not in a Text.
    cells = [[Text(_printable(str(cell))) for cell in row] for row in rows]
    titles = header or [""] * len(cells[0])
    table = Table(box=None, show_header=header is not None, pad_edge=False)
    for index, title in enumerate(titles):
        table.add_column(Text(_printable(title)), justify="right" if index in numbers else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)

    console = Console(width=None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        _echo(line.rstrip())


def _printable(text: str) -> str:
    """Escapes control characters: a name from a file must not steer the terminal, or break a one-line message."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode() for character in text
    )


def _echo(line: str) -> None:
    """Prints a line on standard output, with a question mark for each character that its encoding lacks."""
    encoding = sys.stdout.encoding
    click.echo(line.encode(encoding, "replace").decode(encoding))


class _StatusLine:
    """Shows progress: on a terminal as one line that is rewritten, and in a log as a new line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._pause = _TERMINAL_PAUSE_SECONDS if self._is_terminal else _LOG_PAUSE_SECONDS
        self._next_time = time.monotonic() + self._pause
        self._needs_erasing = False

    def show(self, message: str) -> None:
        now = time.monotonic()
        if now < self._next_time:
            return
        self._next_time = now + self._pause
        if not self._is_terminal:
            say(message)
            return
        with suppress(OSError):
            width = os.get_terminal_size(sys.stderr.fileno()).columns or _DEFAULT_TERMINAL_WIDTH
            line = _printable(message)[: width - 1]
            # The cursor goes back to the margin, so that the profiled program's output overwrites this line.
            click.echo(f"{ERASE_LINE}{line}\r", err=True, nl=False)
            self._needs_erasing = True

    def erase(self) -> None:
        if self._needs_erasing:
            with suppress(OSError):
                click.echo(ERASE_LINE, err=True, nl=False)


@contextmanager
def status_line(quiet: bool) -> Iterator[Progress]:
    """Gives a function that shows progress on standard error, unless `quiet`, and erases its line at the end."""
    line = _StatusLine()
    try:
        yield silent if quiet else line.show
    finally:
        line.erase()
