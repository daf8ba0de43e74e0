// The log of who waits for whom.
#include <sys/stat.h>

#include "../../core/wait_log.h"
#include "harness.h"

namespace testing {
namespace {

using mica::call_kind_names, mica::u8, mica::wait_event_names, mica::WaitEvent, mica::WaitLog;

struct LoggedThread {
    void call(std::string_view kind, std::int64_t result, u64 instructions_before = 10, u64 file_mode = 0) {
        position += instructions_before;
        log.call_starts(trail, tick += 2, position, position);
        const u8 index = std::ranges::find(call_kind_names, kind) - call_kind_names.begin();
        log.call_returns(trail, {.kind = index, .arguments = {}, .result = result, .file_mode = file_mode}, tick += 2,
                         9);
    }
    size_t count(std::string_view kind) const {
        return std::ranges::count(log.events(), kind,
                                  [](const WaitEvent& event) { return wait_event_names[event.kind]; });
    }

    WaitLog log;
    WaitLog::Trail trail{.is_first = true};
    u64 tick = 0, position = 0;
};

}  // namespace

TEST(a_lone_thread_and_regular_files_leave_no_waits) {
    LoggedThread thread;
    thread.call("read", 100, 10, S_IFIFO);
    thread.call("fork", 77);
    thread.call("read", 100, 10, S_IFREG);
    CHECK(thread.count("read_pipe") == 0 && thread.count("wait_input") == 0);
    thread.call("read", 100, 10, S_IFIFO);
    CHECK(thread.count("read_pipe") == 1);
    CHECK(thread.log.events().back().position == 40 && thread.log.events().back().detail == 100);
}

TEST(a_loop_of_sleeps_is_one_wait_that_lasts_until_its_end) {
    LoggedThread thread;
    thread.call("clone", 77);
    const u64 first_tick = thread.tick + 2;
    for (int i = 0; i < 1000; i++) thread.call("sleep", 0);
    CHECK(thread.count("wait_time") == 1);
    CHECK(thread.log.events().back().detail == first_tick && thread.log.events().back().tick == thread.tick);
    thread.call("sleep", 0, 50'000);
    CHECK(thread.count("wait_time") == 2);
}

TEST(the_log_of_waits_stops_growing) {
    LoggedThread thread;
    thread.call("fork", 77);
    for (size_t i = 0; i < WaitLog::most_events / 2 + 10; i++) thread.call("write", 1, 10, S_IFIFO);
    const WaitEvent last = thread.log.events().back();
    for (int i = 0; i < 2; i++) thread.call("sleep", 0);
    CHECK(thread.log.events().size() == WaitLog::most_events && thread.log.events().back().tick == last.tick);
}

}  // namespace testing
