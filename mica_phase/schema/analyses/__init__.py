"""The registry of analyses. A new one takes a module here, and an entry in `_IN_ORDER`."""

from mica_phase.schema.records import Analysis

from . import ilp, itypes, kernel, memfootprint, memstackdist, ppm, reg, stalls, stride

# Settings, counts and columns come in this order.
_IN_ORDER = (
    itypes.ANALYSIS,
    ppm.ANALYSIS,
    reg.ANALYSIS,
    stride.ANALYSIS,
    memfootprint.ANALYSIS,
    memstackdist.ANALYSIS,
    ilp.ANALYSIS,
    stalls.ANALYSIS,
    kernel.ANALYSIS,
)

REGISTRY: dict[str, Analysis] = {analysis.name: analysis for analysis in _IN_ORDER}
