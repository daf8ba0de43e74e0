"""How cost grows with the length of a run, and how fast commands answer on a profile of 100,000 intervals."""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import cost_and_megabytes, cost_of, print_table, profile
from playwright.sync_api import sync_playwright

import mica_phase
from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.suite.generators.text import prose
from mica_phase.suite.inputs import generated

COMMAND = str(Path(sys.executable).with_name("mica-phase"))
INTERVALS = 100_000


def gzip_run(folder: Path, times: int) -> Invocation:
    text = str(generated(prose, "txt", lines=16_000).write(folder))
    return Invocation(["gzip", "-c", *[text] * times], folder, ENVIRONMENT, None)


def lengths(folder: Path) -> Iterator[tuple[str, ...]]:
    path = folder / "gzip.h5"
    for times in (1, 10):
        cost, megabytes = cost_and_megabytes(
            gzip_run(folder, times), [COMMAND, "profile", "--force", "-o", str(path), "--"]
        )
        instructions = mica_phase.open_profile(path).instructions
        yield f"{instructions / 1e9:.2f}G", f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", f"{megabytes:.0f} MB"


def answers(folder: Path) -> Iterator[tuple[str, ...]]:
    path = str(folder / "many.h5")
    many = profile(gzip_run(folder, 1), Path(path), interval=2000, limit=2000 * INTERVALS, stop=True)
    if len(many) != INTERVALS:
        raise SystemExit(f"the profile has {len(many)} intervals")
    machine = mica_phase.machines()[0].name
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "--help": [COMMAND, "--help"],
        "profile -- /bin/true": [COMMAND, "profile", "--force", "--engine", "valgrind", "--", "/bin/true"],
        "show": [COMMAND, "show", path],
        "predict": [COMMAND, "predict", path, "--machine", machine],
        "rank": [COMMAND, "rank", path],
        "phases": [COMMAND, "phases", path],
        "report": [COMMAND, "report", path, "--force"],
        "predict --json": [COMMAND, "predict", path, "--machine", machine, "--json"],
    }
    for name, command in commands.items():
        run = Invocation(command, folder, ENVIRONMENT, None)
        yield f"`{name}`", f"{statistics.median(cost_of(run).wall for _ in range(5)):.2f} s"


def opening(page: Path) -> Iterator[tuple[str, ...]]:
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(5):
            tab, started = browser.new_page(), time.monotonic()
            tab.goto(page.as_uri())
            tab.wait_for_selector("body[data-state=drawn]")
            times.append(time.monotonic() - started)
            tab.close()
    yield f"{page.stat().st_size / 1e6:.1f} MB", f"{statistics.median(times):.1f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        print_table(("Instructions", "Wall time", "CPU time", "Peak memory"), lengths(Path(name)))
        print_table(("Command", "Wall time"), answers(Path(name)))
        print_table(("Report", "Until all is drawn"), opening(Path(name, "report.html")))


if __name__ == "__main__":
    main()
