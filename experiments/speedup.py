"""The predicted speed-up from one core to two, against native runs of real threaded and multi-process programs.

    speedup.py [--engine NAME] [--sample] [PROGRAM...]

It needs two idle cores without SMT, and the Debian packages in PACKAGES.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import cost_of, print_table, profile
from numpy.random import RandomState

import mica_phase
from mica_phase.models.common.elapsed import parallelism_of, speedup
from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.suite.generators import languages, media, source_code, text

PACKAGES = "bzip2 gcc gmic golang-go imagemagick make pigz primesieve x264 xz-utils zstd"
ROUNDS = 9
TWO_THREADS = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2", "GOMAXPROCS": "2"}

_PYTHON_THREADS = """
import threading
def count(): sum(number * number for number in range(1_200_000))
threads = [threading.Thread(target=count) for _ in range(3)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""
_PYTHON_POOL = """
import multiprocessing
def count(end): return sum(number * number for number in range(end))
count(1_500_000)
with multiprocessing.Pool(2) as pool: pool.map(count, [200_000] * 12, 1)
"""
_MATRICES = """
import numpy
matrix = numpy.random.default_rng(0).random((900, 900))
for _ in range(3): numpy.sort(matrix @ matrix, axis=0)
"""
PROGRAMS = {
    "Python threads": [sys.executable, "-c", _PYTHON_THREADS],
    "shell sequence": ["sh", "-c", "gzip -c prose.txt > out.gz; gzip -dc out.gz > out.txt; sort out.txt"],
    "pipeline": ["sh", "-c", "gzip -1c log.txt | gzip -dc | bzip2 -1"],
    "Python pool": [sys.executable, "-c", _PYTHON_POOL],
    "sort": ["sort", "--parallel=2", "-S", "200M", "-k3", "log.txt", "prose.txt"],
    "ImageMagick": ["convert", "photo.ppm", "-blur", "0x4", "out.png"],
    "G'MIC (OpenMP)": ["gmic", "-v", "-1", "photo.ppm", "median", "7", "bilateral", "10,20", "output", "out.png"],
    "NumPy (OpenBLAS)": [sys.executable, "-c", _MATRICES],
    "gofmt": ["gofmt", "-l", "first.go", "second.go", "third.go"],
    "make": ["make", "-sB", "-j2"],
    "x264": ["x264", "--quiet", "--threads", "2", "--preset", "veryfast", "-o", "out.264", "video.y4m"],
    "zstd": ["zstd", "-qc", "-T4", "-9", "-B1M", "log.txt"],
    "xz": ["xz", "-c", "-T2", "-1", "--block-size=1500k", "prose.txt"],
    "pigz": ["pigz", "-c", "-p", "2", "prose.txt"],
    "primesieve": ["primesieve", "2000000000", "--threads=2", "--quiet"],
}


def make_inputs(folder: Path) -> None:
    inputs = {
        "prose.txt": text.prose(RandomState(0), 60_000),
        "log.txt": text.server_log(RandomState(0), 80_000),
        "photo.ppm": media.photo(RandomState(0), 800, 600),
        "video.y4m": media.video(RandomState(0), 640, 368, 50),
        **{f"unit{unit}.c": source_code.c_program(RandomState(unit), 4 + unit) for unit in range(5)},
        **{f"{name}.go": languages.go_program(RandomState(0), 300) for name in ("first", "second", "third")},
        "Makefile": b"CFLAGS = -O1 -w\nall.o: unit0.o unit1.o unit2.o unit3.o unit4.o\n\tld -r -z muldefs -o $@ $^\n",
    }
    for name, content in inputs.items():
        (folder / name).write_bytes(content)


def native_speedup(run: Invocation) -> float:
    """Returns the best time on one core over the best on two. The two kinds of run take turns."""
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    wrappers = [["taskset", "-c", ",".join(cores[:count])] for count in (1, 2)]
    one, two = np.min([[cost_of(run, wrapper).wall for wrapper in wrappers] for _ in range(ROUNDS)], axis=0)
    return float(one / two)


def longest_thread_speedup(profiled: mica_phase.Profile) -> float:
    """The stronger baseline: no thread waits, so only the one with the most instructions limits the run."""
    instructions = np.bincount(profiled.intervals["stream"], profiled.intervals["instructions"])
    return float(min(instructions.sum() / instructions.max(), 2))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--engine", default="valgrind")
    parser.add_argument("--sample", action="store_true")
    parser.add_argument("programs", nargs="*", default=PROGRAMS)
    options = parser.parse_args()
    rows, errors = [], []
    with tempfile.TemporaryDirectory() as name:
        make_inputs(folder := Path(name))
        for program in options.programs:
            run = Invocation(PROGRAMS[program], folder, ENVIRONMENT | TWO_THREADS, None)
            profiled = profile(run, folder / "run.h5", engine=options.engine, sample=options.sample)
            parallelism = parallelism_of(profiled)
            assert parallelism
            truth = native_speedup(run)
            found = [speedup(parallelism, 2), longest_thread_speedup(profiled), min(profiled.threads, 2)]
            errors.append(np.array(found) / truth - 1)
            cells = [f"{value:.2f} ({error:+.0%})" for value, error in zip(found, errors[-1], strict=True)]
            rows.append((program, profiled.threads, f"{truth:.2f}", *cells[:2]))
            print(*rows[-1], file=sys.stderr)
    print_table(("Program", "Threads", "Native", "Predicted", "By the longest thread (baseline)"), rows)
    methods = ("Predicted", "By the longest thread", "Always 2")
    sizes = np.abs(errors).T
    print_table(
        ("Method", "Mean error", "Worst"),
        [(method, f"{size.mean():.1%}", f"{size.max():.1%}") for method, size in zip(methods, sizes, strict=True)],
    )


if __name__ == "__main__":
    main()
