"""An instance's figures as text, for the terminal and for the report."""

from mica_phase.base.units import format_figure, format_seconds, format_seconds_range
from mica_phase.models.scored.instance_ranking import RankedInstance

# The other columns hold numbers, which are aligned to the right.
TEXT_COLUMNS = ("instance", "CPU", "region")


def instance_cells(instance: RankedInstance, *, by_throughput: bool) -> dict[str, str]:
    """Returns a row by the titles of its columns. A figure that is unknown is empty."""
    cells = {
        "instance": instance.name,
        "CPU": instance.cpu,
        "vCPUs": str(instance.vcpus),
        "memory": f"{format_figure(instance.memory_gib)} GiB",
    }
    if instance.units_per_second:
        cells |= _with_range("units a second", instance.units_per_second, instance.range_factor)
    elif by_throughput:
        cells |= _with_range("runs an hour", instance.runs_per_hour, instance.range_factor)
    elif instance.elapsed_seconds:
        cells |= {"elapsed": format_seconds(instance.elapsed_seconds), "90% range": _seconds_range(instance)}
    if not instance.runs_per_hour:
        cells["speed"] = f"{instance.speed:.2f}"
    cells["price an hour"] = f"{instance.price:.4f}" if instance.price else ""
    if instance.cost_per_million_units:
        cells["cost of 1M units"] = format_figure(instance.cost_per_million_units)
    elif instance.cost_per_thousand_runs:
        cells["cost of 1,000 runs"] = format_figure(instance.cost_per_thousand_runs)
    return cells | {"region": instance.region}


def filled_columns(rows: list[dict[str, str]]) -> list[str]:
    """Returns the titles of the columns that are not empty in every row."""
    titles = dict.fromkeys(title for row in rows for title in row)
    return [title for title in titles if any(row.get(title) for row in rows)]


def _with_range(title: str, value: float | None, factor: float | None) -> dict[str, str]:
    if not value:
        return {}
    ends = f"{format_figure(value / factor)} to {format_figure(value * factor)}" if factor else "unknown"
    return {title: format_figure(value), "90% range": ends}


def _seconds_range(instance: RankedInstance) -> str:
    seconds, factor = instance.elapsed_seconds, instance.range_factor
    return format_seconds_range(seconds / factor, seconds * factor) if seconds and factor else "unknown"
