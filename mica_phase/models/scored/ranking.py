"""Which machine or instance is fastest, or cheapest, for one program."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mica_phase.base.caveats import Minor, gravest_first
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.notebooks import ShownAsTable
from mica_phase.base.path_type import StrPath
from mica_phase.base.units import SECONDS_PER_HOUR, plural
from mica_phase.store.caveats import distrust_warnings
from mica_phase.store.profile import Profiles

from ..common.builds import open_builds
from ..common.catalogue import SCORE_MODELS
from ..common.elapsed import is_serial, parallelism_of, thread_warnings
from ..common.ranges import bounds
from .catalogue import ScoredMachine, describe, find_table
from .filters import filter_machines, parse_memory, parse_vcpus
from .instance_ranking import RankedInstance, Sizes, rank_instances
from .instance_speeds import InstanceSpeeds
from .known_times import KnownTime, known_times, median_machine_seconds, warnings_of
from .prices import PriceList, Prices
from .recommendation import Recommendation, recommend
from .speeds import PredictedSpeeds

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class RankedMachine(ScoredMachine):
    """A `ScoredMachine` with one program's predicted speed on it.

    Attributes
    ----------
    speed : float
        The median machine of the whole table has 1.
    low, high : float or None
        The 90% range of `speed`. None if the model's error is unknown.
    baseline_speed : float
        The speed on the typical benchmark: the mean or the median of the scores, whichever predicts better.
    instance : str or None
        With prices, the machine's cheapest instance.
    price : float or None
        That instance's price per hour.
    relative_cost : float or None
        The cost of one single-threaded run, where the cheapest machine has 1.
    cost : float or None
        The same in the prices' currency, if the run's seconds can be told.
    seconds_per_unit : float or None
        For a server whose load has `units`, the CPU time of one, if the run's seconds can be told.
    """

    speed: float
    low: float | None
    high: float | None
    baseline_speed: float
    instance: str | None = None
    price: float | None = None
    relative_cost: float | None = None
    cost: float | None = None
    seconds_per_unit: float | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Ranking(ShownAsTable):
    """The result of `rank`.

    Attributes
    ----------
    machines : tuple of RankedMachine
        The fastest first, or with prices, the cheapest.
    resembles : mapping of str to float
        The scored workloads that are most like the program, each with the share of the run that is nearest to it.
    unfamiliar_share : float
        The share of the run that is unlike every scored workload.
    table : str
        The name of the model of scores.
    credit : str
        Who made the scores. Pass it on with the figures.
    warnings : tuple of str
        Reasons to doubt the figures.
    instances : tuple of RankedInstance
        If they were asked for: the fastest first, or with prices, the cheapest.
    recommendation : Recommendation or None
        Which of those to rent, and why.
    by_throughput : bool
        Whether the instances are ranked with a copy of the program on every vCPU.
    """

    machines: tuple[RankedMachine, ...]
    resembles: Mapping[str, float]
    unfamiliar_share: float
    table: str
    credit: str
    warnings: tuple[str, ...]
    instances: tuple[RankedInstance, ...] = ()
    recommendation: Recommendation | None = None
    by_throughput: bool = False

    def _summary(self) -> str:
        if self.recommendation:
            return f"of {plural(len(self.instances), 'instance')}; {self.recommendation.instance.name} is recommended"
        return f"of {plural(len(self.machines), 'machine')}; {self.machines[0].name} is first"

    def _shown_frame(self) -> "pd.DataFrame":
        of_instances = [
            "cpu",
            "vcpus",
            "memory_gib",
            "elapsed_seconds",
            "runs_per_hour",
            "range_factor",
            "price",
            "cost",
        ]
        of_machines = ["cpu", "speed", "low", "high", "baseline_speed", "instance", "price", "relative_cost"]
        return self.to_frame()[of_instances if self.instances else of_machines].dropna(axis="columns", how="all")

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each machine, or for each instance if those were ranked, indexed by name."""
        import pandas as pd  # slow to import

        return pd.DataFrame([asdict(row) for row in self.instances or self.machines]).set_index("name")

    def to_json(self) -> dict[str, Any]:
        """Returns what `mica-phase rank --json` prints."""
        return asdict(self)


