"""The keys of a campaign's TOML file, with their types and defaults. docs/campaigns.md says what they mean."""

import difflib
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from mica_phase.base.errors import MicaPhaseError
from mica_phase.capture.engines import AUTO_ENGINE
from mica_phase.schema.settings import DEFAULT_INTERVAL, Settings
from mica_phase.timing.source_names import AUTO

_Keys = TypeVar("_Keys", bound=msgspec.Struct)

_DEFAULT_SETTINGS = Settings()
_LONGEST_QUOTED_KEY = 50  # characters
_TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    bool: "true or false",
    dict: "a table",
}


# TOML has no null, so None always means that a key was left out.
class ProfileKeys(msgspec.Struct, kw_only=True):
    """The keys that are passed on to `profile`."""

    interval: int | str = DEFAULT_INTERVAL
    analyses: str | list[Any] | None = None
    definitions: str = _DEFAULT_SETTINGS.definitions
    block_size: int = _DEFAULT_SETTINGS.block_size
    page_size: int = _DEFAULT_SETTINGS.page_size
    ilp_windows: str | list[Any] | None = None
    engine: str = AUTO_ENGINE
    sysroot: str | None = None
    skip: int | str | None = None
    limit: int | str | None = None
    stop: bool = False
    sample: bool = False
    regions: bool | None = None
    ready: str | None = None
    load: str | None = None
    units: int | str | None = None
    ready_timeout: int | float | None = None


class SharedKeys(ProfileKeys, kw_only=True):
    """The keys that can stand in a workload, or at the top of the file as defaults for all."""

    cwd: str = "."
    stdin: str | None = None
    env: dict[str, Any] = {}
    inherit_env: bool = True
    prepare: str | None = None
    timeout: int | float | None = None
    measure: bool | None = None  # left out, it is true unless the program is stopped at its limit
    family: str | None = None


class WorkloadKeys(SharedKeys, kw_only=True):
    """A [[workload]] table."""

    name: str | None = None
    command: str | list[Any] = []


class TopKeys(SharedKeys, kw_only=True):
    """The file as a whole."""

    output: str = "profiles"
    machine: str | None = None
    source: str = AUTO
    repeats: int = 3
    workload: list[Any] = []  # each is checked by itself, so that a message can give its number


def convert_table(table: Mapping[str, Any], keys: type[_Keys], where: str) -> _Keys:
    """Returns a table of the file as a record. The error for a wrong key starts with `where`."""
    # msgspec is given one key at a time, so that the message can speak of that key in TOML's words.
    for key, value in table.items():
        if key not in keys.__struct_fields__:
            quoted = key[:_LONGEST_QUOTED_KEY]
            (nearest,) = difflib.get_close_matches(quoted, keys.__struct_fields__, n=1, cutoff=0)
            raise MicaPhaseError(f"{where}: {quoted!r} is not a key here; the nearest one is {nearest}")
        try:
            msgspec.convert({key: value}, keys)
        except msgspec.ValidationError as error:
            raise MicaPhaseError(f"{where}: {key} must be {_describe_type(keys, key)}") from error
    return msgspec.convert(table, keys)


def _describe_type(keys: type[msgspec.Struct], key: str) -> str:
    """Returns what a key takes, such as "a whole number or text"."""
    if key == "workload":
        return "written as [[workload]]"
    annotation = next(field.type for field in msgspec.structs.fields(keys) if field.name == key)
    choices = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return " or ".join(_TYPE_NAMES[get_origin(choice) or choice] for choice in choices if choice is not NoneType)
