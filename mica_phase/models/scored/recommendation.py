"""Picks one instance from a ranking, and says why in plain sentences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mica_phase.base.units import plural
from mica_phase.system.architectures import AARCH64

from ..common.caveats import NOTABLE_SHARE, is_partial
from ..common.comparison import MachineComparison
from ..common.elapsed import greatest_speedup, is_serial, parallelism_of
from .arm64 import sve_warnings
from .catalogue import instance_target
from .comparing import compare_scored
from .instance_ranking import RankedInstance, relative_cost
from .instance_speeds import InstanceSpeeds
from .machine_facts import ARM

_MOST_CAVEATS = 3
_NEGLIGIBLE = 0.03  # in log speed or cost; a larger instance is not worth a smaller gain


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """The instance to rent.

    Attributes
    ----------
    instance : RankedInstance
        The recommended one.
    alternative : RankedInstance or None
        The best choice with another kind of core, if the ranking has one.
    comparison : MachineComparison or None
        The speed of `instance` over that of `alternative`.
    reason : str
        Why it was chosen, in a few sentences.
    caveats : tuple of str
        At most three sentences on what could make it the wrong choice, the gravest first.
    """

    instance: RankedInstance
    alternative: RankedInstance | None
    comparison: MachineComparison | None
    reason: str
    caveats: tuple[str, ...]


def recommend(on_instances: InstanceSpeeds, ranked: Mapping[int, RankedInstance]) -> Recommendation:
    """`ranked` has the instances by their index in the model, the best first."""
    model = on_instances.speeds.model
    # A buyer cannot choose among an instance's CPUs, so each counts with its worst, which comes last.
    worst_rows = {instance.name: row for row, instance in ranked.items()}
    candidates = {row: ranked[row] for row in worst_rows.values()}
    best = _best(candidates, on_instances.copies)

    def cores_of(row: int) -> str:
        return model.machines[int(on_instances.instances.machines[row])].microarchitecture

    sentences = [_criterion(ranked[best], on_instances.copies), *_on_threads(on_instances, best)]
    alternative = comparison = None
    if rivals := {row: instance for row, instance in candidates.items() if cores_of(row) != cores_of(best)}:
        rival = _best(rivals, on_instances.copies)
        alternative = ranked[rival]
        targets = [instance_target(model, row, ranked[row].name) for row in (best, rival)]
        comparison = compare_scored(on_instances.speeds, on_instances, *targets)
        sentences += _against(ranked[best], alternative, comparison)
    caveats = list(_caveats(on_instances, best, ranked[best], alternative, comparison))
    return Recommendation(
        instance=ranked[best],
        alternative=alternative,
        comparison=comparison,
        reason=" ".join(sentences),
        caveats=tuple(caveats[:_MOST_CAVEATS]),
    )


def _log_loss(instance: RankedInstance, copies: bool) -> float:
    """Returns what a recommendation minimises.

    Prices grow with the vCPUs, and speed grows less, so the cheapest run is nearly always on the smallest instance.
    For one run, a percent of time therefore counts as much as a percent of cost.
    """
    if instance.price and not copies:
        return math.log(relative_cost(instance) / instance.speed)
    return math.log(relative_cost(instance))


def _best(instances: Mapping[int, RankedInstance], copies: bool) -> int:
    """Without prices, that is the smallest of those that are about as good as any."""
    losses = {row: _log_loss(instance, copies) for row, instance in instances.items()}
    best = min(losses, key=lambda row: losses[row])
    if instances[best].price:
        return best
    as_good = [row for row, loss in losses.items() if loss <= losses[best] + _NEGLIGIBLE]
    return min(as_good, key=lambda row: (instances[row].vcpus, losses[row], instances[row].memory_gib))


def _criterion(instance: RankedInstance, copies: bool) -> str:
    if not instance.price:
        goal = "has the most throughput" if copies else "is the fastest"
        return f"It {goal}, or within {_NEGLIGIBLE:.0%} of that with fewer vCPUs."
    if copies:
        return "It does the most work for the money, with every vCPU busy."
    return "It has the best balance of time and cost: any other loses more in one than it gains in the other."


def _on_threads(on_instances: InstanceSpeeds, row: int) -> Iterator[str]:
    parallelism = parallelism_of(on_instances.speeds.profile)
    if on_instances.copies or parallelism is None:
        return
    if is_serial(parallelism):
        yield "The program works on one thread at a time, so more vCPUs do not help."
        return
    yield (
        f"The program keeps {greatest_speedup(parallelism):.1f} threads busy on average, and runs "
        f"{on_instances.gains[row]:.1f} times as fast there as on one vCPU."
    )


def _against(instance: RankedInstance, alternative: RankedInstance, comparison: MachineComparison) -> Iterator[str]:
    sentence = f"Against {alternative.name}, the best choice with another kind of core, "
    sentence += f"it has {comparison.ratio:.2f} times the speed"
    if comparison.low and comparison.high:
        sentence += f" (90% range: {comparison.low:.2f} to {comparison.high:.2f})"
    if instance.price and alternative.price:
        sentence += f" at {instance.price / alternative.price:.2f} times the price"
    yield sentence + "."
    notable = [
        f"{reason} ({factor - 1:+.0%})"
        for reason, factor in comparison.reasons.items()
        if abs(math.log(factor)) >= _NEGLIGIBLE
    ]
    if notable:
        yield f"The difference comes mostly from {' and '.join(notable[:2])}."


def _caveats(
    on_instances: InstanceSpeeds,
    row: int,
    instance: RankedInstance,
    alternative: RankedInstance | None,
    comparison: MachineComparison | None,
) -> Iterator[str]:
    """Yields them with the gravest first."""
    speeds = on_instances.speeds
    profile = speeds.profile
    if profile.untrusted:
        yield f"Do not rely on this: {profile.untrusted[0]}."
    if profile.exit_status:
        yield f"The profiled program failed with status {profile.exit_status}, so this may not be its real work."
    if not profile.complete or (is_partial(profile) and not profile.facts.server):
        yield "The profile covers only a part of the run, and so do the time and the cost."
    if speeds.arm64:
        machine = speeds.model.machines[int(on_instances.instances.machines[row])]
        yield from (f"{warning}." for warning in sve_warnings(speeds.builds[AARCH64], [machine]))
    if instance.architecture == ARM and not speeds.arm64:
        yield "It needs an arm64 build. That is predicted from x86-64 code, so hand-tuned code may be far slower there."
    if profile.facts.server:
        yield "This is what the CPUs allow, with a server on every vCPU. The network or the disks may allow less."
    if alternative and comparison and _is_close(instance, alternative, comparison, on_instances.copies):
        yield f"The choice is close: {alternative.name} may be as good. Try both before a large order."
    if speeds.unfamiliar_share >= NOTABLE_SHARE:
        yield f"{speeds.unfamiliar_share:.0%} of the run is unlike any benchmark behind these figures."
    for warning in on_instances.warnings([row]):
        yield f"{warning[0].upper()}{warning[1:]}."
    yield "The figures come from benchmarks, not from a run there, and leave out waiting for disks and networks."
    if not on_instances.copies and on_instances.busy[row] > 1:
        yield f"It was profiled with {plural(profile.threads, 'thread')}; with more, a larger instance may be better."


def _is_close(
    instance: RankedInstance, alternative: RankedInstance, comparison: MachineComparison, copies: bool
) -> bool:
    """Whether the alternative would win at the low end of the ratio's range."""
    if not comparison.low:
        return False
    speed_counts_twice = instance.price and not copies
    doubt = math.log(comparison.ratio / comparison.low) * (2 if speed_counts_twice else 1)
    return _log_loss(alternative, copies) - _log_loss(instance, copies) < doubt
