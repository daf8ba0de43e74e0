"""How well the representatives of phases give a whole run's CPI.

It needs the profiles of a full `mica-phase calibrate`. Each program is measured in two further, separate series:
the representatives' IPC comes from one, and the truth from the other.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import unseen_programs
from common import measure, print_table, real_suite_profiles

import mica_phase
from mica_phase.insight import BASES
from mica_phase.installation import home_folder
from mica_phase.learn.calibration import suite_folder
from mica_phase.suite import SET_ASIDE, WORKLOADS, Invocation

FOLDER = home_folder() / "representatives"
SERIES = ("first", "second")
DRAWS = 1000


def programs(group: str) -> Iterator[tuple[Path, Invocation]]:
    """The settings of `phases` were chosen on the group `suite`, and the group `test` was kept apart."""
    workloads = {workload.name: workload for workload in WORKLOADS}
    for profile in real_suite_profiles():
        if (profile.run["suite"]["family"] in SET_ASIDE) == (group == "test"):
            yield profile.path, workloads[profile.path.stem].prepare(suite_folder() / "inputs")
    if group == "test":
        for path, workload in zip(unseen_programs.profiles(), unseen_programs.PROGRAMS, strict=True):
            yield path, workload.prepare(unseen_programs.FOLDER / "inputs")


def measured_twice(group: str) -> list[mica_phase.Profile]:
    FOLDER.mkdir(exist_ok=True)
    runs = {FOLDER / source.name: (source, run) for source, run in programs(group)}
    for series in SERIES:
        for path, (source, run) in runs.items():
            if not path.exists():
                shutil.copy(source, path)
            if series not in mica_phase.open_profile(path).measurements:
                measure(run, path, machine=series)
    return list(map(mica_phase.open_profile, runs))


def errors(profile: mica_phase.Profile) -> dict[str, tuple[float, float]]:
    """For each method: its error as the mean of both directions, and the share of the intervals that it takes."""
    instructions = profile.intervals["instructions"]
    cpi = np.array([1 / profile.measurements[series].interval_ipc for series in SERIES])
    truth = np.average(cpi, axis=1, weights=instructions)[::-1]

    def error(rows: object, weights: object) -> float:
        return float(abs(np.average(cpi[:, rows], axis=1, weights=weights) / truth - 1).mean())  # type: ignore[call-overload]

    results = {"Run-to-run noise: all intervals": (error(slice(None), instructions), 1.0)}
    for by in BASES:
        found = mica_phase.phases(profile, by=by, max_count=min(max(len(profile) // 10, 1), 30)).phases
        rows, weights = [phase.representative for phase in found], [phase.weight for phase in found]
        results[f"`--by {by}`"] = (error(rows, weights), len(rows) / len(profile))
    count, random = round(results["`--by both`"][1] * len(profile)), np.random.RandomState(0)
    draws = (
        random.choice(len(profile), count, replace=False, p=instructions / instructions.sum()) for _ in range(DRAWS)
    )
    results["Baseline: as many random intervals"] = (
        float(np.mean([error(r, None) for r in draws])),
        count / len(profile),
    )
    return results


def main() -> None:
    for group in sys.argv[1:] or ("test", "suite"):
        profiles = measured_twice(group)
        whole = [p for p in profiles if all((p.measurements[series].segment >= 0).all() for series in SERIES)]
        results = [errors(profile) for profile in whole]
        lengths = [len(profile) for profile in whole]
        print(
            f"\n{group}: {len(whole)} of {len(profiles)} programs have all labels; {min(lengths)} to {max(lengths)} intervals"
        )
        tables = {name: np.array([own[name] for own in results]) for name in results[0]}
        print_table(
            ("Intervals", "Mean error", "Worst", "Share of the intervals"),
            (
                (name, f"{t[:, 0].mean():.1%}", f"{t[:, 0].max():.1%}", f"{t[:, 1].mean():.1%}")
                for name, t in tables.items()
            ),
        )


if __name__ == "__main__":
    main()
