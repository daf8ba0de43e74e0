"""Turns a campaign's TOML file into tasks. docs/campaigns.md describes the file."""

import hashlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.text import read_text
from mica_phase.base.units import parse_count
from mica_phase.capture.serving.options import parse_load
from mica_phase.schema.options import parse_settings
from mica_phase.schema.settings import DEFAULT_WINDOWS
from mica_phase.store.run_facts import SuiteEntry

from .plan_keys import ProfileKeys, SharedKeys, TopKeys, WorkloadKeys, convert_table
from .task import Task

# Beyond these limits, a file is taken to be a mistake.
_MOST_WORKLOADS = 20_000
_LARGEST_FILE = 16 << 20  # bytes
_LONGEST_TIMEOUT = 1e9  # seconds

_LONGEST_NAME = 100  # characters
_NAME = re.compile(r"\w[\w.+@=,-]*")  # a workload's name becomes that of a file
_QUOTED_OR_ESCAPED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")  # as a shell reads a command
_SHELL_OPERATORS = set("<>|&;`")
_Word = int | Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]  # no argument or variable can hold a zero byte


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a campaign is to do."""

    tasks: list[Task]
    machine: str | None
    source: str
    repeats: int


def read_plan(path: Path, output: Path | None) -> Plan:
    """Reads a campaign's file, and refuses any mistake in it. `output` overrides the folder that the file names."""
    try:
        top_table = tomllib.loads(read_text(path, _LARGEST_FILE))
    except (ValueError, RecursionError) as error:
        raise MicaPhaseError(f"{path} is not valid TOML: {reason(error)}") from error
    top = convert_table(top_table, TopKeys, where=str(path))
    all_are_tables = all(isinstance(table, dict) for table in top.workload)
    if not (all_are_tables and 0 < len(top.workload) <= _MOST_WORKLOADS):
        raise MicaPhaseError(
            f"{path} needs 1 to {_MOST_WORKLOADS:,} [[workload]] tables, each with a name and a command"
        )

    plan_folder = path.absolute().parent
    output_folder = (output or plan_folder / top.output).absolute()
    defaults = _only(SharedKeys, top_table)
    tasks: dict[str, Task] = {}
    for number, table in enumerate(top.workload, 1):
        where = f"{path}, workload {number}"
        workload = convert_table(table, WorkloadKeys, where)
        with_defaults = defaults | table | {"env": top.env | workload.env}
        try:
            task = _make_task(with_defaults, plan_folder, output_folder)
        except (MicaPhaseError, ValueError) as error:
            raise MicaPhaseError(f"{where}: {reason(error)}") from error
        folded_name = task.name.casefold()  # some file systems ignore case
        if folded_name in tasks:
            raise MicaPhaseError(f"{where} is named {task.name!r}, as an earlier one is; give it a name of its own")
        tasks[folded_name] = task
    return Plan(tasks=list(tasks.values()), machine=top.machine, source=top.source, repeats=top.repeats)


def _make_task(table: Mapping[str, Any], plan_folder: Path, output_folder: Path) -> Task:
    """Returns the task of a workload's table, whose types have been checked."""
    workload = msgspec.convert(table, WorkloadKeys)
    command = _split_command(workload.command)
    name = os.path.basename(command[0]) if workload.name is None else workload.name
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise MicaPhaseError(
            f"{name[:_LONGEST_NAME]!r} cannot name a file; give a name of letters, digits and . _ - + @ = ,"
        )
    if workload.timeout is not None and not 0 < workload.timeout < _LONGEST_TIMEOUT:
        raise MicaPhaseError("timeout must be a positive number of seconds")
    _check_profile_options(workload)

    options = _only(ProfileKeys, table)
    if workload.sysroot:
        options["sysroot"] = str(plan_folder / workload.sysroot)
    cwd = plan_folder / workload.cwd
    stdin = None if workload.stdin is None else str(cwd / workload.stdin)
    variable_names = _as_words(list(workload.env), "env")
    variable_values = _as_words(list(workload.env.values()), "env")
    added_env = dict(zip(variable_names, variable_values, strict=True))
    base_env = dict(os.environ) if workload.inherit_env else {"PATH": os.defpath}
    # Profiles store the digest of this list, so any change to its form puts all of them out of date.
    recipe = [command, str(cwd), stdin, added_env, options, workload.prepare, workload.inherit_env]
    return Task(
        name=name,
        folder=str(output_folder),
        command=command,
        cwd=str(cwd),
        env=base_env | added_env,
        stdin=stdin,
        options=options,
        prepare=workload.prepare,
        timeout=workload.timeout,
        measure=not workload.stop if workload.measure is None else workload.measure,
        recipe_digest=hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest(),
        suite=None if workload.family is None else SuiteEntry(family=workload.family),
    )


def _only(keys: type[msgspec.Struct], table: Mapping[str, Any]) -> dict[str, Any]:
    """Returns those entries of a table that are among `keys`. It adds no defaults."""
    return {key: value for key, value in table.items() if key in keys.__struct_fields__}


def _split_command(command: str | list[Any]) -> list[str]:
    if isinstance(command, str):
        unquoted = _QUOTED_OR_ESCAPED.sub("", command)
        if not _SHELL_OPERATORS.isdisjoint(unquoted):
            raise MicaPhaseError("no shell runs its command; use the key stdin, or write it as `sh -c '...'`")
        command = shlex.split(command)
    if not command:
        raise MicaPhaseError("it needs a command")
    return _as_words(command, "command")


def _as_words(values: list[Any], key: str) -> list[str]:
    try:
        words = msgspec.convert(values, list[_Word])
    except msgspec.ValidationError as error:
        raise MicaPhaseError(f"{key} can hold only text and whole numbers") from error
    return [str(word) for word in words]


def _check_profile_options(options: ProfileKeys) -> None:
    """Refuses the values that `profile` would refuse, before any work is done."""
    parse_settings(
        interval=options.interval,
        analyses=options.analyses,
        definitions=options.definitions,
        block_size=options.block_size,
        page_size=options.page_size,
        ilp_windows=DEFAULT_WINDOWS if options.ilp_windows is None else options.ilp_windows,
    )
    if options.skip is not None:
        parse_count(options.skip, "skip")
    if options.limit is not None:
        parse_count(options.limit, "limit")
    parse_load(options.ready, options.load, options.units, options.ready_timeout)
