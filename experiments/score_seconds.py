"""Seconds predicted for a scored machine with this machine's CPU, against real runs here of unseen programs.

score_seconds.py MACHINE
"""

import math
import sys
from dataclasses import replace

import numpy as np
import unseen_programs
from common import print_table

import mica_phase
from mica_phase.models.common.builds import open_builds
from mica_phase.models.scored.catalogue import find_target
from mica_phase.models.scored.known_times import known_times
from mica_phase.models.scored.speeds import PredictedSpeeds
from mica_phase.system.host import default_machine_name


def main() -> None:
    machine, here = sys.argv[1], default_machine_name()
    target = find_target(machine, None)
    errors: dict[str, list[float]] = {}
    rows, inside = [], []
    for path in unseen_programs.profiles():
        measured = mica_phase.open_profile(path)
        truth, profile = measured.measurements[here].seconds or math.nan, replace(measured, measurements={})
        prediction = mica_phase.predict(profile, machine)
        calibrated = mica_phase.predict(profile, here)
        speed = prediction.speed or math.nan
        seconds = {f"`predict --machine {machine}`": prediction.seconds}
        for time in known_times(PredictedSpeeds.of(open_builds(profile), target.model), use_measurements=False):
            seconds[f"From {time.source}, alone"] = math.exp(time.log_seconds) / speed
        seconds |= {
            f"`predict --machine {here}`": calibrated.seconds,
            "Baseline: constant IPC here": calibrated.baseline_seconds,
        }
        for name, value in seconds.items():
            errors.setdefault(name, []).append((value or math.nan) / truth - 1)
        inside.append((prediction.low or math.nan) <= truth <= (prediction.high or math.nan))
        rows.append((path.stem, f"{truth:.3f}", *(f"{found[-1]:+.0%}" for found in errors.values())))
    print_table(("Program", "Seconds", *errors), rows)
    print_table(
        ("Prediction", "Mean error", "Worst", "Mean, with signs"),
        (
            (name, f"{np.abs(e).mean():.1%}", f"{np.abs(e).max():.1%}", f"{np.mean(e):+.1%}")
            for name, e in errors.items()
        ),
    )
    print(f"\n{sum(inside)} of {len(inside)} are in the 90% range")


if __name__ == "__main__":
    main()
