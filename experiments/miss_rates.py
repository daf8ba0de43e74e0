"""The misses that `show` gives, against Cachegrind's in caches of the same size and shape."""

import tempfile
from pathlib import Path

import numpy as np
from built_programs import TUNING, UNTOUCHED, Program
from common import print_table, profile, usage_of, valgrind

import mica_phase

PROGRAMS = (*(UNTOUCHED[name] for name in ("astyle", "mujs", "prodigal", "tidy", "zpaq")), TUNING["bzip2"])
SIZES = (32 << 10, 128 << 10, 512 << 10, 2 << 20, 8 << 20)  # of the data caches, in bytes
FIRST_LEVEL = "32768,8,64"
TLB_ENTRIES = 128
PAGE_BYTES = 4096
LEAST_MPKI = 0.05  # below this, a few thousand misses would make a large error


def cachegrind(program: Program, data: str, last_level: str) -> dict[str, float]:
    """Returns each event per thousand instructions."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "counts")
        caches = (f"--I1={FIRST_LEVEL}", f"--D1={data}", f"--LL={last_level}")
        usage_of(
            program.prepare(), valgrind("cachegrind", "--cache-sim=yes", *caches, f"--cachegrind-out-file={output}")
        )
        lines = {line.split(":")[0]: line.split()[1:] for line in output.read_text().splitlines() if ":" in line[:9]}
    totals = dict(zip(lines["events"], map(int, lines["summary"]), strict=True))
    return {event: 1000 * count / totals["Ir"] for event, count in totals.items()}


def compare(program: Program) -> dict[str, tuple[float, float]]:
    """Returns our rate and Cachegrind's, by the title of a column."""
    if not program.profile_path.exists():
        profile(program.prepare(), program.profile_path)
    ours = mica_phase.show(program.profile_path)["misses"]
    data = {entry["bytes"]: entry["mpki"] for entry in ours["data"]}
    rates = {}
    for size in SIZES[1:]:
        events = cachegrind(program, FIRST_LEVEL, f"{size},8,64")
        rates["Data, 32 KiB"] = (data[SIZES[0]], events["D1mr"] + events["D1mw"])
        rates[f"Data, {size >> 10} KiB"] = (data[size], events["DLmr"] + events["DLmw"])
    rates["Code, 32 KiB"] = (ours["code"][0]["mpki"], events["I1mr"])
    # A cache with one set, whose lines are pages, is a fully associative TLB.
    events = cachegrind(program, f"{TLB_ENTRIES * PAGE_BYTES},{TLB_ENTRIES},{PAGE_BYTES}", f"{8 << 20},8,{PAGE_BYTES}")
    rates[f"TLB, {TLB_ENTRIES} pages"] = (ours["tlb"][0]["mpki"], events["D1mr"] + events["D1mw"])
    return rates


def main() -> None:
    results = {program.name: compare(program) for program in PROGRAMS}
    titles = list(next(iter(results.values())))
    rows = [
        [name, *(f"{ours:.3f} / {theirs:.3f}" for ours, theirs in rates.values())] for name, rates in results.items()
    ]
    errors = [
        [abs(rates[title][0] / rates[title][1] - 1) for rates in results.values() if rates[title][1] >= LEAST_MPKI]
        for title in titles
    ]
    rows.append(["Median difference", *(f"{np.median(column):.1%}" if column else "-" for column in errors)])
    rows.append(["Largest", *(f"{max(column):.1%}" if column else "-" for column in errors)])
    print_table(("Ours / Cachegrind's", *titles), rows)


if __name__ == "__main__":
    main()
