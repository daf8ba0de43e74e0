#include "system_call.h"

#include <sys/stat.h>

#include <cerrno>
#include <ctime>

namespace mica {
namespace {

// Linux has these values on all common instruction sets.
constexpr u64 map_shared = 0x1, map_anonymous = 0x20;
constexpr u64 advise_not_needed = 4, advise_huge_pages = 14;
constexpr u64 clone_shares_memory = 0x100;
constexpr u64 open_creates = 0x40, open_unnamed = 0x400000, at_empty_path = 0x1000;

consteval u8 kind(std::string_view name) { return index_of_name(call_kind_names, name); }

void count_transfer(const SystemCall& call, KernelWork& work) {
    const bool reads = call.kind == kind("read");
    auto either = [&](KernelEvent read, KernelEvent write) { return reads ? read : write; };
    if (call.result < 0) {
        work.add("calls_other");  // mostly, there was nothing to read
    } else if (S_ISREG(call.file_mode)) {
        work.add(either("calls_read_file", "calls_write_file"));
        work.add(either("bytes_read_file", "bytes_write_file"), call.result);
    } else if (S_ISSOCK(call.file_mode)) {
        work.add(either("calls_read_socket", "calls_write_socket"));
        work.add("bytes_socket", call.result);
    } else if (S_ISFIFO(call.file_mode)) {
        work.add(either("calls_read_pipe", "calls_write_pipe"));
        work.add("bytes_pipe", call.result);
    } else {
        work.add("calls_device");
    }
}

void count_messages(const SystemCall& call, KernelEvent each, KernelWork& work) {
    if (call.result > 0) return work.add(each, call.result);
    work.add("calls_other");
}

// The C library makes `fstat` of a call with an empty path, which looks nothing up.
void count_status(u64 flags, KernelWork& work) {
    work.add(flags & at_empty_path ? KernelEvent("calls_other") : KernelEvent("calls_look_up"));
}

void count_open(const SystemCall& call, u64 flags, KernelWork& work) {
    if (call.result < 0) return work.add("calls_look_up");
    work.add(flags & (open_creates | open_unnamed) ? KernelEvent("calls_create") : KernelEvent("calls_open"));
}

// A `connect` that does not block reports that it is still in progress.
void count_connection(const SystemCall& call, KernelWork& work) {
    const bool is_made = call.result >= 0 || call.result == -EINPROGRESS;
    work.add(is_made ? KernelEvent("connections") : KernelEvent("calls_other"));
}

// Only the kernel knows how long a thread or process has run. Those of others have negative ids.
bool is_cpu_clock(int id) { return id < 0 || id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID; }

PageTable::Backing backing_of(u64 flags) {
    if (flags & map_shared) return PageTable::Backing::shared;
    return flags & map_anonymous ? PageTable::Backing::anonymous : PageTable::Backing::private_file;
}

void change_memory(const SystemCall& call, PageTable& pages, KernelWork& work) {
    const auto [start, bytes, third, fourth] = call.arguments;
    const bool maps_file = call.kind == kind("mmap") && !(fourth & map_anonymous);
    work.add(maps_file ? KernelEvent("calls_map_file") : KernelEvent("calls_memory"));
    if (call.result < 0) return;
    switch (call.kind) {
    case kind("mmap"): return pages.map(call.result, bytes, backing_of(fourth), work);
    case kind("munmap"): return pages.map(start, bytes, PageTable::Backing::anonymous, work);
    case kind("mremap"): return pages.move(start, bytes, call.result, third, work);
    case kind("brk"): return pages.set_break(call.result, work);
    case kind("madvise"):
        if (third == advise_not_needed) pages.release(start, bytes, work);
        if (third == advise_huge_pages) pages.ask_for_huge_pages(start, bytes);
    }
}

// The new thread or process counts its own start.
void follow_clone(const SystemCall& call, PageTable& pages, KernelWork& work) {
    if (call.result == 0) return;  // the same call, as the child sees it
    work.add("calls_other");
    const bool copies_memory = call.kind == kind("fork") || !(call.arguments[0] & clone_shares_memory);
    if (copies_memory && call.result > 0) pages.protect_for_fork(work);
}

}  // namespace

void follow_system_call(const SystemCall& call, PageTable& pages, KernelWork& work) {
    switch (call.kind) {
    case kind("clock"): return;  // natively the vDSO answers, without entering the kernel
    case kind("clock_by_id"): return work.add("calls_cpu_time", is_cpu_clock(call.arguments[0]));
    case kind("cpu_time"): return work.add("calls_cpu_time");
    case kind("no_return"): return;  // only some engines report these
    case kind("read"):
    case kind("write"): return count_transfer(call, work);
    case kind("read_messages"): return count_messages(call, "calls_read_socket", work);
    case kind("write_messages"): return count_messages(call, "calls_write_socket", work);
    case kind("look_up"): return work.add("calls_look_up");
    case kind("fstatat"): return count_status(call.arguments[3], work);
    case kind("statx"): return count_status(call.arguments[2], work);
    case kind("open"): return count_open(call, call.arguments[1], work);
    case kind("openat"): return count_open(call, call.arguments[2], work);
    case kind("openat2"): return count_open(call, 0, work);  // its flags are in memory
    case kind("change_files"): return work.add("calls_change_files");
    case kind("list"): work.add("bytes_list", std::max<std::int64_t>(call.result, 0)); return work.add("calls_list");
    case kind("sync"): return work.add("calls_sync");
    case kind("futex"):
    case kind("sleep"):
    case kind("wait_for_child"):
    case kind("wait_for_signal"):
    case kind("signal"): return work.add("calls_wait");
    case kind("poll"):
    case kind("poll_control"): return work.add("calls_poll");
    case kind("connect"): return work.add("calls_connect");
    case kind("connection"): return count_connection(call, work);
    case kind("fork"):
    case kind("clone"): return follow_clone(call, pages, work);
    case kind("mmap"):
    case kind("munmap"):
    case kind("mremap"):
    case kind("madvise"):
    case kind("brk"):
    case kind("mprotect"): return change_memory(call, pages, work);
    default: return work.add("calls_other");
    }
}

}  // namespace mica
