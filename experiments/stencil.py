"""A five-point stencil, walked by rows and by columns: this machine's prediction against the best plain run.

stencil.py [SIZE...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import cost_of, print_table, profile

import mica_phase
from mica_phase.suite import Invocation
from mica_phase.system.host import default_machine_name

SIZES = (720, 1344, 2200)  # nothing was tuned on these
POINTS = 50_000_000  # that one run updates
PLAIN_RUNS = 7

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
    long n = atol(argv[1]), sweeps = atol(argv[2]);
    double *from = malloc(n * n * sizeof(double)), *to = malloc(n * n * sizeof(double));
    for (long i = 0; i < n * n; i++) from[i] = to[i] = i % 7;
    while (sweeps--) {
        for (long outer = 1; outer < n - 1; outer++)
            for (long inner = 1; inner < n - 1; inner++) {
                long at = BY_ROWS ? outer * n + inner : inner * n + outer;
                to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
            }
        double* old = from;
        from = to;
        to = old;
    }
    printf("%g\\n", from[n * n / 2 + n / 2]);
}
"""


def measure(program: Path, size: int) -> tuple[str, ...]:
    run = Invocation([str(program), str(size), str(POINTS // size**2)], program.parent, {}, None)
    prediction = mica_phase.predict(profile(run, program.with_suffix(f".{size}.h5")), default_machine_name())
    truth = min(cost_of(run).cpu for _ in range(PLAIN_RUNS))
    errors = (f"{(seconds or 0) / truth - 1:+.0%}" for seconds in (prediction.seconds, prediction.baseline_seconds))
    is_inside = (prediction.low or 0) <= truth <= (prediction.high or 0)
    return f"{truth * 1000:.0f} ms", *errors, "yes" if is_inside else "no"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for walk in ("rows", "columns"):
            program = Path(folder, walk)
            command = ["cc", "-O2", f"-DBY_ROWS={int(walk == 'rows')}", "-o", str(program), "-x", "c", "-"]
            subprocess.run(command, input=SOURCE, text=True, check=True)
            rows += [(walk, size, *measure(program, size)) for size in map(int, sys.argv[1:] or SIZES)]
    print_table(("Walk", "Size", "Measured", "Error", "At constant IPC", "In 90% range"), rows)


if __name__ == "__main__":
    main()
