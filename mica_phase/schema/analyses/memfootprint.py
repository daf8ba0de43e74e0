"""Footprints: the distinct blocks and pages of data and of code that are touched."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from mica_phase.schema.code_causes import FETCH
from mica_phase.schema.records import (
    BRANCHES,
    INCREMENT_PREFIX,
    SYSTEM,
    Analysis,
    Column,
    ColumnSettings,
    Section,
    rate_feature,
)

NAME = "memfootprint"

# How each kind of memory is touched.
_USES = {
    "data": "read or written",
    "code": "executed",
}
_UNITS = ("blocks", "pages")
_NOT_ADDITIVE = ("data_blocks", "data_pages", "code_blocks", "code_pages", "shared_blocks", "write_shared_blocks")


def _sharing(name: str, count: str, meaning: str) -> Column:
    return Column(
        name=name,
        analysis=NAME,
        numerator=count,
        denominator="data_blocks",
        unit="share of data blocks",
        meaning=meaning,
        is_share=True,
        auxiliary=True,
        needs_history=True,
    )


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    for memory, unit in product(_USES, _UNITS):
        yield Column(
            name=f"footprint_{memory}_{unit}",
            analysis=NAME,
            numerator=f"{memory}_{unit}",
            denominator=None,
            unit=unit,
            meaning=f"distinct, {_USES[memory]}",
            title=f"{memory} footprint in {unit}",
            needs_history=memory == "data",
            is_watched_in_whole_run=unit == "pages",
            headline=unit == "blocks",
        )
    yield Column(
        name="footprint_new_pages",
        analysis=NAME,
        numerator="new_data_pages",
        minus=("warm_data_pages",),
        denominator=None,
        unit="pages",
        meaning="data pages that the process had not touched before, not even in code that was skipped",
        auxiliary=True,
    )
    yield _sharing("sharing_touched", "shared_blocks", "another thread has touched")
    meaning = "another thread has written; for the whole run, shared and written"
    yield _sharing("sharing_written", "write_shared_blocks", meaning)
    for memory, unit in product(_USES, _UNITS):
        yield Column(
            name=f"first_use_{memory}_{unit}",
            analysis=NAME,
            numerator=f"{INCREMENT_PREFIX}{memory}_{unit}",
            denominator=None,
            unit=unit,
            meaning=f"of {memory} that the analyses had not seen before in this process",
            auxiliary=True,
            # A sampled run watches code and the pages of data all along, but not the blocks of data.
            needs_history=memory == "data" and unit == "blocks",
            section=Section.FIRST_USES,
        )


def _exact_counts(settings: ColumnSettings) -> list[str]:
    """Code follows from the blocks that ran, and new data from the pages that are watched all along."""
    of_code = ["code_blocks", "code_pages", "new_code_blocks", "new_code_pages"]
    of_data = ["new_data_blocks", "new_data_pages", "warm_data_pages"]
    return of_code + of_data


ANALYSIS = Analysis(
    name=NAME,
    columns=_columns,
    features=(
        rate_feature("new_pages_rate", NAME, "footprint_new_pages", cause=SYSTEM, plausible_cost=2000, place=4),
        replace(
            rate_feature("new_code_rate", NAME, "new_code_blocks", cause=BRANCHES, plausible_cost=100, place=4),
            code_cause=FETCH,
        ),
    ),
    in_mica_method=True,
    needed_to_predict=True,
    not_additive=_NOT_ADDITIVE,
    exact_counts=_exact_counts,
)
