// Sorts a program's system calls into classes of about equal cost, and applies them to its page table.
#pragma once

#include "page_table.h"

namespace mica {

// What a call does, whatever its number. Python reads this table through the bridge, and gives each number its kind.
inline constexpr std::array call_kind_names{
    "other",          "clock",    "clock_by_id", "no_return", "read",           "write",           "read_messages",
    "write_messages", "look_up",  "fstatat",     "statx",     "open",           "openat",          "openat2",
    "change_files",   "list",     "sync",        "signal",    "poll",           "connect",         "connection",
    "fork",           "clone",    "mmap",        "munmap",    "mremap",         "madvise",         "brk",
    "mprotect",       "cpu_time", "futex",       "sleep",     "wait_for_child", "wait_for_signal", "poll_control",
    "spawn"};

// The payload of an MP_SYSTEM_CALL record, with the kind in place of the number.
struct SystemCall {
    u8 kind;
    std::array<u64, 4> arguments;
    std::int64_t result;  // minus its errno if it failed
    u64 file_mode;        // of the descriptor that it read or wrote
};

void follow_system_call(const SystemCall& call, PageTable& pages, KernelWork& work);

}  // namespace mica
