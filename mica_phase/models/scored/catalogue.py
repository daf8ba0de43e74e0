"""The models of scores that there are, and the machines in them."""

import difflib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.notebooks import Listing
from mica_phase.base.path_type import StrPath
from mica_phase.base.tables import key_of

from ..common.catalogue import MACHINE_MODELS, SCORE_MODELS
from .burstable import why_unsteady
from .machine_facts import cpu_words, instance_key, look_up
from .model_file import ScoreModel, read_score_model

SHIPPED_TABLE = "cloud"
_CHOICES_SHOWN = 12  # for an ambiguous name
_SUGGESTIONS = 3  # for an unknown name
_LONGEST_COMPARED = 200  # characters of an unknown name; comparing takes quadratic time
_INSTANCE_SIZES = r"medium|\d*x?large|metal.*"  # as in AWS's c7g.16xlarge


@dataclass(frozen=True, kw_only=True)
class ScoredMachine:
    """A machine that is known by its benchmark scores. Facts that its table does not give are empty.

    Attributes
    ----------
    name : str
        What `predict` takes as its `machine`.
    table : str
        The name of the model of scores that it is in.
    vendor : str
        The cloud, such as "aws".
    family : str
        The family of instances, such as "c7g".
    instances : tuple of str
        The instances that its scores are from.
    cpu, microarchitecture, architecture : str
        Its processor's product name, its cores, and "x86_64" or "arm64".
    borrows_from : str
        If it lacks some scores, the kind of machine that they were taken from, in words.
    """

    name: str
    table: str
    vendor: str
    family: str
    instances: tuple[str, ...]
    cpu: str
    microarchitecture: str
    architecture: str
    borrows_from: str


@dataclass(frozen=True)
class Target:
    """What a user's name for a machine stands for: one machine of a model, or all those with one CPU."""

    name: str
    typed_name: str
    model: ScoreModel
    members: list[int]  # indexes into the model's machines
    instances: list[int]  # and into its instances, if the name is that of one
    warnings: tuple[str, ...] = ()


def instance_target(model: ScoreModel, row: int, name: str) -> Target:
    """Returns the target that is one of the model's instances, with one CPU."""
    assert model.load
    machine = int(model.load.instances.machines[row])
    return Target(model.machines[machine].name, name, model, [machine], [row])


def find_table(table: StrPath | None) -> ScoreModel:
    """Returns the model of scores with this name or in this file; for None, the one that ships."""
    name = SHIPPED_TABLE if table is None else os.fspath(table)
    paths = SCORE_MODELS.paths()
    if name in paths:
        return read_score_model(paths[name])
    if os.path.isfile(name):
        return read_score_model(Path(name))
    raise MicaPhaseError(f"there is no model of scores named {name}; give a model file, or one of: {', '.join(paths)}")


def _tables_to_search(table: StrPath | None) -> list[ScoreModel]:
    if table is not None:
        return [find_table(table)]
    models = []
    for path in SCORE_MODELS.paths().values():
        # One damaged file must not hide the machines of the others. Naming it with --table reports the damage.
        with suppress(MicaPhaseError):
            models.append(read_score_model(path))
    return models


def describe(model: ScoreModel, index: int) -> ScoredMachine:
    facts = asdict(model.machines[index])
    del facts["cpu_group"]
    return ScoredMachine(**facts, table=model.card.name, borrows_from=model.donor_kinds[index])


def scored_machines(pattern: str = "", *, table: StrPath | None = None) -> list[ScoredMachine]:
    """Lists the machines that are known by their benchmark scores.

    Parameters
    ----------
    pattern : str
        Keeps those whose name, instance or CPU contains it, in any letter case. It may hold * and ?.
    table : str or path, optional
        Lists only this model of scores, given by name or file.

    Returns
    -------
    list of ScoredMachine
        In the order of their tables. The list has a method `to_frame`.
    """
    found: Listing[ScoredMachine] = Listing()
    for model in _tables_to_search(table):
        found += [describe(model, index) for index, machine in enumerate(model.machines) if machine.matches(pattern)]
    return found


