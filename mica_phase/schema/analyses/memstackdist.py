"""Reuse distances: how many other blocks were loaded since a block was last loaded."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mica_phase.schema.records import MEMORY, Analysis, Column, ColumnSettings, Feature, Values, rate_column

if TYPE_CHECKING:
    from mica_phase.base.types import Floats

NAME = "memstackdist"

REUSE_DISTANCES = tuple(2**bits for bits in range(1, 25))  # in blocks

# From this reuse distance on, in blocks, the warm-up of a sampled run is too short.
BEYOND_WARM_UP = 32768

_HEADLINES = ("reuse_cold", "reuse_lt_512", "reuse_lt_16384")
_FEATURE_DISTANCES = (64, 512, 8192, 131072, 1048576)


def _share(name: str, count: str, meaning: str, title: str) -> Column:
    return Column(
        name=name,
        analysis=NAME,
        numerator=count,
        denominator="reuse_references",
        unit="share of blocks loaded",
        meaning=meaning,
        title=title,
        is_share=True,
        headline=name in _HEADLINES,
    )


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    cold = _share("reuse_cold", "reuse_cold", "never loaded before", "loads of new data")
    yield replace(cold, needs_history=True)
    for distance in REUSE_DISTANCES:
        name = f"reuse_lt_{distance}"
        nearer = _share(
            name,
            name,
            f"fewer than {distance} other blocks were loaded since the last time",
            f"loads reused within {distance:,} blocks",
        )
        yield replace(nearer, reuse_distance=distance, needs_history=distance >= BEYOND_WARM_UP)
    far = _share("reuse_far", "reuse_references", "loaded before, but even longer ago", "loads reused after very long")
    yield replace(far, minus=("reuse_cold", f"reuse_lt_{REUSE_DISTANCES[-1]}"), needs_history=True)
    yield rate_column("rate_blocks_loaded", NAME, "reuse_references", "blocks loaded")


def _loads_beyond(distance: int) -> Feature:
    """Returns the feature of blocks that are loaded again at `distance` or more, per instruction."""
    nearer = f"reuse_lt_{distance}"

    def compute(values: Values) -> "Floats":
        share = (1 - values["reuse_cold"] - values[nearer]).clip(min=0)
        rate: Floats = values["reuse_references"] * share / values["instructions"]
        return rate

    return Feature(
        name=f"loads_beyond_{distance}_rate",
        analyses=(NAME,),
        inputs=("reuse_references", "reuse_cold", nearer, "instructions"),
        compute=compute,
        cause=MEMORY,
        plausible_cost=4 if distance <= 512 else 25,  # a nearer cache, or a far one
        place=3,
    )


ANALYSIS = Analysis(
    name=NAME,
    columns=_columns,
    features=tuple(_loads_beyond(distance) for distance in _FEATURE_DISTANCES),
    in_mica_method=True,
)
