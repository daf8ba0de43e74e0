"""How well the representatives of phases give a whole run's CPI.

It needs the profiles of `mica-phase calibrate --full`. Each program is measured in four further, separate series:
the representatives' IPC comes from one, and the truth from another.
"""

import shutil
from typing import NamedTuple

import numpy as np
import unseen_programs
from common import measure_in_passes, print_table

import mica_phase
from mica_phase.base.types import Floats, Integers
from mica_phase.insight import BASES
from mica_phase.suite import SET_ASIDE, WORKLOADS, suite_folder
from mica_phase.system.installation import home_folder

FOLDER = home_folder() / "representatives"
SERIES = ("first", "second", "third", "fourth")
DRAWS = 1000  # of random intervals, for the baseline
# The representatives are at most a tenth of the intervals, even of a run so short that `phases` would allow more.
INTERVALS_PER_PHASE = 10
MOST_PHASES = 30


class Outcome(NamedTuple):
    """How one way of choosing intervals does on one program."""

    error: float  # of the CPI, as the mean over all pairs of series
    share: float  # of the intervals, that it takes


def measured_in_series() -> list[mica_phase.Profile]:
    """Returns the unseen programs and those of the suite that are set aside, each measured in every series."""
    runs = {}
    for workload in WORKLOADS:
        if workload.family in SET_ASIDE:
            runs[suite_folder() / f"{workload.name}.h5"] = workload.prepare(suite_folder() / "inputs")
    runs.update(zip(unseen_programs.profiles(), unseen_programs.runs().values(), strict=True))

    FOLDER.mkdir(exist_ok=True)
    runs_of_copies = {}
    for original, run in runs.items():
        copy = FOLDER / original.name
        if not copy.exists():
            shutil.copy(original, copy)
        runs_of_copies[copy] = run
    for series in SERIES:
        measure_in_passes(runs_of_copies, series)
    return [mica_phase.open_profile(copy) for copy in runs_of_copies]


def outcomes(profile: mica_phase.Profile) -> dict[str, Outcome]:
    """Returns the outcome of each way of choosing intervals, by its title in the table."""
    instructions = profile.intervals["instructions"]
    cpi = np.array([1 / profile.measurements[series].interval_ipc for series in SERIES])
    true_cpi = np.average(cpi, axis=1, weights=instructions)
    is_other_series = ~np.eye(len(SERIES), dtype=bool)

    def error(rows: Integers, weights: Floats | Integers | None) -> float:
        estimated_cpi = np.average(cpi[:, rows], axis=1, weights=weights)
        errors = abs(estimated_cpi[:, None] / true_cpi - 1)
        return float(errors[is_other_series].mean())

    results = {"Run-to-run noise: all intervals": Outcome(error(np.arange(len(profile)), instructions), 1.0)}
    max_count = min(max(len(profile) // INTERVALS_PER_PHASE, 1), MOST_PHASES)
    phase_counts = {}
    for by in BASES:
        phases = mica_phase.phases(profile, by=by, max_count=max_count).phases
        representatives = np.array([phase.representative for phase in phases])
        weights = np.array([phase.weight for phase in phases])
        results[f"`--by {by}`"] = Outcome(error(representatives, weights), len(phases) / len(profile))
        phase_counts[by] = len(phases)

    count = phase_counts["both"]
    random = np.random.RandomState(0)
    chances = instructions / instructions.sum()
    draws = [random.choice(len(profile), count, replace=False, p=chances) for _ in range(DRAWS)]
    random_error = float(np.mean([error(rows, None) for rows in draws]))
    results["Baseline: as many random intervals"] = Outcome(random_error, count / len(profile))
    return results


def main() -> None:
    measured = measured_in_series()
    profiles = [profile for profile in measured if all((profile.measurements[s].segment >= 0).all() for s in SERIES)]
    print(
        f"left out, as not all their intervals could be timed: {[p.path.stem for p in measured if p not in profiles]}"
    )
    results = [outcomes(profile) for profile in profiles]
    lengths = [len(profile) for profile in profiles]
    print(f"{len(profiles)} programs of {min(lengths)} to {max(lengths)} intervals")
    rows = []
    for title in results[0]:
        errors = [result[title].error for result in results]
        shares = [result[title].share for result in results]
        rows.append((title, f"{np.mean(errors):.1%}", f"{max(errors):.1%}", f"{np.mean(shares):.1%}"))
    print_table(("Intervals", "Mean error", "Worst", "Share of the intervals"), rows)


if __name__ == "__main__":
    main()
