"""Carries rows from the native pipeline to the journal, and from there into the profile."""

import logging
import operator
import os
import resource
import time
from array import array
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from mica_phase.base.atomic import cannot_write, check_output
from mica_phase.base.damage import DamageError
from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.path_type import StrPath
from mica_phase.base.units import format_count
from mica_phase.base.version import __version__
from mica_phase.isa.decoders import find_call_kinds, find_decoder
from mica_phase.schema.settings import GRAIN, Settings
from mica_phase.store.journal import ROW_HEAD, CodeFile, JournalWriter, Record, RowKind, Stream, file_stamp
from mica_phase.store.layout import BLOCK_FIELDS
from mica_phase.store.recovery import move_journal_aside, recover
from mica_phase.store.run_facts import Host, RunFacts
from mica_phase.system.architectures import X86_64
from mica_phase.system.digest import digest
from mica_phase.system.host import describe_host
from mica_phase.system.native import core

from .native_pipeline import Coverage, make_pipeline

if TYPE_CHECKING:
    from mica_phase.store.profile import Profile

# The journal starts with this warning. A run that ends in any orderly way replaces it.
KILLED = "the profiler was stopped before the program ended; the profile has the rows finished by then"

_BYTES_PER_BLOCK = 8 * len(BLOCK_FIELDS)

# From this many instructions on, a message gives a rounded count beside the exact one.
_HARD_TO_READ = 1_000_000

# What only `finish` needs, in two parts that take about equally long to import. The second loads h5py.
_FINISHING_MODULES = ("numpy", "mica_phase.store.profile")

# In instructions. A sampled run analyses about a third of this many in any case.
_WORTH_SAMPLING = 300_000_000


class _Row(NamedTuple):
    """A row as the pipeline gives it."""

    stream: int
    kind: int  # a RowKind
    start: int
    instructions: int
    counts: bytes
    block_vector: bytes


