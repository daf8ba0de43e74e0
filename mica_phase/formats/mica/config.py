"""Reads MICA's configuration file, mica.conf."""

from pathlib import Path
from typing import Any

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.tables import key_of
from mica_phase.base.text import read_text
from mica_phase.base.units import parse_count
from mica_phase.schema.analyses import REGISTRY

_LARGEST_FILE = 1 << 20  # bytes
_LONGEST_QUOTE = 60  # characters of a line that an error repeats
_LARGEST_EXPONENT = 30  # of a block's or a page's size, as `Settings` allows
_KEYS = ("analysis_type", "interval_size", "ilp_size", "block_size", "page_size", "itypes_spec_file", "append_pid")


def read_mica_config(path: StrPath) -> dict[str, Any]:
    """Translates a configuration file of MICA into keyword arguments of `profile`.

    Parameters
    ----------
    path : path
        The file, which MICA calls mica.conf.

    Returns
    -------
    dict
        Always `definitions`, `analyses` and `append_pid`. Where the file asks for them, also `interval`, `block_size`,
        `page_size`, `ilp_windows` and `groups`.
    """
    path = Path(path)
    entries = read_entries(path)
    if "analysis_type" not in entries:
        raise MicaPhaseError(f"{path} has no analysis_type; add a line such as `analysis_type: all`")
    analysis_type = entries["analysis_type"].lower()
    analyses = _analyses_of(path, analysis_type)
    options: dict[str, Any] = {"definitions": "mica", **sizes(path, entries), "analyses": analyses}
    if analysis_type == "ilp_one":
        if "ilp_size" not in entries:
            raise MicaPhaseError(f"{path}: ilp_one needs a window; add a line such as `ilp_size: 32`")
        options["ilp_windows"] = (parse_count(entries["ilp_size"], f"{path}: ilp_size"),)
    if any(REGISTRY[name].takes_groups for name in analyses):
        options["groups"] = groups_file(path, entries) or "mica"
    append_pid = entries.get("append_pid", "no").lower()
    if append_pid not in ("yes", "no"):
        raise MicaPhaseError(f"{path}: append_pid is yes or no, not {append_pid!r}")
    options["append_pid"] = append_pid == "yes"
    return options


def read_entries(path: Path) -> dict[str, str]:
    """Returns the value of each key. As in MICA, the last line with a key counts."""
    known_keys = {key_of(key): key for key in _KEYS}
    entries = {}
    for number, whole_line in enumerate(read_text(path, _LARGEST_FILE).split("\n"), 1):
        line = whole_line.partition(" #")[0].strip()
        if not line or line.startswith("#"):
            continue
        spelling, _, value = line.partition(":")
        key = known_keys.get(key_of(spelling))
        if key is None or not value.strip():
            raise MicaPhaseError(
                f"{path}, line {number}: {line[:_LONGEST_QUOTE]!r} is not `KEY: VALUE` with one of {', '.join(_KEYS)}"
            )
        entries[key] = value.strip().strip("\"'")
    return entries


def sizes(path: Path, entries: dict[str, str]) -> dict[str, Any]:
    """Returns those of `interval`, `block_size` and `page_size` that the entries give, as `profile` takes them."""
    options: dict[str, Any] = {}
    interval = entries.get("interval_size", "")
    if interval.lower() in ("full", "-1"):
        options["interval"] = "full"
    elif interval:
        options["interval"] = parse_count(interval, f"{path}: interval_size")
    for key in ("block_size", "page_size"):
        exponent = entries.get(key)
        if not exponent:
            continue
        is_small_number = exponent.isdecimal() and len(exponent) <= 2
        if not is_small_number or not 1 <= int(exponent) <= _LARGEST_EXPONENT:
            raise MicaPhaseError(
                f"{path}: {key} is an exponent from 1 to {_LARGEST_EXPONENT}, such as 6 for 64 bytes, not {exponent!r}"
            )
        options[key] = 2 ** int(exponent)
    return options


def groups_file(path: Path, entries: dict[str, str]) -> Path | None:
    """Returns the file of instruction groups, if one is named. MICA runs in the folder of its configuration."""
    if "itypes_spec_file" not in entries:
        return None
    return path.parent / entries["itypes_spec_file"]


def _analyses_of(path: Path, analysis_type: str) -> tuple[str, ...]:
    in_mica = tuple(name for name, analysis in REGISTRY.items() if analysis.in_mica_method)
    if analysis_type == "all":
        return in_mica
    if analysis_type == "ilp_one":
        return ("ilp",)
    if analysis_type in in_mica:
        return (analysis_type,)
    problem = "runs code that was added to MICA" if analysis_type == "custom" else "is unknown"
    raise MicaPhaseError(
        f"{path}: analysis_type {analysis_type!r} {problem}; choose from all, ilp_one, {', '.join(in_mica)}"
    )
