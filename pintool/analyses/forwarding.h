// Loads that take their data from a store that has not left the core yet, and accesses that span two cache lines.
//
// A core can pass a store's data on only if the load lies wholly within it. Otherwise the load waits for the cache.
#pragma once

#include "stall_counts.h"

namespace mica {

class Forwarding {
public:
    // Follows the instructions of a batch from `begin` up to `end`, as if they came straight after the last call's.
    // It calls `count(access, event)` for what it finds.
    template <class Count>
    void run(std::span<const Access> accesses, u32 begin, u32 end, Count count) {
        auto access = std::ranges::lower_bound(accesses, begin, {}, &Access::instruction);
        for (; access != accesses.end() && access->instruction < end; ++access)
            follow(*access, position_ + access->instruction - begin, count);
        position_ += end - begin;
    }

private:
    struct Store {
        u64 address, end;
        u64 position;
    };
    static constexpr u64 line_bytes = 64, word_bytes = 8;
    static constexpr u64 store_lifetime = 64;  // instructions

    template <class Count>
    void follow(const Access& access, u64 position, Count& count) {
        const u64 address = access.address, end = address + access.size;
        if (address / line_bytes != access.last_byte() / line_bytes) count(access, stall::splits);
        Store& recent = stores_[address / word_bytes % stores_.size()];
        if (access.store()) {
            recent = {address, end, position};
            return;
        }
        const bool overlaps = address < recent.end && recent.address < end;
        if (!overlaps || position - recent.position >= store_lifetime) return;
        count(access, stall::forwards);
        if (address < recent.address || recent.end < end) count(access, stall::failed_forwards);
    }

    std::array<Store, 256> stores_{};  // the last that began in each word, direct-mapped
    u64 position_ = 0;
};

}  // namespace mica
