"""The output of `perf stat -I`, as text, CSV or JSON, and of `perf script`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import MicaPhaseError
from .readings import Readings

_QUANTITIES = dict.fromkeys(("instructions", "inst_retired.any"), "instructions")
_QUANTITIES |= dict.fromkeys(("cycles", "cpu-cycles", "cpu_clk_unhalted.thread"), "cycles")
_QUANTITIES |= {name: name for name in ("task-clock", "cpu-clock")}
_CORE_TYPES = ("cpu_core", "cpu_atom", "cpu_lowpower")
_EVENT = re.compile(r"(?:(\w+)/)?([\w.-]+)(?::(\w*))?(?:/:?(\w*))?")

# A decimal-comma locale puts commas inside fields, but only in those that have decimals.
_STAT_CSV = re.compile(
    r"\s*(?P<time>\d+\.\d{6,})(?P<s>[,;\t|])(?P<owner>.{1,80}?(?P=s))??"
    r"(?:(?P<value><not \w+>|\d+(?:\.\d+)?)(?P=s)|(?P<msec>\d+[.,]\d+|<not \w+>)(?P=s)msec)(?P=s)(?P<event>[^,;\t|]+)"
    r"(?:.{0,80}?(?P=s)(?P<runtime>\d+)(?P=s)(?P<running>\d+[.,]\d\d))?"
)
_STAT_TEXT = re.compile(
    r"\s*(?P<time>\d+\.\d{6,}) +(?P<owner>[A-Z]\S{0,30} +(?:\d{1,4} {2,})?)?"
    r"(?P<value><not \w+>|\d[\d,.'\u00a0\u202f]{0,30}) +(?P<unit>msec +)?(?P<event>[a-z]\S+)"
    r"(?:.*\((?P<running>\d+[.,]\d+)%\))?"
)
_JSON_FIELD = re.compile(r'"([\w-]{1,20})"\s*:\s*(?:"([^"]*)"|(\d+(?:[.,]\d+)?))')
_SAMPLE = re.compile(r"(?:^|\s)(?P<time>\d+\.\d{6,}): +(?P<period>\d{1,18}) +(?P<event>[a-z]\S*):(?:\s|$)")
_LONGEST_LINE = 600
_STRAY_SHARE = 0.01
_KERNEL_HINT = "without :u on the events, perf counts the kernel's instructions too"


class _Count(NamedTuple):
    time: str
    owner: str  # the CPU or thread, where perf tells them apart
    event: str
    value: float  # NaN where the event is not supported
    seconds: float = math.nan  # that it was enabled for
    running: float = 1  # the share of that in which it had a counter


_Rows = dict[tuple[str, str], _Count]  # by owner and type of core
_Gathered = dict[tuple[str, str], dict[float, _Rows]]  # by quantity and mode, then time


def _number(text: str | None, otherwise: float = math.nan) -> float:
    if not text or text == "<not supported>":
        return otherwise
    try:
        return 0 if text == "<not counted>" else float(text.replace(",", "."))
    except ValueError:
        return otherwise


def _stat_counts(lines: Iterable[str]) -> Iterator[_Count]:
    for line in lines:
        line = line[:_LONGEST_LINE]
        if line.lstrip().startswith("{"):
            fields = {key: text or number for key, text, number in _JSON_FIELD.findall(line)}
            time = fields.get("interval") or fields.get("timestamp")
            if not time or "event" not in fields:
                continue
            event, value = fields["event"], _number(fields.get("counter-value"))
            runtime, running = fields.get("event-runtime") or fields.get("runtime"), fields.get("pcnt-running")
            milliseconds = fields.get("unit") == "msec"
            owner = " ".join(fields.get(key, "") for key in ("cpu", "thread", "core", "die", "socket", "node"))
        elif match := _STAT_CSV.match(line):
            time, owner, event, runtime, running = match.group("time", "owner", "event", "runtime", "running")
            value, milliseconds = _number(match["value"] or match["msec"]), bool(match["msec"])
        elif match := _STAT_TEXT.match(line):
            time, owner, event, running, runtime = *match.group("time", "owner", "event", "running"), None
            digits, milliseconds = match["value"], bool(match["unit"])
            value = (
                _number(digits) if digits[0] == "<" else float(re.sub(r"\D", "", digits)) / (100 if milliseconds else 1)
            )
        else:
            continue
        share = _number(running, 100) / 100
        yield _Count(
            time,
            owner or "",
            event,
            value * (1e6 if milliseconds else 1),
            _number(runtime) / 1e9 / (share or math.nan),
            share,
        )


def _script_counts(lines: Iterable[str]) -> Iterator[_Count]:
    for line in lines:
        if match := _SAMPLE.search(line[:_LONGEST_LINE]):
            yield _Count(match["time"], line[: match.start()], match["event"], float(match["period"]))


def is_stat(start: list[str]) -> bool:
    return any(_stat_counts(start))


def is_script(start: list[str]) -> bool:
    return any(_script_counts(start))


def read_stat(path: Path, lines: list[str]) -> Readings:
    return _readings(path, _stat_counts(lines), "perf stat -I 10 -x, -e instructions:u,cycles:u", False)


def read_script(path: Path, lines: list[str]) -> Readings:
    return _readings(path, _script_counts(lines), "perf record -e '{instructions,cycles}:Su' -c 1000000", True)


def _by_time(path: Path, counts: Iterable[_Count], sampled: bool) -> _Gathered:
    gathered: _Gathered = defaultdict(lambda: defaultdict(dict))
    latest = 0.0
    for count in counts:
        if not sampled and float(count.time) < latest:
            raise MicaPhaseError(f"{path} holds several runs, as its times start again; keep one of them")
        latest = float(count.time)
        event = _EVENT.fullmatch(count.event.strip().lower())
        if event and (quantity := _QUANTITIES.get(event[2])):
            mode = "" if quantity.endswith("clock") else "".join(sorted(set(event[3] or event[4] or "") & set("uk")))
            # An event may be listed twice, as when it is in two groups.
            gathered[quantity, mode][latest].setdefault(
                (count.owner, event[1] if event[1] in _CORE_TYPES else ""), count
            )
    return gathered


def _shares(rows: _Rows) -> dict[tuple[str, str], float]:
    """A hybrid CPU has a row for each type of core, each scaled up as if the program had run there all the time."""
    counted = {key: row for key, row in rows.items() if row.value > 0}
    running: dict[str, float] = defaultdict(float)
    for (owner, _), row in counted.items():
        running[owner] += row.running
    return {key: row.running / running[key[0]] if running[key[0]] else 1 for key, row in counted.items()}


def _total(rows: _Rows) -> float:
    return sum(rows[key].value * share for key, share in _shares(rows).items())


def _readings(path: Path, counts: Iterable[_Count], recipe: str, sampled: bool) -> Readings:
    gathered = _by_time(path, counts, sampled)
    for (quantity, _), series in gathered.items():
        if all(math.isnan(row.value) for rows in series.values() for row in rows.values()):
            raise MicaPhaseError(
                f"{path} has <not supported> for {quantity}: that machine has no hardware counters; "
                "use `mica-phase measure` there"
            )
    modes = [mode for mode in ("u", "", "ku") if ("instructions", mode) in gathered and ("cycles", mode) in gathered]
    if not modes:
        raise MicaPhaseError(
            f"{path} lacks instructions or cycles, counted in the same mode; record them with `{recipe}`"
        )
    instructions, cycles = gathered["instructions", modes[0]], gathered["cycles", modes[0]]
    clock = gathered.get(("task-clock", "")) or gathered.get(("cpu-clock", ""))
    by_core: dict[str, float] = defaultdict(float)
    steps, multiplexed = [], False
    for time in sorted({*instructions, *cycles}):
        rows, shares = instructions[time], _shares(instructions[time])
        for key, share in shares.items():
            by_core[key[1]] += rows[key].value * share
        seconds = (
            _total(clock[time]) / 1e9 if clock else sum(rows[key].seconds * own for key, own in shares.items() if own)
        )
        steps.append((_total(rows), _total(cycles[time]), seconds))
        multiplexed |= any(
            own[key].running < 0.99 * share for own in (rows, cycles[time]) for key, share in _shares(own).items()
        )
    if sum(by_core.values()) - max(by_core.values(), default=0) > _STRAY_SHARE * sum(by_core.values()):
        raise MicaPhaseError(
            f"the run in {path} moved between types of core; keep it on one with taskset, and measure again"
        )
    warnings = {
        "perf shared its counters among events, so its counts are estimates; record fewer events": multiplexed,
        "these counts include the kernel, and profiles do not; add :u to the events": modes[0] != "u",
    }
    told = tuple(text for text, applies in warnings.items() if applies)
    return Readings.of_steps(path, steps, open_ended=sampled, warnings=told, hint=_KERNEL_HINT * (modes[0] != "u"))
