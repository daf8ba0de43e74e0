"""A profiled run from its start to the facts of its end. A server's run and a paused one are kinds of it."""

import os
import subprocess
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from msgspec.structs import replace

from mica_phase.base.progress import Progress
from mica_phase.base.units import format_count, plural
from mica_phase.store.run_facts import RunFacts
from mica_phase.system.native import core
from mica_phase.system.program import Program, Redirection, shell_status

from .engines.record import Engine
from .outcome import Incident, Judge, Outcome, signal_name
from .recording import Recording
from .supervisor import Supervisor

if TYPE_CHECKING:  # only a server's run needs it
    from mica_phase.system.process_tree import ProcessTree

# In seconds. It keeps the first status from dividing by zero.
_SHORTEST_ELAPSED = 1e-3

# In seconds of exact analysis, which cover a fifth of a second of a native run. Sampling gains little before that.
_LONG_RUN = 20


class StandardStreams(TypedDict):
    stdin: Redirection
    stdout: Redirection
    stderr: Redirection


class ProgramRun:
    """The run of a program that is analysed from its start and ends by itself.

    Call `start`, `supervise`, `judge` and `final_facts`, in that order, and `close` in any case.
    """

    _root: "subprocess.Popen[bytes] | ProcessTree"
    _supervisor: Supervisor

    def __init__(self, reader: core.StreamReader, recording: Recording) -> None:
        self._reader = reader
        self._recording = recording
        self._started = time.monotonic()

    @property
    def interrupted_by(self) -> int | None:
        """The number of the first signal that asked the profiler to end, or None."""
        return self._supervisor.interrupted_by

    def start(self, program: Program, wrapper: Sequence[str], streams: StandardStreams) -> None:
        """Starts the program under the engine's `wrapper`."""
        self._root = self._start_root(program, wrapper, streams)
        self._supervisor = Supervisor(self._reader, self._recording, self._root)

    def supervise(self, stop_at_limit: bool, progress: Progress) -> None:
        """Returns when every process has ended."""
        self._supervisor.run(stop_at_limit, report=lambda: progress(self._status()))

    def judge(self, engine: Engine, log: str) -> Outcome:
        """Returns what went wrong. `log` is that of the engine."""
        outcome = self._judge(Judge(engine, log, self._return_code()), self._new_incidents())
        if self.interrupted_by and not self._was_ended_on_purpose():
            outcome.warn(f"the run was interrupted by {signal_name(self.interrupted_by)}", complete=False)
        return outcome

    def final_facts(self, outcome: Outcome) -> RunFacts:
        """Returns the recording's facts, with how the run ended."""
        return_code = self._return_code()
        return replace(
            self._recording.facts,
            exit_status=None if return_code is None else shell_status(return_code),
            stopped=self._supervisor.stopped_at_limit,
            complete=outcome.complete,
            warnings=outcome.warnings,
            untrusted=outcome.untrusted,
            interrupted_by=self.interrupted_by,
            peak_bytes=self._recording.pipeline.peak_bytes,
        )

    def close(self) -> None:
        """Lets go of whatever `start` took."""

    def _start_root(
        self, program: Program, wrapper: Sequence[str], streams: StandardStreams
    ) -> "subprocess.Popen[bytes] | ProcessTree":
        return program.start(wrapper, **streams)

    def _was_ended_on_purpose(self) -> bool:
        """Whether the program was ended when nothing more was to be analysed, so that an interruption lost nothing."""
        return False

    def _return_code(self) -> int | None:
        """As in `subprocess`, or None if the program did not end by itself and that is no loss."""
        if self._supervisor.stopped_at_limit or self._was_ended_on_purpose():
            return None
        return self._root.returncode

    def _new_incidents(self) -> list[Incident]:
        return [Incident(*fields) for fields in self._reader.take_incidents()]

    def _judge(self, judge: Judge, incidents: list[Incident]) -> Outcome:
        pipeline = self._recording.pipeline
        return judge.judge_run(
            incidents=incidents,
            instructions=pipeline.executed,
            executed_files=[os.fsdecode(path) for path, _ in pipeline.files()],
        )

    def _counts_so_far(self) -> str:
        executed = format_count(self._recording.pipeline.executed)
        return f"profiling: {executed} instructions, {plural(self._recording.intervals, 'interval')}"

    def _status(self) -> str:
        """Returns the line of progress."""
        status = self._counts_so_far()
        processes = len(self._reader.live_processes())
        if self._root.returncode is not None and processes > 0:
            return f"{status}; the program has ended, waiting for {plural(processes, 'process')} (Ctrl-C ends them)"
        elapsed = max(time.monotonic() - self._started, _SHORTEST_ELAPSED)
        status += f", {format_count(self._recording.pipeline.executed / elapsed)}/s"
        if elapsed >= _LONG_RUN and self._recording.would_gain_by_sampling():
            status += "; an exact profile is about 100 times slower than the program; --sample is far quicker"
        return status
