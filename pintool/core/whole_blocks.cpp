// The reader's fast paths, for runs of blocks that completed and do not end in a repeating instruction.
#include "stream_reader.h"

namespace mica {

// Counts blocks while the analyses need not see them, and returns the first record that needs more than that.
//
// Most of a sampled run goes through here. Finding each header waits for the one before, and the rest of the work is
// done during that wait. The first few addresses are checked without a branch that depends on the program.
const u64* StreamReader::count_whole_blocks(const Image& image, const u64* at, const u64* end) {
    constexpr size_t read_ahead = 256;  // words
    constexpr size_t checked_at_once = 3;
    const auto [executions, room, recent, shift] = pipeline_.counter();
    auto is_new = [&](u64 address) { return !recent->holds(address >> shift); };
    u64 instructions = 0;
    for (const std::span shapes(image.shapes.data(), image.blocks.size()); size_t(end - at) > checked_at_once;) {
        __builtin_prefetch(at + read_ahead);
        const u64 header = *at;
        if (u32(header) >= shapes.size()) break;
        const Shape& shape = shapes[u32(header)];
        if (completed_by(header) != shape.length || shape.record_words > end - at) break;
        if (instructions + shape.length >= room) break;
        if (!executions[shape.id]) break;  // the tally must list it first
        if (recent) {
            bool has_new_page = shape.record_words > 1 + checked_at_once;  // or may have
            for (size_t word = 1; word <= checked_at_once; word++)
                has_new_page |= is_new(at[word]) & (word < shape.record_words);
            if (has_new_page)
                for (const u64 address : std::span(at + 1, shape.record_words - 1))
                    if (is_new(address)) pipeline_.note_page(address >> shift);
        }
        executions[shape.id]++;
        instructions += shape.length;
        at += shape.record_words;
    }
    pipeline_.counted(instructions);
    return at;
}

// Appends blocks to the open batch, and returns the first record that needs more than that.
//
// Most of an exact run goes through here. As above, the work is done while the next header is being found.
const u64* StreamReader::append_whole_blocks(const Image& image, const u64* at, const u64* end) {
    constexpr size_t read_ahead = 128;  // words; the writer's core has them in its cache
    Appender fast = pipeline_.appender();
    u64* const executions = fast.tally->executions();
    for (const std::span shapes(image.shapes.data(), image.blocks.size()); at < end;) {
        __builtin_prefetch(at + read_ahead);
        const u64 header = *at;
        if (u32(header) >= shapes.size()) break;
        const Shape& shape = shapes[u32(header)];
        const u64* const addresses = at + 1;
        if (completed_by(header) != shape.length || shape.record_words > end - at) break;
        if (fast.instruction + shape.appendable.length >= fast.attention) break;
        if (!executions[shape.id]) break;  // the tally must list it first
        executions[shape.id]++;
        at += shape.record_words;
        fast.append(shape.appendable, addresses, header & MP_TAKEN);
    }
    pipeline_.appended(fast);
    return at;
}

// Chooses among those two loops, or hands the pipeline many blocks at once.
const u64* StreamReader::execute_whole_blocks(const Image& image, const u64* at, const u64* end) {
    constexpr size_t read_ahead = 128;  // words; the writer's core has them in its cache
    Execution executions[256];
    size_t count = 0;
    size_t most = std::size(executions);
    if (pipeline_.only_counts() || pipeline_.only_appends()) {
        at = pipeline_.only_counts() ? count_whole_blocks(image, at, end) : append_whole_blocks(image, at, end);
        most = 1;  // the pipeline takes the block that stopped that loop, which then goes on
    }
    for (const std::span shapes(image.shapes.data(), image.blocks.size()); at < end && count < most; count++) {
        __builtin_prefetch(at + read_ahead);
        const u64 header = *at;
        if (u32(header) >= shapes.size()) break;
        const Shape& shape = shapes[u32(header)];
        if (completed_by(header) != shape.length || shape.record_words > end - at) break;
        executions[count] = {image.blocks[u32(header)], at + 1, bool(header & MP_TAKEN)};
        at += shape.record_words;
    }
    pipeline_.execute({executions, count});
    return at;
}

}  // namespace mica
