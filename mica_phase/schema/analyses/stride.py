"""Strides: how far each load or store lies from the one before."""

from collections.abc import Iterator
from itertools import product

from mica_phase.schema.records import Analysis, Column, ColumnSettings, Feature, column_feature, rate_column

NAME = "stride"

STRIDES = (0, 8, 64, 512, 4096, 32768, 262144)  # in bytes

# Which earlier access a stride is measured from.
_SCOPES = {
    "local": "the same operand's previous",
    "global": "the previous",
}
_HEADLINES = ("stride_local_load_le_64", "stride_local_store_le_64")


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    for scope, access, stride in product(_SCOPES, ("load", "store"), STRIDES):
        name = f"stride_{scope}_{access}_le_{stride}"
        yield Column(
            name=name,
            analysis=NAME,
            numerator=name,
            denominator=f"{access}s",
            unit=f"share of {access}s",
            meaning=f"within {stride} bytes of {_SCOPES[scope]} {access}",
            title=f"{access}s with a {scope} stride ≤ {stride:,} B",
            is_share=True,
            headline=name in _HEADLINES,
        )
    yield rate_column("rate_loads", NAME, "loads", "loads")
    yield rate_column("rate_stores", NAME, "stores", "stores")


def _features() -> Iterator[Feature]:
    for stride in ("local_load_le_0", "local_load_le_64", "local_store_le_0", "local_store_le_64", "global_load_le_64"):
        yield column_feature(f"stride_{stride}", NAME, place=7)


ANALYSIS = Analysis(name=NAME, columns=_columns, features=tuple(_features()), in_mica_method=True)
