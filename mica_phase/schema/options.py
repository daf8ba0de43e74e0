"""Makes settings of the options as a user gives them."""

from collections.abc import Iterable

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import parse_count

from .analyses import REGISTRY
from .columns import columns_for
from .settings import ANALYSES, Settings
from .shipped_suite import read_shipped_suite


def parse_settings(
    interval: int | str,
    analyses: str | Iterable[str] | None,
    definitions: str,
    block_size: int,
    page_size: int,
    ilp_windows: str | Iterable[int],
) -> Settings:
    """Returns the settings that these options ask for. Lists may be text with commas, and counts may have a suffix."""
    chosen = ANALYSES if analyses is None else _parse_analyses(analyses)
    instructions = None if str(interval).lower() == "full" else parse_count(interval, "the interval")
    windows = {parse_count(window, "an ILP window") for window in _items(ilp_windows)}
    return Settings(
        interval=instructions,
        analyses=chosen,
        definitions=definitions,
        block_size=block_size,
        page_size=page_size,
        ilp_windows=tuple(sorted(windows)),
    )


def _parse_analyses(given: str | Iterable[str]) -> tuple[str, ...]:
    """Returns the analyses that a user's list asks for, in the order of the registry.

    Besides analyses it may name `all`, characteristics, which stand for their analyses, `key`, which stands for the
    key characteristics of the training suite, and `predict`, which stands for what the shipped models read.
    """
    names = {name.lower() for name in _items(given)}
    if "key" in names:
        names.remove("key")
        names.update(read_shipped_suite(lambda suite: list(suite["key"])))
    if "predict" in names:
        names.remove("predict")
        names.update(name for name in ANALYSES if REGISTRY[name].needed_to_predict)
    analysis_of = {column.name: column.analysis for column in columns_for(Settings())}
    chosen = {analysis_of.get(name, name) for name in names}

    unknown = sorted(chosen - {*ANALYSES, "all"})
    if unknown:
        raise MicaPhaseError(f"there is no analysis named {unknown[0]!r}; choose from {', '.join(ANALYSES)}")
    if "all" in chosen:
        return ANALYSES
    return tuple(name for name in ANALYSES if name in chosen)


def _items(values: str | Iterable[object]) -> list[str]:
    if isinstance(values, str):
        return values.replace(",", " ").split()
    return [str(value) for value in values]
