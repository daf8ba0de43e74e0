"""The error of a shipped model, and how often its range holds, on programs that had no part in it.

untouched.py MACHINE             the unseen programs
untouched.py MACHINE --unseal    the sealed families; they have been scored, so a changed model needs a new draw
"""

import math
import sys

import numpy as np
from common import KEPT_FOLDER, print_table

from mica_phase.models.calibrated.dataset import REAL, SET_ASIDE, SYNTHETIC
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kinds import BASELINES
from mica_phase.models.calibrated.model_file import MachineModel, read_model
from mica_phase.models.calibrated.time_model import TimeModel
from mica_phase.models.calibrated.validation import PredictedRun, predict_set_aside
from mica_phase.models.common.caveats import NOTABLE_SHARE


def range_of(model: MachineModel, run: PredictedRun) -> tuple[float, bool]:
    """Returns the factor of the range as `predict` makes it, and whether `predict` warns of it."""
    assert model.ranges
    is_risky = model.ranges.risk_to_warn_of(run.risks) is not None
    return model.ranges.factor(run.risks, run.unfamiliar_share), is_risky or run.unfamiliar_share >= NOTABLE_SHARE


def error_cells(runs: list[PredictedRun]) -> list[str]:
    """A run that was timed only as a whole has no interval error."""
    errors = [run.run_error for run in runs]
    interval_errors = [run.interval_error for run in runs if len(run.example.segment_cpi) > 1]
    return [f"{np.mean(errors):.1%}", f"{max(errors):.1%}", f"{np.mean(interval_errors):.1%}"]


def main() -> None:
    machine = sys.argv[1]
    model = read_model(KEPT_FOLDER.parent / f"{machine}.json")
    data = load_kept(KEPT_FOLDER / f"{machine}.h5", unseal="--unseal" in sys.argv).dataset
    runs = predict_set_aside(model.time, data, model.familiar)
    ranges = [range_of(model, run) for run in runs]
    rows = []
    for run, (factor, is_warned) in zip(runs, ranges, strict=True):
        measurement = run.example.measurement
        system_shares = (
            f"{measurement.system_seconds / run.measured_seconds:.0%}",
            f"{run.system_seconds / run.predicted_seconds:.0%}",
        )
        error = f"{math.expm1(run.log_error):+.0%}"
        rows.append(
            (run.example.name, f"{run.measured_seconds:.2f}", error, *system_shares, f"{factor:.2f}", is_warned)
        )
    print_table(("Program", "Seconds", "Error", "In kernel", "Predicted", "Range factor", "Warned"), rows)

    training = data.with_role(REAL, SYNTHETIC)
    by_name = {"`predict`": runs}
    if model.fallback:
        by_name["its fallback"] = predict_set_aside(
            model.fallback.time, data.with_features(model.fallback.inputs.feature_names)
        )
    for name, kind in BASELINES.items():
        by_name[f"baseline: {name}"] = predict_set_aside(TimeModel.fit(kind, training), data)
    header = ("Prediction", "Run error", "Worst", "Interval error")
    print_table(header, ((name, *error_cells(some)) for name, some in by_name.items()))

    inside = sum(abs(run.log_error) <= math.log(factor) for run, (factor, _) in zip(runs, ranges, strict=True))
    width = np.median([factor**2 for factor, _ in ranges])
    families = len({example.family for example in data.with_role(SET_ASIDE).examples})
    in_intervals = sum(len(run.example.segment_cpi) > 1 for run in runs)
    print(f"\n{len(runs)} programs of {families} families, {in_intervals} of them timed in intervals")
    print(f"{inside} are in the 90% range; the median high / low is {width:.2f}")


if __name__ == "__main__":
    main()
