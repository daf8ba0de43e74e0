"""Profiles the open workloads of the published machine scores, with the calls that their source timed.

    score_workloads.py [--all-analyses] SCORES_FOLDER OUTPUT_FOLDER [WORKLOAD...]

SCORES_FOLDER has workloads.csv and dickens.xz. Finished profiles are kept, so an interrupted run carries on. By default
it runs only the analyses that the model of scores reads.
"""

import csv
import lzma
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import msgspec
from arm64_builds import debian_mirror
from common import profile

from mica_phase.store.header import update_run_facts
from mica_phase.store.run_facts import SuiteEntry
from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.system.installation import built_folder

ANALYSES_OF_MODEL = "ilp,itypes,memfootprint,stalls"
# Analysing all of the longest calls would take hours, so a stretch from within them stands for the whole.
MOST_ANALYSED, MOST_SKIPPED = 2_000_000_000, 4_000_000_000
INSTRUCTIONS_PER_SECOND = 5e9  # roughly; it only places that stretch
STRESSOR_START_UP, STRESSOR_ANALYSED = 100_000_000, 1_000_000_000
STRESSOR_SECONDS = 25  # the engine is slower than the machine, so the source's 5 s would end some too early

CALLER = """
import brotli, bz2, ctypes, gzip, lzma, os, pathlib, pyzstd, sys, time, zpaq as binding
class zpaq:
    compress = lambda data, level: binding.compress(data, level=level, threads=1, hints=False)
    decompress = lambda data: binding.decompress(data, threads=1)
marks, call = ctypes.CDLL(os.environ.get("MARKS", "./marks.so")), compile(sys.argv[1], "call", "eval")
DATA = pathlib.Path(sys.argv[2]).read_bytes()
started = time.process_time()
marks.start()
result = eval(call)
marks.stop()
print(time.process_time() - started)
if sys.argv[3:]:
    pathlib.Path(sys.argv[3]).write_bytes(result)
"""
MARKS = '#include "mica_phase.h"\nvoid start(void) { MICA_PHASE_START(); }\nvoid stop(void) { MICA_PHASE_STOP(); }\n'


# load.csv has this one besides those of workloads.csv.
DIVISIONS = {
    "workload": "sng.cpu-div16",
    "family": "sng-mixed",
    "suite": "stress-ng",
    "call": "stress-ng --cpu 1 --cpu-method div16 -t 5",
}


def build_marks(folder: Path, compiler: str = "cc") -> None:
    """Makes marks.so, through which a Python program marks its region."""
    include = built_folder() / "pintool" / "include"
    command = [compiler, "-shared", "-fPIC", f"-I{include}", "-xc", "-", "-o", "marks.so"]
    subprocess.run(command, input=MARKS, text=True, cwd=folder, check=True)


def prepare_compressors(scores: Path, folder: Path) -> None:
    if (folder / "marks.so").exists():
        return
    (folder / "dickens").write_bytes(lzma.decompress((scores / "dickens.xz").read_bytes()))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder / "site")]
    subprocess.run([*pip, "brotli", "pyzstd", "zpaq"], check=True)
    build_marks(folder)


def apt_of_debian_13(apt: Path) -> list[str]:
    """Returns an `apt-get` that downloads Debian 13's packages and sources, and keeps its files in this folder."""
    command = ["apt-get", "-qq", "-c", str(apt / "apt.conf")]
    if not (apt / "apt.conf").exists():
        for name in ("lists/partial", "archives/partial", "none"):
            (apt / name).mkdir(parents=True, exist_ok=True)
        keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (apt / "sources.list").write_text(
            "".join(f"{kind} [signed-by={keys}] {debian_mirror()} trixie main\n" for kind in ("deb", "deb-src"))
        )
        (apt / "status").touch()
        places = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "none", "Etc::parts": "none"}
        places |= {"State::status": "status", "State::lists": "lists", "Cache": ""}
        (apt / "apt.conf").write_text("".join(f'Dir::{key} "{apt / name}";\n' for key, name in places.items()))
    subprocess.run([*command, "update"], check=True)
    return command


