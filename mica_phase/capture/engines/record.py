"""The record that holds everything in which engines differ."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from mica_phase.system.architectures import X86_64

if TYPE_CHECKING:  # `--help` imports this module, and need not pay for that one
    from mica_phase.system.program import Program

# Words that mark a failure in the log of any engine.
_GENERAL_COMPLAINT = re.compile(r"impossible|[Aa]ssert|out of memory")

# In characters. A complaint becomes part of a one-line message.
_LONGEST_COMPLAINT = 300


class Installation(Protocol):
    """An engine that was found on this machine, and whose front end is built."""

    def wrapper(self, program: "Program", stream: str, log: str) -> list[str]:
        """Returns the words to put before the program's command, so that it runs under the engine.

        `stream` is the path of the event stream. `log` is the path to which the engine must write its messages, since
        standard output and error belong to the program.
        """


@dataclass(frozen=True)
class Limit:
    """Something that a program can do natively, but not under an engine."""

    message: str  # the cause and the remedy; it may hold the program's {path}, and the {number} in the MP_LIMIT record
    format_number: Callable[[int], str] = str
    ends_process: bool = False

    def describe(self, path: str, number: int) -> str:
        return self.message.format(path=path, number=self.format_number(number))


@dataclass(frozen=True, kw_only=True)
class Engine:
    """All that the rest of the package knows about one engine.

    Attributes
    ----------
    name : str
        The value of `--engine`, which profiles record. The registry lists the engine under it.
    find : callable
        Finds the engine on this machine, and builds its front end if need be. If the engine cannot be used, it raises
        a MicaPhaseError with the cause and the remedy, which `doctor` shows too.
    instruction_sets : tuple of str
        Those of the programs that it runs.
    emulated_cpu : callable, optional
        Only for an emulator. It is given the program before the run, and returns the name of the CPU that will be
        emulated. If the program cannot be run, it raises a MicaPhaseError with the cause and the remedy.
    describe : callable
        Returns what else `doctor` should say of an engine that works, or "".
    complaint_pattern : str
        A regular expression that is found in those lines of the engine's log that report a failure of the engine.
    log_prefix_pattern : str
        A regular expression for what the engine puts before each line of its log.
    hidden_features : frozenset of str
        The CPU features, as /proc/cpuinfo names them, that a program under the engine is told are missing.
    limits : mapping of str to Limit
        The limits that the front end reports, by the name in its MP_LIMIT records.
    unsupported_instruction : str
        The message for an MP_UNSUPPORTED record. It may hold the {instruction}, and the {path} and {offset} of it.
    survives_kills : bool
        Whether the stream has all but the last block of a process that is killed, so that this is no loss.
    why_unfollowed : str
        Why it may not have followed an exec.
    advice_by_return_code : mapping of int to str
        A warning for a run that ends so. As in `subprocess`, a signal is negative.
    check_file : callable
        After a run, it is given the path of each file whose code ran. It returns why that file cannot have run as it
        does natively, or None.
    """

    name: str
    find: Callable[[], Installation]
    instruction_sets: tuple[str, ...] = (X86_64,)
    emulated_cpu: Callable[["Program"], str] | None = None
    describe: Callable[[], str] = lambda: ""
    complaint_pattern: str
    log_prefix_pattern: str = ""
    hidden_features: frozenset[str] = frozenset()
    limits: Mapping[str, Limit] = field(default_factory=dict)
    unsupported_instruction: str = (
        "the engine cannot run `{instruction}` at offset {offset:#x} of {path}; try another --engine"
    )
    survives_kills: bool = False
    why_unfollowed: str = (
        "it is a set-user-ID, privileged, 32-bit or foreign program; give a foreign one as the command itself"
    )
    advice_by_return_code: Mapping[int, str] = field(default_factory=dict)
    check_file: Callable[[str], str | None] = lambda path: None

    def complaint(self, log: str) -> str:
        """Returns what the engine's log says about a failure of the engine, in one line. It is empty if none failed."""
        complaints = []
        for line in log.replace("\0", "").splitlines():
            text = re.sub(f"^{self.log_prefix_pattern}", "", line).strip()
            if _GENERAL_COMPLAINT.search(text) or re.search(self.complaint_pattern, text):
                complaints.append(text)
        return " ".join(complaints)[:_LONGEST_COMPLAINT]
