"""Sees a program and all its children through to the end, whatever happens to them or to us.

A process is waited for and signalled only under the id that the reader found for it in /proc, and only while the
process with that id has the same time of start. The ids that the program sees may be of another PID namespace.
"""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING

from mica_phase.system.native import core

from .recording import Recording
from .watchdog import Watchdog

if TYPE_CHECKING:  # only a server's run needs it
    from mica_phase.system.process_tree import ProcessTree

# One step reads the stream for at most this long. Between steps, signals are passed on and rows are saved.
_STEP_MILLISECONDS = 100

# A step ends sooner when the stream has been empty for this long.
_IDLE_MILLISECONDS = 10

# About two seconds. A child that has not started by then was killed before it could; it takes a millisecond.
_MOST_IDLE_STEPS = 200

# The id of a process that its parent has announced, but that has not yet started to write to the stream.
_UNKNOWN_PID = 0

# We catch these, so as to end the program and keep the rows so far.
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _is_in_foreground() -> bool:
    """Returns whether we are the terminal's foreground job. If so, Ctrl-C reaches the program without our help."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


class Supervisor:
    """Reads the event stream of a program until all its processes have ended. The root is the one that we started."""

    def __init__(
        self, reader: core.StreamReader, recording: Recording, root: "subprocess.Popen[bytes] | ProcessTree"
    ) -> None:
        self.stopped_at_limit = False
        self._reader = reader
        self._recording = recording
        self._root = root
        self._watchdog = Watchdog()
        self._caught_signals: list[int] = []
        self._has_passed_on_signal = False
        self._saved_streams = 0
        self._idle_steps = 0  # in a row, with every known process gone and no instruction read

    @property
    def interrupted_by(self) -> int | None:
        """The number of the first signal that we caught, or None."""
        return self._caught_signals[0] if self._caught_signals else None

    def run(
        self, stop_at_limit: bool, report: Callable[[], None], end_in_order: Callable[[], None] | None = None
    ) -> None:
        """Returns when every process has ended, and calls `report` after each step. An error kills them all.

        If there is an `end_in_order`, it is called in place of a kill at the limit, and of passing on a first signal.
        """
        try:
            with self._catching_signals():
                while True:
                    self._recording.load_next_library()
                    all_ended = self._step()
                    if all_ended:
                        break
                    if stop_at_limit and self._recording.pipeline.limit_reached:
                        self.stopped_at_limit = True
                        if end_in_order:
                            end_in_order()
                        else:
                            self._signal_all(signal.SIGKILL)
                    self._pass_on_signals(end_in_order)
                    report()
        finally:
            self._signal_all(signal.SIGKILL)
            self._watchdog.dismiss()
            self._root.wait()

    def _step(self) -> bool:
        """Reads the stream for a moment, and returns whether every process has ended."""
        # Asked before reading, so that the root's last events have been read when we say that it has ended.
        root_ended = self._root.poll() is not None
        self._read_stream(root_ended)
        for process in self._reader.live_processes():
            if self._has_ended(process):
                self._reader.process_died(process)
        self._watchdog.watch(self._children())
        self._save()
        return root_ended and not self._reader.live_processes()

    def _read_stream(self, root_ended: bool) -> None:
        executed_before = self._recording.pipeline.executed
        has_children = any(process.pid != self._root.pid for process in self._reader.live_processes())
        expects_more = has_children or not root_ended
        self._reader.pump(_STEP_MILLISECONDS, _IDLE_MILLISECONDS if expects_more else 0)
        read_nothing = self._recording.pipeline.executed == executed_before
        if root_ended and read_nothing and not self._children():
            self._idle_steps += 1
        else:
            self._idle_steps = 0

    def _save(self) -> None:
        new_streams = self._reader.streams_from(self._saved_streams)
        self._saved_streams += len(new_streams)
        self._recording.add_streams(new_streams)
        self._recording.save_rows()

    def _has_ended(self, process: core.Process) -> bool:
        if process.pid == _UNKNOWN_PID:
            return self._idle_steps > _MOST_IDLE_STEPS
        return not process.is_running()

    def _children(self) -> list[core.Process]:
        """Returns the live processes whose ids are known, without the root."""
        excluded = {_UNKNOWN_PID}
        if self._root.returncode is None:  # once the root is reaped, another process may have its id
            excluded.add(self._root.pid)
        return [process for process in self._reader.live_processes() if process.pid not in excluded]

    def _pass_on_signals(self, end_in_order: Callable[[], None] | None) -> None:
        """Lets the program handle the first signal. A second one, or the end of the root, kills every process."""
        if not self._caught_signals:
            return
        if len(self._caught_signals) > 1 or self._root.poll() is not None:
            self._signal_all(signal.SIGKILL)
        elif end_in_order:
            end_in_order()
        elif not self._has_passed_on_signal:
            self._has_passed_on_signal = True
            number = self._caught_signals[0]
            terminal_sent_it_too = number == signal.SIGINT and _is_in_foreground()
            if not terminal_sent_it_too:
                self._signal_all(number)

    def _signal_all(self, number: int) -> None:
        for process in self._children():
            if process.is_running():
                with suppress(OSError):  # it may end just now
                    os.kill(process.pid, number)
        self._root.send_signal(number)

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def remember(number: int, frame: FrameType | None) -> None:
            self._caught_signals.append(number)

        previous_handlers = {}
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            for number in _ENDING_SIGNALS:
                # An ignored signal stays ignored, as under nohup. None is a handler that Python could not put back.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous_handlers[number] = signal.signal(number, remember)
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
