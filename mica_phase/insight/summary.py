"""What `show` says about a profile."""

import math
from typing import Any

import numpy as np

from mica_phase.base.caveats import Grave, Minor, gravest_first
from mica_phase.base.damage import to_stored
from mica_phase.base.path_type import StrPath
from mica_phase.models.common.elapsed import parallelism_of
from mica_phase.store.caveats import sampling_warnings
from mica_phase.store.profile import Profile, left_out_columns, open_profile, streams_of

from .miss_rates import miss_rates


def show(profile: StrPath | Profile) -> dict[str, Any]:
    """Summarises a profile.

    Parameters
    ----------
    profile : path or Profile
        The run.

    Returns
    -------
    dict
        What `mica-phase show --json` prints.

        - `command`, `engine`, `settings`: what was profiled, and how.
        - `isa`: the program's instruction set, such as "x86_64".
        - `instructions`, `intervals`, `threads`, `processes`: how many of each were analysed.
        - `parallelism`: the `shares` of the work that one thread does alone, two at a time and so on, and the share of
          the instructions that are `spinning`; None where unknown.
        - `peak_bytes`: the most memory that all processes had at one time, or None.
        - `complete`, `untrusted`, `exit_status`: as in `Profile`.
        - `ready`, `load`: the shell commands that a server was profiled with, or None.
        - `units`, `instructions_per_unit`: the work in that load, and what one unit takes; None where unknown.
        - `characteristics`: their values for the whole run, by name.
        - `estimated_intervals`: how many intervals a sampled run estimated from the others.
        - `rough_characteristics`: the names of those that sampling leaves out; None stands for their values.
        - `measurements`: the whole-run figures of each, by machine, with `seconds_per_unit`.
        - `misses`: lists for `data`, `code` and `tlb`. Each entry has a size in `bytes` or `entries`, and the misses
          per thousand instructions there, `mpki`.
        - `thread_work`: for each thread, its `process`, `thread`, `program` and `instructions`, and those of them that
          were `spinning`.
        - `warnings`: what limits the profile, the gravest first.
    """
    profile = open_profile(profile)
    facts = profile.facts
    warnings = [Grave(text) if text in profile.untrusted else text for text in profile.warnings]
    warnings += sampling_warnings(profile)
    if facts.unrepeatable_input and not profile.measurements:
        warnings.append(
            Minor(f"there is no measurement: the run read from {facts.unrepeatable_input}, so it cannot be repeated")
        )
    return {
        "command": facts.command,
        "engine": facts.engine,
        "isa": facts.isa,
        "settings": profile.settings.to_json(),
        "instructions": profile.instructions,
        "intervals": len(profile),
        "threads": profile.threads,
        "processes": profile.processes,
        "parallelism": to_stored(parallelism_of(profile)),
        "peak_bytes": facts.peak_bytes or None,
        "complete": profile.complete,
        "untrusted": list(profile.untrusted),
        "exit_status": profile.exit_status,
        "ready": facts.server.ready if facts.server else None,
        "load": facts.server.load if facts.server else None,
        "units": profile.units,
        "instructions_per_unit": profile.instructions / profile.units if profile.units else None,
        "characteristics": {name: None if math.isnan(value) else value for name, value in profile.whole_run.items()},
        "estimated_intervals": int(profile.estimated.sum()),
        "rough_characteristics": [column.name for column in left_out_columns(profile)],
        "measurements": {name: measurement.summary() for name, measurement in profile.measurements.items()},
        "misses": miss_rates(profile),
        "thread_work": _thread_work(profile),
        "warnings": list(gravest_first(warnings)),
    }


def _thread_work(profile: Profile) -> list[dict[str, Any]]:
    streams = streams_of(profile)
    intervals = profile.intervals
    count = len(streams.process)
    instructions = np.bincount(intervals["stream"], intervals["instructions"], count)
    spinning = np.bincount(intervals["stream"], intervals.get("spinning", np.zeros(len(profile))), count)
    threads: dict[tuple[int, int], dict[str, Any]] = {}
    for stream, (process, thread) in enumerate(zip(streams.process.tolist(), streams.thread.tolist(), strict=True)):
        work = threads.setdefault(
            (process, thread), {"process": process, "thread": thread, "instructions": 0, "spinning": 0}
        )
        work["program"] = str(streams.program[stream])  # after an exec, the last
        work["instructions"] += int(instructions[stream])
        work["spinning"] += int(spinning[stream])
    return [threads[key] for key in sorted(threads)]
