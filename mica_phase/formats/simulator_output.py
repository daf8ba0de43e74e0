"""gem5's stats.txt, and what ChampSim prints."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..errors import MicaPhaseError
from .readings import Readings, choose_cpu

_BEGIN, _END = "Begin Simulation Statistics", "End Simulation Statistics"
# The first that a CPU has is its committed instructions; which that is depends on gem5's version and the CPU's kind.
_COMMITTED = ("commitStats0.numInsts", "committedInsts", "exec_context.thread_0.numInsts", "numInsts")
_STATISTIC = re.compile(r"\s*(\S*(?:Insts|numCycles)|(?:sim|final)_?(?i:ticks?|freq))\s+(\d{1,19})(?:\.0*)?(?:\s|$)")
_CHAMPSIM = re.compile(
    r"(Heartbeat|Warmup (?:complete|finished)|Simulation (?:complete|finished)|Finished) "
    r"CPU +(\d{1,4}) +instructions: +(\d{1,18}) +cycles: +(\d{1,18})"
)


def is_gem5(start: list[str]) -> bool:
    return any(_BEGIN in line for line in start)


def is_champsim(start: list[str]) -> bool:
    return any(_CHAMPSIM.search(line) or "ChampSim Multicore" in line for line in start)


def _dumps(lines: list[str]) -> list[dict[str, int]]:
    """One that was cut off is left out."""
    dumps: list[dict[str, int]] = []
    dump: dict[str, int] = {}
    for line in lines:
        if match := _STATISTIC.match(line[:400]):
            dump[match[1] if "." in match[1] else match[1].replace("_", "").lower()] = int(match[2])
        elif _BEGIN in line:
            dump = {}
        elif _END in line and dump:
            dumps.append(dump)
    return dumps


def _committed(dump: dict[str, int], cpu: str) -> int:
    return next((dump[f"{cpu}.{name}"] for name in _COMMITTED if f"{cpu}.{name}" in dump), 0)


def read_gem5(path: Path, lines: list[str], wanted_cpu: str | None) -> Readings:
    dumps = _dumps(lines)
    cpus = {name.removesuffix(".numCycles") for dump in dumps for name in dump if name.endswith(".numCycles")}
    busy = {
        cpu
        for dump in dumps
        for name in dump
        if (cpu := name.removesuffix(".numCycles")) in cpus and _committed(dump, cpu)
    }
    if not busy:
        raise MicaPhaseError(
            f"{path} has no finished dump with a CPU's committed instructions and numCycles; check the run"
        )
    cpu, steps = choose_cpu(path, busy, wanted_cpu), []
    before, last_reset = np.zeros(3), None
    for dump in dumps:
        if not dump.keys() >= {"simticks", "finaltick"}:
            raise MicaPhaseError(
                f"{path} lacks simTicks or finalTick, which tell whether dumps add up; keep those lines"
            )
        totals = np.array([_committed(dump, cpu), dump.get(f"{cpu}.numCycles", 0), dump["simticks"]], np.float64)
        reset = dump["finaltick"] - dump["simticks"]
        step = totals - before if reset == last_reset else totals
        if step[1] or step[0]:
            steps.append((step[0], step[1], step[2] / (dump.get("simfreq") or math.nan)))
        before, last_reset = totals, reset
    return Readings.of_steps(path, steps)


def read_champsim(path: Path, lines: list[str], wanted_cpu: str | None) -> Readings:
    """Heartbeats count from the start, and the last line from the end of the warm-up."""
    events: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
    for line in lines:
        if match := _CHAMPSIM.search(line[:400]):
            events[match[2]].append((match[1], int(match[3]), int(match[4])))
    if not events:
        raise MicaPhaseError(f"{path} has no heartbeat of ChampSim; check that the simulation ran")
    points, finished = [(0, 0)], False
    for kind, instructions, cycles in events[choose_cpu(path, events, wanted_cpu)]:
        if kind.startswith("Warmup"):
            if finished:
                raise MicaPhaseError(f"{path} holds several simulations; keep one of them")
            points = [(instructions, cycles)]
        elif not finished:  # with several CPUs, one that has finished runs on
            finished = kind != "Heartbeat"
            first = points[0] if finished else (0, 0)
            if not finished or first[0] + instructions > points[-1][0]:
                points.append((first[0] + instructions, first[1] + cycles))
    steps = np.column_stack([np.diff(np.array(points, np.float64), axis=0), np.full(len(points) - 1, np.nan)])
    return Readings.of_steps(path, steps, points[0][0], open_ended=not finished)
