"""What an hour of each machine or instance costs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mica_phase.base.caveats import Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import TableSource, table_path
from mica_phase.base.units import plural

from .burstable import why_unsteady
from .filters import listed
from .machine_facts import MachineFacts, instance_key
from .price_lists import Offer, read_offers

Prices = TableSource | Mapping[str, float]


@dataclass(frozen=True)
class PriceList:
    """The cheapest offer of each instance, matched with the machines of one table."""

    by_instance: dict[tuple[int, str], Offer]  # by the index of the machine, and its own name for the instance
    by_machine: dict[int, Offer]  # the cheapest of each, since one thread needs no larger instance
    unknown: list[str]  # the instances that no machine has
    regions: int  # how many the offers are from

    @classmethod
    def of(
        cls, prices: Prices | None, machines: Sequence[MachineFacts], *, region: str | Iterable[str], spot: bool
    ) -> Self | None:
        """The arguments are as for `rank`. Without prices, the result is None."""
        offers = _offers(prices, listed(region), spot)
        if prices is None:
            return None
        places = _places_by_name(machines)
        by_instance: dict[tuple[int, str], Offer] = {}
        by_machine: dict[int, Offer] = {}
        unknown = {}
        for offer in sorted(offers, key=lambda offer: offer.price):
            found = places.get(instance_key(offer.instance))
            if not found:
                unknown[offer.instance] = True
            for machine, instance in found or ():
                by_instance.setdefault((machine, instance), offer)
                by_machine.setdefault(machine, offer)
        if not by_machine:
            raise MicaPhaseError(_why_none_is_known(list(unknown)))
        return cls(by_instance, by_machine, list(unknown), len({offer.region for offer in offers}))

    def warnings(self, shown: Iterable[str | None]) -> Iterator[str]:
        """Yields what a buyer should know of the list, and of these instances in a ranking."""
        if self.regions > 1:
            yield f"the prices are of {self.regions} regions, and each instance has its cheapest; choose with --region"
        unsteady = [name for name in self.unknown if why_unsteady(name)]
        if unsteady:
            yield Minor(
                f"left out {plural(len(unsteady), 'instance')} with burstable or shared cores, such as {unsteady[0]}: "
                "such cores have no steady speed"
            )
        if unscored := [name for name in self.unknown if not why_unsteady(name)]:
            yield Minor(
                f"left out {plural(len(unscored), 'instance')} of the price list without scores, such as {unscored[0]}"
            )
        yield from several_cpus_warnings(shown)


def several_cpus_warnings(instances: Iterable[str | None]) -> Iterator[str]:
    """Yields a warning if a ranking lists an instance more than once."""
    uses = Counter(instance for instance in instances if instance)
    if repeated := sorted(instance for instance, count in uses.items() if count > 1):
        yield Minor(
            f"{plural(len(repeated), 'instance')}, such as {repeated[0]}, may come with one of several CPUs, and a "
            "buyer cannot choose"
        )


def _offers(prices: Prices | None, regions: set[str], spot: bool) -> list[Offer]:
    if prices is not None and not isinstance(prices, Mapping):
        return read_offers(table_path(prices), regions=regions, spot=spot)
    if regions or spot:
        raise MicaPhaseError("--region and --spot choose among the prices of a file; give one with --prices")
    offers = [Offer(*item) for item in (prices or {}).items()]
    if not all(0 < offer.price < math.inf for offer in offers):
        raise MicaPhaseError("every price must be a positive number")
    return offers


def _places_by_name(machines: Sequence[MachineFacts]) -> dict[str, list[tuple[int, str]]]:
    """Returns the machines and instances that each name stands for. A machine's own name is no instance."""
    places = defaultdict(list)
    for index, machine in enumerate(machines):
        places[instance_key(machine.name)].append((index, ""))
        for instance in machine.instances:
            for name in (instance, f"{machine.vendor}/{instance}"):
                places[instance_key(name)].append((index, instance))
    return places


def _why_none_is_known(names: Sequence[str]) -> str:
    if names and (reason := why_unsteady(names[0])):
        return f"no machine has an instance of the price list; {names[0]} {reason}; add other instances"
    return "no machine has an instance of the price list; `mica-phase machines` shows their names"
