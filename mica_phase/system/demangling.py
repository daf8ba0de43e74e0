"""Turns a symbol into its function's name in the source, which stays the same from build to build."""

import re

import cxxfilt
import pycxxfilt

# Compilers mark their copies and pieces of a function: `f.cold`, `f.isra.0`, `f.part.0.constprop.1`, `f.llvm.123`.
_COPY_SUFFIX = re.compile(r"(\.(cold|isra|part|constprop|lto_priv|localalias|llvm|specialized|__uniq)(\.\d+)*)+$")
_SYMBOL_VERSION = re.compile(r"@@?[A-Z][A-Z0-9_.]*$")
# Rust's older scheme is that of C++, with a hash at the end and escapes for what a C++ name cannot have.
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPE = re.compile(r"(?:(?<![^:])_)?\$(\w\w?|u[0-9a-f]{2})\$")
_RUST_CHARACTERS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_QUALIFIERS = re.compile(r"( (const|volatile|restrict|&&?))+$")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_OPERATOR = re.compile(r"\boperator\b")


def function_name(symbol: str) -> str:
    """Returns the name without parameters and result type, so overloads share one. Other symbols stay as they are."""
    symbol = _COPY_SUFFIX.sub("", _SYMBOL_VERSION.sub("", symbol))
    if not symbol.startswith(("_Z", "_R")) or not symbol.isascii():
        return symbol
    try:
        if symbol.startswith("_R"):
            return pycxxfilt.rust_demangle(symbol) or symbol
        demangled: str = cxxfilt.demangle(symbol)  # LLVM's demangler refuses some of GCC's commonest symbols
    except (ValueError, cxxfilt.Error):
        return symbol
    if _RUST_HASH.search(demangled):
        return _RUST_ESCAPE.sub(_rust_character, _RUST_HASH.sub("", demangled)).replace("..", "::")
    name = _without_parameters(_QUALIFIERS.sub("", _ABI_TAG.sub("", demangled)))
    # Only a template's symbol has the type of its result.
    return _without_result_type(name) if name.endswith(">") else name


def _rust_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if re.fullmatch("u[0-9a-f]{2}", code):
        return chr(int(code[1:], 16))
    return _RUST_CHARACTERS.get(code, escape[0])


def _without_parameters(name: str) -> str:
    if not name.endswith(")"):
        return name
    depth = 0
    for position in reversed(range(len(name))):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if depth == 0:
            return name[:position]
    return name


def _without_result_type(name: str) -> str:
    """The name follows the last space outside brackets. An operator's own symbol may look like a bracket."""
    operator = _OPERATOR.search(name)
    depth = start = 0
    for position, character in enumerate(name[: operator.start() if operator else None]):
        if character in "<(":
            depth += 1
        elif character in ">)":
            depth -= 1
        elif character == " " and depth == 0:
            start = position + 1
    return name[start:]
