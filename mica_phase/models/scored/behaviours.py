"""Which of a program's behaviours make one machine faster than another for it."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from mica_phase.base.types import Floats

from .feature_space import BEHAVIOURS
from .speeds import PredictedSpeeds

_MOST_PHASES = 40  # the model is asked about each of them some hundred times


def log_ratio_by_behaviour(speeds: PredictedSpeeds, machines: Sequence[int], others: Sequence[int]) -> dict[str, float]:
    """Returns what each behaviour adds to the log speed of `machines` over that of `others`, by its words.

    These are Shapley values: the behaviours are changed from the typical workload's to the program's in every order,
    and each is given the mean of the changes that it brings.
    """
    run = speeds.run.sampled(_MOST_PHASES)
    space = speeds.model.workload_phases.space
    points, typical = space.points(run), speeds.model.workload_phases.typical_point
    behaviours = [behaviour for behaviour in BEHAVIOURS if set(behaviour.features) & set(run.feature_names)]
    if not behaviours:
        return {}
    has_feature = np.array([np.isin(run.feature_names, behaviour.features) for behaviour in behaviours])

    def log_ratio(is_changed: tuple[bool, ...]) -> float:
        is_typical = has_feature[~np.array(is_changed)].any(axis=0)
        log_speeds: Floats = speeds.model.regressor.predict(
            space.run_at(np.where(is_typical, typical, points), like=run)
        )
        return float(np.median(log_speeds[list(machines)]) - np.median(log_speeds[list(others)]))

    count = len(behaviours)
    log_ratios = {is_changed: log_ratio(is_changed) for is_changed in product((False, True), repeat=count)}
    result = {}
    for index, behaviour in enumerate(behaviours):
        value = 0.0
        for before, log_ratio_before in log_ratios.items():
            if not before[index]:
                after = (*before[:index], True, *before[index + 1 :])
                share_of_orders = 1 / (count * math.comb(count - 1, sum(before)))
                value += share_of_orders * (log_ratios[after] - log_ratio_before)
        has_much = (run.weights @ points - typical)[has_feature[index]].mean() > 0
        result[behaviour.much if has_much else behaviour.little] = value
    return result
