"""Which function each block of a profile's code belongs to."""

import os
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.store.code_rows import CodeRows
from mica_phase.system.demangling import function_name
from mica_phase.system.symbols import PLT, Symbol, Symbols, find_symbols

GENERATED = "generated code"  # stands in for the name of code that is in no file

_NOTABLE_SHARE = 0.05  # of the time; a file with less that has no names gets no warning


class FunctionName(NamedTuple):
    name: str
    file: str  # empty for generated code
    has_symbol: bool  # otherwise the name is made from the file's, and says nothing of another build


@dataclass(frozen=True, eq=False)
class FunctionNames:
    """Pieces of one file that have the same name, such as overloads and a compiler's copies, are one function."""

    functions: list[FunctionName]
    of_block: Integers  # an index into `functions`
    missing_files: set[str]  # they have code without names, and are not here as they were profiled

    @classmethod
    def of(cls, code: CodeRows) -> Self:
        blocks, files = code.vectors.blocks, code.vectors.files
        numbers: dict[FunctionName, int] = {}
        of_block = np.zeros(code.block_count, np.int64)
        missing_files = set()
        for file in np.unique(blocks["file"]).tolist():
            path = str(files["path"][file])
            in_file = np.flatnonzero(blocks["file"] == file)
            symbols = _stored_symbols(code, in_file)
            # Its debug package may have been installed since the run.
            if path and not all(symbol.name for symbol in symbols.functions):
                found = find_symbols(path, files["sha256"][file], blocks["offset"][in_file])
                if found is None:
                    missing_files.add(path)
                elif _named_blocks(found) >= _named_blocks(symbols):
                    symbols = found
            names = [_name(symbol, path) for symbol in symbols.functions]
            of_block[in_file] = np.array([numbers.setdefault(name, len(numbers)) for name in names])[symbols.indexes]
        return cls(list(numbers), of_block, missing_files)

    def warnings(self, shares: Floats) -> list[str]:
        """Says how to get the missing names of files that matter. `shares` has each function's share of the time."""
        unnamed: dict[str, float] = {}
        for function, share in zip(self.functions, shares.tolist(), strict=True):
            if not function.has_symbol:
                unnamed[function.file] = unnamed.get(function.file, 0) + share
        return [
            f"{unnamed[path]:.0%} of the time is in {self._remedy(path)}"
            for path in sorted(unnamed, key=lambda path: -unnamed[path])
            if unnamed[path] >= _NOTABLE_SHARE
        ]

    def _remedy(self, path: str) -> str:
        if not path:
            return (
                "generated code without names; have the runtime write a map for perf, as `node --perf-basic-prof` "
                "and `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit` do, and profile again"
            )
        if path in self.missing_files:
            return f"{path}, which is not here as it was profiled, so its functions have no names; profile again"
        return (
            f"functions of {path} that have no symbols; install its debug package (on Debian, PACKAGE-dbgsym), "
            "or profile a build that is not stripped"
        )


def _stored_symbols(code: CodeRows, blocks: Integers) -> Symbols:
    if not code.details:
        return Symbols([Symbol("", 0)], np.zeros(len(blocks), np.int64))
    stored = code.details.symbols
    used, indexes = np.unique(stored.indexes[blocks], return_inverse=True)
    return Symbols([stored.functions[index] for index in used.tolist()], indexes)


def _named_blocks(symbols: Symbols) -> int:
    return int(np.array([bool(symbol.name) for symbol in symbols.functions])[symbols.indexes].sum())


def _name(symbol: Symbol, path: str) -> FunctionName:
    if symbol.name == PLT:
        return FunctionName("stubs of library calls (PLT)", path, has_symbol=True)
    if symbol.name:
        return FunctionName(function_name(symbol.name) if path else symbol.name, path, has_symbol=True)
    file_name = os.path.basename(path) or GENERATED
    return FunctionName(f"{file_name}+{symbol.offset:#x}" if symbol.offset else file_name, path, has_symbol=False)