def unpack_stress_ng(folder: Path) -> list[str]:
    """Debian 13's package has all the stressors. With its own libraries and loader it runs on Debian 12 too."""
    root, apt = folder / "stress-ng", folder / "apt"
    if not (root / "usr/bin/stress-ng").exists():
        download = ["install", "--download-only", "--no-install-recommends", "stress-ng"]
        subprocess.run([*apt_of_debian_13(apt), *download], check=True)
        for package in sorted(apt.glob("archives/*.deb")):
            subprocess.run(["dpkg-deb", "-x", package, root], check=True)
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries), str(root / "usr/bin/stress-ng")]


def calling(folder: Path, *arguments: str) -> Invocation:
    """The arguments are the call, the file of its DATA, and perhaps a file for its result."""
    return Invocation([sys.executable, "-c", CALLER, *arguments], folder, ENVIRONMENT | {"PYTHONPATH": "site"}, None)


def seconds_of_call(run: Invocation) -> float:
    return float(subprocess.run(run.command, cwd=run.cwd, env=run.env, stdout=subprocess.PIPE, check=True).stdout)


def compressor(call: str, folder: Path) -> tuple[Invocation, dict[str, Any]]:
    call, data = call.partition("#")[0].strip(), "dickens"
    outer, _, inner = call.partition("(")
    if outer.endswith(".decompress"):
        seconds_of_call(calling(folder, inner[:-1], data, "compressed"))
        call, data = f"{outer}(DATA)", "compressed"
    run = calling(folder, call, data)
    length = seconds_of_call(run) * INSTRUCTIONS_PER_SECOND
    skip = int(min(max(length - 2 * MOST_ANALYSED, 0) / 3, MOST_SKIPPED))
    return run, {"regions": True, "skip": skip, "limit": MOST_ANALYSED}


def stressor(call: str, folder: Path) -> tuple[Invocation, dict[str, Any]]:
    _, *arguments, _ = shlex.split(call)
    run = Invocation([*unpack_stress_ng(folder), *arguments, str(STRESSOR_SECONDS)], folder, ENVIRONMENT, None)
    return run, {"skip": STRESSOR_START_UP, "limit": STRESSOR_ANALYSED}


def profile_into(path: Path, run: Invocation, family: str, **options: Any) -> None:
    """The profile gets its name only when it is whole."""
    started = time.monotonic()
    result = profile(run, run.cwd / f"running-{path.name}", **options)
    if result.exit_status or not result.complete:
        raise SystemExit(f"{path.stem} failed with status {result.exit_status}: {'; '.join(result.warnings)}")
    update_run_facts(result.path, msgspec.structs.replace(result.facts, suite=SuiteEntry(family=family)))
    result.path.replace(path)
    print(
        f"{path.stem}: {result.instructions / 1e9:.2f}G in {time.monotonic() - started:.0f} s",
        *result.warnings,
        flush=True,
    )


def main() -> None:
    analyses = "all" if "--all-analyses" in sys.argv else ANALYSES_OF_MODEL
    arguments = [word for word in sys.argv[1:] if word != "--all-analyses"]
    scores, output, chosen = Path(arguments[0]), Path(arguments[1]).absolute(), arguments[2:]
    (work := output / "work").mkdir(parents=True, exist_ok=True)
    prepare_compressors(scores, work)
    with (scores / "workloads.csv").open() as file:
        workloads = [row for row in (*csv.DictReader(file), DIVISIONS) if row["workload"] in chosen or not chosen]
    for workload in workloads:
        path = output / f"{workload['workload']}.h5"
        if not path.exists():
            run, options = (compressor if workload["suite"] == "compression" else stressor)(workload["call"], work)
            profile_into(path, run, workload["family"], stop=True, analyses=analyses, **options)


if __name__ == "__main__":
    main()
