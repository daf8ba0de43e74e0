"""What the instruction set changes, in builds of one program for several."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mica_phase.schema.analyses.stalls import REFERENCE_CPI
from mica_phase.store.code_rows import CodeRows
from mica_phase.store.features import available_features, feature_matrix
from mica_phase.store.profile import Profile


class Figure(NamedTuple):
    name: str
    title: str
    unit: str  # "count" for a total of the run, "share" or "mean"


_TOTALS = ("instructions", "loads", "stores", "branches")
FIGURES = (
    Figure("instructions", "instructions (path length)", "count"),
    Figure("reference_cycles", "cycles of the medium reference core", "count"),
    Figure("loads", "loads", "count"),
    Figure("stores", "stores", "count"),
    Figure("branches", "conditional branches", "count"),
    Figure("mix_integer", "integer arithmetic", "share"),
    Figure("mix_move", "moves, loads and stores", "share"),
    Figure("mix_stack", "pushes and pops", "share"),
    Figure("mix_control", "jumps, calls and returns", "share"),
    Figure("mix_float", "scalar floating point", "share"),
    Figure("mix_vector", "vector instructions", "share"),
    Figure("code_bytes", "bytes of code that ran", "count"),
    Figure("instruction_bytes", "bytes in an executed instruction", "mean"),
    Figure("reg_inputs", "registers read by an instruction", "mean"),
    Figure("reg_dist_le_1", "reads straight after the write", "share"),
    Figure("ilp_256", "parallelism (ILP) in 256 instructions", "mean"),
)


def compare_builds(profiles: Sequence[Profile]) -> list[dict[str, Any]]:
    """Returns the figures of each profile if each is of another instruction set, and otherwise nothing."""
    if not 1 < len(profiles) == len({profile.facts.isa for profile in profiles}):
        return []
    return [{"name": profile.path.stem, "isa": profile.facts.isa, **dict(_figures_of(profile))} for profile in profiles]


def _figures_of(profile: Profile) -> Iterator[tuple[str, float | None]]:
    found: dict[str, float] = dict(profile.whole_run)
    found |= {name: count for name, count in profile.whole_run_counts.items() if name in _TOTALS}
    if REFERENCE_CPI in available_features(profile):
        cycles = profile.intervals["instructions"] @ feature_matrix(profile, [REFERENCE_CPI])[:, 0]
        found["reference_cycles"] = round(float(cycles))
    if profile.has_blocks:
        found["code_bytes"], found["instruction_bytes"] = _code_sizes(profile)
    for figure in FIGURES:
        yield figure.name, found.get(figure.name)


def _code_sizes(profile: Profile) -> tuple[int, float]:
    """Returns the distinct bytes of code that ran, and the mean length of an executed instruction."""
    code = CodeRows(profile)
    blocks = code.vectors.blocks
    executions = code.block_executions(np.ones((1, len(profile))))[0]
    distinct = 0
    for file in np.unique(blocks["file"][executions > 0]):
        chosen = np.flatnonzero((blocks["file"] == file) & (executions > 0))
        chosen = chosen[np.argsort(blocks["offset"][chosen])]
        starts = blocks["offset"][chosen]
        ends = np.maximum.accumulate(starts + blocks["bytes"][chosen])  # blocks overlap
        distinct += int((ends - np.maximum(starts, np.append(starts[0], ends[:-1]))).sum())
    return distinct, float(executions @ blocks["bytes"] / (executions @ blocks["instructions"]))
