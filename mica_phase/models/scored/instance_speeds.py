"""One program's speed on every instance: of one run with its threads, or of a copy on every vCPU."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats, Integers
from mica_phase.store.run_facts import Parallelism

from ..common.elapsed import parallelism_of, waits_half_width, why_unknown
from .instances import Instances
from .load import LoadModel, baseline_gains, traffic_of
from .speeds import PredictedSpeeds

# Above this, only a compiler, gzip and a loop of divisions have published scores under load.
_MOST_TESTED_VCPUS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class InstanceSpeeds:
    """The arrays have a value for each instance. A *gain* is a speed over that of one thread on the same instance."""

    speeds: PredictedSpeeds
    instances: Instances
    copies: bool
    busy: Integers  # the most threads that work at once
    gains: Floats
    unshared_gains: Floats  # if every vCPU were a core with caches and memory of its own
    baseline_gains: Floats  # if every core gave one thread's speed, and a quarter more with SMT
    half_widths: Floats  # of the gains' 90% ranges

    @classmethod
    def of(cls, speeds: PredictedSpeeds, *, copies: bool) -> Self:
        """With `copies`, every vCPU is busy. Otherwise the threads are as busy as their waits for each other allow."""
        load = speeds.model.load
        if load is None:
            raise MicaPhaseError(
                f"the model {speeds.model.card.name} has no sizes of instances and no scores under load; "
                "leave out --table, or rank its machines by one thread"
            )
        if copies:
            return cls._with_busy(speeds, load, [(1, load.instances.vcpus)], copies=True)
        parallelism = parallelism_of(speeds.profile)
        if parallelism is None:
            raise MicaPhaseError(
                f"the elapsed time of {speeds.profile.path} is unknown: {why_unknown(speeds.profile)}, "
                "or rank by throughput with --copies"
            )
        return cls._with_busy(speeds, load, _busy_threads(parallelism, load.instances), copies=False)

    @classmethod
    def _with_busy(
        cls, speeds: PredictedSpeeds, load: LoadModel, parts: list[tuple[float, Integers]], *, copies: bool
    ) -> Self:
        """`parts` are the shares of the work, each with the threads that are busy meanwhile. Their times add up."""
        traffic = traffic_of(speeds.run)
        times = np.zeros(len(load.instances))
        unshared_times = np.zeros(len(load.instances))
        baseline_times = np.zeros(len(load.instances))
        widened_times = np.zeros(len(load.instances))
        for share, busy in parts:
            time = share / load.gains(traffic, busy)
            times += time
            widened_times += time * load.half_widths(traffic, busy)
            unshared_times += share / busy
            baseline_times += share / baseline_gains(busy, load.instances.cores)
        of_waits = 0 if copies else waits_half_width(1 / unshared_times)
        return cls(
            speeds=speeds,
            instances=load.instances,
            copies=copies,
            busy=parts[-1][1],
            gains=1 / times,
            unshared_gains=1 / unshared_times,
            baseline_gains=1 / baseline_times,
            half_widths=np.hypot(widened_times / times, of_waits),
        )

    def warnings(self, shown: list[int]) -> Iterator[str]:
        """Yields the warnings that bear on the instances with these indexes."""
        if (self.busy[shown] > _MOST_TESTED_VCPUS).any():
            yield (
                f"with over {_MOST_TESTED_VCPUS} vCPUs busy, the contention for caches and memory is extrapolated; "
                "a program that streams through memory may be far slower"
            )


def _busy_threads(parallelism: Parallelism, instances: Instances) -> list[tuple[float, Integers]]:
    total = sum(parallelism.shares)
    return [
        (share / total, np.minimum(threads, instances.vcpus))
        for threads, share in enumerate(parallelism.shares, 1)
        if share
    ]
