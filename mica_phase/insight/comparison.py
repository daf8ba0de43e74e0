"""Which programs are alike, what a suite does not cover, and which of its members are redundant."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats, Integers
from mica_phase.schema.settings import ANALYSES
from mica_phase.store.profile import Profiles, open_profiles

from .builds import compare_builds
from .comparison_set import comparison_set
from .neighbours import Neighbours
from .program import Program
from .selection import KeyScorer, key_characteristics, medoids, random_choices
from .space import Space

# Key characteristics are judged by a correlation over pairs of programs, and fewer than this give under ten pairs.
_LEAST_PROGRAMS_FOR_KEY = 5


def compare(
    profiles: Profiles = (), *, suite: Profiles | None = None, subset: int | None = None, key: int | None = None
) -> dict[str, Any]:
    """Compares profiles with each other and with a suite.

    Parameters
    ----------
    profiles : path, Profile, or iterable of those, optional
        The programs to compare. Without any, the suite's members are compared with each other.
    suite : path, Profile, or iterable of those, optional
        The profiles to compare with, or folders of them. By default, the training suite.
    subset : int, optional
        Choose this many of the programs to stand for all.
    key : int, optional
        Search for this many key characteristics: those that keep the programs' distances best.

    Returns
    -------
    dict
        What `mica-phase compare --json` prints. Two programs of the suite usually lie 1 apart.

        - `programs`: for each, its `name`, its `coordinates`, its neighbours (`nearest` and `nearest_by_phase`), how
          the suite covers its `phases`, and the `uncovered_share` of its instructions.
        - `distances`, `phase_distances`: between every two programs, by their whole runs and by their phases.
        - `suite`: the names of its members.
        - `reach`: the distance from the suite's phases within which a phase is covered. None without a suite.
        - `characteristics`: the names of those that were compared.
        - `components`: the number of principal components that they were reduced to.
        - `loadings`: for each component, its `variance_share`, and the `name`, `title` and `weight` of each of its
          `characteristics`, the largest weight first.
        - `builds`: if each profile is of another instruction set, they are taken for builds of one program. Each then
          has its `name`, its `isa`, and figures such as `instructions` and `code_bytes`. Otherwise it is empty.
        - `warnings`: what limits the result.
        - `subset`, `key`: if asked for, the choice, and how much better it is than a random one.
    """
    opened = open_profiles(profiles)
    compared = comparison_set(opened, suite)
    space = compared.space
    programs = compared.programs or compared.suite
    points = space.project_runs(programs)
    distances = cdist(points, points)
    neighbours = Neighbours(compared)
    result: dict[str, Any] = {
        "programs": [neighbours.describe(program) for program in programs],
        "distances": distances.tolist(),
        "phase_distances": neighbours.phase_distances(programs, programs).tolist(),
        "suite": [member.name for member in compared.suite],
        "reach": neighbours.reach if compared.suite else None,
        "characteristics": [column.name for column in space.columns],
        "components": len(space.variance_shares),
        "loadings": _loadings(space),
        "builds": compare_builds(opened),
        "warnings": compared.warnings,
    }
    if subset is not None:
        result["subset"] = _choose_subset(programs, distances, subset)
    if key is not None:
        result["key"] = _choose_key(space, programs, key)
    return result


def _loadings(space: Space) -> list[dict[str, Any]]:
    components = []
    for share, weights in zip(space.variance_shares.tolist(), space.loadings.T, strict=True):
        characteristics = [
            {"name": space.columns[index].name, "title": space.columns[index].title, "weight": float(weights[index])}
            for index in np.argsort(-abs(weights), kind="stable").tolist()
        ]
        components.append({"variance_share": share, "characteristics": characteristics})
    return components


def _choose_subset(programs: Sequence[Program], distances: Floats, count: int) -> dict[str, Any]:
    if not 1 <= count <= len(programs):
        raise MicaPhaseError(f"--subset must be from 1 to {len(programs)}, the number of programs to choose among")
    chosen = medoids(distances, count)
    cluster_of_program = distances[chosen].argmin(axis=0)
    cluster_of_program[chosen] = range(count)  # a medoid stands for itself, even if another is just like it

    entries = []
    for cluster, medoid in enumerate(chosen):
        members = np.flatnonzero(cluster_of_program == cluster).tolist()
        entries.append(
            {
                "name": programs[medoid].name,
                "weight": len(members) / len(programs),
                "stands_for": [programs[member].name for member in members if member != medoid],
            }
        )
    baselines = [_mean_distance_to(choice, distances) for choice in random_choices(len(programs), count)]
    return {
        "programs": entries,
        "mean_distance": _mean_distance_to(chosen, distances),
        "random_mean_distance": float(np.mean(baselines)),
    }


def _mean_distance_to(chosen: list[int] | Integers, distances: Floats) -> float:
    """Returns the mean distance from a program to the nearest of the chosen ones."""
    return float(distances[chosen].min(axis=0).mean())


def _choose_key(space: Space, programs: Sequence[Program], count: int) -> dict[str, Any]:
    if not 1 <= count <= len(space.columns):
        raise MicaPhaseError(f"--key must be from 1 to {len(space.columns)}, the number of characteristics")
    if len(programs) < _LEAST_PROGRAMS_FOR_KEY:
        raise MicaPhaseError(
            f"--key needs at least {_LEAST_PROGRAMS_FOR_KEY} profiles; give more, or none to use the suite"
        )
    chosen = key_characteristics(space, programs, count)
    columns = [space.columns[index] for index in chosen]
    needed_analyses = {column.analysis for column in columns}
    scorer = KeyScorer(space, programs)
    return {
        "characteristics": [column.name for column in columns],
        "analyses": [name for name in ANALYSES if name in needed_analyses],
        "correlation": scorer.correlation(chosen),
        "random_correlation": scorer.random_correlation(count),
    }
