"""Numbers and names as people type and read them."""

import re
from decimal import Decimal

from .errors import MicaPhaseError

LARGEST_COUNT = 2**62  # fits a signed 64-bit integer
SECONDS_PER_HOUR = 3600

_COUNT = re.compile(r"(?P<number>\d+(?:\.\d+)?(?:e\+?\d{1,2})?) ?(?P<suffix>[kmgbt]?)")
_POWER_OF_TEN = {"": 0, "k": 3, "m": 6, "g": 9, "b": 9, "t": 12}  # by suffix; b is for billion
_LONGEST_NAME = 60  # characters
_IN_SECOND = {"s": 1, "ms": 1e3, "µs": 1e6}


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


def unit_of_seconds(seconds: float) -> str:
    """Returns the unit that suits a time."""
    if seconds >= 0.1:
        return "s"
    return "ms" if seconds >= 1e-4 else "µs"


def format_seconds(seconds: float, unit: str = "") -> str:
    """Returns a time as 1,234 s, 1.23 s, 12.3 ms or 1.23 µs; or in the given one of those units."""
    unit = unit or unit_of_seconds(seconds)
    value = seconds * _IN_SECOND[unit]
    return f"{value:,.0f} {unit}" if value >= 100 else f"{format_figure(value)} {unit}"


def format_seconds_range(low: float, high: float, unit: str = "") -> str:
    """Returns two times in one unit, as 63.8 to 129 ms."""
    unit = unit or unit_of_seconds(low)
    return f"{format_seconds(low, unit).removesuffix(unit)}to {format_seconds(high, unit)}"


def format_bytes(count: float) -> str:
    """Returns a size as 512 KiB, 12.3 MiB or 1.23 GiB."""
    for unit, size in (("GiB", 2**30), ("MiB", 2**20)):
        if count >= size:
            return f"{format_figure(count / size)} {unit}"
    return f"{format_figure(count / 2**10)} KiB"


def format_share(share: float) -> str:
    """Returns a share as 12.3%. One that is tiny but not 0 does not look like 0."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def format_figure(value: float) -> str:
    """Returns a positive number to three digits, and never with an exponent: 0.000123, 1.2 or 12,300."""
    return f"{Decimal(f'{value:.3g}'):,f}"


def cut_name(name: str) -> str:
    """Returns a function's name so short that it fits a table. Templates can make it thousands of characters long."""
    if len(name) <= _LONGEST_NAME:
        return name
    half = _LONGEST_NAME // 2 - 1
    return f"{name[:half]}...{name[-half:]}"


def plural(count: int, noun: str) -> str:
    """Returns the count with its noun: 1 process, 2 processes."""
    if count == 1:
        return f"{count:,} {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
