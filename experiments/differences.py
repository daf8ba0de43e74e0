"""The ratios that `diff` predicts for this machine, against those of plain runs. Instruction counts are the baseline.

differences.py [--tuning]    pairs of builds and inputs
differences.py --unchanged   ten profiles each of three unchanged programs
"""

import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from built_programs import TUNING, UNTOUCHED, Program
from common import cost_of, print_table, profile
from perf_shares import perf_samples

import mica_phase
from mica_phase.suite.generators import text
from mica_phase.suite.inputs import generated
from mica_phase.system.host import default_machine_name

PLAIN_RUNS = 15  # of each side, in turns; the best counts
PERF_REPEATS = 6
NOTABLE_CHANGE = 0.1


class Pair(NamedTuple):
    change: str
    old: Program
    new: Program


def with_new_flags(program: Program, flags: str) -> Pair:
    return Pair(f"{program.name}: {program.flags} to {flags}", program, program.with_flags(flags))


def of_changes_c(function: str, change: str) -> Pair:
    program = Program(function, "", "cc $FLAGS changes.c -o $OUT", function)
    return Pair(change, program.with_flags("-O2 -DNEW=0"), program.with_flags("-O2 -DNEW=1"))


UNTOUCHED_PAIRS = (
    with_new_flags(UNTOUCHED["gsm"], "-O0"),
    with_new_flags(UNTOUCHED["wavpack"], "-O1"),
    with_new_flags(UNTOUCHED["cliquer"], "-Os"),
    with_new_flags(UNTOUCHED["mujs"], "-O2 -fno-inline"),
    with_new_flags(UNTOUCHED["prodigal"], "-Og"),
    Pair(
        "zpaq: prose for a log",
        UNTOUCHED["zpaq"],
        replace(UNTOUCHED["zpaq"], input=generated(text.prose, "txt", lines=20_000)),
    ),
    of_changes_c("multiply", "matrix product: loops ijk to ikj"),
    of_changes_c("blur", "image filter: by rows to by columns"),
    of_changes_c("move_particles", "particles: structures to arrays"),
    of_changes_c("walk_list", "list: nodes in order to shuffled"),
    of_changes_c("keep_small", "filter: branchy to branch-free"),
    of_changes_c("search", "binary search: branch-free to branchy"),
)
TUNING_PAIRS = (
    with_new_flags(TUNING["bzip2"], "-O0"),
    with_new_flags(TUNING["bzip2"], "-Os"),
    with_new_flags(TUNING["lua"], "-Og"),
    with_new_flags(TUNING["fasttree"], "-O1"),
    of_changes_c("transpose", "transposition: plain to tiled"),
    of_changes_c("histogram", "histogram: 16 KiB to 16 MiB"),
    of_changes_c("dot_product", "dot product: one sum to four"),
    of_changes_c("count_vowels", "counting: branchy to branch-free"),
    of_changes_c("reduce", "remainder: by a variable to by a constant"),
)


class Result(NamedTuple):
    truth: float
    difference: mica_phase.Difference
    most_changed: str  # the function whose time perf saw change most

    @property
    def baseline(self) -> float:
        return self.difference.new_instructions / self.difference.old_instructions

    @property
    def first_by_instructions(self) -> str:
        functions = self.difference.functions
        return max(functions, key=lambda function: abs(function.new_instructions - function.old_instructions)).name


def measure(pair: Pair) -> Result:
    runs = [program.prepare() for program in (pair.old, pair.new)]
    for program, run in zip((pair.old, pair.new), runs, strict=True):
        if not program.profile_path.exists():
            profile(run, program.profile_path)
    difference = mica_phase.diff(pair.old.profile_path, pair.new.profile_path, default_machine_name())
    best_old, best_new = np.min([[cost_of(run).cpu for run in runs] for _ in range(PLAIN_RUNS)], axis=0)

    # The host's noise scales all functions of a run alike, so perf gives the shares, and the best run the time.
    names = {function.name for function in difference.functions}
    changes: dict[str, float] = {}
    for run, total in zip(runs, (-best_old, best_new), strict=True):
        samples = perf_samples(run, names, PERF_REPEATS)
        for name, value in samples.items():
            changes[name] = changes.get(name, 0) + total * value / samples.total()
    return Result(best_new / best_old, difference, max(changes, key=lambda name: abs(changes[name])))


def score_pairs(pairs: tuple[Pair, ...]) -> None:
    results = [measure(pair) for pair in pairs]
    rows = []
    for pair, result in zip(pairs, results, strict=True):
        difference = result.difference
        ratios = (f"{ratio:.2f}" for ratio in (result.truth, difference.ratio, result.baseline))
        bounds = f"{difference.low:.2f} to {difference.high:.2f}"
        rows.append((pair.change, *ratios, bounds, difference.functions[0].name, result.most_changed))
    print_table(("Change", "Measured", "`diff`", "Instructions", "90% range", "Named first", "By perf"), rows)

    notable = [result for result in results if abs(result.truth - 1) > NOTABLE_CHANGE]
    summary = []
    answers = {
        "`diff`": [(result.difference.ratio, result.difference.functions[0].name) for result in results],
        "Instructions": [(result.baseline, result.first_by_instructions) for result in results],
    }
    for title, of_pairs in answers.items():
        errors, right, named = [], 0, 0
        for result, (ratio, first) in zip(results, of_pairs, strict=True):
            errors.append(abs(ratio / result.truth - 1))
            if result in notable:
                right += (ratio - 1) * (result.truth - 1) > 0
                named += first == result.most_changed
        of_notable = (f"{count} of {len(notable)}" for count in (right, named))
        summary.append((title, f"{np.median(errors):.1%}", f"{max(errors):.0%}", *of_notable))
    print_table(("", "Median error", "Worst", "Right direction", "Right function"), summary)
    inside = sum((result.difference.low or 0) <= result.truth <= (result.difference.high or 0) for result in results)
    print(f"\n{inside} of {len(results)} are in the 90% range")


def score_unchanged() -> None:
    """Each profile gets an environment of another length, which moves the stack."""
    rows = []
    for name in ("mujs", "cliquer", "tidy"):
        run = UNTOUCHED[name].prepare()
        with tempfile.TemporaryDirectory() as folder:
            profiles = [
                profile(replace(run, env=run.env | {"PADDING": "x" * 37 * number}), Path(folder, f"{number}.h5"))
                for number in range(10)
            ]
            seconds = [mica_phase.predict(made, default_machine_name()).seconds or math.nan for made in profiles]
            fastest, slowest = (profiles[int(index)] for index in (np.argmin(seconds), np.argmax(seconds)))
            worst = mica_phase.diff(fastest, slowest, default_machine_name()).ratio
        plain = [cost_of(run).cpu for _ in range(10)]
        rows.append((name, f"{worst - 1:.2%}", f"{max(plain) / min(plain) - 1:.0%}"))
    print_table(("Program", "Largest change between two of ten profiles", "Between two of ten plain runs"), rows)


if __name__ == "__main__":
    if "--unchanged" in sys.argv:
        score_unchanged()
    else:
        score_pairs(TUNING_PAIRS if "--tuning" in sys.argv else UNTOUCHED_PAIRS)
