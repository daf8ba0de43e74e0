"""Profiles a text trace that any other tracer wrote."""

import bz2
import gzip
import io
import lzma
import os
import signal
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, silent
from mica_phase.base.text import stream_text
from mica_phase.base.units import format_count, parse_count
from mica_phase.schema.options import parse_settings
from mica_phase.schema.settings import DEFAULT_INTERVAL, DEFAULT_WINDOWS
from mica_phase.store.profile import Profile
from mica_phase.store.run_facts import TRACE, RunFacts
from mica_phase.system.native import core

from .native_pipeline import Coverage
from .recording import Recording

# A fault before this many instructions, and before the first interval's end, shows that the trace's layout is
# wrong. No profile is kept then.
_WORTH_KEEPING = 10_000


class _BrokenTraceError(Exception):
    """Why the rest of a trace cannot be read."""


def profile_trace(
    trace: StrPath,
    output: StrPath,
    *,
    interval: int | str = DEFAULT_INTERVAL,
    analyses: str | Iterable[str] | None = None,
    definitions: str = "default",
    skip: int | str = 0,
    limit: int | str | None = None,
    block_size: int = 64,
    page_size: int = 4096,
    ilp_windows: str | Iterable[int] = DEFAULT_WINDOWS,
    force: bool = False,
    progress: Progress = silent,
) -> Profile:
    """Analyses a text trace that another tracer wrote, and writes its profile.

    If the trace breaks off, or on Ctrl-C, the rows so far are kept in an incomplete profile, and the error is raised.
    A count of instructions may be given as text with a suffix, such as "10M".

    Parameters
    ----------
    trace : str or path
        A file or a pipe, with a header and then a line for each instruction. It may be compressed with gzip, xz or
        bzip2.
    output : str or path
        The profile to write.
    interval : int or str, default 10 million
        The instructions in each row, or "full" for a single row.
    analyses : str or iterable of str, optional
        The analyses to run, as in `profile`. By default, all run.
    definitions : {"default", "mica"}
        With "mica", the characteristics follow MICA 1.0's arithmetic.
    skip : int or str, default 0
        The instructions to leave out at the start.
    limit : int or str, optional
        The most instructions to analyse after those.
    block_size : int, default 64
        The size of a cache block in bytes, a power of two.
    page_size : int, default 4096
        The size of a page in bytes, a power of two.
    ilp_windows : str or iterable of int, default (32, 64, 128, 256)
        The sizes of the instruction windows in which parallelism is measured.
    force : bool, default False
        Replace `output` if it exists.
    progress : callable, optional
        It is called now and then with a line that says how much has been read.

    Returns
    -------
    Profile
        The new profile.

    Raises
    ------
    MicaPhaseError
        If an option is wrong, or the trace cannot be read to its end.
    """
    settings = parse_settings(
        interval=interval,
        analyses=analyses,
        definitions=definitions,
        block_size=block_size,
        page_size=page_size,
        ilp_windows=ilp_windows,
    )
    coverage = Coverage(
        skip=parse_count(skip, "--skip"),
        limit=None if limit is None else parse_count(limit, "--limit"),
    )
    if os.path.realpath(trace) == os.path.realpath(output):
        raise MicaPhaseError(f"{output} is the trace itself; choose another output name")
    facts = RunFacts(command=[os.fspath(trace)], engine=TRACE, complete=False, warnings=[])
    fewest_to_keep = coverage.skip + min(settings.interval or _WORTH_KEEPING, _WORTH_KEEPING)

    with closing(Recording(Path(output), settings, facts, coverage, force=force)) as recording:
        reader = recording.open_trace(trace)
        try:
            _read(trace, reader, recording, progress)
        except KeyboardInterrupt:
            warning = "reading the trace was interrupted by SIGINT"
            facts = replace(recording.facts, warnings=[warning], interrupted_by=int(signal.SIGINT))
            _end_early(reader, recording, facts, fewest_to_keep)
            raise
        except _BrokenTraceError as error:
            problem = f"cannot read the trace {trace}: {error}"
            kept = _end_early(reader, recording, replace(recording.facts, warnings=[problem]), fewest_to_keep)
            if kept is not None:
                problem += f"; the {kept.instructions:,} instructions before that are in {output}, marked incomplete"
            raise MicaPhaseError(problem) from error
        with _ctrl_c_held_back():
            reader.finish()
            return recording.finish(replace(recording.facts, complete=True, warnings=[]))


def _end_early(reader: core.TraceReader, recording: Recording, facts: RunFacts, fewest_to_keep: int) -> Profile | None:
    """Writes what has been read as an incomplete profile, unless it is fewer than `fewest_to_keep` instructions."""
    with _ctrl_c_held_back():
        reader.finish()
        if recording.pipeline.executed < fewest_to_keep:
            recording.discard()
            return None
        return recording.finish(facts)


def _read(trace: StrPath, reader: core.TraceReader, recording: Recording, progress: Progress) -> None:
    """Feeds the whole trace to the reader, and saves the finished rows after each piece."""
    for text in _pieces(trace):
        with _ctrl_c_held_back():
            try:
                reader.feed(text.encode())
            except ValueError as error:
                raise _BrokenTraceError(reason(error)) from error
            recording.save_rows()
        progress(f"reading the trace: {format_count(recording.pipeline.executed)} instructions")


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Delays Ctrl-C until the end of the block, since rows on their way to the journal would be lost."""
    # Only the main thread may set a handler, and one that the caller has set is left alone.
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    presses = []
    signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if presses:
        raise KeyboardInterrupt


def _pieces(trace: StrPath) -> Iterator[str]:
    """Yields the trace's text in pieces, however the file was packed or saved. Only the last piece is empty."""
    try:
        with open(trace, "rb") as file:
            for text in stream_text(_unpacked(file)):
                if text:
                    yield text
            yield ""
    except EOFError as error:
        raise _BrokenTraceError("the compressed file is cut off") from error
    except (OSError, lzma.LZMAError, zlib.error) as error:
        # gzip and bz2 report corrupt data as an OSError too, but with no number.
        if isinstance(error, OSError) and error.errno:
            raise _BrokenTraceError(reason(error)) from error
        raise _BrokenTraceError(
            f"the compressed file is corrupt ({reason(error)}), so what was read of it may be wrong too"
        ) from error


def _unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    """Returns the file's content, unpacked if it is compressed. A pipe has no suffix, so the first bytes decide."""
    start = file.peek()
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    if start.startswith(b"BZh"):
        return bz2.BZ2File(file)
    return file
