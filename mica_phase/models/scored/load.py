"""What an instance gains from several busy threads, for one program. experiments/score_load.py fits it.

A *gain* is the threads' speed together over that of one thread alone. It starts from a rule of thumb: one for each busy
core, and a quarter more for a second thread on it. Fitted terms correct its logarithm for the machine, for the
instance, and for the program's traffic to memory, which shared caches and memory must serve.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mica_phase.base.json_arrays import Matrix, Positive, array_of
from mica_phase.base.types import Floats, Integers
from mica_phase.schema.analyses.stalls import REFERENCE_CPI

from .instances import Instances, StoredInstances
from .machine_facts import MachineFacts
from .run_phases import RunPhases, reference_cpi

MACHINE_TERMS = ("smt", "sharing", "scattered", "streamed")
INSTANCE_TERMS = MACHINE_TERMS[:3]
_SMT_GAIN = 0.25
_LARGEST_COEFFICIENT = 10  # no fitted one comes near it, and no gain overflows

# Accesses that miss a cache of 8 MiB, each with a usual rate per cycle of the reference core, and the most times that
# rate which counts. The scored workloads reach no further.
_SCATTERED = ("miss_scattered_load_ge_131072", 1e-3, 2.5)
_STREAMED = ("miss_regular_ge_131072", 1e-2, 1.2)


class Traffic(NamedTuple):
    """A program's accesses to memory, where 1 is heavy. For fitting, each is an array."""

    scattered: Any
    streamed: Any


def traffic_of(run: RunPhases) -> Traffic:
    per_cycle = run.weights @ (run.features / reference_cpi(run.features, run.feature_names)[:, None])
    rates = dict(zip(run.feature_names, per_cycle.tolist(), strict=True))
    return Traffic(*(min(max(rates[name], 0) / usual, most) for name, usual, most in (_SCATTERED, _STREAMED)))


def baseline_gains(busy: Integers, cores: Integers) -> Floats:
    """Returns the rule of thumb for so many busy threads. Linux gives each its own core while it can."""
    gains: Floats = np.minimum(busy, cores) + _SMT_GAIN * np.maximum(busy - cores, 0)
    return gains


def terms(traffic: Traffic, busy: Integers, cores: Integers) -> Floats:
    """Returns a column for each of MACHINE_TERMS. All are 0 for one thread."""
    busy_cores = np.minimum(busy, cores)
    smt = (busy - busy_cores) / cores
    sharing = 1 - busy_cores**-0.5  # each thread's part of the cache shrinks, and misses grow as its root
    return np.column_stack([smt, sharing, sharing * traffic.scattered, sharing * traffic.streamed])


def error_sizes(traffic: Traffic, busy: Integers, cores: Integers) -> Floats:
    """Returns what the errors of log gains are in proportion to."""
    of_terms = terms(traffic, busy, cores)
    sizes: Floats = np.hypot(of_terms[:, 0], of_terms[:, 1:].sum(axis=1))
    return sizes


class StoredLoad(StoredInstances):
    of_machines: Matrix
    of_instances: Matrix
    width: Positive


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadModel:
    """`busy` is always the number of busy threads on each instance, which is at most its vCPUs."""

    instances: Instances
    of_machines: Floats  # a row for each machine, and a column for each of MACHINE_TERMS
    of_instances: Floats  # likewise, with INSTANCE_TERMS: how an instance differs from its machine's other sizes
    width: float  # the half width of the 90% range, for each unit of `error_sizes`

    def gains(self, traffic: Traffic, busy: Integers) -> Floats:
        cores = self.instances.cores
        of_terms = terms(traffic, busy, cores)
        of_machine = (of_terms * self.of_machines[self.instances.machines]).sum(axis=1)
        of_instance = (of_terms[:, : len(INSTANCE_TERMS)] * self.of_instances).sum(axis=1)
        # An instance's own scores are with all its cores busy, and say little about a few threads on a large one.
        log_correction = of_machine + of_instance * np.minimum(busy / cores, 1)
        gains: Floats = np.minimum(baseline_gains(busy, cores) * np.exp(log_correction), busy)
        return gains

    def half_widths(self, traffic: Traffic, busy: Integers) -> Floats:
        return self.width * error_sizes(traffic, busy, self.instances.cores)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.instances.to_json(),
            "of_machines": self.of_machines.round(3).tolist(),
            "of_instances": self.of_instances.round(3).tolist(),
            "width": round(self.width, 4),
        }

    @classmethod
    def from_stored(cls, stored: StoredLoad, machines: Sequence[MachineFacts], features: Collection[str]) -> Self:
        instances = Instances.from_stored(stored, [machine.instances for machine in machines])
        of_machines = array_of(stored.of_machines, len(machines), len(MACHINE_TERMS))
        of_instances = array_of(stored.of_instances, len(instances), len(INSTANCE_TERMS))
        largest = max(abs(of_machines).max(), abs(of_instances).max(), stored.width)
        if largest > _LARGEST_COEFFICIENT or not {REFERENCE_CPI, _SCATTERED[0], _STREAMED[0]} <= set(features):
            raise ValueError("its model of load is impossible")
        return cls(instances=instances, of_machines=of_machines, of_instances=of_instances, width=stored.width)
