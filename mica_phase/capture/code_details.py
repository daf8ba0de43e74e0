"""Gathers what a finished run knows about its code. Symbols are read now: the next build may replace the files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mica_phase.store.code_details import CodeDetails
from mica_phase.store.journal import CodeFile
from mica_phase.store.layout import BLOCK_FIELDS
from mica_phase.system.native import core
from mica_phase.system.perf_maps import find_generated_symbols
from mica_phase.system.symbols import Symbol, Symbols, find_symbols


def gather_code_details(pipeline: core.Pipeline, files: Sequence[CodeFile], perf_maps: Iterable[Path]) -> CodeDetails:
    class_names, lengths, classes = pipeline.instructions()
    count_names, instruction, count, value = pipeline.code_counts()
    return CodeDetails(
        symbols=_symbols_of_blocks(pipeline, files, perf_maps),
        lengths=np.frombuffer(lengths, np.uint8),
        classes=np.frombuffer(classes, np.uint32),
        class_names=class_names,
        instruction=np.frombuffer(instruction, np.uint32),
        count=np.frombuffer(count, np.uint8),
        value=np.frombuffer(value, np.int64),
        count_names=count_names,
    )


def _symbols_of_blocks(pipeline: core.Pipeline, files: Sequence[CodeFile], perf_maps: Iterable[Path]) -> Symbols:
    words = np.frombuffer(pipeline.blocks_from(0), np.int64).reshape(-1, len(BLOCK_FIELDS))
    blocks = dict(zip(BLOCK_FIELDS, words.T, strict=True))
    functions = [Symbol("", 0)]  # for the blocks of files that cannot be read
    indexes = np.zeros(len(words), np.int64)
    for number, file in enumerate(files):
        is_in_file = blocks["file"] == number
        offsets = blocks["offset"][is_in_file]
        if file.path:
            found = find_symbols(file.path, file.sha256, offsets)
        else:
            found = find_generated_symbols(perf_maps, offsets)
        if found:
            indexes[is_in_file] = len(functions) + found.indexes
            functions += found.functions
    return Symbols(functions, indexes)
