// What a program asks of the kernel, which no front end can watch at work.
//
// The pipeline counts this itself, for instructions that the analyses do not see too: a page that was unmapped there
// costs a fault later. analyses/kernel.cpp gives the counts their names.
#pragma once

#include <array>

#include "containers.h"

namespace mica {

// The names are part of the names of counts in profiles, so none may change.
inline constexpr std::array kernel_event_names{
    "calls_read_file",  "calls_write_file", "calls_read_socket", "calls_write_socket", "calls_read_pipe",
    "calls_write_pipe", "calls_device",     "calls_look_up",     "calls_change_files", "calls_list",
    "calls_sync",       "calls_memory",     "calls_wait",        "calls_poll",         "calls_connect",
    "calls_other",      "bytes_read_file",  "bytes_write_file",  "bytes_socket",       "bytes_pipe",
    "bytes_list",       "faults_zeroed",    "faults_zero_read",  "faults_copied",      "faults_file",
    "faults_huge",      "pages_released",   "pages_forked",      "started_threads",    "started_processes",
    "started_programs", "calls_cpu_time",   "calls_open",        "calls_create",       "calls_map_file",
    "connections"};

// An index into KernelWork, which is written as its name.
struct KernelEvent {
    consteval KernelEvent(const char* name) : index(index_of_name(kernel_event_names, name)) {}
    u8 index;
};

struct KernelWork {
    void add(KernelEvent event, u64 count = 1) { counts[event.index] += count; }
    u64 count_of(KernelEvent event) const { return counts[event.index]; }
    std::array<u64, kernel_event_names.size()> counts{};
};

}  // namespace mica