def rank(
    profile: Profiles,
    *,
    vendor: str | Iterable[str] = (),
    architecture: str | None = None,
    pattern: str = "",
    prices: Prices | None = None,
    table: StrPath | None = None,
    instances: bool = False,
    vcpus: int | str | None = None,
    memory: float | str | None = None,
    copies: bool = False,
    region: str | Iterable[str] = (),
    spot: bool = False,
) -> Ranking:
    """Orders the machines of a table of scores by the program's predicted speed or cost, and their instances too.

    Parameters
    ----------
    profile : path, Profile, or iterable of those
        The run to predict. Given those of an x86-64 and an arm64 build, each machine goes by its own. An arm64 build
        alone ranks the arm64 machines.
    vendor : str or iterable of str
        Keeps the machines of these clouds, such as "aws". A string may list several, with commas.
    architecture : str, optional
        Keeps those of this architecture: "x86_64" or "arm64".
    pattern : str
        Keeps those whose name, instance or CPU contains it, in any letter case. It may hold * and ?.
    prices : path, DataFrame, or mapping of str to float, optional
        Prices per hour by instance, or a table of them. Whatever has no price is left out.
    table : str or path, optional
        A model from `train_scores`, by name or file. By default, the cloud machines that ship with the package.
    instances : bool
        Ranks the instances too, by elapsed time or by cost, and recommends one. Those with too little memory for the
        program are left out. Each of the next three arguments implies this one.
    vcpus : int or str, optional
        Keeps the instances with so many vCPUs, or with a number in a range such as "4-16".
    memory : float or str, optional
        Keeps those with at least so many GiB, or with at least a size such as "512M".
    copies : bool
        Ranks them by throughput, with a copy of the program on every vCPU. A server is always ranked so.
    region : str or iterable of str
        Takes the prices of these regions from the table. By default, each instance has that of its cheapest.
    spot : bool
        Takes the table's spot prices.

    Returns
    -------
    Ranking
    """
    builds = open_builds(profile)
    model = find_table(table)
    instances = instances or copies or vcpus is not None or memory is not None
    sizes = Sizes(pattern, *parse_vcpus(vcpus), parse_memory(memory))
    chosen = filter_machines(model.machines, vendor=vendor, architecture=architecture, pattern=pattern)
    price_list = PriceList.of(prices, model.machines, region=region, spot=spot)
    speeds = PredictedSpeeds.of(builds, model)
    profile, chosen = speeds.profile, speeds.runnable(chosen)
    times = known_times(speeds, use_measurements=True) if price_list or profile.units or instances else []

    ranked = _by_speed(speeds, chosen)
    if times and profile.units:
        ranked = _with_seconds_per_unit(ranked, median_machine_seconds(times) / profile.units)
    if price_list:
        ranked = _by_cost(ranked, price_list, times)

    warnings = list(distrust_warnings(profile))
    ranked_instances: dict[int, RankedInstance] = {}
    recommendation = None
    shown = list(ranked)
    by_throughput = instances and (copies or bool(profile.facts.server))
    if instances:
        on_instances = InstanceSpeeds.of(speeds, copies=by_throughput)
        ranked_instances, of_instances = rank_instances(on_instances, chosen, sizes, price_list, times)
        recommendation = recommend(on_instances, ranked_instances)
        shown = sorted(set(on_instances.instances.machines[list(ranked_instances)].tolist()))
        warnings += [*of_instances, *on_instances.warnings(list(ranked_instances))]
        warnings += () if on_instances.copies else thread_warnings(profile)
    else:
        warnings += _machine_warnings(speeds, list(ranked.values()), price_list, unpriced=len(chosen) - len(ranked))
    warnings += warnings_of(times)
    warnings += speeds.warnings(shown)
    other_tables = sorted(SCORE_MODELS.paths().keys() - {model.card.name})
    if table is None and other_tables:
        warnings.append(
            Minor(f"your own scores ({', '.join(other_tables)}) are on another scale; rank them with --table NAME")
        )
    return Ranking(
        machines=tuple(ranked.values()),
        resembles=model.workload_phases.resemblance(speeds.run),
        unfamiliar_share=speeds.unfamiliar_share,
        table=model.card.name,
        credit=model.card.credit,
        warnings=gravest_first(warnings),
        instances=tuple(ranked_instances.values()),
        recommendation=recommendation,
        by_throughput=by_throughput,
    )


def _by_speed(speeds: PredictedSpeeds, chosen: Sequence[int]) -> dict[int, RankedMachine]:
    """Returns the chosen machines by their index, the fastest first."""
    baseline = speeds.model.baseline_log_speeds - np.median(speeds.model.baseline_log_speeds)
    ranked = {}
    for index in sorted(chosen, key=lambda index: -speeds.log_speeds[index]):
        speed = math.exp(speeds.log_speeds[index])
        low, high = bounds(speed, None if speeds.half_widths is None else math.exp(speeds.half_widths[index]))
        ranked[index] = RankedMachine(
            **vars(describe(speeds.model, index)),
            speed=speed,
            low=low,
            high=high,
            baseline_speed=math.exp(baseline[index]),
        )
    return ranked


def _with_seconds_per_unit(ranked: Mapping[int, RankedMachine], on_median_machine: float) -> dict[int, RankedMachine]:
    return {
        index: replace(machine, seconds_per_unit=on_median_machine / machine.speed) for index, machine in ranked.items()
    }


def _by_cost(
    ranked: Mapping[int, RankedMachine], prices: PriceList, times: Sequence[KnownTime]
) -> dict[int, RankedMachine]:
    """Returns those that have a price, the cheapest first."""
    costs = {}  # of the work that the median machine does in an hour
    for index, machine in ranked.items():
        if index in prices.by_machine:
            costs[index] = prices.by_machine[index].price / machine.speed
    if not costs:
        raise MicaPhaseError("no machine that passes the filters has a price; widen the filters, or add prices")
    least_cost = min(costs.values())
    # All machines go by the same known times, so that the costs keep their order.
    hours = median_machine_seconds(times) / SECONDS_PER_HOUR if times else None
    priced = {}
    for index in sorted(costs, key=lambda index: costs[index]):
        priced[index] = replace(
            ranked[index],
            instance=prices.by_machine[index].instance,
            price=prices.by_machine[index].price,
            relative_cost=costs[index] / least_cost,
            cost=None if hours is None else hours * costs[index],
        )
    return priced


def _machine_warnings(
    speeds: PredictedSpeeds, ranked: Sequence[RankedMachine], prices: PriceList | None, unpriced: int
) -> Iterator[str]:
    if prices:
        yield Minor("this is the cost of one single-threaded run on the cheapest instance, not throughput under load")
        if unpriced:
            yield Minor(f"left out {plural(unpriced, 'machine')} without a price")
        yield from prices.warnings(machine.instance for machine in ranked)
    parallelism = parallelism_of(speeds.profile)
    if speeds.model.load and not (parallelism and is_serial(parallelism)):
        yield "the speeds are of one thread; --instances ranks by elapsed time or throughput on all vCPUs"
