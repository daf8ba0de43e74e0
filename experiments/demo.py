"""Makes a quick model of this machine, predicts three programs that it has not seen, and checks the answers."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from common import measure, profile
from unseen_programs import PROGRAMS

import mica_phase
from mica_phase.base.units import format_seconds
from mica_phase.cli.terminal import print_table, status_line
from mica_phase.store.measurement import CROWDED

UNSEEN = {"primesieve": "a sieve of primes", "uncrustify": "a formatter of C code", "svm": "machine learning"}
MACHINE = "this-machine"


def predict_and_measure(name: str, folder: Path) -> mica_phase.Prediction:
    run = next(workload for workload in PROGRAMS if workload.name == name).prepare(folder)
    path = profile(run, folder / f"{name}.h5").path
    measurement = measure(run, path, machine=MACHINE, repeats=4)
    if measurement.details["crowding"] > CROWDED:
        print(f"warning: another hardware thread on its core slowed {name}", file=sys.stderr)
    return mica_phase.predict(path, MACHINE)


def print_comparison(predictions: dict[str, mica_phase.Prediction]) -> None:
    rows, errors, naive_errors = [], [], []
    for name, each in predictions.items():
        if not (each.measured_seconds and each.seconds and each.baseline_seconds and each.low and each.high):
            raise SystemExit(f"{name} could not be measured; see `mica-phase doctor`")
        errors.append(each.seconds / each.measured_seconds - 1)
        naive_errors.append(each.baseline_seconds / each.measured_seconds - 1)
        times = (format_seconds(each.measured_seconds), format_seconds(each.seconds))
        span = f"{format_seconds(each.low)} to {format_seconds(each.high)}"
        rows.append((f"{name}, {UNSEEN[name]}", *times, span, f"{errors[-1]:+.0%}", f"{naive_errors[-1]:+.0%}"))
    header = ("program", "measured", "predicted", "90% range", "error", "at constant IPC")
    print_table(header, rows, numbers=[1, 2, 3, 4, 5])
    mean, naive_mean = (statistics.mean(map(abs, some)) for some in (errors, naive_errors))
    print(f"\nThe mean error in CPU time is {mean:.0%}, and at constant IPC {naive_mean:.0%}.")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="mica-phase-demo-") as folder:
        os.environ["MICA_PHASE_HOME"] = folder
        print("Making a model of this machine, as `mica-phase calibrate --quick` does.", flush=True)
        with status_line(quiet=False) as progress:
            mica_phase.calibrate(MACHINE, quick=True, progress=progress)
        print("Predicting three programs that it has not seen, and measuring them only to check.\n", flush=True)
        print_comparison({name: predict_and_measure(name, Path(folder)) for name in UNSEEN})
    print("`.venv/bin/mica-phase calibrate` makes a better model, and keeps it.")


if __name__ == "__main__":
    try:
        main()
    except mica_phase.MicaPhaseError as error:
        raise SystemExit(f"error: {error}") from None
