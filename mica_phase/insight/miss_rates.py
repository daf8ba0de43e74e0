"""A run's misses per thousand instructions (MPKI) in caches and TLBs of several sizes."""

import math

from mica_phase.schema.analyses.stalls import CACHE_SIZES, PAGE_MISS_DISTANCES
from mica_phase.store.profile import Profile, left_out_columns

MissRates = dict[str, list[dict[str, int | float | None]]]


def miss_rates(profile: Profile) -> MissRates:
    """Returns lists for "data", "code" and "tlb", from the smallest size up. First uses count as misses.

    A list is empty if the profile lacks its counts. A rate is None if sampling leaves it out.
    """
    values = profile.whole_run
    rates: MissRates = {}
    for what, sizes in CACHE_SIZES.items():
        rates[what] = [
            {"bytes": size * profile.settings.block_size, "mpki": _per_thousand(values[f"cache_{what}_{size}"])}
            for size in sizes
            if f"cache_{what}_{size}" in values
        ]
    # A sampled run watches pages all along, so it knows how many are new.
    is_left_out = any(column.name == "miss_page_cold" for column in left_out_columns(profile))
    first_uses = (
        values.get("footprint_new_pages", math.nan) / profile.instructions
        if is_left_out
        else values.get("miss_page_cold", 0)
    )
    rates["tlb"] = [
        {"entries": entries, "mpki": _per_thousand(values[f"miss_page_ge_{entries}"] + first_uses)}
        for entries in PAGE_MISS_DISTANCES
        if f"miss_page_ge_{entries}" in values
    ]
    return rates


def _per_thousand(rate: float) -> float | None:
    return None if math.isnan(rate) else 1000 * rate
