"""The report's first page: which instance to rent for a run, and how the machines that the user named compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import format_figure, format_seconds, format_seconds_range
from mica_phase.models.common.prediction import Prediction
from mica_phase.models.compare import compare_machines
from mica_phase.models.scored.instance_ranking import RankedInstance
from mica_phase.models.scored.ranking import Ranking, rank
from mica_phase.models.scored.recommendation import Recommendation
from mica_phase.store.profile import Profile

from .instance_table import filled_columns, instance_cells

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


def decide(profile: Profile, ranking: Ranking, named: Sequence[Prediction], options: Mapping[str, Any]) -> Decision:
    """`ranking` is of instances, and was made with these arguments of `rank`."""
    recommendation = ranking.recommendation
    assert recommendation
    best = recommendation.instance
    by_throughput = bool(options.get("copies") or profile.facts.server)
    candidates = {"Recommended": best, "Alternative": recommendation.alternative}
    if best.price:
        candidates["Cheapest"] = ranking.instances[0]
    rows = []
    shown = set()
    for role, instance in candidates.items():
        if instance and instance.name not in shown:
            shown.add(instance.name)
            rows.append({"": role, **instance_cells(instance, by_throughput=by_throughput)})
    for prediction in named:
        instance = _ranked_instance(profile, prediction, options)
        cells = instance_cells(instance, by_throughput=by_throughput) if instance else _prediction_cells(prediction)
        rows.append({"": "You named", **cells, "instance": prediction.name})
    for row in rows[1:]:
        row["speed against the first"] = _against(profile, row["instance"], best, by_throughput)
    return Decision(
        recommendation=recommendation,
        summary=_summary(best, by_throughput),
        scope=_scope(ranking, options),
        titles=filled_columns(rows),
        rows=rows,
        credit=ranking.credit,
    )


def _ranked_instance(profile: Profile, prediction: Prediction, options: Mapping[str, Any]) -> RankedInstance | None:
    """Returns the figures of a named instance, even if the filters leave it out or it has no price."""
    if not prediction.speed or not prediction.vcpus:
        return None
    asked = {name: options[name] for name in _KEPT_FOR_NAMED if name in options}
    name = prediction.name.rpartition("/")[2]
    for arguments in (asked, {"copies": asked.get("copies", False)}):
        try:
            instances = rank(profile, pattern=name, vcpus=prediction.vcpus, **arguments).instances
        except MicaPhaseError:  # it has no price, or too little memory
            continue
        # The pattern may be part of other names too. Of several CPUs, the worst comes last.
        if same := [instance for instance in instances if _is_named(instance, name)]:
            return same[-1]
    return None


def _is_named(instance: RankedInstance, name: str) -> bool:
    return instance.name.casefold() == name.casefold()


def _prediction_cells(prediction: Prediction) -> dict[str, str]:
    """For a machine that is no instance, or on which the program has no room."""
    cells = {"vCPUs": str(prediction.vcpus or "")}
    if prediction.elapsed_seconds:
        cells["elapsed"] = format_seconds(prediction.elapsed_seconds)
        cells["90% range"] = format_seconds_range(*prediction.elapsed_range) if prediction.elapsed_range else "unknown"
    elif prediction.seconds:
        cells["CPU time"] = format_seconds(prediction.seconds)
    return cells


def _against(profile: Profile, name: str, best: RankedInstance, by_throughput: bool) -> str:
    try:
        comparison = compare_machines(profile, name, best.name, copies=by_throughput)
    except MicaPhaseError:  # such as the throughput of a machine that is no instance
        return ""
    if comparison.measure == "CPU time":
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
    count = len({instance.name for instance in ranking.instances})
    chosen = f"Chosen from {count:,} instance{'' if count == 1 else 's'}."
    if options.get("prices") is None:
        return f"{chosen} No prices were given, so it goes by speed alone."
    return f"{chosen} Costs are {'spot prices, ' if options.get('spot') else ''}in the currency of the price list."
