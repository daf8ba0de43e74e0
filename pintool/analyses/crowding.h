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
    explicit Crowding(unsigned block_shift) : block_shift_(block_shift) {}

    // Starts a batch. Positions count a thread's instructions.
    void begin(std::span<const Access> accesses, const AccessFate* fates, u64 position) {
        accesses_ = accesses;
        fates_ = fates;
        batch_position_ = position;
        next_ = 0;
    }

    // Goes on to one of the batch's instructions, or to its end. Of the misses on the way, only the last few matter.
    void skip_to(u64 instruction) {
        const u64 first = instruction - std::min(instruction, window);
        next_ = std::ranges::lower_bound(accesses_.subspan(next_), first, {}, &Access::instruction) - accesses_.begin();
        for (; next_ < accesses_.size() && accesses_[next_].instruction < instruction; next_++)
            if (fates_[next_].missed_caches) note_miss(accesses_[next_]);
    }

    // Queues the accesses of the batch's instructions from `begin` up to `end`. It calls
    // `count(access, event, cycles)` for each that makes the core wait.
    template <class Count>
    void run(u32 begin, u32 end, Count count) {
        for (skip_to(begin); next_ < accesses_.size() && accesses_[next_].instruction < end; next_++) {
            const Access& access = accesses_[next_];
            Set& set = set_of(access);
            const u64 position = batch_position_ + access.instruction;
            if (fates_[next_].missed_caches && note_miss(access)) set.crowded_until = position + crowded_for;
            if (position >= set.crowded_until) continue;
            set.free_at = std::max(set.free_at, now_) + (access.store() ? store_cycles : load_cycles);
            if (set.free_at <= now_ + longest_queue) continue;
            const u64 wait = set.free_at - longest_queue - now_;
            now_ += wait;
            count(access, stall::crowded_cycles, wait);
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

    Set& set_of(const Access& access) { return sets_[(access.address >> block_shift_) % sets_.size()]; }

    // Says whether the miss finds its set crowded.
    bool note_miss(const Access& access) {
        Set& set = set_of(access);
        const u64 position = batch_position_ + access.instruction;
        return position < std::exchange(set.window_ends[set.misses++ % ways], position + window);
    }

    const unsigned block_shift_;
    std::span<const Access> accesses_;
    const AccessFate* fates_ = nullptr;
    u64 batch_position_ = 0;
    size_t next_ = 0;  // of `accesses_`
    std::array<Set, 1 << SetAssociativeCaches::place_bits> sets_{};
    u64 now_ = 0;  // the cycles for which the core has waited
};

}  // namespace mica
