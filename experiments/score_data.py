"""Keeps the phases of the scored workloads in data/, and joins them with the published scores.

    score_data.py PROFILES_FOLDER

Run it after score_workloads.py and stand_ins.py. The other scripts on scores then need no profiles.
"""

import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import VARIANTS_FOLDER
from stand_ins import PREFIX, SET_ASIDE

import mica_phase
from mica_phase.base.json_arrays import rounded
from mica_phase.models.common.families import family_of
from mica_phase.models.common.inputs import ModelInputs
from mica_phase.models.scored.dataset import ScoredWorkloads
from mica_phase.models.scored.loading import LoadedScores, common_inputs, workload_phases
from mica_phase.models.scored.machine_facts import MachineFacts
from mica_phase.models.scored.run_phases import RunPhases
from mica_phase.models.scored.table import read_scores
from mica_phase.models.scored.table.facts import read_facts
from mica_phase.schema.settings import Settings

PATH = VARIANTS_FOLDER / "scored-workloads.json"
# Its scores differ a hundredfold with how the system makes random numbers. It is the one workload with many system
# calls, so every server would be taken to be like it.
KERNEL_BOUND = "sng.monte-carlo"


class KeptWorkload(NamedTuple):
    family: str
    run: RunPhases


class Kept(NamedTuple):
    inputs: ModelInputs
    workloads: dict[str, KeptWorkload]


def keep(folder: Path) -> None:
    profiles = [mica_phase.open_profile(path) for path in sorted(folder.glob("*.h5"))]
    inputs = common_inputs(profiles)
    lines = [json.dumps({"features": inputs.feature_names, "settings": inputs.settings.to_json(), "isa": inputs.isa})]
    for profile in profiles:
        run = workload_phases(profile, inputs)
        stored = {"name": profile.path.stem, "family": family_of(profile), "cycles": round(run.cycles)}
        lines.append(json.dumps(stored | {"weights": rounded(run.weights), "features": rounded(run.features)}))
    PATH.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def kept_workloads() -> Kept:
    header, *stored = json.loads(PATH.read_text())
    names = tuple(header["features"])
    inputs = ModelInputs(
        feature_names=names, settings=Settings.from_json(header["settings"]), isa=header["isa"], of_traces=False
    )
    return Kept(
        inputs,
        {
            each["name"]: KeptWorkload(
                each["family"], RunPhases(names, np.array(each["features"]), np.array(each["weights"]), each["cycles"])
            )
            for each in stored
        },
    )


def read_machines(folder: Path) -> tuple[MachineFacts, ...]:
    return tuple(read_facts(folder / "machines.csv").values())


def scored_workloads(folder: Path, names: Collection[str]) -> ScoredWorkloads:
    """Returns those of these workloads that have single-thread scores, on all machines."""
    kept, machines = kept_workloads().workloads, read_machines(folder)
    columns = {machine.name: column for column, machine in enumerate(machines)}
    scores = {}
    for file in ("scores.csv", "applications.csv"):
        table = read_scores(folder / file, names)
        for name, row in zip(table.workloads, table.log_speeds, strict=True):
            if name in names:
                scores[name] = np.full(len(machines), np.nan)
                scores[name][[columns[machine.name] for machine in table.machines]] = row
    return ScoredWorkloads(
        machines=machines,
        names=tuple(scores),
        families=tuple(kept[name].family for name in scores),
        runs=tuple(kept[name].run for name in scores),
        log_speeds=np.array(list(scores.values())),
        applications=frozenset(name for name in scores if name.startswith(PREFIX)),
    )


def load_training(folder: Path) -> LoadedScores:
    """Returns all that a model may be fitted to."""
    kept = kept_workloads()
    workloads = scored_workloads(folder, kept.workloads.keys() - {*SET_ASIDE, KERNEL_BOUND})
    return LoadedScores(workloads=workloads, inputs=kept.inputs, timed=[], warnings=[])


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
