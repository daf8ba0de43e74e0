"""The report's first page: which instance to rent for a run, and how the machines that the user named compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import format_figure, format_seconds, plural
from mica_phase.models.common.prediction import Prediction
from mica_phase.models.compare import compare_machines
from mica_phase.models.scored.instance_ranking import RankedInstance
from mica_phase.models.scored.machine_facts import instance_key
from mica_phase.models.scored.ranking import Ranking, rank
from mica_phase.models.scored.recommendation import Recommendation
from mica_phase.store.profile import Profile

from .instance_table import InstanceTable, filled_columns

# The arguments of `rank` that say what is asked, and not among which instances.
_KEPT_FOR_NAMED = ("prices", "region", "spot", "copies")


@dataclass(frozen=True, kw_only=True)
class Decision:
    recommendation: Recommendation
    summary: str  # its time and cost, in a sentence
    scope: str  # what it was chosen from
    titles: list[str]
    rows: list[dict[str, str]]  # by those titles
    credit: str


def decide(
    builds: Sequence[Profile], ranking: Ranking, named: Sequence[Prediction], options: Mapping[str, Any]
) -> Decision:
    """`ranking` is of instances, and was made with these arguments of `rank`."""
    recommendation = ranking.recommendation
    assert recommendation
    best = recommendation.instance
    by_throughput = ranking.by_throughput
    candidates = {"Recommended": best, "Alternative": recommendation.alternative}
    if best.price:
        candidates["Cheapest"] = ranking.instances[0]
    table = InstanceTable.like([instance for instance in candidates.values() if instance], by_throughput=by_throughput)
    rows = []
    shown = set()
    for role, instance in candidates.items():
        if instance and instance.name not in shown:
            shown.add(instance.name)
            rows.append({"": role, **table.cells(instance)})
    for prediction in named:
        instance = _ranked_instance(builds, prediction, options)
        cells = table.cells(instance) if instance else _prediction_cells(prediction, table)
        rows.append({"": "You named", **cells, "instance": prediction.name})
    for row in rows[1:]:
        if "90% range" in row:
            row["speed against the first"] = _against(builds, row["instance"], best, by_throughput)
    return Decision(
        recommendation=recommendation,
        summary=_summary(best, by_throughput),
        scope=_scope(ranking, options) + _pairing(builds),
        titles=filled_columns(rows),
        rows=rows,
        credit=ranking.credit,
    )


def _ranked_instance(
    builds: Sequence[Profile], prediction: Prediction, options: Mapping[str, Any]
) -> RankedInstance | None:
    """Returns the figures of a named instance, even if the filters leave it out or it has no price."""
    if not prediction.speed or not prediction.vcpus:
        return None
    asked = {name: options[name] for name in _KEPT_FOR_NAMED if name in options}
    name = instance_key(prediction.name.rpartition("/")[2])
    for arguments in (asked, {"copies": asked.get("copies", False)}):
        try:
            instances = rank(builds, vcpus=prediction.vcpus, **arguments).instances
        except MicaPhaseError:  # none of its size has a price, or enough memory
            continue
        if same := [instance for instance in instances if instance_key(instance.name.rpartition("/")[2]) == name]:
            return same[-1]  # of several CPUs, the worst
    return None


def _prediction_cells(prediction: Prediction, table: InstanceTable) -> dict[str, str]:
    """For a machine that is no instance, or on which the program has no room."""
    cells = {"vCPUs": str(prediction.vcpus or "not given")}
    if prediction.speed and prediction.vcpus:
        return cells | {"memory": "too little"}
    if prediction.elapsed_seconds and not table.by_throughput:
        return cells | table.time_cells(prediction.elapsed_seconds, prediction.elapsed_range)
    return cells


def _against(builds: Sequence[Profile], name: str, best: RankedInstance, by_throughput: bool) -> str:
    try:
        comparison = compare_machines(builds, name, best.name, copies=by_throughput)
    except MicaPhaseError:  # one of the user's own models or tables has a machine of that name too
        return ""
    ends = f" ({comparison.low:.2f} to {comparison.high:.2f})" if comparison.low and comparison.high else ""
    return f"{comparison.ratio:.2f}{ends}"


def _summary(instance: RankedInstance, by_throughput: bool) -> str:
    if instance.units_per_second:
        work = f"It serves about {format_figure(instance.units_per_second)} units a second"
    elif by_throughput and instance.runs_per_hour:
        work = f"It completes about {format_figure(instance.runs_per_hour)} runs an hour"
    elif instance.elapsed_seconds:
        work = f"A run takes about {format_seconds(instance.elapsed_seconds)}"
    else:
        return "Its time cannot be told from this profile."
    if instance.cost_per_million_units:
        return f"{work}, and a million units cost {format_figure(instance.cost_per_million_units)}."
    if instance.cost_per_thousand_runs:
        return f"{work}, and a thousand runs cost {format_figure(instance.cost_per_thousand_runs)}."
    return f"{work}."


def _scope(ranking: Ranking, options: Mapping[str, Any]) -> str:
    chosen = f"Chosen from {plural(len({instance.name for instance in ranking.instances}), 'instance')}."
    if options.get("prices") is None:
        return f"{chosen} No prices were given, so it goes by speed alone."
    return f"{chosen} Costs are {'spot prices, ' if options.get('spot') else ''}in the currency of the price list."


def _pairing(builds: Sequence[Profile]) -> str:
    if len(builds) == 1:
        return ""
    x86_64, arm64 = (build.path.name for build in builds)
    return f" The x86-64 machines go by {x86_64}, and the arm64 machines by {arm64}."
