"""Joins a table of scores with the profiles of its workloads."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.tables import key_of
from mica_phase.base.units import plural
from mica_phase.store.features import available_features
from mica_phase.store.profile import Profile, open_profile

from ..common.caveats import is_partial
from ..common.families import family_of, given_families
from ..common.grains import Grains
from ..common.inputs import ModelInputs
from .dataset import ScoredWorkloads
from .feature_space import usable_features
from .run_phases import RunPhases
from .table import ScoreTable, read_scores

LEAST_WORKLOADS = 3
_PHASES_PER_WORKLOAD = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadedScores:
    workloads: ScoredWorkloads
    inputs: ModelInputs  # of a model that is fitted to them
    timed: list[int]  # the workloads whose scores are the seconds of the very run that was profiled
    warnings: list[str]


def load_scores(
    path: Path,
    profiles: Iterable[StrPath | Profile],
    *,
    values: str | None = None,
    facts: Path | None = None,
    families: Mapping[str, str] | None = None,
) -> LoadedScores:
    """Keeps the workloads that have both a profile and scores. The arguments are as for `train_scores`."""
    given = [profiles] if isinstance(profiles, str | os.PathLike | Profile) else list(profiles)
    sources = _by_workload(given or sorted(path.parent.glob("*.h5")))
    if not sources:
        raise MicaPhaseError(f"there are no profiles beside {path}; give one for each workload, named after it")
    table = read_scores(path, sources, values=values, facts=facts)
    keys = [key_of(workload) for workload in table.workloads]
    rows = _usable_rows(path, table, sources)
    columns = np.flatnonzero(np.isfinite(table.log_speeds[rows]).any(axis=0))
    opened = [open_profile(sources[keys[row]]) for row in rows]
    inputs = common_inputs(opened)

    family_names = []
    for row, profile, family in zip(rows, opened, given_families(opened, families or {}, "scored"), strict=True):
        family_names.append(family or table.families.get(keys[row]) or family_of(profile))
    workloads = ScoredWorkloads(
        machines=tuple(table.machines[column] for column in columns),
        names=tuple(table.workloads[row] for row in rows),
        families=tuple(family_names),
        runs=tuple(workload_phases(profile, inputs) for profile in opened),
        log_speeds=table.log_speeds[rows][:, columns],
    )
    left_out = {
        "workload": [workload for row, workload in enumerate(table.workloads) if row not in rows],
        "profile": sorted(sources.keys() - set(keys)) if given else [],
        "machine": [machine.name for column, machine in enumerate(table.machines) if column not in columns],
    }
    return LoadedScores(
        workloads=workloads,
        inputs=inputs,
        timed=[index for index, row in enumerate(rows) if table.in_seconds[row] and not is_partial(opened[index])],
        warnings=list(_warnings(left_out, opened)),
    )


def _by_workload(profiles: Iterable[StrPath | Profile]) -> dict[str, StrPath | Profile]:
    """Returns the profiles by the key of their file's name, which is that of their workload."""
    sources: dict[str, StrPath | Profile] = {}
    for source in profiles:
        stem = Path(source.path if isinstance(source, Profile) else source).stem
        if sources.setdefault(key_of(stem), source) != source:
            raise MicaPhaseError(f"two profiles are named like {stem}; give one for each workload")
    return sources


def _usable_rows(path: Path, table: ScoreTable, profiled: Mapping[str, object]) -> list[int]:
    """Returns the workloads that have a profile, and scores on two machines or more."""
    keys = [key_of(workload) for workload in table.workloads]
    twins = [workload for workload in table.workloads if keys.count(key_of(workload)) > 1]
    if twins:
        raise MicaPhaseError(f"{path} has both {twins[0]!r} and {twins[1]!r}; spell them alike, or rename one")
    rows = [row for row, key in enumerate(keys) if key in profiled and np.isfinite(table.log_speeds[row]).sum() > 1]
    if len(rows) < LEAST_WORKLOADS:
        example = table.workloads[0] if table.workloads else "gcc"
        raise MicaPhaseError(
            f"a model needs three workloads that have a profile and scores on two machines, and {path} has "
            f"{len(rows)}; name each profile after its workload, such as {example}.h5"
        )
    return rows


def common_inputs(profiles: Sequence[Profile]) -> ModelInputs:
    feature_names = usable_features(set.intersection(*(set(available_features(profile)) for profile in profiles)))
    if not feature_names:
        raise MicaPhaseError("the profiles have no usable analysis in common; profile them again with all analyses")
    inputs = ModelInputs.like(profiles, feature_names)
    for profile in profiles:
        if problem := inputs.obstacle(profile):
            raise MicaPhaseError(f"{profile.path} cannot be used with {profiles[0].path}: {problem}")
    return inputs


def workload_phases(profile: Profile, inputs: ModelInputs) -> RunPhases:
    grains = Grains.of(profile, inputs.settings.interval)
    return RunPhases.of(grains.profile, inputs.feature_names).merged(_PHASES_PER_WORKLOAD)


def _warnings(left_out: Mapping[str, Sequence[str]], profiles: Sequence[Profile]) -> Iterator[str]:
    for what, names in left_out.items():
        if names:
            yield f"left out {plural(len(names), what)} without both a profile and scores, such as {names[0]}"
    for profile in profiles:
        if profile.untrusted:
            yield f"{profile.path} is not to be trusted: {profile.untrusted[0]}"
