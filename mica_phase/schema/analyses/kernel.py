"""What a program asks of the kernel: system calls by class, the bytes that they move, and page faults by kind."""

from collections.abc import Iterator
from typing import NamedTuple

from mica_phase.schema.records import Analysis, Column, ColumnSettings

NAME = "kernel"


class Event(NamedTuple):
    """One sort of work in the kernel."""

    meaning: str
    plausible_nanoseconds: float  # only an order of magnitude, from which fitting starts


# By the name of its count. pintool/core/kernel_work.h has the same list.
EVENTS = {
    "calls_read_file": Event("calls that read a regular file", 300),
    "calls_write_file": Event("calls that write a regular file", 1_300),
    "calls_read_socket": Event("calls that receive from a socket; `recvmmsg` counts for each message", 1_000),
    "calls_write_socket": Event("calls that send to a socket; `sendmmsg` counts for each message", 5_000),
    "calls_read_pipe": Event("calls that read a pipe", 700),
    "calls_write_pipe": Event("calls that write a pipe", 1_000),
    "calls_device": Event("calls that read or write anything else, such as a terminal or `/dev/null`", 200),
    "calls_look_up": Event("calls that only look up a path, such as `stat` and an `open` that fails", 1_000),
    "calls_change_files": Event("calls that change a folder, or a file's size or attributes", 5_000),
    "calls_list": Event("calls that list a folder", 1_000),
    "calls_sync": Event("calls that force data to a disk", 33_000),
    "calls_memory": Event("calls that map anonymous memory, or unmap or protect any", 1_300),
    "calls_wait": Event("calls that sleep, wake or signal, such as `futex`", 2_000),
    "calls_poll": Event("calls that wait for descriptors, such as `epoll_wait`", 1_000),
    "calls_connect": Event("calls that make a socket or a pipe, or shut a socket down", 3_300),
    "calls_other": Event("all other calls, and reads and writes that fail; none that only read the time of day", 200),
    "bytes_read_file": Event("bytes read from regular files", 0.1),
    "bytes_write_file": Event("bytes written to regular files", 0.5),
    "bytes_socket": Event("bytes sent and received", 0.1),
    "bytes_pipe": Event("bytes written to pipes, and read from them", 0.2),
    "bytes_list": Event("bytes of folders' entries", 7),
    "faults_zeroed": Event("first writes to new anonymous pages", 1_300),
    "faults_zero_read": Event("reads of anonymous pages that were never written", 700),
    "faults_copied": Event(
        "first writes to pages that were only read, are a file's, or are shared after a fork", 2_000
    ),
    "faults_file": Event("faults in mapped files and shared memory; a read maps 64 KiB", 2_700),
    "faults_huge": Event("first touches of 2 MiB pages that the program asked for", 83_000),
    "pages_released": Event("pages given back to the kernel", 100),
    "pages_forked": Event("pages that were mapped when the process forked", 30),
    "started_threads": Event("starts of threads, besides a process's first", 20_000),
    "started_processes": Event("starts of processes", 100_000),
    "started_programs": Event("starts of programs, by exec", 330_000),
    "calls_cpu_time": Event("calls that read a CPU clock, such as `getrusage`", 500),
    "calls_open": Event("calls that open a file which is there", 2_000),
    "calls_create": Event("calls that open a file, and make it if it is not there", 15_000),
    "calls_map_file": Event("calls that map a file", 3_300),
    "connections": Event("connections that were made or accepted", 15_000),
}


def _columns(settings: ColumnSettings) -> Iterator[Column]:
    for count, event in EVENTS.items():
        yield Column(
            name=f"kernel_{count}",
            analysis=NAME,
            numerator=count,
            denominator="instructions",
            unit="per instruction",
            meaning=event.meaning,
            needs_opcodes=True,
        )


ANALYSIS = Analysis(name=NAME, columns=_columns, needed_to_predict=True, exact_counts=lambda settings: EVENTS)
