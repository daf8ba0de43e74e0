// The pipeline's fast path: it adds executions to the open batch and the tally, for as long as nothing else is due.
//
// It is a copy of what the pipeline holds, so that in a caller's loop it stays in registers.
#pragma once

#include "../host/vector_code.h"
#include "tally.h"

namespace mica {

// All that appending needs of a block. A reader that keeps these in an array need not load the blocks.
struct Appendable {
    explicit Appendable(const Block& block)
        : block(&block),
          accesses(block.accesses),
          not_taken{block.branch << 1},
          access_count(block.access_count),
          length(block.length),
          branch_count(block.branch != 0) {}

    const Block* block;
    const Access* accesses;
    Branch not_taken;
    u16 access_count;
    u8 length, branch_count;
};

struct Appender {
    u64 origin;       // the position from which the next two count; for `append`, that of the open batch
    u64 instruction;  // the next one
    u64 attention;    // a block that reaches this instruction takes the slow path
    Tally* tally;
    const Block** next_block;
    Access* next_access;
    Branch* next_branch;

    bool takes(const Block& block) const { return instruction + block.length < attention && !block.irregular; }

    // Each execution is counted, and then either skipped or appended.
    void count(const Block& block) { tally->add(block, block.id, origin + instruction); }
    void skip(const Block& block) { instruction += block.length; }

    void append(const Appendable& block, const u64* words, bool taken) {
        // Another core read this buffer last, so it is asked for well before it is written.
        constexpr size_t write_ahead = 768;  // bytes
        // An Access is copied as two words. Its instruction is the top of the second.
        using TwoWords = u64 __attribute__((vector_size(16), aligned(8), may_alias));
        constexpr unsigned instruction_shift = 48;
        static_assert(sizeof(Access) == 16 && offsetof(Access, instruction) == 8 + instruction_shift / 8);

        const TwoWords in_batch{0, instruction << instruction_shift};
        instruction += block.length;
        *next_block++ = block.block;
        // Always written, and kept only if there is a branch: a test here would often be mispredicted.
        *next_branch = {block.not_taken.id_and_outcome + taken};
        next_branch += block.branch_count;

        prefetch_for_writing<write_ahead>(next_access);
        Access* access = next_access;
        next_access += block.access_count;
        for (const Access* pattern = block.accesses; access != next_access; pattern++, access++) {
            const u64 address = words[pattern->address];
            *reinterpret_cast<TwoWords*>(access) = *reinterpret_cast<const TwoWords*>(pattern) + in_batch;
            access->address = address;
        }
    }
};

}  // namespace mica
