#include "system_call.h"

#include <sys/stat.h>

#include <ctime>

namespace mica {
namespace {

// Linux has these values on all common instruction sets.
constexpr u64 map_shared = 0x1, map_anonymous = 0x20;
constexpr u64 advise_not_needed = 4, advise_huge_pages = 14;
constexpr u64 clone_shares_memory = 0x100;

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

// Only the kernel knows how long a thread or process has run. Those of others have negative ids.
bool is_cpu_clock(int id) { return id < 0 || id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID; }

PageTable::Backing backing_of(u64 flags) {
    if (flags & map_shared) return PageTable::Backing::shared;
    return flags & map_anonymous ? PageTable::Backing::anonymous : PageTable::Backing::private_file;
}

void change_memory(const SystemCall& call, PageTable& pages, KernelWork& work) {
    work.add("calls_memory");
    if (call.result < 0) return;
    const auto [start, bytes, third, fourth] = call.arguments;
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
    case kind("look_up"): return work.add("calls_look_up");
    case kind("change_files"): return work.add("calls_change_files");
    case kind("list"): work.add("bytes_list", std::max<std::int64_t>(call.result, 0)); return work.add("calls_list");
    case kind("sync"): return work.add("calls_sync");
    case kind("wait"): return work.add("calls_wait");
    case kind("poll"): return work.add("calls_poll");
    case kind("connect"): return work.add("calls_connect");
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
