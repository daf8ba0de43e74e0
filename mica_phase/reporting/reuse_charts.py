"""The figures of reuse distances: the share of loads that would miss a cache of each size."""

from collections.abc import Mapping

import numpy as np

from mica_phase.base.types import Floats
from mica_phase.base.units import format_bytes
from mica_phase.insight.phases import Phases
from mica_phase.insight.vectors import group_values, whole_run_values
from mica_phase.schema.records import Column
from mica_phase.store.profile import Profile, left_out_columns

from .figure import INK, Axis, Figure, Series, colour

# Only this many phases, the heaviest, get a curve.
_MOST_PHASE_CURVES = 6
# A smaller share of misses is a rounding error. It counts as none, which a logarithmic axis cannot show.
_LEAST_MISS_SHARE = 1e-9
_TICKS = [4**power for power in range(5, 20)]  # in bytes, from 1 KiB


def reuse_of_run(name: str, profile: Profile, found: Phases) -> Figure | None:
    """Draws a curve for the run and for each of its heaviest phases. Returns None if it has no reuse distances."""
    columns = _reuse_columns(profile)
    if not columns:
        return None
    series = [_whole_run_curve(name, profile, columns, INK)]
    if len(found.phases) > 1:
        sizes = _cache_sizes(profile, columns)
        hit_shares = group_values(profile, found.labels, columns)
        heaviest_first = np.argsort([-phase.weight for phase in found.phases]).tolist()
        for phase in sorted(heaviest_first[:_MOST_PHASE_CURVES]):
            if np.isfinite(hit_shares[phase]).all():  # a phase without loads has no curve
                misses = _miss_percentages(hit_shares[phase])
                series.append(Series(style="dashes", name=f"phase {phase}", colour=colour(phase), x=sizes, y=misses))
    return _figure(series)


def reuse_of_programs(profiles: Mapping[str, Profile]) -> Figure | None:
    """Draws a curve for each of the named runs that has reuse distances. Returns None if none has."""
    series = []
    for number, (name, profile) in enumerate(profiles.items()):
        if columns := _reuse_columns(profile):
            series.append(_whole_run_curve(name, profile, columns, colour(number)))
    return _figure(series) if series else None


def _reuse_columns(profile: Profile) -> list[Column]:
    """Returns the columns that are the points of a curve, or none if the run has no loads."""
    if not profile.whole_run_counts.get("reuse_references"):
        return []
    left_out = left_out_columns(profile)
    return [column for column in profile.columns if column.reuse_distance and column not in left_out]


def _cache_sizes(profile: Profile, columns: list[Column]) -> list[int]:
    """Returns the columns' distances in bytes."""
    return [column.reuse_distance * profile.settings.block_size for column in columns if column.reuse_distance]


def _whole_run_curve(name: str, profile: Profile, columns: list[Column], line_colour: str) -> Series:
    misses = _miss_percentages(whole_run_values(profile, columns))
    return Series(style="line", name=name, colour=line_colour, x=_cache_sizes(profile, columns), y=misses)


def _miss_percentages(hit_shares: Floats) -> Floats:
    return np.where(hit_shares < 1 - _LEAST_MISS_SHARE, 100 * (1 - hit_shares), np.nan)


def _figure(series: list[Series]) -> Figure:
    sizes = {size for curve in series for size in curve.x}
    ticks = [size for size in _TICKS if min(sizes) <= size <= max(sizes)]
    return Figure(
        name="reuse",
        title="Miss ratio by cache size",
        series=series,
        x=Axis("cache size", log=True, ticks=ticks, tick_labels=[format_bytes(size) for size in ticks]),
        y=Axis("loads that miss (%)", log=True),
        caption="The loads that would miss a fully associative LRU cache of each size, first uses included.",
    )
