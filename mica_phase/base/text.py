"""Turns the bytes of a user's file into text, in whichever ordinary encoding it was saved."""

import codecs
import io
import logging
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import MicaPhaseError, reason
from .frames import FramePath

if TYPE_CHECKING:
    from bs4.dammit import UnicodeDammit

LARGEST_TEXT = 512 << 20  # a CSV export of 100,000 intervals has 200 MB

# A file without a byte-order mark has the first of these in which it is valid. Any bytes are valid in the last one, so
# the library never comes to its statistical guesses, which garble short files.
_ENCODINGS = ("utf-8", "windows-1252", "iso-8859-1")
_BYTE_ORDER_MARK = "\ufeff"
_LONGEST_MARK = 4  # bytes, in UTF-32
_END_PADDING = "\x1a\0"  # DOS's end-of-file mark, and zeros
_STREAM_PIECE = 1 << 20  # bytes that are read of a stream at a time

# Files that are given in place of text by mistake: how each starts, and what to tell the user.
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or an archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\x1f\x8b": "compressed; unpack it with gunzip",
    b"PERFILE": "perf's own data; give the output of `perf script`",
    b"\x89HDF": "an HDF5 file, not text; check the order of the arguments",
}

# The library logs a false warning for an empty file, which Python would print if the logger had no handler.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(path: Path, largest: int = LARGEST_TEXT) -> str:
    """Returns the text of a file of at most `largest` bytes, with every line end turned into a line feed."""
    if isinstance(path, FramePath):
        return path.csv
    content = _read_bytes(path, largest)
    for start, verdict in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise MicaPhaseError(f"{path} is {verdict}")
    text = str(_decode(content).unicode_markup).rstrip(_END_PADDING)
    if "\0" in text:
        raise MicaPhaseError(f"{path} is not text; save it as UTF-8")
    for line_end in ("\r\r\n", "\r\n", "\r"):  # the first is a line end that was converted for Windows twice
        text = text.replace(line_end, "\n")
    return text.replace(_BYTE_ORDER_MARK, "")  # files that were joined have a mark in the middle too


def stream_text(stream: io.BufferedIOBase) -> Iterator[str]:
    """Yields the text of a stream of any length in pieces, with every line end turned into a line feed.

    Only the stream's first bytes choose the encoding. That suits data in ASCII: without a byte-order mark, other
    characters may come out wrong. Pieces may be empty.
    """
    start = stream.read(_LONGEST_MARK)
    characters = codecs.getincrementaldecoder(str(_decode(start).original_encoding))("replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    yield decoder.decode(start + stream.read1(_STREAM_PIECE)).removeprefix(_BYTE_ORDER_MARK)
    # Unlike read(), read1() hands over what came before a fault in the stream.
    while piece := stream.read1(_STREAM_PIECE):
        yield decoder.decode(piece)
    yield decoder.decode(b"", final=True)


def _decode(content: bytes) -> "UnicodeDammit":
    from bs4.dammit import UnicodeDammit  # imported here, since most runs of `profile` read no text

    return UnicodeDammit(content, user_encodings=_ENCODINGS)


def _read_bytes(path: Path, largest: int) -> bytes:
    too_large = MicaPhaseError(
        f"{path} is larger than the limit of {largest >> 20} MiB; check that it is the right file"
    )
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > largest:
                raise too_large
            # A pipe or a device does not tell its size, and may never end.
            content = file.read() if stat.S_ISREG(status.st_mode) else file.read(largest + 1)
    except OSError as error:
        raise MicaPhaseError(f"cannot read {path}: {reason(error)}; check the path") from error
    if len(content) > largest:
        raise too_large
    return content