def find_target(name: str, table: StrPath | None) -> Target:
    """Finds what `name` stands for, in one model of scores or in all. An unknown or ambiguous name is an error."""
    models = _tables_to_search(table)
    found = []
    for model in models:
        if members := look_up(model.machines, name):
            found.append(Target(name, name, model, members, _instances_named(model, members, name)))
    exact = [target for target in found if target.model.machines[target.members[0]].name == name]
    found = exact or found
    if not found:
        return _other_size(name, table, models)
    if len(found) > 1:
        tables = " and ".join(target.model.card.name for target in found)
        raise MicaPhaseError(f"{name!r} is in the tables {tables}; choose one with --table")
    [target] = found
    if len(target.instances) > 1:
        cpus = " or ".join(target.model.machines[index].cpu for index in target.members)
        return replace(
            target, warnings=(f"{name} may come with {cpus}, and a buyer cannot choose; this is the median",)
        )
    target = replace(target, name=_full_name(target))
    if target.model.card.name == SHIPPED_TABLE and why_unsteady(name):  # OVH has a t2 as well as AWS
        return replace(
            target, warnings=(f"this is {target.name}; another vendor's {name} is burstable, and has no scores",)
        )
    return target


def _instances_named(model: ScoreModel, members: list[int], name: str) -> list[int]:
    if model.load is None:
        return []
    instances = model.load.instances
    wanted = instance_key(name.rpartition("/")[2])  # it may follow its vendor
    rows = np.flatnonzero(np.isin(instances.machines, members)).tolist()
    return [row for row in rows if instance_key(instances.names[row]) == wanted]


def _full_name(target: Target) -> str:
    """Returns the name of the one machine or the one CPU that the user's name was found to mean."""
    machines = [target.model.machines[index] for index in target.members]
    if len(machines) == 1:
        return machines[0].name
    cpus = sorted({machine.cpu for machine in machines})
    names_a_cpu = "graviton" in target.name.lower() or set(cpu_words(target.name)) <= set(cpu_words(cpus[0]))
    if names_a_cpu and len({(machine.cpu, machine.microarchitecture) for machine in machines}) == 1:
        return cpus[0]
    choices = cpus if names_a_cpu and len(cpus) > 1 else [machine.name for machine in machines]
    more = f" and {len(choices) - _CHOICES_SHOWN} more" if len(choices) > _CHOICES_SHOWN else ""
    raise MicaPhaseError(f"{target.name!r} is ambiguous; choose from {', '.join(choices[:_CHOICES_SHOWN])}{more}")


def _other_size(name: str, table: StrPath | None, models: Sequence[ScoreModel]) -> Target:
    """For a name that no table has: returns its family if it is an instance of a known one, and otherwise fails."""
    if key_of(name) in ("graviton", "awsgraviton"):
        raise MicaPhaseError(f"{name!r} is ambiguous; choose from Graviton1, Graviton2, Graviton3, Graviton4")
    if reason := why_unsteady(name):
        raise MicaPhaseError(f"{name} {reason}; choose a type with cores of its own")
    family, _, size = name.partition(".")
    if re.fullmatch(_INSTANCE_SIZES, size.lower()) and any(look_up(model.machines, family) for model in models):
        warning = f"{name} itself has no scores; these are those of other sizes of {family}"
        return replace(find_target(family, table), typed_name=name, warnings=(warning,))
    nearest = ", ".join(_nearest_names(name, models))
    raise MicaPhaseError(f"unknown machine {name!r}; the nearest names are {nearest}; `mica-phase machines` lists all")


def _nearest_names(name: str, models: Sequence[ScoreModel]) -> list[str]:
    known = list(MACHINE_MODELS.paths())
    for model in models:
        for machine in model.machines:
            known += [text for text in (machine.name, machine.cpu, *machine.instances) if text]
    wanted = name.lower()[:_LONGEST_COMPARED]

    def likeness(other: str) -> tuple[bool, float]:
        return wanted in other.lower(), difflib.SequenceMatcher(None, wanted, other.lower()).ratio()

    return sorted(dict.fromkeys(known), key=likeness, reverse=True)[:_SUGGESTIONS]
