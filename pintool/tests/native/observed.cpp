// A front end that reports accesses as they happen must give the rows of one that knows them beforehand.
#include "harness.h"

namespace testing {
namespace {

const std::string observed_letters[] = {"LASB", "AAB", "SSLLAL", "A"};

// Returns the rows of random executions, some of which fault. The accesses of some come in two halves, upper first.
std::vector<Numbers> rows_of_random_blocks(bool observes) {
    Run run(settings_for(mica::analysis_names(), 0));
    MpWriter writer = run.start();
    for (unsigned id = 0; id < std::size(observed_letters); id++)
        (observes ? define_without_slots : define)(writer, id, observed_letters[id]);
    std::mt19937_64 random(5);
    for (unsigned turn = 0; turn < 8000; turn++) {
        const unsigned id = random() % std::size(observed_letters);
        const std::string& letters = observed_letters[id];
        const size_t fault = random() % 16 ? letters.npos : letters.find('S');
        const unsigned completed = std::min(fault, letters.size());
        const bool taken = random() % 2 && fault == letters.npos, in_halves = random() % 8 == 0;
        std::vector<MpWord> words;
        for (unsigned i = 0; i < completed; i++) {
            const MpWord address = random() % 100'000 * 8, is_store = letters[i] == 'S';
            if (!slots_of(letters[i])) continue;
            if (!observes) words.push_back(address);
            else if (!in_halves) words.push_back(mp_access(address, is_store, i, 8));
            else
                words.insert(words.end(), {mp_access(address + 4, is_store, i, 4), mp_access(address, is_store, i, 4)});
        }
        if (observes) {
            observe(writer, mp_execution(id, fault == letters.npos ? completed : unsigned{MP_FAULTED}, taken), words);
        } else {
            execute(writer, id, completed, taken, {});
            writer.cursor = std::ranges::copy(words, writer.cursor).out;
        }
    }
    mp_submit(&writer);
    std::vector<Numbers> rows = run.finish().at(0);
    CHECK(std::ranges::count(run.reader.take_incidents(), "disagreement", &mica::Incident::kind) == 0);
    return rows;
}

}  // namespace

TEST(observed_accesses_give_the_rows_of_known_ones) {
    const std::vector<Numbers> known = rows_of_random_blocks(false);
    CHECK(total(known, "loads") > 5000);
    CHECK(rows_of_random_blocks(true) == known);
}

TEST(lanes_are_cut_into_equal_pieces_however_many_there_are) {
    Run run(settings_for({"stride"}, 0));
    MpWriter writer = run.start();
    define_without_slots(writer, 0, "AXA");
    observe(writer, mp_execution(0, 3, false), {mp_access(0x1000, true, 1, 12), mp_access(0x1010, true, 1, 4)});
    observe(writer, mp_execution(0, 3, false), {});
    std::vector<MpWord> lanes;
    for (MpWord lane = 0; lane < 1000; lane++) lanes.push_back(mp_access(64 * lane, true, 1, 1));
    observe(writer, mp_execution(0, 3, false), lanes);
    mp_submit(&writer);
    const std::vector<Numbers> rows = run.finish().at(0);
    CHECK(total(rows, "instructions") == 9 && total(rows, "stores") == 4 + 127);
}

}  // namespace testing
