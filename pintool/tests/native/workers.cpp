// Results must not depend on how many threads analyse.
#include "harness.h"

namespace testing {
namespace {

// One thread writes for three, so that their order is the same in every run.
void write_seeded_program(MpWriter writer) {
    std::mt19937_64 random(1);
    constexpr unsigned blocks = 40;
    for (unsigned id = 0; id < blocks; id++) define(writer, id, std::string(id % 7, 'A') + "LASB");
    define(writer, blocks, "R");
    for (unsigned step = 0; step < 30'000; step++) {
        if (random() % 150 == 0) mp_switch_thread(&writer, random() % 3);
        const unsigned id = random() % blocks, length = id % 7 + 4;
        const u64 near = 0x10000 + random() % 4096, far = 0x10000 + random() % (1 << 20);
        if (step % 1000 == 0)
            for (u64 i = 0; i < 20; i++) execute(writer, blocks, 1, false, {far + 8 * i});
        if (step % 777 == 0) execute(writer, id, length - 2, false, {near});
        else execute(writer, id, length, random() % (id + 1), {step % 2 ? near : far, near});
    }
    mp_submit(&writer);
}

auto rows_with(unsigned workers) {
    Run run(settings_for(mica::analysis_names(), workers));
    run.read_during([writer = run.start()] { write_seeded_program(writer); });
    auto rows = run.finish();
    const mica::CodeCounts by_code = run.pipeline.code_counts();
    return std::tuple(rows, by_code.instructions, by_code.counts, by_code.values);
}

}  // namespace

TEST(any_number_of_workers_gives_the_same_rows) {
    const auto alone = rows_with(0);
    const auto& [rows, instructions, counts, values] = alone;
    CHECK(rows.size() == 3 && rows.at(0).size() > 3 && values.size() > 1000);
    for (unsigned workers : {1, 2, 8}) CHECK(rows_with(workers) == alone);
}

}  // namespace testing
