"""Fits the shipped model of each CPU to its measurements in models/data/, and writes its card. It times nothing."""

import json
from pathlib import Path
from typing import Any

from common import KEPT_FOLDER

from mica_phase.base.progress import silent
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kept_runs import read_runs
from mica_phase.models.calibrated.kinds import DEFAULT_MODEL
from mica_phase.models.calibrated.model_file import write_model
from mica_phase.models.calibrated.training import fit_machine


def card_text(model: dict[str, Any], measured_on: str) -> str:
    card, host = model["card"], model["card"]["host"]
    caches = ", ".join(f"{name} {size}" for name, size in host["caches"].items())
    lines = [
        f"# {card['machine']}",
        "",
        "| | |",
        "|---|---|",
        f"| CPU | {host['cpu']}, family {host['family']}, model {host['model']}; {caches} |",
        f"| Host | {host['cores']} cores{' of a virtual machine' if host['virtual'] else ''}, "
        f"{model['cycles_per_second'] / 1e9:.2f} GHz under load |",
        f"| Data | {card['programs']} runs, {card['instructions'] / 1e9:.0f}G instructions: "
        f"{len(card['families'])} real families and generated kernels |",
        f"| Labels | By {card['source']}, on {measured_on}, scaled to the best plain run; {card['coverage']:.0%} of "
        f"the instructions are timed finely, with {card['label_noise']:.1%} noise |",
        f"| Method | `{model['kind']}`, on {len(model['features'])} features, with costs for kernel work. "
        f"Its fallback has {len(model['fallback']['features'])} features, and no such costs |",
        f"| Set aside | {', '.join(card['set_aside'])} |",
        "",
        "| Model | Unseen families | Run error | Interval error | In 90% range |",
        "|---|---|---|---|---|",
    ]
    errors_by_name = {
        model["kind"]: card["errors"][model["kind"]],
        "its fallback": model["fallback"]["card"]["errors"][model["kind"]],
        "constant": card["errors"]["constant"],
    }
    for name, errors in errors_by_name.items():
        aside = errors["set_aside"]
        # The errors of the folds are what the range is made of, so they cannot test it.
        for data, found, coverage in (
            (f"{card['folds']} folds", errors, "-"),
            ("set aside", aside, f"{aside['range_coverage']:.0%}"),
        ):
            lines.append(f"| {name} | {data} | {found['run_error']:.1%} | {found['interval_error']:.1%} | {coverage} |")
    return "\n".join(lines) + "\n"


def ship(data: Path) -> None:
    circumstances, _ = read_runs(data)
    path = KEPT_FOLDER.parent / f"{circumstances.machine}.json"
    model = fit_machine(load_kept(data), DEFAULT_MODEL, circumstances.probes, silent, fallback_kind=DEFAULT_MODEL)
    write_model(model, path)
    card = card_text(json.loads(path.read_text()), circumstances.date)
    path.with_suffix(".md").write_text(card)
    print(card)


if __name__ == "__main__":
    for kept in sorted(KEPT_FOLDER.glob("*.h5")):
        ship(kept)
