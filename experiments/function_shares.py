"""The shares that `functions` predicts for this machine, against those of perf. Instruction shares are the baseline.

function_shares.py [--tuning] [--sample] [--verbose]
"""

import sys
from collections.abc import Mapping

import numpy as np
from built_programs import TUNING, UNTOUCHED, Program
from common import print_table, profile
from perf_shares import perf_samples

import mica_phase
from mica_phase.system.host import default_machine_name

PERF_REPEATS = 21


def overlap(ours: Mapping[str, float], truth: Mapping[str, float]) -> float:
    return sum(min(share, truth.get(name, 0)) for name, share in ours.items())


def compare(program: Program) -> tuple[float, float, bool, bool, str]:
    """Returns the overlap of times and of instructions, whether each has one of perf's top two first, and ours."""
    run = program.prepare()
    is_sampled = "--sample" in sys.argv
    path = program.profile_path.with_suffix(".sampled.h5") if is_sampled else program.profile_path
    if not path.exists():
        profile(run, path, sample=is_sampled)
    times: dict[str, float] = {}
    instructions: dict[str, float] = {}
    for function in mica_phase.functions(path, default_machine_name()).functions:
        times[function.name] = times.get(function.name, 0) + function.share
        instructions[function.name] = instructions.get(function.name, 0) + function.instruction_share
    samples = perf_samples(run, times, PERF_REPEATS)
    truth = {name: value / samples.total() for name, value in samples.most_common()}
    if "--verbose" in sys.argv:
        names = sorted(truth | times, key=lambda name: -max(truth.get(name, 0), times.get(name, 0)))[:10]
        rows = ([name, *(f"{shares.get(name, 0):.1%}" for shares in (truth, times, instructions))] for name in names)
        print_table((program.name, "perf", "Predicted", "Instructions"), rows)
    first, first_by_instructions = (max(shares, key=shares.__getitem__) for shares in (times, instructions))
    top_two = list(truth)[:2]
    return (
        overlap(times, truth),
        overlap(instructions, truth),
        first in top_two,
        first_by_instructions in top_two,
        first,
    )


def main() -> None:
    programs = TUNING if "--tuning" in sys.argv else UNTOUCHED
    results = {name: compare(program) for name, program in programs.items()}
    rows = [
        (name, f"{ours:.0%}", f"{baseline:.0%}", first, "yes" if is_top else "no", "yes" if baseline_is_top else "no")
        for name, (ours, baseline, is_top, baseline_is_top, first) in results.items()
    ]
    ours, baseline, are_top, baseline_are_top, _ = zip(*results.values(), strict=True)
    rows.append(
        ("Mean", f"{np.mean(ours):.1%}", f"{np.mean(baseline):.1%}", "", str(sum(are_top)), str(sum(baseline_are_top)))
    )
    print_table(("Program", "Overlap", "By instructions", "First", "In perf's top two", "By instructions"), rows)


if __name__ == "__main__":
    main()