class Recording:
    """A profile in the making: the pipeline that analyses a run, and the journal that its rows go to.

    Open one reader, call `save_rows` as it goes, and end with `finish` or `discard`. Call `close` in any case.

    Attributes
    ----------
    pipeline : core.Pipeline
        The native pipeline, which the reader feeds.
    facts : RunFacts
        The facts so far, as they would stand if the profiler were killed now.
    intervals : int
        The number of intervals that have been saved.
    """

    def __init__(self, output: Path, settings: Settings, facts: RunFacts, coverage: Coverage, *, force: bool) -> None:
        """Starts the journal of `output`, with the `facts` that are known before the run."""
        self.pipeline = make_pipeline(settings, coverage, GRAIN)
        self.facts = _opening_facts(facts, coverage)
        self.intervals = 0
        self._output = output
        self._settings = settings
        self._coverage = coverage
        self._force = force
        self._started = time.time()
        self._saved_blocks = 0
        self._saved_files: list[CodeFile] = []
        self._counts_of_pieces: dict[int, bytes] = {}  # by stream: of its open interval, so far
        self._modules_to_load = iter(_FINISHING_MODULES)

        _make_way(output, force)
        self._journal = JournalWriter(output)
        self._journal.add_json(Record.REPLACES, file_stamp(output))
        self._journal.begin(self.facts, settings, self.pipeline.count_names())
        try:
            self._journal.flush()
        except OSError as error:
            self.discard()
            raise cannot_write(output, error) from error
        self.pipeline.when_rows_pile_up(self.save_rows)

    def open_stream(self) -> core.StreamReader:
        """Returns the reader of a new event stream. It takes the decoder of the instruction set that is named there."""
        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            # The stream might leave the libraries no room, and they would fail only once the program has started.
            for module in self._modules_to_load:
                import_module(module)
        try:
            return core.StreamReader(self.pipeline, partial(find_decoder, settings=self._settings), find_call_kinds)
        except RuntimeError as error:
            raise MicaPhaseError(
                f"{reason(error)}; it takes 1 GiB of address space, so check `ulimit -v -f`"
            ) from error

    def open_trace(self, trace: StrPath) -> core.TraceReader:
        """Returns a reader to feed with the text of `trace`, which is one thread with x86-64's register numbers."""
        self._journal.add_streams([Stream(process=0, thread=0, parent=-1, forked=False, program=os.fspath(trace))])
        return core.TraceReader(self.pipeline, X86_64)

    def add_streams(self, streams: Iterable[tuple[int, int, int, bool, bytes]]) -> None:
        """Adds what `StreamReader.streams_from` gave to the journal."""
        described = [
            Stream(process=process, thread=thread, parent=parent, forked=forked, program=os.fsdecode(program))
            for process, thread, parent, forked, program in streams
        ]
        if described:
            self._journal.add_streams(described)

    def load_next_library(self) -> None:
        """Imports a part of what `finish` needs, if any is left. An engine starts up on another core meanwhile.

        Read the stream between two calls: halfway through its start, an engine waits until we have found its process.
        """
        if module := next(self._modules_to_load, None):
            import_module(module)

    def would_gain_by_sampling(self) -> bool:
        """Whether so much is being analysed in full that sampling could leave most of it out."""
        if self._coverage.sample or self.pipeline.limit_reached:
            return False
        return self.pipeline.executed - self._coverage.skip >= _WORTH_SAMPLING and self.intervals >= 1

    def save_rows(self) -> None:
        """Writes the finished rows to the journal, after whatever they refer to."""
        rows = self.pipeline.take_rows()
        if not rows:
            return
        self._add_isa()
        self._add_files()
        self._add_blocks()
        for fields in rows:
            self._add_row(_Row(*fields))
        self._flush()

    def _add_isa(self) -> None:
        """Corrects the instruction set, which is known only once the program has started."""
        if self.pipeline.isa != self.facts.isa:
            self.facts = replace(self.facts, isa=self.pipeline.isa)
            self._journal.add_facts(self.facts)

    def _add_files(self) -> None:
        """Lists the files whose code has run, if the journal's list is out of date."""
        digests = {file.path: file.sha256 for file in self._saved_files}
        files = []
        for encoded_path, asks_cpu in self.pipeline.files():
            path = os.fsdecode(encoded_path)
            sha256 = digests[path] if path in digests else digest(path)
            files.append(CodeFile(path=path, sha256=sha256, asks_cpu=asks_cpu))
        if files != self._saved_files:
            self._journal.add_files(files)
            self._saved_files = files

    def _add_blocks(self) -> None:
        blocks = self.pipeline.blocks_from(self._saved_blocks)
        if blocks:
            self._journal.add(Record.BLOCKS, blocks)
            self._saved_blocks += len(blocks) // _BYTES_PER_BLOCK

    def _add_row(self, row: _Row) -> None:
        head = ROW_HEAD.pack(row.stream, row.kind, row.start, row.instructions, len(row.counts))
        if row.kind == RowKind.SKIPPED:
            self._journal.add(Record.ROW, head + row.block_vector)
            return
        # The pipeline gives the counts since the stream's last piece. The row of an interval holds all of its counts.
        interval_counts = row.counts
        if earlier_counts := self._counts_of_pieces.pop(row.stream, None):
            interval_counts = _add_counts(earlier_counts, row.counts)
        if row.kind == RowKind.PIECE:
            self._journal.add(Record.PIECE, head + row.counts)
            self._counts_of_pieces[row.stream] = interval_counts
        else:
            self._journal.add(Record.ROW, head + interval_counts + row.block_vector)
            self.intervals += 1

    def _flush(self) -> None:
        try:
            self._journal.flush()
        except OSError as error:
            raise MicaPhaseError(
                f"cannot write {self._journal.path}: {reason(error)}; the rows so far are kept there, and any "
                f"command on {self._output} finds them; make room and profile again"
            ) from error

    def finish(self, facts: RunFacts, pids: Iterable[int] = ()) -> "Profile":
        """Writes the profile and returns it.

        `facts` are this recording's, updated with how the run ended. `pids` are those of the run's processes.
        """
        # Here, so that a run need not load NumPy and h5py to start.
        from mica_phase.store.assemble import assemble
        from mica_phase.store.profile import open_new_profile
        from mica_phase.system.perf_maps import perf_maps_of

        from .code_details import gather_code_details

        self.pipeline.drain()
        self.save_rows()
        self._add_files()  # code may have been defined since the last row
        self._add_blocks()
        if not self.intervals:
            self.discard()
            raise MicaPhaseError(f"nothing was analysed: {self._why_empty(facts)}")

        seconds = dict(zip(self._settings.analyses, self.pipeline.analysis_seconds(), strict=True))
        self.facts = replace(facts, isa=self.pipeline.isa, executed=self.pipeline.executed, analysis_seconds=seconds)
        self._journal.add_facts(self.facts)
        self._flush()
        if not self._force and file_stamp(self._output):
            raise MicaPhaseError(
                f"{self._output} appeared while this run went on, and is left alone; the new profile is in "
                f"{self._journal.path}: rename that to OTHER.h5.journal, and open OTHER.h5"
            )
        details = gather_code_details(self.pipeline, self._saved_files, perf_maps_of(pids, self._started))
        try:
            assembled = assemble(self._journal.file, self._output, details)
        except DamageError as error:
            raise MicaPhaseError(
                f"cannot write {self._output}: {error}; profile again with longer intervals"
            ) from error
        self.discard()
        return open_new_profile(self._output, assembled)

    def _why_empty(self, facts: RunFacts) -> str:
        warnings = facts.warnings
        executed = self.pipeline.executed
        skip = self._coverage.skip
        if not executed:
            return "; ".join(warnings) or "there was not a single instruction; check the input"
        if facts.server or facts.paused:
            return "; ".join([self._why_window_is_empty(), *warnings] if facts.complete else warnings)
        if self._coverage.regions and not skip:
            return "the program ran no code after a MICA_PHASE_START(); profile all of it with --no-regions"
        length = f"{executed} instructions"
        if executed >= _HARD_TO_READ:
            length += f" ({format_count(executed)})"
        if self._coverage.regions:
            length += ", and fewer inside its regions"
        return f"--skip {skip} goes beyond the end of the run, which has {length}; skip fewer"

    def _why_window_is_empty(self) -> str:
        if self._coverage.skip or self._coverage.regions:
            return "--skip or the regions leave nothing of what ran while the analysis was on; profile without them"
        if self.facts.server:
            return "the server ran no code during the load; check that the --load command reaches this server"
        return "the program ran no code while the analysis was on; start that with SIGUSR1, or leave out --paused"

    def discard(self) -> None:
        """Removes the journal."""
        self._journal.remove()

    def close(self) -> None:
        """Lets go of the journal. After a failure, one with rows in it stays for the next command to find."""
        self.pipeline.when_rows_pile_up(None)  # the garbage collector cannot see this reference
        if not self.intervals and not self._journal.file.closed:
            self.discard()
        self._journal.file.close()


def _add_counts(first: bytes, second: bytes) -> bytes:
    return array("q", map(operator.add, array("q", first), array("q", second))).tobytes()


def _opening_facts(facts: RunFacts, coverage: Coverage) -> RunFacts:
    return replace(
        facts,
        skip=coverage.skip,
        limit=coverage.limit,
        regions=coverage.regions,
        complete=False,
        warnings=[KILLED],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        mica_phase=__version__,
        host=Host(**describe_host()),
        grain=GRAIN,
    )


def _make_way(output: Path, force: bool) -> None:
    """Checks that `output` may be written, and saves what an earlier run left in its journal."""
    has_outdated_journal = bool(output.name) and recover(output)  # a path such as "." has no journal
    check_output(output, force)
    if has_outdated_journal:
        aside = move_journal_aside(output)
        logging.getLogger("mica_phase").warning("the rows that an earlier run left can be opened as %s", aside)
