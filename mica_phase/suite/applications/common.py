"""Inputs that programs of several categories read."""

from ..generators import documents, text
from ..inputs import Built, built, generated

LOG = generated(text.server_log, "log", lines=300_000)


def notes(files: int, lines: int) -> Built:
    """Returns a tree of folders with Markdown files."""
    archive = generated(documents.folders_of_notes, "tar", files=files, lines=lines)
    return built("notes", 'mkdir "$OUT" && tar -xf {} -C "$OUT"', archive)
