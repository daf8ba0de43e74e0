"""Puts into words how a profiled run ended."""

import os
import re
import signal
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mica_phase.base.units import plural
from mica_phase.isa.x86_64.decode import disassemble

from .engines.record import Engine, Limit

# The front end reports no limit that its engine's record lacks, so something else must have written the name.
_UNKNOWN_LIMIT = Limit("{path} has overwritten the event stream; check it for wild stores", ends_process=True)

_EMULATOR = re.compile(r"qemu-(aarch64|riscv64)(-static)?")


class Incident(NamedTuple):
    """Something unusual that the stream reader saw. The fields are those of `StreamReader.take_incidents`."""

    kind: str  # one of those in `Judge._judge_incident`, or the name of a limit of the engine
    encoded_path: bytes  # of the program, or of the file that holds the instruction
    number: int  # the instruction's offset in its file, or the number that goes with a limit
    code: bytes  # of the instruction

    @property
    def path(self) -> str:
        return os.fsdecode(self.encoded_path)


@dataclass
class Outcome:
    """What went wrong in a run. Its methods are in order of gravity, and each includes the one before."""

    complete: bool = True  # the profile has every instruction of the run
    warnings: list[str] = field(default_factory=list)
    untrusted: list[str] = field(default_factory=list)  # the warnings that say the program did not run as natively
    failure: str | None = None  # the engine, not the program, went wrong

    def warn(self, warning: str, *, complete: bool) -> None:
        """Adds a warning. `complete` is False if what it describes has cost the profile some instructions."""
        if not complete:
            self.complete = False
        if warning not in self.warnings:
            self.warnings.append(warning)

    def distrust(self, warning: str, *, complete: bool) -> None:
        """Adds a warning that says the program did not run as it does natively."""
        self.warn(warning, complete=complete)
        if warning not in self.untrusted:
            self.untrusted.append(warning)

    def fail(self, failure: str) -> None:
        """Adds a failure of the engine. The first one becomes the error that `profile` raises."""
        self.distrust(failure, complete=False)
        if self.failure is None:
            self.failure = failure


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # most real-time signals have no name
        return f"signal {number}"


def _describe_disagreements(incidents: Sequence[Incident]) -> str:
    first = min(incidents)
    return (
        f"the emulator and the decoder disagree on the accesses of {plural(len(incidents), 'instruction')}, such as "
        f"that at offset {first.number:#x} of {first.path or 'generated code'}; the emulator's were taken, and may be "
        "incomplete; build the program without that instruction's extension"
    )


@dataclass(frozen=True)
class Judge:
    """Turns what is known about a finished run into its outcome."""

    engine: Engine
    log: str  # of the engine
    return_code: int | None  # as in `subprocess`; None if we ended the program at the limit

    def judge_run(self, incidents: Sequence[Incident], instructions: int, executed_files: Iterable[str]) -> Outcome:
        """Returns the outcome of a run that executed so many `instructions`, from the code in `executed_files`."""
        outcome = Outcome()
        for incident in incidents:
            self._judge_incident(outcome, incident)
        if self.return_code is not None and self.return_code < 0:
            outcome.warn(f"the program was ended by {signal_name(-self.return_code)}", complete=False)
        if advice := self.engine.advice_by_return_code.get(self.return_code or 0):
            outcome.warn(advice, complete=True)
        if disagreements := [incident for incident in incidents if incident.kind == "disagreement"]:
            outcome.warn(_describe_disagreements(disagreements), complete=True)
        if instructions == 0 and not outcome.untrusted:
            cause = self.engine.complaint(self.log) or "see above"
            outcome.fail(f"the engine could not start the program: {cause}")
        for path in executed_files:
            if problem := self.engine.check_file(path):
                outcome.distrust(problem, complete=False)
            if emulator := _EMULATOR.fullmatch(os.path.basename(path)):
                outcome.warn(
                    f"this is a profile of the emulator {emulator[0]}, not of the {emulator[1]} program in it; "
                    "to profile that, give the program itself, and --sysroot in place of -L",
                    complete=True,
                )
        return outcome

    def _judge_incident(self, outcome: Outcome, incident: Incident) -> None:
        match incident.kind:
            case "unsupported" | "fatal_instruction":
                self._judge_instruction(outcome, incident)
            case "killed" | "killed_in_namespace":
                self._judge_kill(outcome, incident)
            case "unfollowed":
                outcome.warn(f"{incident.path} was not profiled: {self.engine.why_unfollowed}", complete=False)
            case "disagreement":
                pass  # there may be hundreds, so `judge_run` sums them up
            case "sandboxed":
                outcome.warn(
                    f"{incident.path} ran but was not profiled: /proc or mica-phase's files are out of its reach, as "
                    "in a container; let it see both, or run mica-phase inside the container",
                    complete=False,
                )
            case "starved":
                outcome.fail(
                    "the program has more than 4096 threads and processes alive at once; profile a smaller run"
                )
            case limit_name:
                limit = self.engine.limits.get(limit_name, _UNKNOWN_LIMIT)
                outcome.distrust(limit.describe(incident.path, incident.number), complete=not limit.ends_process)

    def _judge_instruction(self, outcome: Outcome, incident: Incident) -> None:
        instruction = disassemble(incident.code)
        if not instruction:
            return  # it traps natively too
        message = self.engine.unsupported_instruction.format(
            instruction=instruction, offset=incident.number, path=incident.path or "generated code"
        )
        if incident.kind != "fatal_instruction":
            outcome.warn(message, complete=True)  # a program that probes, and handles the signal, has lost nothing
        elif self.return_code:
            outcome.fail(message)
        else:
            outcome.distrust(message, complete=False)  # a child died, and the program went on without it

    def _judge_kill(self, outcome: Outcome, incident: Incident) -> None:
        if self.return_code is None or self.engine.survives_kills:
            return  # we killed the processes ourselves, or nothing is missing
        if complaint := self.engine.complaint(self.log):
            outcome.fail(f"the engine failed while running {incident.path}: {complaint}; try another --engine")
        elif incident.kind == "killed_in_namespace":
            outcome.warn(
                f"a process running {incident.path} in a PID namespace was killed, or ran a program that the engine "
                "could not follow there; its last instructions may be missing; try mica-phase inside the namespace",
                complete=False,
            )
        else:
            outcome.warn(
                f"a process running {incident.path} was killed; its last instructions may be missing", complete=False
            )
