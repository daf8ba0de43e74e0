// What the native tests share: the real core behind a stub decoder, and writers for a toy instruction set.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "../../core/stream_reader.h"
#include "../../stream/writer.h"

#define CHECK(condition) ((condition) ? void() : testing::fail(#condition, __FILE__, __LINE__))

namespace testing {

using mica::u32;
using mica::u64;

[[noreturn]] inline void fail(const char* what, const char* file, int line) {
    std::fprintf(stderr, "%s:%d: not true: %s\n", file, line, what);
    std::_Exit(1);
}

inline std::map<std::string, void (*)()> tests;
#define TEST(name)                                                \
    void name();                                                  \
    const bool name##_listed = tests.emplace(#name, name).second; \
    void name()

// An instruction is one letter: Load, Store, Branch, Repeated store, X for a store of any size, Y for a system call,
// C for what selects the call that reads the clock, and brackets for region marks. Any other letter only computes.
inline mica::Decoded decode(std::string_view code) {
    mica::Decoded decoded;
    const mica::u8 written = code[0] & 7;
    decoded.reads = {0, mica::u8(1 + written)};
    decoded.writes = {written};
    switch (code[0]) {
    case 'L': decoded.load_sizes = {8}; break;
    case 'S': decoded.store_sizes = {8}; break;
    case 'X': decoded.store_sizes = {0}; break;
    case 'C': decoded.traits = mica::selects_clock_call; break;
    case '[': decoded.traits = mica::region_start; break;
    case ']': decoded.traits = mica::region_stop; break;
    case 'R':
        decoded.store_sizes = {8};
        decoded.traits = mica::repeats;
        break;
    case 'B':
        decoded.kind = mica::control_kind;
        decoded.traits = mica::conditional;
        break;
    case 'Y':
        decoded.traits = mica::system_call;
        decoded.call_number_register = 'C' & 7;
        break;
    }
    return decoded;
}

inline constexpr const char* toy_isa = "toy";

inline mica::Decoder find_decoder(const std::string& isa) {
    if (isa != toy_isa) throw std::runtime_error("no decoder for " + isa);
    return decode;
}

inline unsigned slots_of(char letter) { return letter == 'L' || letter == 'S' || letter == 'R'; }

inline void define(MpWriter& writer, unsigned id, std::string_view letters) {
    unsigned slots = 0;
    for (char letter : letters) slots += slots_of(letter);
    MpWord* at = mp_define(&writer, id, 0x400000 + 128 * id, 128 * id, letters.size(), slots);
    for (char letter : letters) {
        const MpWord slot = (letter == 'L' ? MP_LOAD : MP_STORE) | 8 << MP_SLOT_SIZE_SHIFT;
        at = mp_define_instruction(at, &letter, 1, &slot, slots_of(letter));
    }
}

inline void define_without_slots(MpWriter& writer, unsigned id, std::string_view letters) {
    const MpWord slot = MP_UNKNOWN;
    MpWord* at = mp_define(&writer, id, 0x400000 + 128 * id, 128 * id, letters.size(), letters.size());
    for (char letter : letters) at = mp_define_instruction(at, &letter, 1, &slot, 1);
}

inline void observe(MpWriter& writer, MpWord execution, const std::vector<MpWord>& accesses) {
    MpWord* payload = mp_record(&writer, MP_OBSERVED, 1 + accesses.size());
    payload[0] = execution;
    std::ranges::copy(accesses, payload + 1);
}

inline void execute(MpWriter& writer, unsigned id, unsigned completed, bool taken,
                    std::initializer_list<u64> addresses) {
    if (writer.cursor >= writer.limit) mp_next_chunk(&writer);
    *writer.cursor++ = mp_execution(id, completed, taken);
    for (u64 address : addresses) *writer.cursor++ = address;
}

inline std::vector<mica::u8> no_call_kinds(const std::string&) { return {}; }

inline mica::Settings settings_for(std::vector<std::string> analyses, unsigned workers) {
    mica::Settings settings;
    settings.analyses = std::move(analyses);
    settings.interval = 10'007;
    settings.workers = workers;
    return settings;
}

// A row's numbers by name. Its block vector is among them.
using Numbers = std::map<std::string, u64>;

struct Run {
    explicit Run(const mica::Settings& settings) : pipeline(settings), reader(pipeline, find_decoder, no_call_kinds) {}

    // Writers use the reader's own mapping, because ThreadSanitizer cannot relate two mappings of one file.
    static MpStream* stream() {
        std::ifstream maps("/proc/self/maps");
        for (std::string line; std::getline(maps, line);)
            if (line.find("mica-phase-stream") != line.npos)
                return reinterpret_cast<MpStream*>(std::stoull(line, nullptr, 16));
        fail("the stream is mapped", __FILE__, __LINE__);
    }

    MpWriter start(const char* isa = toy_isa) {
        MpWriter writer;
        MpStream* memory = stream();
        mp_open(&writer, memory, mp_new_image(memory), 0);
        mp_introduce(&writer, isa, "program");
        reader.pump(0, 0);
        return writer;
    }

    // Reads while `write` runs on another thread.
    template <class Write>
    void read_during(Write write) {
        std::atomic<bool> done = false;
        std::thread writing([&] {
            write();
            done = true;
        });
        while (!done) reader.pump(5, 1);
        writing.join();
    }

    // Call when every writer has ended. Returns each stream's rows.
    std::map<u32, std::vector<Numbers>> finish() {
        reader.pump(60'000, 0);
        for (mica::Process process : reader.live_processes()) reader.process_died(process);
        pipeline.drain();
        const std::vector<std::string> names = pipeline.lanes().count_names();
        std::map<u32, std::vector<Numbers>> rows;
        for (const mica::Row& row : pipeline.lanes().take_rows()) {
            Numbers numbers{{"start", row.start}, {"instructions", row.instructions}};
            size_t column = 0;
            for (const auto& lane : row.counts)
                for (u64 count : lane) numbers[names.at(column++)] = count;
            for (const auto& count : row.blocks)
                numbers[std::to_string(count.block->address) + "+" + std::to_string(count.block->length)] =
                    count.executions;
            rows[row.stream].push_back(std::move(numbers));
        }
        return rows;
    }

    mica::Pipeline pipeline;
    mica::StreamReader reader;
};

inline u64 total(const std::vector<Numbers>& rows, const std::string& name) {
    u64 sum = 0;
    for (const Numbers& row : rows) sum += row.at(name);
    return sum;
}

}  // namespace testing
