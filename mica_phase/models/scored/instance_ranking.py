"""Orders instances by a program's elapsed time, throughput or cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mica_phase.base.caveats import Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import SECONDS_PER_HOUR, format_bytes, format_figure, plural

from ..common.catalogue import matches
from .instance_speeds import InstanceSpeeds
from .instances import Instances
from .known_times import KnownTime, median_machine_seconds, seconds_half_width
from .price_lists import Offer
from .prices import PriceList, several_cpus_warnings

_LEAST_SHOWN_MEMORY = 0.9  # of what a vendor lists; the scores have what the instance itself shows


@dataclass(frozen=True, kw_only=True)
class RankedInstance:
    """An instance with one program's predicted time and cost on it. What cannot be told is None.

    Attributes
    ----------
    name : str
        The instance, such as "c7g.large". With prices, it is spelt as in their list.
    machine : str
        The scored machine that it is a size of. An instance that may come with either of two CPUs is ranked twice.
    cpu, architecture : str
        Its processor's product name, and "x86_64" or "arm64".
    vcpus, cores : int
        Its hardware threads, and the cores that they belong to.
    memory_gib : float
        Its memory.
    speed : float
        Its runs in a given time, where one thread on the median machine has 1.
    elapsed_seconds : float or None
        The time from a run's start to its end. With `copies`, that of each copy while all run. None for a server.
    runs_per_hour : float or None
        One run after another, or with `copies`, on all vCPUs together. For a server, a run is its whole load.
    units_per_second : float or None
        For a server whose load has `units`, its throughput with every vCPU busy.
    range_factor : float or None
        The 90% range of each time, throughput and cost is the figure divided and multiplied by this.
    price : float or None
        The price per hour.
    region : str
        Where that price holds, if its list says.
    cost, cost_per_thousand_runs, cost_per_million_units : float or None
        The cost of one run, of a thousand, and of a million units of a server's work, in the prices' currency.
    """

    name: str
    machine: str
    cpu: str
    architecture: str
    vcpus: int
    cores: int
    memory_gib: float
    speed: float
    elapsed_seconds: float | None
    runs_per_hour: float | None
    units_per_second: float | None
    range_factor: float | None
    price: float | None
    region: str
    cost: float | None
    cost_per_thousand_runs: float | None
    cost_per_million_units: float | None


class Sizes(NamedTuple):
    """The instances that a user asks for."""

    pattern: str
    least_vcpus: int
    most_vcpus: float
    least_gib: float


class InstanceRanking(NamedTuple):
    instances: dict[int, RankedInstance]  # by their index in the model, the best first
    warnings: list[str]


def rank_instances(
    on_instances: InstanceSpeeds,
    machines: Sequence[int],
    sizes: Sizes,
    prices: PriceList | None,
    times: Sequence[KnownTime],
) -> InstanceRanking:
    """Ranks the instances of these machines that have the `sizes`, room for the program and, with prices, a price."""
    instances = on_instances.instances
    warnings: list[str] = []
    rows = _with_memory(instances, _of_sizes(on_instances, machines, sizes), sizes.least_gib, warnings)
    offers: dict[int, Offer] = {}
    if prices:
        places = {row: (int(instances.machines[row]), instances.names[row]) for row in rows}
        offers = {row: prices.by_instance[place] for row, place in places.items() if place in prices.by_instance}
        if not offers:
            raise MicaPhaseError("no instance that passes the filters has a price; widen the filters, or add prices")
        rows = list(offers)
    rows = _with_room(on_instances, rows, warnings)

    described = describe_instances(on_instances, {row: offers.get(row) for row in rows}, times)
    ranked = dict(sorted(described.items(), key=lambda item: _order(item[1])))
    names = [instance.name for instance in ranked.values()]
    warnings += prices.warnings(names) if prices else several_cpus_warnings(names)
    return InstanceRanking(ranked, warnings)


def relative_cost(instance: RankedInstance) -> float:
    """Returns a number that is in proportion to the cost of a run, or without a price to its time."""
    return (instance.price or 1) / instance.speed


def _order(instance: RankedInstance) -> tuple[float, int, float]:
    """Of two that are equal but for rounding, the smaller comes first."""
    return float(f"{relative_cost(instance):.9g}"), instance.vcpus, instance.memory_gib


def _of_sizes(on_instances: InstanceSpeeds, machines: Sequence[int], sizes: Sizes) -> list[int]:
    instances = on_instances.instances
    has_vcpus = (sizes.least_vcpus <= instances.vcpus) & (instances.vcpus <= sizes.most_vcpus)
    passes = np.isin(instances.machines, machines) & has_vcpus
    rows = []
    for row in np.flatnonzero(passes).tolist():
        machine = on_instances.speeds.model.machines[instances.machines[row]]
        if matches(sizes.pattern, (instances.names[row], machine.name, machine.cpu, machine.microarchitecture)):
            rows.append(row)
    if not rows:
        raise MicaPhaseError("no instance passes all the filters; widen --vcpus or the pattern")
    return rows


def _with_memory(instances: Instances, rows: list[int], least_gib: float, warnings: list[str]) -> list[int]:
    """Returns the instances with so much memory, and adds to `warnings` if some that are sold with it show less."""
    memory = instances.memory_gib
    kept = [row for row in rows if memory[row] >= least_gib]
    if not kept:
        raise MicaPhaseError(f"no instance that passes the filters has over {memory[rows].max():g} GiB; lower --memory")
    if nearly := [row for row in rows if _LEAST_SHOWN_MEMORY * least_gib <= memory[row] < least_gib]:
        warnings.append(
            f"left out {plural(len(nearly), 'instance')} with a little less memory than that, such as "
            f"{instances.names[nearly[0]]} with {format_figure(memory[nearly[0]])} GiB; lower --memory to see them"
        )
    return kept


def _with_room(on_instances: InstanceSpeeds, rows: list[int], warnings: list[str]) -> list[int]:
    """Returns the instances with enough memory, and adds to `warnings` what is to be said of the others."""
    peak_bytes = on_instances.speeds.profile.facts.peak_bytes
    if not peak_bytes:
        warnings.append("the profile does not record the program's memory; profile again, or give it with --memory")
        return rows
    has_room = on_instances.instances.has_room(peak_bytes, on_every_vcpu=on_instances.copies)
    kept = [row for row in rows if has_room[row]]
    need = f"the program's {format_bytes(peak_bytes)}" + (" on every vCPU" if on_instances.copies else "")
    if not kept:
        raise MicaPhaseError(f"no instance that passes the filters has memory for {need}; widen the filters")
    if len(kept) < len(rows):
        warnings.append(
            Minor(f"left out {plural(len(rows) - len(kept), 'instance')} with too little memory for {need}")
        )
    return kept


def describe_instances(
    on_instances: InstanceSpeeds, offers: dict[int, Offer | None], times: Sequence[KnownTime]
) -> dict[int, RankedInstance]:
    """Returns the figures of the instances that are the keys of `offers`."""
    speeds, instances = on_instances.speeds, on_instances.instances
    units = speeds.profile.units
    median_seconds = median_machine_seconds(times) if times else None
    # Through a logarithm, rounding could lift a gain above the number of vCPUs.
    relative_speeds = (np.exp(speeds.log_speeds[instances.machines]) * on_instances.gains).tolist()
    machines = set(instances.machines[list(offers)].tolist())
    machine_widths = {index: seconds_half_width(speeds, [index], times) for index in machines}
    described = {}
    for row, offer in offers.items():
        index, vcpus = int(instances.machines[row]), int(instances.vcpus[row])
        machine, half_width = speeds.model.machines[index], machine_widths[index]
        seconds = median_seconds / relative_speeds[row] if median_seconds else None  # from one run's end to the next's
        cost = offer.price * seconds / SECONDS_PER_HOUR if offer and seconds else None
        has_elapsed_time = seconds and not speeds.profile.facts.server
        described[row] = RankedInstance(
            name=offer.instance if offer else instances.names[row],
            machine=machine.name,
            cpu=machine.cpu,
            architecture=machine.architecture,
            vcpus=vcpus,
            cores=int(instances.cores[row]),
            memory_gib=float(instances.memory_gib[row]),
            speed=relative_speeds[row],
            elapsed_seconds=seconds * (vcpus if on_instances.copies else 1) if seconds and has_elapsed_time else None,
            runs_per_hour=SECONDS_PER_HOUR / seconds if seconds else None,
            units_per_second=units / seconds if units and seconds else None,
            range_factor=math.exp(math.hypot(half_width, on_instances.half_widths[row])) if half_width else None,
            price=offer.price if offer else None,
            region=offer.region if offer else "",
            cost=cost,
            cost_per_thousand_runs=1e3 * cost if cost else None,
            cost_per_million_units=1e6 * cost / units if cost and units else None,
        )
    return described
