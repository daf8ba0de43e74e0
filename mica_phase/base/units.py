"""Numbers as people type and read them."""

import re
from decimal import Decimal

from .errors import MicaPhaseError

LARGEST_COUNT = 2**62  # fits a signed 64-bit integer

_COUNT = re.compile(r"(?P<number>\d+(?:\.\d+)?(?:e\+?\d{1,2})?) ?(?P<suffix>[kmgbt]?)")
_POWER_OF_TEN = {"": 0, "k": 3, "m": 6, "g": 9, "b": 9, "t": 12}  # by suffix; b is for billion


def parse_count(value: int | str, what: str) -> int:
    """Reads a count such as 2500000, 2_500_000, 2.5M or 2.5e6. `what` names it in the error."""
    match = _COUNT.fullmatch(str(value).strip().lower().replace("_", ""))
    if match:
        count = Decimal(match["number"]).scaleb(_POWER_OF_TEN[match["suffix"]])
        if count <= LARGEST_COUNT and count == count.to_integral_value():
            return int(count)
    raise MicaPhaseError(f"{what} must be a whole number of instructions, such as 500000 or 10M, not {value!r}")


def format_count(count: float) -> str:
    """Returns a count as 12,345, or from a million up as 12.35M."""
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if count >= size:
            return f"{count / size:.4g}{suffix}"
    return f"{count:,.0f}"


def format_seconds(seconds: float) -> str:
    """Returns a time as 1,234 s, 1.23 s, 12.3 ms or 1.23 µs."""
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    if seconds >= 0.1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-4:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


def format_seconds_range(low: float, high: float) -> str:
    """Returns two times in the unit of the first, as 63.8 to 129 ms."""
    unit = format_seconds(low).split()[1]
    in_second = {"s": 1, "ms": 1e3, "µs": 1e6}[unit]
    return f"{format_figure(low * in_second)} to {format_figure(high * in_second)} {unit}"


def format_bytes(count: float) -> str:
    """Returns a size as 512 KiB, 12.3 MiB or 1.23 GiB."""
    for unit, size in (("GiB", 2**30), ("MiB", 2**20)):
        if count >= size:
            return f"{format_figure(count / size)} {unit}"
    return f"{format_figure(count / 2**10)} KiB"


def format_figure(value: float) -> str:
    """Returns a positive number to three digits, and never with an exponent: 0.000123, 1.2 or 12,300."""
    return f"{Decimal(f'{value:.3g}'):,f}"


def plural(count: int, noun: str) -> str:
    """Returns the count with its noun: 1 process, 2 processes."""
    if count == 1:
        return f"{count:,} {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
