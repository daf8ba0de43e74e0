"""Profiles a text trace that any other tracer wrote."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import MicaPhaseError, reason
from ..native import core
from ..progress import Progress, silent
from ..settings import DEFAULT_INTERVAL, DEFAULT_WINDOWS, parse_settings
from ..store.atomic import StrPath
from ..store.profile import Profile
from ..units import format_count, parse_count
from .recording import Recording

_PIECE = 1 << 20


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
    """Like `profile`, for a trace in a file or a pipe. It may be compressed with gzip, xz or bzip2."""
    settings = parse_settings(interval, analyses, definitions, block_size, page_size, ilp_windows)
    skipped, most = parse_count(skip, "--skip"), None if limit is None else parse_count(limit, "--limit")
    if os.path.realpath(trace) == os.path.realpath(output):
        raise MicaPhaseError(f"{output} is the trace itself; choose another output name")
    facts = {"command": [os.fspath(trace)], "engine": "trace"}
    with closing(Recording(Path(output), force, settings, facts, skipped, most)) as recording:
        recording.add_streams([(0, 0, -1, False, os.fsencode(trace))])
        reader = core.TraceReader(recording.pipeline)
        try:
            with open(trace, "rb") as file:
                for text in _pieces(file):
                    reader.feed(text)
                    recording.save_rows()
                    progress(f"reading the trace: {format_count(recording.pipeline.executed)} instructions")
            reader.finish()
        except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
            recording.discard()
            raise MicaPhaseError(f"cannot read the trace {trace}: {reason(error)}") from error
        return recording.finish({"complete": True, "warnings": []})


def _pieces(file: io.BufferedReader) -> Iterator[bytes]:
    """UTF-8 with plain line ends, however the file was packed or saved."""
    start = file.peek(8)
    unpacked: Any = file
    for magic, unpack in ((b"\x1f\x8b", gzip.open), (b"\xfd7zXZ", lzma.open), (b"BZh", bz2.open)):
        if start.startswith(magic):
            unpacked = unpack(file)
    is_utf16 = unpacked.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with io.TextIOWrapper(unpacked, "utf-16" if is_utf16 else "utf-8-sig", errors="replace") as text:
        while piece := text.read(_PIECE):
            yield piece.encode()
