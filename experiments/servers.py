"""Profiles and measures Redis under redis-benchmark and PostgreSQL under pgbench, each with one command.

It checks the measured time against the kernel's account of whole runs, with the load and without it. Then it interrupts
and kills the profiler during the load, and counts the processes that are left. Arguments, such as `--engine pin`, go to
`mica-phase profile`. It needs Debian's `redis-server` and `postgresql`, and starts its own servers on loopback.
"""

import os
import shlex
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from common import print_table

import mica_phase
from mica_phase.base.units import format_count, format_seconds

MICA_PHASE = [sys.executable, "-m", "mica_phase"]
LARGER = 10  # the second measurement has so many times the profiled load
REPEATS = 5


class Server(NamedTuple):
    name: str
    command: list[str]
    ready: str
    load: str  # with {half} for half the units
    units: int

    def load_of(self, units: int) -> str:
        return self.load.format(half=units // 2)

    def options(self, units: int) -> list[str]:
        return ["--ready", self.ready, "--load", self.load_of(units), "--units", str(units)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def redis(folder: Path) -> Server:
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = f"redis-benchmark -p {port} -t set,get -r 10000 -n {{half}}"
    return Server("Redis", command, ready=f"redis-cli -p {port} ping", load=load, units=40_000)


def postgresql(folder: Path) -> Server:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = []
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        as_user = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
        shutil.chown(folder, "postgres")
    initdb = [*as_user, str(programs / "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"]
    subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    port = free_port()
    address = f"-h 127.0.0.1 -p {port} -U postgres"
    command = [*as_user, str(programs / "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    command += ["-c", "autovacuum=off"]  # it wakes each minute, and only a profiled run lasts that long
    load = f"pgbench {address} -n -c 2 -t {{half}} postgres"
    server = Server("PostgreSQL", command, ready=f"pg_isready {address}", load=load, units=1000)
    whole_run_seconds(server, f"pgbench {address} -i postgres", folder)
    return server


def whole_run_seconds(server: Server, load: str, folder: Path) -> float:
    """Runs a server without mica-phase, and returns its CPU time from start to end."""
    process = subprocess.Popen(server.command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        script = f"until {server.ready}; do sleep 0.05; done; {load}"
        result = subprocess.run(script, shell=True, cwd=folder, capture_output=True, text=True, timeout=600)
        if result.returncode:
            raise SystemExit(result.stderr)
    finally:
        os.kill(process.pid, signal.SIGTERM)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime


def processes_in(folder: Path) -> int:
    count = 0
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            count += link.readlink().is_relative_to(folder)
    return count


def left_after(number: signal.Signals, server: Server, folder: Path) -> int:
    """Signals the profiler's process group during the load, as a terminal does. Returns the processes left."""
    started = folder / f"started-{number}"
    load = f"touch {started.name}; {server.load_of(1000 * server.units)}"
    options = ["-o", f"ended-{number}.h5", *sys.argv[1:], "--ready", server.ready, "--load", load]
    with subprocess.Popen(
        [*MICA_PHASE, "profile", *options, "--", *server.command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as profiler:
        while not started.exists():
            if profiler.poll() is not None:
                raise SystemExit(f"the load on {server.name} never started")
            time.sleep(0.1)
        time.sleep(3)
        os.killpg(profiler.pid, number)
    if number == signal.SIGKILL:
        time.sleep(1)  # the keepers are only now at work
    return processes_in(folder)


def run(folder: Path, *arguments: str) -> None:
    print("mica-phase", shlex.join(arguments), flush=True)
    result = subprocess.run([*MICA_PHASE, *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        raise SystemExit(result.stderr.decode(errors="replace"))


def figures(server: Server, folder: Path) -> dict[str, object]:
    command = ["--", *server.command]
    options = [*sys.argv[1:], *server.options(server.units), *command]
    run(folder, "profile", "-o", "first.h5", "--measure", "--machine", "same", *options)
    left = [processes_in(folder)]
    run(folder, "profile", "-o", "second.h5", *options)
    units = LARGER * server.units
    run(folder, "measure", "first.h5", "--machine", "larger", f"--repeats={REPEATS}", *server.options(units), *command)
    loaded, idle = (
        statistics.median(whole_run_seconds(server, load, folder) for _ in range(REPEATS))
        for load in (server.load_of(units), "true")
    )
    left += [left_after(number, server, folder) for number in (signal.SIGINT, signal.SIGKILL)]

    first, second = (mica_phase.open_profile(folder / name) for name in ("first.h5", "second.h5"))
    same, larger = first.measurements["same"], first.measurements["larger"]
    assert first.complete
    assert first.facts.server
    assert same.seconds_per_unit
    assert larger.seconds
    assert larger.seconds_per_unit
    for warning in (*first.warnings, *same.warnings, *larger.warnings):
        print(f"  warning: {warning}")
    return {
        "Units in the profile": f"{server.units:,}",
        "The load under the engine": format_seconds(first.facts.server.load_seconds or 0),
        "Instructions per unit, in two profiles": " and ".join(
            format_count(profile.instructions / server.units) for profile in (first, second)
        ),
        "Measured per unit, with the same load": format_seconds(same.seconds_per_unit),
        f"With {LARGER} times the load": format_seconds(larger.seconds_per_unit),
        "Its spread": f"{larger.spread:.0%}",
        "Its share in the kernel": f"{larger.system_seconds / larger.seconds:.0%}",
        "Its ratio to a whole run with that load, less one without": (
            f"{larger.seconds_per_unit * units / (loaded - idle):.2f}"
        ),
        "Processes left after a run, Ctrl-C and SIGKILL": ", ".join(map(str, left)),
    }


def main() -> None:
    columns = {}
    for make_server in (redis, postgresql):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            server = make_server(folder)
            columns[server.name] = figures(server, folder)
    labels = next(iter(columns.values()))
    print_table(["", *columns], ([label, *(column[label] for column in columns.values())] for label in labels))


if __name__ == "__main__":
    main()
