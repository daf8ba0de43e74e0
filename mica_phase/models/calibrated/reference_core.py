"""The simulated core that a CPI stack starts from, and whose parts split a whole core's cycles by cause."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from mica_phase.schema.records import BRANCHES, CORE, MEMORY


class ReferenceCore(NamedTuple):
    cpi: str  # the name of its feature
    usual_cpi: float  # about that of the suite's programs
    parts: Mapping[str, str]  # by cause, the features that add up to `cpi`
    superseded: Collection[str] = ()  # features that a stack with this core gives no cost

    @property
    def memory(self) -> str:
        return self.parts[MEMORY]


_WIDE = ReferenceCore(
    "cpi_wide",
    0.45,
    {CORE: "cpi_wide_ideal", BRANCHES: "cpi_wide_branches_over_wide_ideal", MEMORY: "cpi_wide_over_wide_branches"},
    # These cores have the simple model of memory, in which a stream from beyond the caches costs too much.
    superseded=(
        *("cpi_small", "cpi_medium", "cpi_large", "cpi_medium_ordered", "cpi_large_ordered"),
        *("cpi_medium_over_branches", "cpi_memory_over_ideal"),
    ),
)
_MEDIUM = ReferenceCore(
    "cpi_medium", 0.55, {CORE: "cpi_ideal", BRANCHES: "cpi_branches_over_ideal", MEMORY: "cpi_medium_over_branches"}
)


def reference_core(feature_names: Collection[str]) -> ReferenceCore:
    """Returns the wide core, which is more like today's, unless the features are from a release without it."""
    return _WIDE if _WIDE.cpi in feature_names else _MEDIUM
