// Pausing the analysis from outside. Every execution here is one load, so the loads are the analysed executions.
#include "harness.h"

namespace testing {
namespace {

void load_times(MpWriter& writer, u64 times) {
    for (u64 i = 0; i < times; i++) execute(writer, 0, 1, false, {8 * i});
}

void return_from_call(MpWriter& writer) {
    const long arguments[MP_SYSTEM_CALL_ARGUMENTS] = {};
    mp_after_syscall(&writer, 0, arguments, -1);
}

std::vector<u64> analysed_by_stream(Run& run) {
    std::vector<u64> loads(run.reader.streams().size());
    for (const auto& [stream, rows] : run.finish()) {
        loads.resize(run.reader.streams().size());
        for (const Numbers& row : rows)
            if (row.contains("loads")) loads[stream] += row.at("loads");
    }
    return loads;
}

}  // namespace

TEST(a_pause_holds_for_every_thread_of_a_writer) {
    Run run(settings_for({"stride"}, 0));
    run.reader.set_paused(true);
    MpWriter writer = run.start();
    define(writer, 0, "L");
    load_times(writer, 1);
    mp_switch_thread(&writer, 1);
    load_times(writer, 2);
    run.reader.set_paused(false);
    load_times(writer, 4);  // the writer has not looked yet
    return_from_call(writer);
    load_times(writer, 8);
    mp_switch_thread(&writer, 0);
    load_times(writer, 16);
    mp_switch_thread(&writer, 2);
    load_times(writer, 32);
    run.reader.set_paused(true);
    mp_signal(&writer, 0);
    load_times(writer, 64);
    mp_submit(&writer);
    mp_switch_thread(&writer, 0);
    load_times(writer, 128);
    mp_submit(&writer);
    CHECK(analysed_by_stream(run) == std::vector<u64>({16, 8, 32}));
    CHECK(run.pipeline.executed() == 255);
}

TEST(each_writer_follows_a_pause_by_itself) {
    Run run(settings_for({"stride"}, 0));
    MpWriter process = run.start(), first, second;
    mp_open(&first, process.stream, process.image, 0);
    define(process, 0, "L");
    mp_submit(&process);
    load_times(first, 1);
    run.reader.set_paused(true);
    mp_next_chunk(&process);  // it has no thread, so its report changes none
    mp_submit(&process);
    mp_open(&second, process.stream, process.image, 1);
    load_times(second, 2);
    load_times(first, 4);
    mp_submit(&first);
    mp_text(&first, MP_FILE, 0, "");  // a record that takes a chunk reports nothing
    CHECK(mp_pause_changed(&first) && !mp_pause_changed(&second));
    load_times(first, 8);
    mp_next_chunk(&first);
    load_times(first, 16);
    run.reader.set_paused(false);
    return_from_call(second);
    load_times(second, 32);
    mp_submit(&first);
    mp_submit(&second);
    CHECK(analysed_by_stream(run) == std::vector<u64>({1 + 4 + 8, 32}));
}

}  // namespace testing
