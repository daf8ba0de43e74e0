"""The machines that have a model: the user's, and those that ship with the package."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath

from ..common.catalogue import MACHINE_MODELS, is_shipped, matches
from .model_file import MachineModel, read_model


@dataclass(frozen=True)
class Machine:
    """A machine with a model that was fitted to measurements on it.

    Attributes
    ----------
    name : str
        What `predict` takes as its `machine`.
    path : Path
        The model's file.
    origin : str
        "yours" or "shipped".
    cpu : str
        The processor's product name.
    model : str
        The kind of model, such as "boosted".
    programs : int
        The number of runs that it was fitted to.
    run_error : float or None
        The mean error in the time of a whole run, on unseen families of programs. None if too few were measured.
    baseline_error : float or None
        The same error at constant IPC.
    warnings : tuple of str
        Doubts from its training.
    problem : str or None
        Why the file cannot be used. The other attributes, from `cpu` on, are then empty.
    """

    name: str
    path: Path
    origin: str
    cpu: str = ""
    model: str = ""
    programs: int = 0
    run_error: float | None = None
    baseline_error: float | None = None
    warnings: tuple[str, ...] = ()
    problem: str | None = None


class NamedModel(NamedTuple):
    name: str
    model: MachineModel


def describe_machine(name: str, path: Path) -> Machine:
    origin = "shipped" if is_shipped(path) else "yours"
    try:
        model = read_model(path)
    except MicaPhaseError as error:
        return Machine(name, path, origin, problem=str(error))
    return Machine(
        name=name,
        path=path,
        origin=origin,
        cpu=model.card.cpu,
        model=model.kind,
        programs=model.card.programs,
        run_error=model.card.run_error(model.kind),
        baseline_error=model.card.run_error("constant"),
        warnings=tuple(model.card.warnings),
    )


def machines(pattern: str = "") -> list[Machine]:
    """Lists the machines that have a model. See `scored_machines` for those that are known by benchmark scores.

    Parameters
    ----------
    pattern : str
        Keeps those whose name or CPU contains it, in any letter case. It may hold * and ?.

    Returns
    -------
    list of Machine
        Sorted by name.
    """
    every = [describe_machine(name, path) for name, path in sorted(MACHINE_MODELS.paths().items())]
    return [machine for machine in every if matches(pattern, (machine.name, machine.cpu))]


def find_model(machine: StrPath) -> NamedModel | None:
    """Returns the model with this name or in this file, or None if it may be the name of a scored machine."""
    name = os.fspath(machine)
    paths = MACHINE_MODELS.paths()
    if name in paths:
        return NamedModel(name, read_model(paths[name]))
    in_other_case = [known for known in paths if known.lower() == name.lower()]
    if len(in_other_case) == 1:
        return find_model(in_other_case[0])
    if os.path.isfile(name):
        model = read_model(Path(name))
        return NamedModel(model.card.machine, model)
    if name.endswith(".json") or name.startswith(("/", "./", "../")):
        raise MicaPhaseError(f"there is no model file {name}; check the path")
    return None
