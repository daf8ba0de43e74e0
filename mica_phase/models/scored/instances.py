"""The sizes in which the scored machines are rented."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from mica_phase.base.json_arrays import Positive
from mica_phase.base.types import Floats, Integers, Mask

_GIB = 2**30
# The kernel keeps this share of an instance's memory, and the system's own programs take so many GiB more.
_KERNEL_SHARE_OF_MEMORY = 0.04
_SYSTEM_GIB = 0.25

_Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]


class StoredInstances(msgspec.Struct):
    """Its lists follow the machines' own lists of instances, one machine after another."""

    vcpus: list[_Count]
    cores: list[_Count]
    memory_gib: list[Positive]


@dataclass(frozen=True, eq=False, kw_only=True)
class Instances:
    """Each field has a value for each instance. One that comes with either of two CPUs is there twice."""

    names: tuple[str, ...]
    machines: Integers  # indexes into the model's machines
    vcpus: Integers
    cores: Integers  # fewer than the vCPUs where two hardware threads share a core (SMT)
    memory_gib: Floats

    def __len__(self) -> int:
        return len(self.names)

    def has_room(self, peak_bytes: int, *, on_every_vcpu: bool = False) -> Mask:
        """Returns which have the memory for a program, or for a copy of it on every vCPU."""
        needed_gib = peak_bytes / _GIB * (self.vcpus if on_every_vcpu else 1)
        has_room: Mask = needed_gib <= self.memory_gib * (1 - _KERNEL_SHARE_OF_MEMORY) - _SYSTEM_GIB
        return has_room

    def to_json(self) -> dict[str, Any]:
        return {"vcpus": self.vcpus.tolist(), "cores": self.cores.tolist(), "memory_gib": self.memory_gib.tolist()}

    @classmethod
    def from_stored(cls, stored: StoredInstances, names_by_machine: list[tuple[str, ...]]) -> Self:
        names = tuple(name for of_machine in names_by_machine for name in of_machine)
        if not len(names) == len(stored.vcpus) == len(stored.cores) == len(stored.memory_gib):
            raise ValueError("its list of instances is impossible")
        if any(cores > vcpus for cores, vcpus in zip(stored.cores, stored.vcpus, strict=True)):
            raise ValueError("an instance has more cores than vCPUs")
        return cls(
            names=names,
            machines=np.repeat(np.arange(len(names_by_machine)), [len(names) for names in names_by_machine]),
            vcpus=np.array(stored.vcpus),
            cores=np.array(stored.cores),
            memory_gib=np.array(stored.memory_gib, np.float64),
        )
