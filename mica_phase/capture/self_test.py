"""Profiles the programs in pintool/selftest, whose counts are known from their source."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mica_phase.base.errors import MicaPhaseError
from mica_phase.isa.x86_64.known_answers import KNOWN_ANSWERS
from mica_phase.system.host import cpu_flags
from mica_phase.system.installation import INSTALL_BUILD_TOOLS, built_folder

if TYPE_CHECKING:
    from mica_phase.store.profile import Profile

# The function `profile`. It is passed in, since it runs this test itself when it chooses an engine.
Profiler = Callable[..., "Profile"]

# In instructions. Most of the programs run for several such intervals, and the answers are sums over them.
_INTERVAL = 1000


def skipped_self_tests() -> dict[str, str]:
    """Returns the programs that this CPU cannot run, each with the extension that it lacks."""
    skipped = {}
    for name, answer in KNOWN_ANSWERS.items():
        if answer.needs and answer.needs not in cpu_flags():
            skipped[name] = answer.needs
    return skipped


def run_self_test(engine: str, profile: Profiler) -> dict[str, str | None]:
    """Returns, by the name of each program that this CPU can run, what went wrong, or None if nothing did."""
    skipped = skipped_self_tests()
    names = [name for name in KNOWN_ANSWERS if name not in skipped]
    with tempfile.TemporaryDirectory(prefix="mica-phase-") as folder:
        return {name: _find_fault(name, engine, profile, Path(folder, f"{name}.h5")) for name in names}


def _find_fault(name: str, engine: str, profile: Profiler, output: Path) -> str | None:
    program = built_folder() / "selftest" / name
    if not program.is_file():
        return f"{program} was not built: {INSTALL_BUILD_TOOLS}"
    try:
        result = profile([program], output, engine=engine, interval=_INTERVAL, stdin=subprocess.DEVNULL)
    except MicaPhaseError as error:
        return str(error)
    if result.exit_status or not result.complete:
        return "; ".join([f"the program ended with status {result.exit_status}", *result.warnings])
    return "; ".join(_wrong_answers(name, result)) or None


def _wrong_answers(name: str, result: "Profile") -> list[str]:
    from mica_phase.store.profile import streams_of  # here, so that a run need not load NumPy to start

    programs = streams_of(result).program
    counts = {**result.whole_run_counts, "streams": len(programs)}
    faults = []
    for count, expected in KNOWN_ANSWERS[name].counts.items():
        if counts[count] != expected:
            faults.append(f"{count} is {counts[count]}, not {expected}")
    for program in programs:
        if Path(program).name != name:  # markers find their process by this name
            faults.append(f"a process is named {program!r}, not after its file")
    return faults
