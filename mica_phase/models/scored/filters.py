"""Chooses the machines and the instances that a ranking is of."""

import math
import re
from collections.abc import Iterable, Sequence

from mica_phase.base.errors import MicaPhaseError

from .burstable import why_unsteady
from .machine_facts import MachineFacts, architecture_named

_VCPUS = re.compile(r"(?P<least>\d{1,6})?\s*(?P<dash>[-\u2013]\s*(?P<most>\d{1,6})?)?")
_MEMORY = re.compile(r"(?P<number>\d{1,15}(?:\.\d+)?)\s*(?:(?P<unit>[kmgt])(?:i?b)?)?")
_GIB_IN = {"k": 2**-20, "m": 2**-10, "g": 1, "t": 2**10}  # clouds' GB are GiB


def listed(names: str | Iterable[str]) -> set[str]:
    """Returns the names in lower case. A string may list several, with commas."""
    joined = names if isinstance(names, str) else ",".join(names)
    return {name.strip().lower() for name in joined.split(",")} - {""}


def parse_vcpus(vcpus: int | str | None) -> tuple[int, float]:
    """Returns the least and the most of a range such as 8, "4-16" or "32-"."""
    if vcpus is None:
        return 1, math.inf
    match = _VCPUS.fullmatch(str(vcpus).strip())
    if match and (match["least"] or match["most"]):
        least = int(match["least"] or 1)
        most = float(match["most"] or math.inf) if match["dash"] else least
        if 1 <= least <= most:
            return least, most
    raise MicaPhaseError(f"--vcpus must be a number or a range from the least to the most, such as 4-16, not {vcpus!r}")


def parse_memory(memory: float | str | None) -> float:
    """Returns the GiB in a size such as "512M" or "16GiB". A bare number is in GiB."""
    if memory is None:
        return 0
    match = _MEMORY.fullmatch(str(memory).strip().lower())
    if not match:
        raise MicaPhaseError(f"--memory must be a size, such as 512M or 16G, not {memory!r}")
    return float(match["number"]) * _GIB_IN[match["unit"] or "g"]


def filter_machines(
    machines: Sequence[MachineFacts], *, vendor: str | Iterable[str], architecture: str | None, pattern: str
) -> list[int]:
    """Returns the indexes of the machines that pass all filters."""
    chosen = {index for index, machine in enumerate(machines) if machine.matches(pattern)}
    if not chosen and (reason := why_unsteady(pattern.strip("*."))):
        raise MicaPhaseError(f"{pattern} {reason}; choose a type with cores of its own")
    if vendors := listed(vendor):
        chosen &= _having("vendor", vendors, [machine.vendor for machine in machines])
    if architecture:
        wanted = {architecture_named(architecture).lower()}
        chosen &= _having("architecture", wanted, [machine.architecture for machine in machines])
    if not chosen:
        raise MicaPhaseError("no machine passes all the filters; `mica-phase machines PATTERN` shows what there is")
    return sorted(chosen)


def _having(fact: str, wanted: set[str], values: Sequence[str]) -> set[int]:
    """Returns the indexes of the wanted values. One that no machine has is an error, as it is likely a typo."""
    known = {value.lower() for value in values if value}
    if unknown := wanted - known:
        remedy = f"choose from {', '.join(sorted(known))}" if known else "its table does not name any"
        raise MicaPhaseError(f"no machine has the {fact} {min(unknown)!r}; {remedy}")
    return {index for index, value in enumerate(values) if value.lower() in wanted}
