// Counts one thread's stalls: for the interval, and for the code that they belong to.
#pragma once

#include <cstring>

#include "stall_sites.h"

namespace mica {

class StallRecorder {
public:
    explicit StallRecorder(std::shared_ptr<StallSites> sites) : sites_(std::move(sites)) {}

    // Starts a batch, and notes which block each of its instructions is in.
    void begin(const Events& events) {
        using Sixteen = u16 __attribute__((vector_size(32)));
        blocks_ = events.blocks;
        is_warm_up_ = events.is_warm_up;
        sites_->reserve(events.block_ids);
        first_instructions_.ensure(blocks_.size() + 1);
        block_of_.ensure(events.instructions + 16);
        u16 *const first_instructions = first_instructions_.data(), *const block_of = block_of_.data();
        size_t end = 0;
        Sixteen index{};
        for (size_t i = 0; const Block* block : events.blocks) {
            size_t instruction = first_instructions[i++] = end;
            end += block->length;
            do std::memcpy(block_of + instruction, &index, sizeof index);
            while ((instruction += 16) < end);
            index += 1;
        }
        first_instructions[blocks_.size()] = end;
    }

    // In the batch. The block after the last has the number of its instructions.
    u32 first_instruction(size_t block) const { return first_instructions_[block]; }
    // The first block that starts at or after one of the batch's instructions.
    size_t block_from(u32 instruction) const {
        const size_t block = block_of_[instruction];
        return block + (first_instruction(block) < instruction);
    }

    // For an event that no code is blamed for.
    void add_to_interval(u8 event, u64 count = 1) { totals_[event] += count; }
    void add(const Block& block, u8 event) {
        totals_[event]++;
        if (!is_warm_up_) sites_->add_to_block(block, event);
    }
    void add(const Access& access, u8 event, u64 count = 1) { add_at(access.instruction, event, count); }

    // Events of accesses that are listed without a branch, and counted afterwards.
    struct List {
        u32* end;
        void add_if(bool happened, const Access& access, u8 event) {
            *end = access.instruction << 8 | event;
            end += happened;
        }
    };
    List open_list(size_t most_events) {
        listed_.ensure(most_events + 1);
        return {listed_.data()};
    }
    void add(List list) {
        with_best_instructions([this, entries = std::span(listed_.data(), list.end)] {
            for (const u32 entry : entries) add_at(entry >> 8, u8(entry), 1);
        });
    }

    void end_interval(Counts& counts) { std::exchange(totals_, {}).put(counts); }

private:
    void add_at(u32 instruction, u8 event, u64 count) {
        totals_[event] += count;
        if (is_warm_up_) return;
        const size_t block = block_of_[instruction];
        sites_->add({blocks_[block]->id, u8(instruction - first_instruction(block))}, event, count);
    }

    const std::shared_ptr<StallSites> sites_;
    StallCounts totals_;
    std::span<const Block* const> blocks_;
    bool is_warm_up_ = false;
    ZeroArray<u16> first_instructions_;  // by block
    ZeroArray<u16> block_of_;            // by instruction
    ZeroArray<u32> listed_;
};

}  // namespace mica
