"""Profiles the same work of each scored workload in an x86-64 and an arm64 build.

    score_pairs.py SCORES_FOLDER OUTPUT_FOLDER [WORKLOAD...]

A compressor gets the start of its text, and a stressor a number of operations, that take some 400M instructions. It
needs what stand_ins.py needs, QEMU, and g++-aarch64-linux-gnu. Finished profiles are kept.
"""

import csv
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import stand_ins
from arm64_builds import LIBRARY_PATH, arm64_root, install_arm64_wheels
from score_data import KERNEL_BOUND
from score_workloads import (
    ANALYSES_OF_MODEL,
    build_marks,
    calling,
    prepare_compressors,
    profile_into,
    seconds_of_call,
    unpack_stress_ng,
)

from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.system.architectures import AARCH64, X86_64

COMPRESSOR_SECONDS, STRESSOR_SECONDS = 0.1, 0.03  # of a native run
_PACKAGES = "python3 dash libstdc++6 astcenc clang draco enfuse gmic lz4 openssl zstd"


def bookworm() -> Path:
    return arm64_root("scored", "bookworm", _PACKAGES)


def prepare_arm64(work: Path) -> None:
    """The arm64 builds run in the same folder, on the same inputs."""
    if not (work / "arm64" / "marks.so").exists():
        install_arm64_wheels(work / "arm64", f"brotli pyzstd pybind11 {stand_ins.PYTHON_PACKAGES}")
        build_zpaq(work)
        build_marks(work / "arm64", compiler="aarch64-linux-gnu-gcc")


def build_zpaq(work: Path) -> None:
    """It has no wheel for arm64, but that for x86-64 holds the sources. Only on x86-64 does it generate code."""
    package = shutil.copytree(work / "site/zpaq", work / "arm64/zpaq", dirs_exist_ok=True)
    headers = arm64_root("python-headers", "bookworm", "libpython3.11-dev") / "usr/include"
    command = ["aarch64-linux-gnu-g++", "-O3", "-shared", "-fPIC", "-w", "-Dunix", "-DNOJIT", "-DNDEBUG"]
    command += [f"-I{work}/arm64/pybind11/include", f"-I{headers}/python3.11", f"-idirafter{headers}"]
    subprocess.run([*command, *package.rglob("*.cpp"), "-o", package / "_zpaq.so"], check=True)


def on_arm64(run: Invocation) -> Invocation:
    """`run` is of Python or of the shell."""
    program = bookworm() / ("bin/sh" if run.command[0] == "sh" else "usr/bin/python3")
    variables = {"PYTHONPATH": "arm64", "MARKS": "arm64/marks.so", "LD_LIBRARY_PATH": LIBRARY_PATH}
    return replace(run, command=[str(program), *run.command[1:]], env=run.env | variables)


def compressor(call: str, work: Path) -> tuple[Invocation, Invocation]:
    call, text = call.partition("#")[0].strip(), (work / "dickens").read_bytes()
    outer, _, inner = call.partition("(")

    def on_start_of_text(length: int) -> Invocation:
        (work / "start").write_bytes(text[:length])
        if not outer.endswith(".decompress"):
            return calling(work, call, "start")
        seconds_of_call(calling(work, inner[:-1], "start", "compressed"))
        return calling(work, f"{outer}(DATA)", "compressed")

    trial = len(text) // 20
    run = on_start_of_text(int(trial * COMPRESSOR_SECONDS / seconds_of_call(on_start_of_text(trial))))
    return run, on_arm64(run)


def stressor(call: str, work: Path) -> tuple[Invocation, Invocation]:
    _, *arguments, _, _ = shlex.split(call)
    name = arguments[arguments.index("1") - 1]
    x86_64 = unpack_stress_ng(work)
    subprocess.run([*x86_64, *arguments, "-t", "1", "--yaml", "rate"], cwd=work, check=True, capture_output=True)
    (rate,) = re.findall(r"bogo-ops-per-second-real-time: *([\d.]+)", (work / "rate").read_text())
    arguments += [f"{name}-ops", str(max(round(float(rate) * STRESSOR_SECONDS), 1)), "--no-rand-seed"]
    arm64 = arm64_root("stress-ng", "trixie", "stress-ng") / "usr/bin/stress-ng"
    run = Invocation([*x86_64, *arguments], work, ENVIRONMENT, None)
    return run, replace(run, command=[str(arm64), *arguments])


def main() -> None:
    scores, output, chosen = Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:]
    (work := output / "work").mkdir(parents=True, exist_ok=True)
    prepare_compressors(scores, work)
    stand_ins.prepare(work)
    prepare_arm64(work)
    with (scores / "workloads.csv").open() as file:
        workloads = [row for row in csv.DictReader(file) if row["workload"] != KERNEL_BOUND]
    for name, stand_in in stand_ins.STAND_INS.items():
        workloads.append({"workload": stand_ins.PREFIX + name, "family": stand_in.family, "suite": "", "call": name})

    for workload in workloads:
        name, call = workload["workload"], workload["call"]
        paths = [output / f"{name}.{isa}.h5" for isa in (X86_64, AARCH64)]
        if all(path.exists() for path in paths) or (chosen and name not in chosen):
            continue
        if workload["suite"]:
            runs = (compressor if workload["suite"] == "compression" else stressor)(call, work)
        else:
            runs = (run := stand_ins.invocation(call, work), on_arm64(run))
        for path, run in zip(paths, runs, strict=True):
            has_marks = runs[0].command[0] == sys.executable
            profile_into(path, run, workload["family"], analyses=ANALYSES_OF_MODEL, regions=has_marks)


if __name__ == "__main__":
    main()
