"""What a table of scores says about its machines, and the names that they go by."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mica_phase.base.tables import key_of
from mica_phase.system.architectures import X86_64

from ..common.catalogue import matches

ARM = "arm64"
X86 = X86_64
_ARCHITECTURES = {"arm": ARM, "arm64": ARM, "aarch64": ARM, "x86": X86, "x8664": X86, "x64": X86, "amd64": X86}
# Tables name the processors that AWS makes by their cores.
_CORES = {"graviton1": "Cortex-A72", "graviton2": "Neoverse-N1", "graviton3": "Neoverse-V1", "graviton4": "Neoverse-V2"}
_CPU_FILLER = r"\((r|tm)\)|\b(cpu|processor|\d+-core)\b"

# By vendor, family and model, as /proc/cpuinfo has them. These are server parts only: a desktop part of the same
# microarchitecture runs at quite another clock rate.
_MICROARCHITECTURES = {
    ("AuthenticAMD", "23", "1"): "Zen 1",
    ("AuthenticAMD", "23", "49"): "Zen 2",
    ("AuthenticAMD", "25", "1"): "Zen 3",
    ("AuthenticAMD", "25", "17"): "Zen 4",
    ("AuthenticAMD", "26", "2"): "Zen 5",
    ("GenuineIntel", "6", "62"): "Ivy Bridge",
    ("GenuineIntel", "6", "63"): "Haswell",
    ("GenuineIntel", "6", "79"): "Broadwell",
    ("GenuineIntel", "6", "85"): "Skylake-SP/Cascade Lake/Cooper Lake",
    ("GenuineIntel", "6", "106"): "Ice Lake",
    ("GenuineIntel", "6", "143"): "Sapphire Rapids",
    ("GenuineIntel", "6", "173"): "Granite Rapids",
    ("GenuineIntel", "6", "207"): "Emerald Rapids",
}


@dataclass(frozen=True)
class MachineFacts:
    """Each field is stored under its name. Facts that the table does not give are empty."""

    name: str
    vendor: str = ""  # the cloud
    family: str = ""  # of instances, such as "c7g"
    instances: tuple[str, ...] = ()
    cpu: str = ""
    microarchitecture: str = ""
    architecture: str = ""
    cpu_group: str = ""

    def matches(self, pattern: str) -> bool:
        return matches(pattern, (self.name, self.cpu, self.microarchitecture, *self.instances))

    @property
    def group(self) -> str:
        """Machines of one group are near copies, so they are hidden together when errors are estimated."""
        if self.cpu_group:
            return self.cpu_group
        return f"{self.vendor}/{self.cpu}" if self.cpu else self.name

    @property
    def instance_names(self) -> tuple[str, ...]:
        """Its instances, both without and with their vendor."""
        return (*self.instances, *(f"{self.vendor}/{instance}" for instance in self.instances))


def architecture_named(text: str) -> str:
    """Returns our name for an architecture that goes by several."""
    return _ARCHITECTURES.get(key_of(text), text)


def cpu_words(name: str) -> list[str]:
    """Returns the words of a CPU's name, without the trademarks and filler that /proc/cpuinfo has."""
    return re.findall(r"[a-z0-9]+(?:\.\d+ghz)?", re.sub(_CPU_FILLER, " ", name.lower()))


def instance_key(name: str) -> str:
    """Returns what stays the same however an instance is spelt. Vantage has Azure's Standard_D2s_v5 as `D2s v5`."""
    name = name.strip().casefold()
    is_like_azure = re.fullmatch(r"(standard[_ ]?)?[a-z]+\d[a-z0-9_ -]*v\d+|standard[_ ].*", name)
    return key_of(name).removeprefix("standard") if is_like_azure else name


def look_up(machines: Sequence[MachineFacts], name: str) -> list[int]:
    """Returns the machines that this is the name, the instance or the family of; failing that, those with this CPU."""
    wanted, wanted_instance = name.strip().casefold(), instance_key(name)
    words = cpu_words(_CORES.get(key_of(name).removeprefix("aws"), name))

    def is_instance(machine: MachineFacts) -> bool:
        return any(wanted_instance == instance_key(instance) for instance in machine.instance_names)

    def is_family(machine: MachineFacts) -> bool:
        names = (machine.family.casefold(), f"{machine.vendor}/{machine.family}".casefold())
        return bool(machine.family) and wanted in names

    def has_cpu(machine: MachineFacts) -> bool:
        if "graviton" in wanted and machine.vendor != "aws":  # other clouds have the same cores in other processors
            return False
        return bool(words) and set(words) <= set(cpu_words(machine.cpu))

    tests: list[Callable[[MachineFacts], bool]] = [
        lambda machine: machine.name == name,
        lambda machine: machine.name.casefold() == wanted,
        is_instance,
        is_family,
        lambda machine: has_cpu(machine) and cpu_words(machine.cpu) == words,
        has_cpu,
    ]
    for test in tests:
        if found := [index for index, machine in enumerate(machines) if test(machine)]:
            return found
    return []


def with_cpu_of(machines: Sequence[MachineFacts], host: Mapping[str, Any]) -> list[int]:
    """Returns those with the host's product name. Where a hypervisor hides that, those with its microarchitecture."""
    words = cpu_words(str(host.get("cpu", "")))
    if not words:
        return []
    has_product_number = any(word[0].isdigit() and not word.endswith("ghz") for word in words)
    if has_product_number:
        return [index for index, machine in enumerate(machines) if cpu_words(machine.cpu) == words]
    cpuid = (str(host.get("vendor")), str(host.get("family")), str(host.get("model")))
    microarchitecture = _MICROARCHITECTURES.get(cpuid)
    return [index for index, machine in enumerate(machines) if machine.microarchitecture == microarchitecture]
