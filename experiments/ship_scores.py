"""Fits the model of the published scores, and writes it and its card to models/scores/.

ship_scores.py SCORES_FOLDER
"""

import lzma
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from score_builds import fit_gap, kept_pairs
from score_data import kept_workloads, load_training
from score_load import fit_with_range, read_gains

from mica_phase.models.scored.catalogue import SHIPPED_TABLE
from mica_phase.models.scored.dataset import ScoredWorkloads
from mica_phase.models.scored.kinds import DEFAULT_MODEL
from mica_phase.models.scored.model_file import ProbeScores, ScoreModel, write_score_model
from mica_phase.models.scored.probes import run_probes
from mica_phase.models.scored.training import fit_scores

PATH = Path(__file__).parents[1] / "models" / "scores" / f"{SHIPPED_TABLE}.json"
CREDIT = (
    "Machine scores adapted from Spare Cores Inspector Data by Spare Cores "
    "(https://github.com/SpareCores/sc-inspector-data, commit 804d3c71), licensed under CC BY-SA 4.0 "
    "(https://creativecommons.org/licenses/by-sa/4.0/) and provided without warranties. Filtered and "
    "aggregated by the mica-phase project. Spare Cores does not endorse mica-phase."
)
BLIND_SPOT = "no scored workload is a database or spends much time in the kernel, and the ranges are untested on those"


def probes(workloads: ScoredWorkloads, published_text: bytes) -> ProbeScores:
    """The probes compress another text than the published runs did, so both are timed here."""
    generated = run_probes()
    published = run_probes(published_text)
    scores = workloads.imputed.log_speeds[[workloads.names.index(name) for name in generated]]
    medians = np.median(scores, axis=1)
    rates = {
        name: float(np.exp(median)) * generated[name] / published[name]
        for name, median in zip(generated, medians, strict=True)
    }
    return ProbeScores(rates, (scores - medians[:, None]).mean(axis=0))


def card_text(model: ScoreModel) -> str:
    assert model.load
    card, borrowers = model.card, sum(map(bool, model.donor_kinds))
    lines = [
        f"# {card.name}",
        "",
        f"{card.credit} This model and this card are under the same licence.",
        "",
        "| | |",
        "|---|---|",
        f"| Data | Single-thread scores of {len(card.workloads)} workloads in {len(card.families)} families, on "
        f"{card.machines} cloud machines; {borrowers} of them borrow those of the applications |",
        f"| Instances | {len(set(model.load.instances.names)):,}, with their sizes and their gains under load |",
        f"| Method | `{model.kind}`, on {len(model.inputs.feature_names)} features; fitted on {card.created} |",
        "| Errors | [Of one thread's speed](../../docs/ranking.md#measured-errors), and "
        "[under load](../../docs/instances.md#throughput-against-published-scores) |",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    folder = Path(sys.argv[1])
    scored = load_training(folder)
    probe_scores = probes(scored.workloads, lzma.decompress((folder / "dickens.xz").read_bytes()))
    model = fit_scores(scored, SHIPPED_TABLE, DEFAULT_MODEL)
    card = msgspec.structs.replace(model.card, credit=CREDIT, licence="CC-BY-SA-4.0", blind_spot=BLIND_SPOT)
    load = fit_with_range(read_gains(folder, model.machines, kept_workloads().workloads))
    model = replace(model, card=card, probes=probe_scores, load=load, arm64=fit_gap(scored.workloads, kept_pairs()))
    PATH.parent.mkdir(exist_ok=True)
    write_score_model(model, PATH)
    PATH.with_suffix(".md").write_text(card_text(model))
    print(card_text(model))


if __name__ == "__main__":
    main()
