"""The cost of profiling, beside native runs and Cachegrind. It needs DynamoRIO and QEMU too.

python experiments/speed.py FOLDER [PROGRAM ...]

Results are kept in FOLDER, so an interrupted benchmark carries on; remove them after changing the code.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import cachegrind, cost_and_megabytes, print_table

import mica_phase
from mica_phase.schema.settings import ANALYSES
from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.suite.generators.source_code import c_program
from mica_phase.suite.generators.text import prose
from mica_phase.suite.inputs import generated

# The columns of the first table: a title, a run and its kind of time.
COLUMNS = (
    ("Native", "native", "wall"),
    ("All", "all", "wall"),
    ("All, CPU", "all", "cpu"),
    ("`predict`", "predict", "wall"),
    ("`predict`, CPU", "predict", "cpu"),
    ("DynamoRIO", "dynamorio", "wall"),
    ("QEMU", "qemu", "wall"),
)

PYTHON = """
import json, re
counts = {}
for i in range(165_000):
    key = "k%d" % (i * 7919 % 5003)
    counts[key] = counts.get(key, 0) + len(re.sub("1+", "", str(i * i)))
print(len(json.dumps(sorted(counts, key=counts.get))))
"""
SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
  select i as id, i * 7919 % 10007 as a, printf('%x', i * 2654435761 % 1000003) as b from n;
create index by_b on t(b);
select a % 10, count(*), max(b) from t group by a % 10;
select count(*) from t x join t y on x.b = y.b where x.a < 5000;
"""
_STENCIL = """
#include <stdio.h>
enum { N = 512 };
static float a[N][N], b[N][N];
static void sweep(float (*restrict to)[N], float (*restrict from)[N]) {
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            to[i][j] = 0.2f * (from[i][j] + from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) + 1;
}
int main(void) {
    for (int step = 0; step < 3000; step++) sweep(a, b), sweep(b, a);
    printf("%f\\n", a[9][9]);
}
"""
_CHASE = """
#include <stdio.h>
#include <stdlib.h>
enum { NODES = 1 << 24 };
struct node { struct node* next; unsigned long key[7]; };
int main(void) {
    struct node* nodes = malloc(sizeof *nodes * NODES);
    for (unsigned long i = 0; i < NODES; i++) nodes[i].next = &nodes[(i * 6364136223846793005 + 1) % NODES];
    unsigned long hash = 0;
    struct node* node = nodes;
    for (long step = 0; step < 5L * NODES / 2; step++, node = node->next)
        for (int i = 0; i < 7; i++) hash = (hash ^ node->key[i]) * 31 + i;
    printf("%lu\\n", hash);
}
"""


def _compiled(folder: Path, name: str, source: str, *flags: str) -> list[str]:
    subprocess.run(["gcc", *flags, "-xc", "-", "-o", folder / name], input=source, text=True, check=True)
    return [str(folder / name)]


def commands(folder: Path) -> dict[str, list[str]]:
    compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    return {
        "gzip": ["gzip", "-c", str(generated(prose, "txt", lines=110_000).write(folder))],
        "xz": ["xz", "-T1", "-c", str(generated(prose, "txt", lines=18_000).write(folder))],
        "python": ["/usr/bin/python3", "-c", PYTHON],
        "cc1": [
            compiler,
            "-quiet",
            "-O2",
            str(generated(c_program, "c", functions=60).write(folder)),
            "-o",
            os.devnull,
        ],
        "sqlite3": ["sqlite3", ":memory:", SQL],
        "stencil": _compiled(folder, "stencil", _STENCIL, "-O3", "-mavx2"),
        "chase": _compiled(folder, "chase", _CHASE, "-O2"),
    }


def benchmark(run: Invocation, folder: Path) -> dict[str, Any]:
    path = folder / "profile.h5"
    profiler = [sys.executable, "-m", "mica_phase", "profile", "--force", "-o", str(path)]
    with_memory = [sys.executable, __file__, "--profiler-memory", str(folder / "peak")]
    # The programs run in a fixed environment, which lacks what tells where these engines are.
    places = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("DYNAMORIO", "MICA_PHASE"))]
    wrappers = {
        "native": [],
        "dynamorio": ["env", *places, *profiler, "--engine", "dynamorio", "--"],
        "qemu": ["env", *places, *profiler, "--engine", "qemu", "--"],
        "predict": [*profiler, "--engine", "valgrind", "--analyses", "predict", "--"],
        "cachegrind": cachegrind(),
        "all": [*with_memory, *profiler[3:], "--engine", "valgrind", "--"],
    }
    result: dict[str, Any] = {}
    for name, wrapper in wrappers.items():
        cost, megabytes = cost_and_megabytes(run, wrapper)
        result[name] = cost._asdict() | {"peak_megabytes": megabytes}
    profile = mica_phase.open_profile(path)
    return result | {
        "instructions": profile.instructions,
        "blocks": profile.whole_run["footprint_data_blocks"],
        "analysis_seconds": profile.facts.analysis_seconds,
        "peaks": json.loads((folder / "peak").read_text()),
    }


def run_profiler_and_report_memory(report: Path, arguments: list[str]) -> None:
    """The profiler and the front end are separate processes, and wait4 would give only the larger."""
    import resource

    from mica_phase.cli import commands as command_line

    command_line.main(arguments, standalone_mode=False)
    peaks = {"profiler": resource.RUSAGE_SELF, "front end": resource.RUSAGE_CHILDREN}
    report.write_text(json.dumps({name: resource.getrusage(who).ru_maxrss / 1024 for name, who in peaks.items()}))


def report(results: dict[str, dict[str, Any]]) -> None:
    ratios = {name: [r[run][kind] / r["cachegrind"][kind] for _, run, kind in COLUMNS] for name, r in results.items()}
    rows = [
        (
            name,
            f"{r['instructions'] / 1e9:.1f}G",
            f"{r['cachegrind']['wall']:.1f} s",
            *(f"{x:.2f}" for x in ratios[name]),
        )
        for name, r in results.items()
    ]
    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios.values(), strict=True))
    header = ("Program", "Instructions", "Cachegrind", *(title for title, _, _ in COLUMNS))
    print_table(header, [*rows, ("geometric mean", "", "", *means)])
    print_table(
        ("Program", *ANALYSES),
        (
            (name, *(f"{r['analysis_seconds'][a] / r['cachegrind']['cpu']:.2f}" for a in ANALYSES))
            for name, r in results.items()
        ),
    )
    memory = []
    for name, r in results.items():
        native = r["native"]["peak_megabytes"]
        sizes = (r["peaks"]["profiler"], r["peaks"]["front end"] - native, 300 + 64 * r["blocks"] / 2**20)
        memory.append((name, *(f"{size:.0f}" for size in (*sizes, r["cachegrind"]["peak_megabytes"] - native))))
    print_table(("Program", "Profiler", "Front end", "300 MB + 64 B a block", "Cachegrind"), memory)


def main() -> None:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    if sys.argv[1] == "--profiler-memory":
        return run_profiler_and_report_memory(Path(sys.argv[2]), sys.argv[3:])
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    results = {}
    for name, command in commands(folder).items():
        if name in sys.argv[2:] or not sys.argv[2:]:
            if not (stored := folder / f"{name}.json").exists():
                print(f"timing {name}", file=sys.stderr, flush=True)
                stored.write_text(json.dumps(benchmark(Invocation(command, folder, ENVIRONMENT, None), folder)))
            results[name] = json.loads(stored.read_text())
    return report(results)


if __name__ == "__main__":
    main()
