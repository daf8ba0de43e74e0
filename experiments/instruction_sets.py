"""What the instruction set changes in the suite's programs: Debian 12's arm64 packages against its x86-64 ones.

    instruction_sets.py           the study
    instruction_sets.py --speed   the time that an exact profile takes for each instruction
    instruction_sets.py --x86-64  QEMU's counts against Valgrind's, on static programs

It needs QEMU, mmdebstrap, and the packages of the programs.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from arm64_builds import LIBRARY_PATH, arm64_root
from built_programs import UNTOUCHED
from common import print_table, profile

import mica_phase
from mica_phase.suite import WORKLOADS, Invocation
from mica_phase.system.architectures import AARCH64, X86_64
from mica_phase.system.installation import home_folder

FOLDER = home_folder() / "instruction-sets"
# The compiler's two builds do different work, and the other's command names a library for x86-64.
LEFT_OUT = ("cc1", "lapack")
PROGRAMS = [each for each in WORKLOADS if each.quick and each.package and not each.server and each.name not in LEFT_OUT]
TIMED = ("gzip", "xz", "python", "sqlite3", "lame", "cadical")
RATIOS = {
    "Instructions": "instructions",
    "Reference cycles": "reference_cycles",
    "Loads": "loads",
    "Stores": "stores",
    "Branches": "branches",
    "Code bytes": "code_bytes",
    "Registers read": "reg_inputs",
    "ILP": "ilp_256",
}


def both_builds() -> dict[str, dict[str, Invocation]]:
    root = arm64_root("suite", "bookworm", " ".join(each.package for each in PROGRAMS))
    runs = {}
    for workload in PROGRAMS:
        run = workload.prepare(FOLDER)
        name = Path(run.command[0]).name
        program = next(path for folder in ("usr/bin", "bin", "usr/games") if (path := root / folder / name).exists())
        variables = run.env | {"LD_LIBRARY_PATH": LIBRARY_PATH}
        runs[workload.name] = {
            X86_64: run,
            AARCH64: replace(run, command=[str(program), *run.command[1:]], env=variables),
        }
    return runs


def study() -> None:
    rows, ratios = [], []
    for name, runs in both_builds().items():
        paths = [FOLDER / f"{name}.{isa}.h5" for isa in runs]
        for path, run in zip(paths, runs.values(), strict=True):
            if not path.exists():
                profile(run, path)
            if (made := mica_phase.open_profile(path)).exit_status or made.warnings:  # such as a wrong decoding
                raise SystemExit(f"{path} has status {made.exit_status}: {made.warnings}")
        x86_64, arm64 = mica_phase.compare(paths)["builds"]
        ratios.append([arm64[figure] / x86_64[figure] for figure in RATIOS.values()])
        vector_shares = f"{x86_64['mix_vector']:.0%}, {arm64['mix_vector']:.0%}"
        rows.append((name, *(f"{ratio:.2f}" for ratio in ratios[-1]), vector_shares))
    rows.append(("Geometric mean", *(f"{ratio:.2f}" for ratio in np.exp(np.log(ratios).mean(axis=0))), ""))
    print_table(("arm64 / x86-64", *RATIOS, "Vector instructions"), rows)


def nanoseconds_per_instruction(run: Invocation, engine: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        instructions = profile(run, Path(folder, "a.h5"), engine=engine).instructions
        return (time.monotonic() - started) / instructions * 1e9


def speed() -> None:
    """The best of two turns counts."""
    builds, ratios = both_builds(), {}
    for name in TIMED:
        runs = ((builds[name][X86_64], "valgrind"), (builds[name][AARCH64], "qemu"))
        x86_64, arm64 = np.min([[nanoseconds_per_instruction(*each) for each in runs] for _ in range(2)], axis=0)
        ratios[name] = arm64 / x86_64
    ratios["Geometric mean"] = np.exp(np.log(list(ratios.values())).mean())
    print_table(list(ratios), [[f"{ratio:.2f}" for ratio in ratios.values()]])


def against_valgrind() -> None:
    counts = ("instructions", "loads", "stores", "branches", "taken", "reg_reads", "data_blocks", "ilp_cycles_256")
    rows = []
    for name in ("cliquer", "gsm", "mujs"):
        run = UNTOUCHED[name].with_flags("-O2 -static").prepare()
        with tempfile.TemporaryDirectory() as folder:
            valgrind, qemu = (
                profile(run, Path(folder, f"{engine}.h5"), engine=engine, interval="full").whole_run_counts
                for engine in ("valgrind", "qemu")
            )
        rows.append((name, *(f"{qemu[count] / valgrind[count] - 1:+.3%}" for count in counts)))
    print_table(("QEMU against Valgrind", *counts), rows)


if __name__ == "__main__":
    {"--speed": speed, "--x86-64": against_valgrind}.get(sys.argv[-1], study)()
