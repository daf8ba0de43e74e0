// The stalls of all threads, by the code that suffered them.
#pragma once

#include "reference_cores.h"
#include "stall_counts.h"

namespace mica {

class StallSites {
public:
    void reserve(size_t block_ids) { of_blocks_.ensure(block_ids); }

    // For one of the `stall::events_of_blocks`.
    void add_to_block(const Block& block, u8 event, u32 count = 1) {
        u32& sum = of_blocks_[block.id].events[event];
        sum += count;
        if (sum >= nearly_full) [[unlikely]]
            rest_.add(Site::first_of(block), event, std::exchange(sum, 0));
    }
    // For any other.
    void add(Site site, u8 event, u64 count = 1) { rest_.add(site, event, count); }

    // The wide cores have run the block once, and taken these times.
    void add_sample(const Block& block, const ReferenceCores::GroupTimes& times);
    // The same, for a block that an interpreter ran on behalf of the function that has this trampoline.
    void add_interpreted_sample(const Block& trampoline, const Block& block, const ReferenceCores::GroupTimes& times);

    void report(CodeCounts& counts) const;

private:
    static constexpr unsigned cores = CoreGroup::size;
    static constexpr u32 nearly_full = 1u << 31;
    // In `rest_`, these follow the numbers of the stalls.
    static constexpr u8 first_time = stall::events;
    static constexpr u8 first_interpreted_time = first_time + cores;
    static constexpr u8 interpreted_instructions = first_interpreted_time + cores;

    // What is counted most often has a cache line for each block. A sum moves on to `rest_` before it overflows.
    struct alignas(64) OfBlock {
        u32 events[stall::events_of_blocks];
        u32 times[cores];
    };
    static_assert(sizeof(OfBlock) == 64);

    ZeroArray<OfBlock> of_blocks_;  // by block id
    SiteTable rest_;
};

}  // namespace mica
