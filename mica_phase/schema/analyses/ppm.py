"""How predictable conditional branches are, by prediction by partial matching (PPM)."""

from collections.abc import Iterator

from mica_phase.schema.records import (
    BRANCHES,
    Analysis,
    Column,
    ColumnSettings,
    Feature,
    column_feature,
    rate_column,
    rate_feature,
)

NAME = "ppm"

PREDICTORS = {
    "gag": "global history, one table",
    "pag": "per-branch history, one table",
    "gas": "global history, a table per branch",
    "pas": "per-branch history, a table per branch",
}
PPM_ORDERS = (4, 8, 12)  # the bits of history that each predictor is run with

_HEADLINES = ("branch_taken", "branch_transition", "ppm_gas_12", "ppm_pas_12")


def _share(name: str, count: str, meaning: str, title: str) -> Column:
    return Column(
        name=name,
        analysis=NAME,
        numerator=count,
        denominator="branches",
        unit="share of conditional branches",
        meaning=meaning,
        title=title,
        is_share=True,
        headline=name in _HEADLINES,
    )


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    folded = "_folded" if settings.definitions == "mica" else ""
    yield _share("branch_taken", f"taken{folded}", "taken", "taken branches")
    yield _share("branch_transition", f"transitions{folded}", "unlike their last outcome", "branches that flip")
    for predictor, design in PREDICTORS.items():
        for order in PPM_ORDERS:
            meaning = f"mispredicted with {order} bits of {design}"
            title = f"mispredictions ({predictor[:2].upper()}{predictor[2]}, {order} bits)"
            yield _share(f"ppm_{predictor}_{order}", f"missed_{predictor}_{order}", meaning, title)
    yield rate_column("rate_branches", NAME, "branches", "conditional branches")


def _features() -> Iterator[Feature]:
    for count in ("missed_gas_4", "missed_gas_12", "missed_pas_12", "missed_gag_12"):
        yield rate_feature(f"{count}_rate", NAME, count, cause=BRANCHES, plausible_cost=4, place=2)
    for name in ("branch_taken", "branch_transition"):
        yield column_feature(name, NAME, place=5)


ANALYSIS = Analysis(name=NAME, columns=_columns, features=tuple(_features()), in_mica_method=True)
