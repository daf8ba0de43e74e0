"""How and where a profile was made: the typed form of its `run` attribute."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from mica_phase.base.damage import to_stored
from mica_phase.base.units import LARGEST_COUNT
from mica_phase.system.architectures import DEFAULT_ISA

# What `RunFacts.engine` holds where no engine ran a program.
TRACE = "trace"
IMPORTED = "import"

MOST_THREADS = 4096  # alive at once; the event stream has a chunk for each
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class InputFile(msgspec.Struct, frozen=True, kw_only=True):
    """The regular file that was the program's standard input, as `system.program.describe_input_file` gives it."""

    path: str
    offset: int  # where the program began to read, in bytes
    size: int  # in bytes
    modified: int  # in nanoseconds since the epoch


class Host(msgspec.Struct, frozen=True, kw_only=True):
    """The machine that made the profile, as `system.host.describe_host` gives it."""

    cpu: str = ""  # the product name
    vendor: str = ""  # this and the next three are as in /proc/cpuinfo
    family: str = ""
    model: str = ""
    stepping: str = ""
    cores: int | None = None  # logical CPUs
    caches: dict[str, str] = {}  # sizes by name, such as {"L1 data": "32K"}
    virtual: bool = False  # it runs under a hypervisor
    kernel: str = ""  # the release of Linux


class SuiteEntry(msgspec.Struct, frozen=True, kw_only=True):
    """The program's place in the training suite, or in a campaign that names its family."""

    family: str  # programs of one family are never split between training and testing
    role: str | UnsetType = UNSET  # how training uses it; only the training suite says


class ServerFacts(msgspec.Struct, frozen=True, kw_only=True):
    """How a server was put under load. The commands are only ever shown: a file is not to be trusted with a shell."""

    ready: str | None = None
    load: str
    units: Annotated[int, msgspec.Meta(ge=1, le=LARGEST_COUNT)] | None = None  # the work in the load
    load_seconds: float | None = None  # elapsed, under the engine; None unless the load succeeded


class Parallelism(msgspec.Struct, frozen=True, kw_only=True):
    """How much of a run can proceed side by side, given a core for every thread. Spinning is no work."""

    # The first is the share of the work that one thread does alone, the second that done by two at a time, and so on.
    shares: Annotated[list[_Share], msgspec.Meta(min_length=1, max_length=MOST_THREADS)]
    spinning: _Share  # the share of all instructions that were in spin loops
    covered: _Share  # the share of the work that `shares` rests on; the record of waits has a limit


class RunFacts(msgspec.Struct, frozen=True, kw_only=True):
    """The facts of one run. Each field is stored under its name.

    Traces, imports, killed runs and earlier releases state only some facts. The others are `msgspec.UNSET`, which is
    false in a test and is left out of the file. It differs from None, which is stored as null.
    """

    # Known when the run starts.
    command: list[str]  # the program and its arguments; of a trace or an import, its name
    folder: str | UnsetType = UNSET  # the program's working folder; of an import, the path that was read
    engine: str  # the name of an engine, or TRACE or IMPORTED
    isa: str = DEFAULT_ISA  # the instruction set; it may be one that this release does not know
    emulated_cpu: str | UnsetType = UNSET  # as QEMU's option -cpu gives it
    hidden_features: list[str] | UnsetType = UNSET  # CPU features of the host that the engine hid from the program
    input_file: InputFile | UnsetType | None = UNSET  # None if standard input was no regular file
    # An export to MICA's files puts process ids in their names. Earlier releases stored the argument as it was given.
    append_pid: bool | int | UnsetType | None = UNSET
    skip: int | UnsetType = UNSET  # instructions before the analysis began
    limit: int | UnsetType | None = UNSET  # the most instructions to analyse; None for all
    regions: bool | UnsetType = UNSET  # only the code between region marks was analysed
    server: ServerFacts | UnsetType = UNSET  # only what the program did during this load was analysed
    paused: bool | UnsetType = UNSET  # the analysis was started and stopped by signals
    created: str | UnsetType = UNSET  # the time of the start, in ISO 8601
    mica_phase: str | UnsetType = UNSET  # the version that made the profile
    host: Host | UnsetType = UNSET
    grain: int | UnsetType = UNSET  # the most instructions whose counts were kept together

    # Set at the start for the case that the run is killed, and again at its end.
    complete: bool  # nothing that should have been analysed is missing
    warnings: list[str]  # each is a message to the user
    untrusted: list[str] | UnsetType = UNSET  # the warnings which say that the program may not have run as natively

    # Known when the run ends.
    exit_status: int | UnsetType | None = UNSET  # as a shell reports it; None if we ended the program on purpose
    stopped: bool | UnsetType = UNSET  # the program was ended at the limit
    interrupted_by: int | UnsetType | None = UNSET  # the number of a signal that interrupted the profiler
    unrepeatable_input: str | UnsetType | None = UNSET  # what was read that cannot be read again, such as "a pipe"
    executed: int | UnsetType = UNSET  # instructions, analysed or not
    analysis_seconds: dict[str, float] | UnsetType = UNSET  # the CPU time of each analysis
    peak_bytes: Annotated[int, msgspec.Meta(ge=0, le=LARGEST_COUNT)] | UnsetType = UNSET  # of all processes together
    parallelism: Parallelism | UnsetType = UNSET  # of a complete run with several threads or processes, but no server

    # Only of imports.
    columns: list[str] | UnsetType = UNSET  # the characteristics that a table had; the profile shows no others
    pids: dict[str, int] | UnsetType = UNSET  # the ids in the names of MICA's files, by the number of the process

    # Added to a finished profile by a campaign or by calibration.
    campaign: str | UnsetType = UNSET  # a digest of the workload's recipe, which tells whether it is out of date
    suite: SuiteEntry | UnsetType = UNSET

    def to_json(self) -> dict[str, Any]:
        """Returns the facts that are set, as they are stored."""
        stored: dict[str, Any] = to_stored(self)
        return stored
