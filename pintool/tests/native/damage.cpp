// The program can overwrite the stream. The reader must then say so, and not crash.
#include "harness.h"

namespace testing {
namespace {

// Returns the reader's complaint, if any.
std::string read_after(const std::function<void(MpWriter&)>& write) {
    Run run(settings_for(mica::analysis_names(), 0));
    MpWriter writer = run.start();
    define(writer, 0, "LASB");
    write(writer);
    mp_submit(&writer);
    try {
        run.finish();
    } catch (const std::runtime_error& error) {
        return error.what();
    }
    return "";
}

bool says_damaged(const std::string& complaint) { return complaint.find("damaged") != complaint.npos; }

constexpr MpWord header(MpWord kind, MpWord words) { return kind << MP_KIND_SHIFT | words; }

void write_every_kind(MpWriter& writer) {
    mp_text(&writer, MP_FILE, 0, "/library.so");
    define(writer, 1, "AR");
    define(writer, 2, "R");
    execute(writer, 0, 4, true, {0x1000, 0x2000});
    execute(writer, 1, 2, false, {0x3000});
    mp_event(&writer, MP_SIGNAL, 0x400081);
    execute(writer, 2, 1, false, {0x3008});
    define_without_slots(writer, 3, "LXR");
    observe(writer, mp_execution(3, 3, false),
            {mp_access(8, 0, 0, 8), mp_access(64, 1, 1, 2), mp_access(96, 1, 2, 16)});
    observe(writer, mp_execution(3, MP_FAULTED, false), {mp_access(8, 0, 0, 8)});
    mp_switch_thread(&writer, 1);
    execute(writer, 0, 2, false, {0x1008});
    mp_event(&writer, MP_THREAD_END, 0);
    mp_switch_thread(&writer, 0);
    mp_event(&writer, MP_FORK, 3);
    mp_event(&writer, MP_CHILD, 1234);
    for (unsigned kind : {MP_INPUT, MP_UNSUPPORTED}) std::fill_n(mp_record(&writer, kind, 4), 4, 1);
    mp_event(&writer, MP_NO_RECOVERY, 0);
    mp_text(&writer, MP_UNFOLLOWED, 0, "other");
    mp_text(&writer, MP_SANDBOXED, 0, "other");
    *mp_text(&writer, MP_LIMIT, 1, "stack") = 0;
    execute(writer, 0, 4, false, {0x1000, 0x2000});
    mp_event(&writer, MP_EXIT, 0);
}

}  // namespace

TEST(malformed_records_are_refused) {
    const MpWord one_slot = 1 | 1 << 8;
    const std::map<std::string, std::vector<MpWord>> records{
        {"unknown kind", {header(200, 1), 0}},
        {"no payload", {header(MP_THREAD, 0)}},
        {"payload beyond the chunk", {header(MP_FILE, 1 << 20), 0}},
        {"undefined block", {mp_execution(1, 1, false)}},
        {"more instructions than the block", {mp_execution(0, 5, false), 0, 0}},
        {"undefined observed block", {header(MP_OBSERVED, 1), mp_execution(1, 1, false)}},
        {"accesses beyond the chunk", {header(MP_OBSERVED, 3), mp_execution(0, 4, false), 0}},
        {"missing address", {mp_execution(0, 4, false), 0}},
        {"skipped block id", {header(MP_DEFINE, 7), 2, 0, 0, 1, 1, 'A', 0}},
        {"empty block", {header(MP_DEFINE, 7), 1, 0, 0, 0, 1, 'A', 0}},
        {"overlong block", {header(MP_DEFINE, 7), 1, 0, 0, MP_MAX_INSTRUCTIONS + 1, 1, 'A', 0}},
        {"missing instruction", {header(MP_DEFINE, 7), 1, 0, 0, 2, 1, 'A', 0}},
        {"overlong instruction", {header(MP_DEFINE, 7), 1, 0, 0, 1, 16, 'A', 0}},
        {"missing slot", {header(MP_DEFINE, 7), 1, 0, 0, 1, one_slot, 'L', 0}},
        {"access of no size", {header(MP_DEFINE, 8), 1, 0, 0, 1, one_slot, 'X', 0, MP_STORE}},
        {"short input record", {header(MP_INPUT, 1), 0}},
        {"no recovery from nothing", {header(MP_NO_RECOVERY, 1), 0}},
        {"second start", {header(MP_START, 4), MpWord(mp_pid()), 'x', 0, 0}},
        {"short start", {header(MP_START, 2), MpWord(mp_pid()), 0}},
    };
    for (const auto& [fault, words] : records) {
        const auto write = [&words](MpWriter& writer) { writer.cursor = std::ranges::copy(words, writer.cursor).out; };
        if (!says_damaged(read_after(write))) fail(fault.c_str(), __FILE__, __LINE__);
    }
    CHECK(says_damaged(read_after([](MpWriter& writer) { writer.image = 99; })));
}

TEST(an_access_beyond_the_last_address_never_crashes) {
    const std::string complaint =
        read_after([](MpWriter& writer) { execute(writer, 0, 4, false, {~0ULL, ~0ULL - 1}); });
    CHECK(complaint.empty() || says_damaged(complaint));
}

// Analysing it would take seconds for each execution.
TEST(a_slot_of_gigabytes_is_refused) {
    CHECK(says_damaged(read_after([](MpWriter& writer) {
        const MpWord slot = MP_LOAD | MP_LANE | 0xffffffffULL << MP_SLOT_SIZE_SHIFT;
        mp_define_instruction(mp_define(&writer, 1, 0, 0, 1, 1), "L", 1, &slot, 1);
    })));
}

// A changed address is still a valid stream, so some of these pass.
TEST(overwritten_words_never_crash) {
    CHECK(read_after(write_every_kind).empty());
    std::mt19937_64 random(3);
    unsigned refused = 0;
    for (unsigned trial = 0; trial < 300; trial++) {
        const std::string complaint = read_after([&](MpWriter& writer) {
            write_every_kind(writer);
            MpWord* first = writer.stream->words[writer.chunk];
            MpWord& word = first[random() % (writer.cursor - first)];
            const MpWord replacements[] = {0, word ^ 0xffffULL << 44, word + 1, word ^ 1ULL << random() % 64};
            word = replacements[trial % std::size(replacements)];
        });
        CHECK(complaint.empty() || says_damaged(complaint));
        refused += !complaint.empty();
    }
    CHECK(refused > 30);
}

}  // namespace testing
