"""Finds the instructions that a profiled run spent in spin loops. No native run repeats them."""

import re
from pathlib import Path

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.isa.decoders import find_spin_loops
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.system.architectures import X86_64
from mica_phase.system.digest import digest

_LEAST_SHARE = 0.002  # of an interval; a block with less is looked at only if it may hold a `pause`


def spin_instructions(vectors: BlockVectors, indexes: Integers, executable: Path, isa: str = X86_64) -> Floats:
    """Returns the instructions in spin loops for each interval of the profile. Only these block vectors are read."""
    blocks = vectors.blocks
    pause, is_spinning = find_spin_loops(isa)
    is_hot = np.zeros(len(blocks["file"]), bool)
    for vector in vectors.read(indexes):
        instructions = vector.executions * blocks["instructions"][vector.block]
        is_hot[vector.block[instructions >= _LEAST_SHARE * instructions.sum()]] = True

    spins = np.zeros(len(is_hot), bool)
    for file, (path, sha256) in enumerate(zip(vectors.files["path"], vectors.files["sha256"], strict=True)):
        code = _content(sha256, Path(path), executable)
        of_file = np.flatnonzero(blocks["file"] == file)
        starts = blocks["offset"][of_file]
        pauses = [match.start() for match in re.finditer(re.escape(pause), code)]
        may_pause = np.searchsorted(pauses, starts) < np.searchsorted(pauses, starts + blocks["bytes"][of_file])
        for block in of_file[(is_hot[of_file] | may_pause) & (starts >= 0) & (starts < len(code))].tolist():
            spins[block] = is_spinning(code, int(blocks["offset"][block]))

    rows = vectors.vectors["row"]
    spun = np.zeros(rows.max() + 1)
    if spins.any():
        spin_lengths = np.where(spins, blocks["instructions"], 0)
        for row, vector in zip(rows[indexes], vectors.read(indexes), strict=True):
            spun[row] = vector.executions @ spin_lengths[vector.block]
    return spun


def _content(sha256: str, *paths: Path) -> bytes:
    """Returns the bytes of the first file that has this checksum, or none."""
    for path in paths:
        if sha256 and digest(path) == sha256:
            return path.read_bytes()
    return b""
