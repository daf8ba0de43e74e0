"""Reads a list of prices: a plain table, SkyPilot's catalogue, or the export of Vantage's instance comparison."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.tables import Table, key_of, read_table

# The titles of each column, the best first. Vantage's `Name` is a description, and its `API Name` the instance.
_NAME_TITLES = ("instance", "instance type", "api name", "machine", "name")
_PRICE_TITLES = (
    *("price per hour", "hourly price", "price", "usd per hour", "cost per hour", "hourly cost", "cost"),
    *("on demand", "linux on demand cost", "linux on demand"),
)
_SPOT_TITLES = (
    *("spot price", "spot price per hour", "spot"),
    *("linux spot average cost", "linux spot cost", "linux spot", "linux spot minimum cost"),
)
_REGION_TITLES = ("region", "location")
_OTHER_PERIODS = ("month", "year", "day", "minute", "second")

# Vantage writes the period behind each price, as in `$0.0725 hourly`. Its month is a twelfth of 365 days.
_HOURS_IN = {"hourly": 1, "daily": 24, "weekly": 168, "monthly": 730, "annually": 8760}
_PRICE_WITH_PERIOD = re.compile(
    rf"(?P<price>.{{1,40}}?) (?P<period>{'|'.join(_HOURS_IN)}|per min|per sec)(?P<per> ?/.*)?", re.IGNORECASE
)
_NO_PRICE = "unavailable"

# SkyPilot lists Google's GPUs in rows of their own, and leaves them out of the price of the instances that have them.
_SKYPILOT_TITLE = "accelerator name"
_GOOGLE_WITH_GPUS = re.compile(r"(a[2-4]x?|g[24])-[a-z]+gpu-.*|g[24]-standard-.*")


class Offer(NamedTuple):
    instance: str  # as the list spells it
    price: float  # per hour
    region: str = ""


def read_offers(path: Path, *, regions: Iterable[str] = (), spot: bool = False) -> list[Offer]:
    """Returns the rows that have a price, in any of the `regions`; without any, in all."""
    table = read_table(path, _is_header, "the columns instance and price (per hour)")
    table = _in_regions(table, {region.casefold() for region in regions})
    is_skypilot = table.find(_SKYPILOT_TITLE) is not None
    rows = zip(
        table.texts(table.find(*_NAME_TITLES)),
        _hourly_prices(table, _price_column(table, spot)),
        table.texts(table.find(*_REGION_TITLES)),
        strict=True,
    )
    offers = []
    for row, (instance, price, region) in enumerate(rows):
        if is_skypilot and (price == 0 or _GOOGLE_WITH_GPUS.fullmatch(instance)):  # its 0 stands for no price
            continue
        if price <= 0:
            raise table.error(row, f"the price is {price:g}; leave the cell empty if there is none")
        if instance and not math.isnan(price):
            offers.append(Offer(instance, price, region))
    if not offers:
        raise MicaPhaseError(f"{path} has no {'spot ' if spot else ''}price in the rows that were chosen; add some")
    return offers


def _in_regions(table: Table, wanted: set[str]) -> Table:
    if not wanted:
        return table
    column = table.find(*_REGION_TITLES)
    if column is None:
        raise MicaPhaseError(
            f"{table.path} has no column region; leave out --region, and download the list of the region that you want"
        )
    regions = [region.casefold() for region in table.texts(column)]
    if unknown := wanted.difference(regions):
        known = ", ".join(sorted(set(regions) - {""}))
        raise MicaPhaseError(f"{table.path} has no region {min(unknown)!r}; choose from {known}")
    rows = [row for row, region in enumerate(regions) if region in wanted]
    return replace(table, rows=[table.rows[row] for row in rows], lines=[table.lines[row] for row in rows])


def _price_column(table: Table, spot: bool) -> int:
    column = table.find(*_SPOT_TITLES) if spot else table.find(_price_title(table.header) or "")
    if column is None:
        raise MicaPhaseError(f"{table.path} has no column of spot prices; leave out --spot, or add `spot price`")
    title = table.header[column]
    if any(period in key_of(title) for period in _OTHER_PERIODS):
        raise MicaPhaseError(f"{table.path} has the column {title!r}; give prices per hour")
    return column


def _hourly_prices(table: Table, column: int) -> list[float]:
    """Returns NaN for a row without a price."""
    bare_rows = []
    hours = []
    for row, cells in enumerate(table.rows):
        price, period = cells[column], "hourly"
        if match := _PRICE_WITH_PERIOD.fullmatch(price):
            # A price per second is rounded to one or two digits.
            if match["per"] or match["period"].lower() not in _HOURS_IN:
                raise table.error(row, f"{price!r} cannot be used; export hourly prices per instance")
            price, period = match["price"], match["period"].lower()
        bare_rows.append([*cells[:column], "" if price.lower() == _NO_PRICE else price, *cells[column + 1 :]])
        hours.append(_HOURS_IN[period])
    prices: list[float] = (replace(table, rows=bare_rows).numbers(column) / hours).tolist()
    return prices


def _is_header(cells: list[str]) -> bool:
    name_keys = {key_of(title) for title in _NAME_TITLES}
    return any(key_of(cell) in name_keys for cell in cells) and _price_title(cells) is not None


def _price_title(cells: list[str]) -> str | None:
    """Returns the cell with a known title, or else the only one that mentions a price."""
    for title in _PRICE_TITLES:
        for cell in cells:
            if key_of(cell) == key_of(title):
                return cell
    mentions = [cell for cell in cells if "price" in key_of(cell)]
    return mentions[0] if len(mentions) == 1 else None
