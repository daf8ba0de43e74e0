"""`mica-phase evaluate` with a process for each model, as Markdown.

evaluation.py MACHINE
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from common import print_table

import mica_phase
from mica_phase.models.calibrated.kinds import DEFAULT_MODEL, MODELS

LARGE_ERROR = 0.2


def evaluate(model: str) -> dict[str, Any]:
    return mica_phase.evaluate(machine=sys.argv[1], models=[model])


def cells(errors: dict[str, Any]) -> list[str]:
    shares = [f"{errors[key]:.1%}" for key in ("run_error", "worst_run_error", "interval_error")]
    return [*shares, f"{errors['range_ratio']:.2f}"]


def main() -> None:
    with ProcessPoolExecutor() as pool:
        results = dict(zip(MODELS, pool.map(evaluate, MODELS), strict=True))
    default = results[DEFAULT_MODEL]
    models = {name: result["models"][name] for name, result in results.items()} | default["models"]
    header = ("Model", "Run error", "Worst", "Interval error", "high / low")
    print_table(header, ((f"`{name}`", *cells(errors)) for name, errors in models.items()))
    print()
    for program in default["programs"]:
        error = program["predictions"][DEFAULT_MODEL]["seconds"] / program["seconds"] - 1
        if abs(error) > LARGE_ERROR and not program["set_aside"]:
            print(f"{program['name']}: {error:+.0%}")
    print({key: default[key] for key in ("families", "labelled_share", "coverage", "label_noise")})


if __name__ == "__main__":
    main()
