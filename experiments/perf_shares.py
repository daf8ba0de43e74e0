"""Each function's samples in `perf record -e cpu-clock`, under the names that mica-phase gives."""

import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

from mica_phase.suite import Invocation
from mica_phase.system.demangling import function_name
from mica_phase.system.elf import ElfFile
from mica_phase.system.symbols import find_debug_file

_SAMPLES_PER_SECOND = 5000
_SAMPLE = re.compile(r"^ *(\S+) +(\d+) *\n\s*[0-9a-f]+ (.+) \((.+)\)$", re.MULTILINE)


def perf_samples(run: Invocation, our_names: Collection[str], repeats: int) -> Counter[str]:
    """Returns those of the fastest third of the runs, since other tenants of the host only ever add time.

    The kernel's samples count for the function that entered it, as its time does in `functions`.
    """
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", str(_SAMPLES_PER_SECOND), "-g", "-o", data]
        repeat = ["sh", "-c", f'for i in $(seq {repeats}); do "$@"; done', "sh"]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([*record, "--user-callchains", *repeat, *run.command], cwd=run.cwd, env=run.env, **quiet)  # type: ignore[call-overload]
        script = ["perf", "script", "-i", data, "-F", "comm,pid,ip,sym,dso", "--max-stack", "1"]
        text = subprocess.check_output([*script, "--no-demangle", "--no-inline"], text=True)
    by_process: dict[str, Counter[str]] = defaultdict(Counter)
    for (command, pid, symbol, file), count in Counter(_SAMPLE.findall(text)).items():
        if Path(run.command[0]).name.startswith(command):  # and not the shell
            by_process[pid][_our_name(symbol, file, our_names)] += count
    fastest = sorted(by_process.values(), key=Counter.total)[: repeats // 3]
    return sum(fastest, Counter())


def _our_name(symbol: str, file: str, our_names: Collection[str]) -> str:
    """Of several symbols at one address, perf may choose another than mica-phase does."""
    if symbol.endswith("@plt"):
        return "stubs of library calls (PLT)"
    names = [function_name(alias) for alias in (symbol, *_aliases(file).get(symbol, ()))]
    return next((name for name in names if name in our_names), names[0])


@cache
def _aliases(file: str) -> dict[str, list[str]]:
    path = Path(file)
    if not path.is_file():
        return {}
    path = find_debug_file(ElfFile(path)) or path
    by_address: dict[str, list[str]] = {}
    for options in ([], ["--dynamic"]):
        listing = subprocess.run(["nm", "--defined-only", *options, path], capture_output=True, text=True).stdout
        for address, _, name in map(str.split, listing.splitlines()):
            by_address.setdefault(address, []).extend({name, name.partition("@")[0]})
    return {name: names for names in by_address.values() for name in names}
