"""The group `code` of a profile: the function of each block, and the whole run's counts by instruction.

It is written when a run ends in an orderly way. Profiles of killed runs and of earlier releases lack it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mica_phase.base.damage import DamageError, convert
from mica_phase.base.types import Integers
from mica_phase.system.symbols import Symbol, Symbols

from .safe_hdf5.files import reading
from .safe_hdf5.members import member_names, open_group, read_json, write_json
from .safe_hdf5.tables import read_table, write_table
from .safe_hdf5.values import checked_integers, checked_texts

_GROUP = "code"
_LONGEST_INSTRUCTION = 255  # bytes
_MOST_CLASSES = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class CodeDetails:
    """Instructions are numbered through all blocks, in the order of the table `blocks`."""

    symbols: Symbols  # with an index for each block
    # For each instruction:
    lengths: NDArray[Any]  # in bytes
    classes: NDArray[Any]  # a bit for each of `class_names`, which are the counts of the instruction mix
    class_names: list[str]
    # For each entry. The values of those with the same instruction and count add up.
    instruction: NDArray[Any]
    count: NDArray[Any]  # an index into `count_names`
    value: Integers
    count_names: list[str]


def write_code_details(file: h5py.File, details: CodeDetails) -> None:
    group = file.create_group(_GROUP, track_order=True)
    write_json(group, "classes", details.class_names)
    write_json(group, "counts", details.count_names)
    functions = details.symbols.functions
    offsets = np.array([function.offset for function in functions], np.int64)
    write_table(group, "functions", {"name": [function.name for function in functions], "offset": offsets})
    write_table(group, "blocks", {"function": details.symbols.indexes})
    write_table(group, "instructions", {"bytes": details.lengths, "classes": details.classes})
    write_table(group, "counts", {"instruction": details.instruction, "count": details.count, "value": details.value})


def read_code_details(path: Path, block_lengths: Integers) -> CodeDetails | None:
    """Returns None if the profile has none. `block_lengths` are the instructions in each of its blocks."""
    with reading(path) as file:
        if _GROUP not in member_names(file):
            return None
        group = open_group(file, _GROUP)
        class_names = convert("its classes of instructions", read_json(group, "classes"), list[str])
        count_names = convert("its counts by instruction", read_json(group, "counts"), list[str])
        if len(class_names) > _MOST_CLASSES:
            raise DamageError("it has too many classes of instructions")
        instruction_count = int(block_lengths.sum())
        instructions = read_table(group, "instructions", required=("bytes", "classes"), length=instruction_count)
        counts = read_table(group, "counts", required=("instruction", "count", "value"))
        return CodeDetails(
            symbols=_read_symbols(group, block_count=len(block_lengths)),
            lengths=checked_integers(instructions["bytes"], below=_LONGEST_INSTRUCTION + 1),
            classes=checked_integers(instructions["classes"]),
            class_names=class_names,
            instruction=checked_integers(counts["instruction"], below=instruction_count),
            count=checked_integers(counts["count"], below=len(count_names)),
            value=checked_integers(counts["value"]),
            count_names=count_names,
        )


def _read_symbols(group: h5py.Group, block_count: int) -> Symbols:
    functions = read_table(group, "functions", required=("name", "offset"))
    names = checked_texts(functions["name"]).tolist()
    offsets = checked_integers(functions["offset"]).tolist()
    blocks = read_table(group, "blocks", required=("function",), length=block_count)
    symbols = [Symbol(name, offset) for name, offset in zip(names, offsets, strict=True)]
    return Symbols(symbols, checked_integers(blocks["function"], below=len(symbols)))
