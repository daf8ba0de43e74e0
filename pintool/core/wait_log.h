// Notes where each thread waits for another, or lets one go on. mica_phase/capture/replay.py finds from these events
// how much of the run can proceed side by side.
#pragma once

#include <optional>
#include <vector>

#include "system_call.h"

namespace mica {

// Python reads this table through the bridge. The comments give an event's `key` and `detail`.
inline constexpr std::array wait_event_names{
    "start_process",  // its id; of the first thread of an image
    "start_thread",   // its process's id
    "end",            // the process's id
    "spawn",          // the id of the new thread or process
    "run",            // it has been running since its last event
    "wake",           // the futex
    "woke",           // the futex, and the tick at which the call began: it has returned
    "send",           // to a socket or a device, such as an eventfd
    "write_pipe",     // the pipe, and the bytes
    "wrote_pipe",     // the pipe: that call has returned
    "read_pipe",      // the pipe, and the bytes
    "wait_futex",     // the futex, and the tick at which the call began
    "wait_input",     // no key, and the tick from which on input counts
    "wait_time",      // no key, and the tick at which the call began
    "wait_child"};    // the child's id

// A *tick* orders the events of all processes as they happened: see MpStream. Calls that let another thread go on have
// the tick of their start, and calls that wait have that of their return.
struct WaitEvent {
    u64 tick;
    u64 position;  // the thread's instructions so far
    u64 key, detail;
    u32 stream;
    u32 kind;
};

// The reader calls everything here, on its own thread.
class WaitLog {
public:
    // 80 MB. What happens later is left out.
    static constexpr size_t most_events = 2'000'000;

    // What the log remembers of one thread.
    struct Trail {
        u32 stream = 0;
        u64 pid = 0;
        bool is_first = false;  // of its image
        bool has_started = false;
        u64 tick = 0;                    // of its last event, or of the start of its current system call
        u64 position = 0;                // likewise
        u64 logged_position = 0;         // of its last event
        std::optional<size_t> asleep{};  // its last event, if that is a "wait_time"
        std::optional<u64> sent_at{};    // the tick of its last event, if that is a "send"
    };

    // `executed` counts the instructions of all threads.
    void call_starts(Trail& thread, u64 tick, u64 position, u64 executed);
    void call_returns(Trail& thread, const SystemCall& call, u64 tick, u64 inode);
    // Call when the reader turns from this thread to another.
    void has_run(Trail& thread, u64 tick, u64 position, u64 executed);
    void ends(Trail& thread, u64 tick, u64 position);

    const std::vector<WaitEvent>& events() const { return events_; }

private:
    struct Kind {
        consteval Kind(const char* name) : index(index_of_name(wait_event_names, name)) {}
        u8 index;
    };

    void add(Trail& thread, Kind kind, u64 tick, u64 key = 0, u64 detail = 0);
    void add_futex(Trail& thread, const SystemCall& call, u64 tick);
    void add_transfer(Trail& thread, const SystemCall& call, u64 tick, u64 inode);
    void add_input(Trail& thread, u64 tick);
    void add_sleep(Trail& thread, u64 tick);

    std::vector<WaitEvent> events_;
    bool has_company_ = false;  // until a second thread or process exists, nobody waits for another
};

}  // namespace mica
