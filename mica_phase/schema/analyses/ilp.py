"""Instruction-level parallelism (ILP): the speed of an ideal core that sees a window of instructions."""

from collections.abc import Iterator

from mica_phase.schema.records import CORE, Analysis, Column, ColumnSettings, Feature, rate_feature

NAME = "ilp"

WINDOWS = (32, 64, 128, 256)  # those of MICA, and the only ones that have features


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    for window in settings.ilp_windows:
        yield Column(
            name=f"ilp_{window}",
            analysis=NAME,
            numerator="instructions",
            denominator=f"ilp_cycles_{window}",
            unit="instructions per cycle",
            meaning=f"limited only by dependences and a window of {window} instructions",
            title=f"parallelism (ILP) in {window} instructions",
            per_cycle=True,
            headline=True,
            window=window,
        )


def _features() -> Iterator[Feature]:
    for window in WINDOWS:
        count = f"ilp_cycles_{window}"
        yield rate_feature(f"{count}_rate", NAME, count, cause=CORE, place=1)


ANALYSIS = Analysis(name=NAME, columns=_columns, features=tuple(_features()), in_mica_method=True)
