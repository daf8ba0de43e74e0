"""Register traffic: how many registers are read, how often, and how soon after they were written."""

from collections.abc import Iterator

from mica_phase.schema.records import Analysis, Column, ColumnSettings, Feature, column_feature, rate_column

NAME = "reg"

REGISTER_DISTANCES = (1, 2, 4, 8, 16, 32, 64)  # instructions from a write to a read

_HEADLINE_DISTANCE = 4


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    yield Column(
        name="reg_inputs",
        analysis=NAME,
        numerator="reg_operands" if settings.definitions == "mica" else "reg_reads",
        denominator="instructions",
        unit="per instruction",
        meaning="registers read",
        title="registers read per instruction",
        headline=True,
    )
    yield Column(
        name="reg_use",
        analysis=NAME,
        numerator="reg_uses",
        denominator="reg_values",
        unit="per value",
        meaning="reads before the value is overwritten",
        title="reads per register value",
        headline=True,
    )
    for distance in REGISTER_DISTANCES:
        name = f"reg_dist_le_{distance}"
        yield Column(
            name=name,
            analysis=NAME,
            numerator=name,
            denominator="reg_reads",
            unit="share of register reads",
            meaning=f"at most {distance} instructions after the write",
            title=f"dependences of distance ≤ {distance}",
            is_share=True,
            headline=distance == _HEADLINE_DISTANCE,
        )
    yield rate_column("rate_register_reads", NAME, "reg_reads", "register reads")
    yield rate_column("rate_register_values", NAME, "reg_values", "register values that were overwritten")


def _features() -> Iterator[Feature]:
    for name in ("reg_inputs", "reg_use", "reg_dist_le_1", "reg_dist_le_4", "reg_dist_le_32"):
        yield column_feature(name, NAME, place=6)


ANALYSIS = Analysis(name=NAME, columns=_columns, features=tuple(_features()), in_mica_method=True)
