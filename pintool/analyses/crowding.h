// The time of accesses that queue for one set of the first cache, as those of a walk down an aligned column do.
//
// A set is crowded when more of its blocks are on their way at once than it has ways. They then evict each other before
// they are used, so its accesses no longer overlap, and even those that would hit in program order take their turn.
#pragma once

#include "reference_cores.h"
#include "stall_counts.h"

namespace mica {

class Crowding {
public:
    // Notes a miss of the first cache, and says whether its set is crowded. Positions count a thread's instructions.
    bool miss(u64 block, u64 position) {
        Set& set = sets_[block % sets_.size()];
        const u64 earlier = std::exchange(set.window_ends[set.misses++ % ways], position + window);
        return position < earlier;
    }

    // Queues the accesses of a batch's instructions from `begin` up to `end`. It calls
    // `count(access, event, cycles)` for each that makes the core wait.
    template <class Count>
    void run(std::span<const Access> accesses, const AccessFate* fates, u64 batch_position, u32 begin, u32 end,
             unsigned block_shift, Count count) {
        size_t i = std::ranges::lower_bound(accesses, begin, {}, &Access::instruction) - accesses.begin();
        for (; i < accesses.size() && accesses[i].instruction < end; i++) {
            Set& set = sets_[(accesses[i].address >> block_shift) % sets_.size()];
            const u64 position = batch_position + accesses[i].instruction;
            if (fates[i].crowds_set) set.crowded_until = position + crowded_for;
            if (position >= set.crowded_until) continue;
            set.free_at = std::max(set.free_at, now_) + (accesses[i].store() ? store_cycles : load_cycles);
            if (set.free_at <= now_ + longest_queue) continue;
            const u64 wait = set.free_at - longest_queue - now_;
            now_ += wait;
            count(accesses[i], stall::crowded_cycles, wait);
        }
    }

private:
    static constexpr unsigned ways = 8;
    static constexpr u64 window = 512;       // instructions whose misses may be on their way together
    static constexpr u64 crowded_for = 128;  // instructions; longer than the gaps between a crowded set's misses
    // A store also has its block written back. The ratio is that of the column kernels on Zen 3.
    static constexpr u64 load_cycles = 8, store_cycles = 20;
    static constexpr u64 longest_queue = 64;  // cycles; beyond it the core waits, while other sets work on

    struct Set {
        u64 window_ends[ways];  // of its last misses
        u64 misses;
        u64 crowded_until;  // a position
        u64 free_at;        // a cycle
    };
    std::array<Set, 1 << SetAssociativeCaches::place_bits> sets_{};
    u64 now_ = 0;  // the cycles for which the core has waited
};

}  // namespace mica
