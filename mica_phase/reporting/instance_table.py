"""Instances' figures as text, for the terminal and for the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mica_phase.base.units import format_figure, format_seconds, format_seconds_range, unit_of_seconds
from mica_phase.models.scored.instance_ranking import RankedInstance

# The other columns hold numbers, which are aligned to the right.
TEXT_COLUMNS = ("machine", "instance", "CPU", "region")


@dataclass(frozen=True, kw_only=True)
class InstanceTable:
    """Writes the rows of one table alike, so that they can be compared at a glance."""

    by_throughput: bool
    time_unit: str
    cost_decimals: int

    @classmethod
    def like(cls, instances: Sequence[RankedInstance], *, by_throughput: bool) -> Self:
        """The shortest time and the least cost of these get three digits."""
        shortest = min((instance.elapsed_seconds for instance in instances if instance.elapsed_seconds), default=1)
        least_cost = min(filter(None, map(_shown_cost, instances)), default=1)
        decimals = max(2 - math.floor(math.log10(least_cost)), 2)
        return cls(by_throughput=by_throughput, time_unit=unit_of_seconds(shortest), cost_decimals=decimals)

    def cells(self, instance: RankedInstance) -> dict[str, str]:
        """Returns a row by the titles of its columns. A figure that is unknown is empty."""
        cells = {
            "instance": instance.name,
            "CPU": instance.cpu,
            "vCPUs": str(instance.vcpus),
            "memory": f"{format_figure(instance.memory_gib)} GiB",
        }
        factor = instance.range_factor
        if instance.units_per_second:
            cells |= _rate_cells("units a second", instance.units_per_second, factor)
        elif self.by_throughput and instance.runs_per_hour:
            cells |= _rate_cells("runs an hour", instance.runs_per_hour, factor)
        elif seconds := instance.elapsed_seconds:
            cells |= self.time_cells(seconds, (seconds / factor, seconds * factor) if factor else None)
        else:
            cells["speed"] = f"{instance.speed:.2f}"
        cells["price an hour"] = f"{instance.price:.4f}" if instance.price else ""
        if cost := _shown_cost(instance):
            title = "cost of 1M units" if instance.cost_per_million_units else "cost of 1,000 runs"
            cells[title] = f"{cost:,.{self.cost_decimals}f}"
        return cells | {"region": instance.region}

    def time_cells(self, seconds: float, ends: tuple[float, float] | None) -> dict[str, str]:
        return {
            "elapsed": format_seconds(seconds, self.time_unit),
            "90% range": format_seconds_range(*ends, self.time_unit) if ends else "unknown",
        }


def filled_columns(rows: Sequence[dict[str, str]]) -> list[str]:
    """Returns the titles of the columns that are not empty in every row."""
    titles = dict.fromkeys(title for row in rows for title in row)
    return [title for title in titles if any(row.get(title) for row in rows)]


def _shown_cost(instance: RankedInstance) -> float | None:
    return instance.cost_per_million_units or instance.cost_per_thousand_runs


def _rate_cells(title: str, rate: float, factor: float | None) -> dict[str, str]:
    ends = f"{format_figure(rate / factor)} to {format_figure(rate * factor)}" if factor else "unknown"
    return {title: format_figure(rate), "90% range": ends}
