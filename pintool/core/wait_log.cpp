#include "wait_log.h"

#include <sys/stat.h>

#include <cerrno>

namespace mica {
namespace {

// Linux has these values on all common instruction sets.
constexpr u64 futex_private = 128, futex_operation_mask = 127;
constexpr u64 futex_wait = 0, futex_lock_pi = 6, futex_unlock_pi = 7, futex_wait_bitset = 9;

// A "run" event covers at least so many instructions, and in a long run at least that part of it. So their number
// grows only with the logarithm of the run's length.
constexpr u64 shortest_run = 200'000;
constexpr u64 runs_per_whole = 50'000;
// Sleeps with fewer instructions between them are one wait, as in a loop around sched_yield.
constexpr u64 longest_nap_loop = 2'000;

consteval u8 call_kind(std::string_view name) { return index_of_name(call_kind_names, name); }

}  // namespace

void WaitLog::call_starts(Trail& thread, u64 tick, u64 position, u64 executed) {
    has_run(thread, tick, position, executed);
    thread.tick = tick;
    thread.position = std::max(thread.position, position);
    if (!thread.has_started) add(thread, "run", tick);
}

void WaitLog::call_returns(Trail& thread, const SystemCall& call, u64 tick, u64 inode) {
    const bool spawns =
        call.kind == call_kind("fork") || call.kind == call_kind("clone") || call.kind == call_kind("spawn");
    if (spawns && call.result > 0) {
        has_company_ = true;
        add(thread, "spawn", thread.tick, call.result);
    }
    if (!has_company_) return;
    switch (call.kind) {
    case call_kind("futex"): return add_futex(thread, call, tick);
    case call_kind("read"):
    case call_kind("write"): return add_transfer(thread, call, tick, inode);
    case call_kind("sleep"): return add_sleep(thread, tick);
    case call_kind("wait_for_child"):
        if (call.result > 0) add(thread, "wait_child", tick, call.result);
        return;
    case call_kind("poll"):
        if (call.result == 0) return add_sleep(thread, tick);  // its time ran out
        [[fallthrough]];
    case call_kind("wait_for_signal"): return add_input(thread, tick);
    }
}

void WaitLog::add_futex(Trail& thread, const SystemCall& call, u64 tick) {
    const u64 operation = call.arguments[1] & futex_operation_mask;
    // Addresses leave their top bits free. A shared futex is taken to have one address in all processes, as after a
    // fork.
    const u64 futex = call.arguments[0] ^ (call.arguments[1] & futex_private ? thread.pid << 42 : 0);
    if (operation == futex_wait || operation == futex_wait_bitset || operation == futex_lock_pi) {
        if (call.result == 0) add(thread, "wait_futex", tick, futex, thread.tick);
        if (call.result == -ETIMEDOUT) add_sleep(thread, tick);
    } else if (call.result > 0 || operation == futex_unlock_pi) {  // the result counts those who were woken
        const u64 began = thread.tick;
        add(thread, "wake", began, futex);
        add(thread, "woke", tick, futex, began);
    }
}

void WaitLog::add_transfer(Trail& thread, const SystemCall& call, u64 tick, u64 inode) {
    if (call.result < 0 || S_ISREG(call.file_mode)) return;
    const bool through_pipe = S_ISFIFO(call.file_mode) && call.result > 0;
    if (call.kind == call_kind("read")) {
        if (through_pipe) add(thread, "read_pipe", tick, inode, call.result);
        else add_input(thread, tick);
    } else if (through_pipe) {
        add(thread, "write_pipe", thread.tick, inode, call.result);
        add(thread, "wrote_pipe", tick, inode);
    } else if (!S_ISCHR(call.file_mode)) {
        add(thread, "send", thread.tick);
        thread.sent_at = thread.tick;
    }
}

// The reply to a request may be there before the thread asks for it, if the host has held the thread up.
void WaitLog::add_input(Trail& thread, u64 tick) {
    add(thread, "wait_input", tick, 0, thread.sent_at.value_or(thread.tick));
}

void WaitLog::add_sleep(Trail& thread, u64 tick) {
    if (thread.asleep && thread.position - thread.logged_position < longest_nap_loop) {
        WaitEvent& earlier = events_[*thread.asleep];
        earlier.tick = thread.tick = tick;
        earlier.position = thread.logged_position = thread.position;
        return;
    }
    add(thread, "wait_time", tick, 0, thread.tick);
    if (events_.size() < most_events) thread.asleep = events_.size() - 1;
}

void WaitLog::has_run(Trail& thread, u64 tick, u64 position, u64 executed) {
    if (!has_company_ || position < thread.logged_position + std::max(shortest_run, executed / runs_per_whole)) return;
    if (position <= thread.position) return;  // it is in a system call, whose events will tell
    thread.position = position;
    add(thread, "run", std::max(tick, thread.tick));
}

void WaitLog::ends(Trail& thread, u64 tick, u64 position) {
    // A thread that has not run since its last call ended in that call, however late the reader learns of it.
    if (position <= thread.position) tick = thread.tick;
    thread.position = std::max(thread.position, position);
    add(thread, "end", std::max(tick, thread.tick), thread.pid);
}

void WaitLog::add(Trail& thread, Kind kind, u64 tick, u64 key, u64 detail) {
    thread.asleep.reset();
    thread.sent_at.reset();
    if (events_.size() >= most_events) return;
    if (!std::exchange(thread.has_started, true)) {
        const Kind start = thread.is_first ? Kind("start_process") : Kind("start_thread");
        events_.push_back({tick, 0, thread.pid, 0, thread.stream, start.index});
    }
    events_.push_back({tick, thread.position, key, detail, thread.stream, kind.index});
    thread.tick = tick;
    thread.logged_position = thread.position;
}

}  // namespace mica
