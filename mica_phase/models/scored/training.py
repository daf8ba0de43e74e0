"""Fits a model to a table of scores and the profiles of its workloads."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from mica_phase.base.damage import to_stored
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import TableSource, table_path
from mica_phase.base.path_type import StrPath
from mica_phase.base.progress import Progress, prefixed, silent
from mica_phase.base.version import __version__
from mica_phase.store.measurement import check_machine_name
from mica_phase.store.profile import Profile

from ..common.catalogue import SCORE_MODELS
from ..common.ranges import student_half_width
from .catalogue import SHIPPED_TABLE
from .kinds import BASELINES, DEFAULT_MODEL, REGRESSORS
from .loading import LEAST_WORKLOADS, LoadedScores, load_scores
from .model_file import Card, ScoreModel, TimeScale, write_score_model
from .ranges import LEAST_FAMILIES, Ranges
from .validation import RankingErrors, cross_validate
from .workload_phases import WorkloadPhases

_LONGEST_NAME = 100  # that `check_machine_name` takes
_LEAST_HALF_WIDTH = 1e-6  # a stored one must be positive


def train_scores(
    scores: TableSource,
    profiles: Iterable[StrPath | Profile] = (),
    *,
    name: str | None = None,
    values: str | None = None,
    facts: TableSource | None = None,
    model: str = DEFAULT_MODEL,
    families: Mapping[str, str] | None = None,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Fits one model to the benchmark scores of many machines, and stores it among the user's models.

    Parameters
    ----------
    scores : path or DataFrame
        A table of each workload's score on each machine, in a layout from docs/ranking.md.
    profiles : iterable of path or Profile
        A profile of each workload, in a file that is named after it. By default, those beside the table.
    name : str, optional
        The model's name, which `rank` takes as its `table`. By default, that of the table's file.
    values : {"times", "rates"}, optional
        What the scores are, for a table that does not say.
    facts : path or DataFrame, optional
        A table of the machines' vendor, family, instance, cpu, microarchitecture and architecture.
    model : str
        The kind of model, as for `mica-phase train --scores --model`.
    families : mapping of str to str, optional
        Maps a profile's path to a name that its relatives share. By default the table says, or else its program's name.
    output : path, optional
        Writes the model to this file instead.
    force : bool
        Replaces an existing model.
    progress : callable
        Is called with a line of text at each step.

    Returns
    -------
    dict
        The model's card, with its errors and warnings. `path` is its file, and `table` is what `rank` takes.
    """
    if model not in REGRESSORS:
        raise MicaPhaseError(f"there is no model of scores named {model!r}; choose from {', '.join(REGRESSORS)}")
    scores_path = table_path(scores)
    name = check_machine_name(name or _name_from_file(scores_path))
    if name == SHIPPED_TABLE and output is None:
        raise MicaPhaseError(f"{name} is the name of the shipped scores; choose another with --machine")
    facts_path = None if facts is None else table_path(facts)
    loaded = load_scores(scores_path, profiles, values=values, facts=facts_path, families=families)
    path = SCORE_MODELS.destination(name, output, force)
    fitted = fit_scores(loaded, name, model, prefixed(progress, "training: "))
    write_score_model(fitted, path)
    return {**to_stored(fitted.card), "path": str(path), "table": name if output is None else str(path)}


def _name_from_file(path: Path) -> str:
    """Returns the file's name, with underscores for what a machine's name may not hold."""
    return re.sub(r"^[^\w]+|[^\w.+-]+", "_", path.stem)[:_LONGEST_NAME]


def fit_scores(loaded: LoadedScores, name: str, kind: str, progress: Progress = silent) -> ScoreModel:
    workloads = loaded.workloads
    data = workloads.training_set()
    phases = WorkloadPhases.of(data, workloads.names)
    regressor = REGRESSORS[kind].fit(data)
    warnings = list(loaded.warnings)
    errors: dict[str, RankingErrors] = {}
    if data.family_count >= LEAST_FAMILIES:
        for tested in dict.fromkeys((*BASELINES, kind)):  # the kind may itself be a baseline
            validation = cross_validate(REGRESSORS[tested], workloads, prefixed(progress, f"{tested}, "))
            errors[tested] = validation.summary(workloads.log_speeds)
        baseline = min(BASELINES, key=lambda tested: errors[tested]["mean_ratio_error"])
    else:
        warnings.append(
            f"the workloads are of fewer than {LEAST_FAMILIES} families, so the error on other programs is unknown; "
            "add unlike programs, or tell families apart with --family"
        )
        baseline = "average"  # where neither can be tested, the mean is the usual one
    card = Card(
        name=name,
        created=datetime.now(UTC).date().isoformat(),
        mica_phase=__version__,
        credit="",
        machines=len(workloads.machines),
        workloads=workloads.names,
        families=[*sorted(set(workloads.families))],
        errors=errors,
        baseline=baseline,
        traces=loaded.inputs.of_traces,
        warnings=warnings,
    )
    return ScoreModel(
        card=card,
        inputs=loaded.inputs,
        kind=kind,
        regressor=regressor,
        workload_phases=phases,
        machines=workloads.machines,
        donor_kinds=workloads.imputed.donor_kinds,
        baseline_log_speeds=BASELINES[baseline].fit(data).log_speeds,
        ranges=Ranges.of(regressor, data, phases),
        time_scale=_time_scale(loaded),
    )


def _time_scale(loaded: LoadedScores) -> TimeScale | None:
    """Returns the median machine's seconds for each reference cycle, if enough workloads were scored in seconds."""
    workloads = loaded.workloads
    count = len(loaded.timed)
    if count < LEAST_WORKLOADS:
        return None
    log_seconds = -np.median(workloads.imputed.log_speeds[loaded.timed], axis=1)
    log_scales = log_seconds - np.log([workloads.runs[row].cycles for row in loaded.timed])
    # A new program differs from the mean, and the mean of so few is itself uncertain.
    deviation = log_scales.std(ddof=1) * np.sqrt(1 + 1 / count)
    return TimeScale(
        seconds_per_cycle=float(np.exp(log_scales.mean())),
        half_width=max(student_half_width(deviation, count - 1), _LEAST_HALF_WIDTH),
    )
