"""What stalls a core: mispredictions, misses by their reuse distance, and the cycles of simulated reference cores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from mica_phase.schema.code_causes import FETCH, TLB
from mica_phase.schema.records import (
    BRANCHES,
    CORE,
    MEMORY,
    MIXED,
    USUAL_COST,
    Analysis,
    Column,
    ColumnSettings,
    Feature,
    Values,
    column_feature,
    rate_column,
)

from .memstackdist import BEYOND_WARM_UP

if TYPE_CHECKING:
    from mica_phase.base.types import Floats

NAME = "stalls"
REFERENCE_CPI = "cpi_medium"  # the column that stands for an interval's cost where no machine is meant

# The reuse distances at which misses are counted.
DATA_MISS_DISTANCES = tuple(512 * 4**step for step in range(8))  # in blocks
PAGE_MISS_DISTANCES = (128, 512, 2048, 8192)  # in pages
CODE_MISS_DISTANCES = (128, 512, 2048, 8192)  # in blocks
STRIDED_MISS_DISTANCES = DATA_MISS_DISTANCES[::2]
CONFLICT_CACHE_SIZES = DATA_MISS_DISTANCES[:6]  # in blocks
# The caches with sets whose misses are counted, in blocks.
CACHE_SIZES = {"data": CONFLICT_CACHE_SIZES, "code": CONFLICT_CACHE_SIZES[:4]}

# They are counted in the instructions that the reference cores run.
SAMPLED_EVENTS = {
    "forwards": "loads that read what one of the last 64 instructions stored",
    "failed_forwards": "those of them that read other bytes too",
    "splits": "accesses that span two 64-byte lines",
}

DATA_MISSES = {
    "scattered_load": "loads that follow no stride",
    "scattered_store": "stores that follow no stride",
    "regular_load": "loads that a stride prefetcher foresees",
    "regular_store": "stores that a stride prefetcher foresees",
}
# Their designs are in pintool/analyses/reference_cores.h.
REFERENCE_CORES = {
    "ideal": "4 wide, window 256, typical latencies; never misses or mispredicts",
    "branches": "as ideal, with mispredictions and code misses",
    "memory": "as ideal, with caches of 32 KiB, 512 KiB and 8 MiB",
    "medium": "as ideal, with both",
    "large": "6 wide, window 512, caches of 32 KiB, 2 MiB and 32 MiB",
    "small": "2 wide, window 64, caches of 32 KiB, 512 KiB and 2 MiB",
    "medium_ordered": "as medium, but loads wait for the addresses of earlier stores",
    "large_ordered": "as medium_ordered, but 6 wide and with a last cache of 32 MiB",
    "wide_ideal": "as ideal, but 6 wide",
    "wide_branches": "as branches, but 6 wide",
    "wide_memory": "as memory, but 6 wide and with the detailed model of memory",
    "wide": "as medium, but 6 wide and with the detailed model of memory",
    "wide_streams": "as wide, but strided misses are not prefetched",
    "wide_large": "as large, with the detailed model of memory",
    "wide_small_cache": "as wide, with a last cache of 2 MiB",
    "wide_small_window": "as wide, with a window of 64",
}


# From these reuse distances on, the warm-up of a sampled run is too short.
_BEYOND_WARM_UP = {"blocks": BEYOND_WARM_UP, "pages": 2048}
_FEATURE_PLACE = 8
_CPI_UNIT = "cycles per instruction"
_CYCLES_BETWEEN_WALKS = 16  # four page walks at once, of about 60 cycles each


def _rate(name: str, count: str, meaning: str, needs_history: bool = False) -> Column:
    return Column(
        name=name,
        analysis=NAME,
        numerator=count,
        denominator="instructions",
        unit="per instruction",
        meaning=meaning,
        needs_history=needs_history,
    )


def _in_samples(name: str, count: str, unit: str, meaning: str) -> Column:
    """Returns the column of something that is counted only in the instructions that the reference cores run."""
    return Column(
        name=name,
        analysis=NAME,
        numerator=f"sampled_{count}",
        denominator="sampled_instructions",
        unit=unit,
        meaning=meaning,
    )


def _misses(kind: str, accesses: str, distances: tuple[int, ...], unit: str) -> Iterator[Column]:
    for distance in distances:
        yield _rate(
            f"miss_{kind}_ge_{distance}",
            f"missed_{kind}_ge_{distance}",
            f"{accesses}, at a reuse distance of {distance} {unit} or more",
            needs_history=distance >= _BEYOND_WARM_UP[unit],
        )
    yield _rate(f"miss_{kind}_cold", f"missed_{kind}_cold", f"{accesses}, to {unit} that are new", needs_history=True)


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    yield _rate("stall_jumps", "jumps", "taken branches of any kind")
    for kind in ("conditional", "indirect"):
        yield _rate(f"stall_{kind}", f"mispredicted_{kind}", f"{kind} branches mispredicted from a long path history")
    for kind, accesses in DATA_MISSES.items():
        yield from _misses(kind, accesses, DATA_MISS_DISTANCES, "blocks")
    yield from _misses("page", "data accesses", PAGE_MISS_DISTANCES, "pages")
    yield from _misses("code", "entries to a block of code", CODE_MISS_DISTANCES, "blocks")
    for distance in STRIDED_MISS_DISTANCES:
        yield _rate(
            f"miss_strided_ge_{distance}",
            f"missed_strided_ge_{distance}",
            f"regular accesses not next to their page's last miss, at a reuse distance of {distance} blocks or more",
            needs_history=distance >= BEYOND_WARM_UP,
        )
    for size in CONFLICT_CACHE_SIZES:
        yield _rate(
            f"conflict_{size}",
            f"conflicts_in_{size}",
            f"accesses that miss an 8-way cache of {size} blocks, although their reuse distance is less",
            needs_history=size >= BEYOND_WARM_UP,
        )
    for what, sizes in CACHE_SIZES.items():
        for size in sizes:
            yield _rate(
                f"cache_{what}_{size}",
                f"{what}_misses_in_{size}",
                f"misses of an 8-way {what} cache of {size} blocks",
                needs_history=size >= BEYOND_WARM_UP,
            )
    yield _rate("miss_tlb", "page_walks", "data accesses that miss a TLB of about 2048 pages", needs_history=True)
    yield _rate("stall_string_blocks", "string_blocks", "blocks of string operations, besides each one's first")
    yield _in_samples(
        "stall_crowded_sets",
        "crowded_cycles",
        _CPI_UNIT,
        "the least time of the accesses that queue for crowded sets of the first cache",
    )
    for event, meaning in SAMPLED_EVENTS.items():
        yield _in_samples(f"stall_{event}", event, "per instruction", meaning)
    for core, design in REFERENCE_CORES.items():
        yield replace(_in_samples(f"cpi_{core}", f"cycles_{core}", _CPI_UNIT, design), sampled=True)
    yield rate_column("rate_simulated", NAME, "sampled_instructions", "instructions that the reference cores ran")


def _column_feature(name: str, cause: str, plausible_cost: float = USUAL_COST) -> Feature:
    return replace(column_feature(name, NAME, cause, place=_FEATURE_PLACE), plausible_cost=plausible_cost)


def _miss_cost(distance: int) -> float:
    """A miss at a short distance is served by a near cache, and so costs less."""
    return 4 if distance <= 2048 else 25


def _miss_feature(what: str, distance: int, cause: str) -> Feature:
    return _column_feature(f"miss_{what}_ge_{distance}", cause, _miss_cost(distance))


def _excess(core: str, over: str, cause: str) -> Feature:
    """Returns the feature of the cycles per instruction that one reference core takes more than another."""
    slower = f"cpi_{core}"
    faster = f"cpi_{over}"

    def compute(values: Values) -> "Floats":
        excess: Floats = (values[slower] - values[faster]).clip(min=0)
        return excess

    return Feature(
        name=f"cpi_{core}_over_{over}",
        analyses=(NAME,),
        inputs=(slower, faster),
        compute=compute,
        cause=cause,
        place=_FEATURE_PLACE,
    )


def _regular_misses(distance: int) -> Feature:
    """Returns the feature of the misses that a stride prefetcher foresees, of loads and stores together."""
    loads = f"miss_regular_load_ge_{distance}"
    stores = f"miss_regular_store_ge_{distance}"
    return Feature(
        name=f"miss_regular_ge_{distance}",
        analyses=(NAME,),
        inputs=(loads, stores),
        compute=lambda values: values[loads] + values[stores],
        cause=MEMORY,
        plausible_cost=4,  # a prefetcher hides most of the wait
        place=_FEATURE_PLACE,
    )


def _bottleneck(name: str, column: str, cycles_each: float, others: tuple[str, ...]) -> Feature:
    """Returns the feature of the cycles per instruction that some events take more than the slowest of `others`."""

    def compute(values: Values) -> "Floats":
        slowest = reduce(lambda cpi, other: cpi.clip(min=other), (values[name] for name in others))
        excess: Floats = (cycles_each * values[column] - slowest).clip(min=0)
        return excess

    return Feature(
        name=name,
        analyses=(NAME,),
        inputs=(column, *others),
        compute=compute,
        cause=MEMORY,
        plausible_cost=1,
        is_always_costly=True,
        place=_FEATURE_PLACE,
    )


def _features() -> Iterator[Feature]:
    yield _column_feature("cpi_ideal", CORE)
    yield _excess("branches", over="ideal", cause=BRANCHES)
    yield _excess("medium", over="branches", cause=MEMORY)
    yield _excess("memory", over="ideal", cause=MEMORY)
    yield _excess("medium_ordered", over="medium", cause=CORE)
    yield _column_feature("cpi_medium", MIXED, plausible_cost=1)
    for core in ("large", "small", "medium_ordered", "large_ordered"):
        yield _column_feature(f"cpi_{core}", MIXED)
    yield _column_feature("stall_jumps", BRANCHES)
    for kind in ("conditional", "indirect"):
        yield _column_feature(f"stall_{kind}", BRANCHES, plausible_cost=10)
    for distance in CODE_MISS_DISTANCES:
        yield replace(_miss_feature("code", distance, BRANCHES), code_cause=FETCH)
    for distance in PAGE_MISS_DISTANCES:
        yield replace(_miss_feature("page", distance, MEMORY), code_cause=TLB)
    all_but_longest = DATA_MISS_DISTANCES[:-1]
    for distance in all_but_longest:
        yield _miss_feature("scattered_load", distance, MEMORY)
    for distance in all_but_longest[::2]:
        yield _miss_feature("scattered_store", distance, MEMORY)
        yield _regular_misses(distance)


def _later_features() -> Iterator[Feature]:
    """Profiles from the first release lack their counts."""
    yield _column_feature("cpi_wide", MIXED, plausible_cost=1)
    yield _column_feature("cpi_wide_ideal", CORE)
    yield _excess("wide_branches", over="wide_ideal", cause=BRANCHES)
    yield _excess("wide", over="wide_branches", cause=MEMORY)
    yield _excess("wide_memory", over="wide_ideal", cause=MEMORY)
    for core in ("streams", "large", "small_cache", "small_window"):
        yield _column_feature(f"cpi_wide_{core}", MIXED)
    for size in CONFLICT_CACHE_SIZES[:-1]:
        yield _column_feature(f"conflict_{size}", MEMORY, _miss_cost(size))
    for distance in STRIDED_MISS_DISTANCES[:-1]:
        yield _column_feature(f"miss_strided_ge_{distance}", MEMORY, plausible_cost=4)
    yield _column_feature("stall_forwards", CORE)
    yield _column_feature("stall_failed_forwards", CORE, plausible_cost=10)
    yield _column_feature("stall_splits", CORE, plausible_cost=1)
    yield replace(_column_feature("miss_tlb", MEMORY, plausible_cost=4), code_cause=TLB)
    yield replace(_column_feature("stall_string_blocks", MEMORY, plausible_cost=1), is_always_costly=True)
    # The reference cores overlap any number of page walks. A real one has only a few walkers.
    walks = _bottleneck(
        "cpi_page_walks_over_rest", "miss_tlb", _CYCLES_BETWEEN_WALKS, ("cpi_wide", "stall_crowded_sets")
    )
    yield replace(walks, code_cause=TLB)
    yield _bottleneck("cpi_crowded_sets_over_wide", "stall_crowded_sets", 1, ("cpi_wide",))


ANALYSIS = Analysis(
    name=NAME,
    columns=_columns,
    features=(*_features(), *(replace(feature, in_all_releases=False) for feature in _later_features())),
    needed_to_predict=True,
)
