// Loads that take their data from a store that has not left the core yet, and accesses that span two cache lines.
//
// A core can pass a store's data on only if the load lies wholly within it. Otherwise the load waits for the cache.
#pragma once

#include "../core/analysis.h"

namespace mica {

class Forwarding {
public:
    // Follows the instructions of a batch from `begin` up to `end`, as if they came straight after the last call's.
    void run(std::span<const Access> accesses, u32 begin, u32 end) {
        auto access = std::ranges::lower_bound(accesses, begin, {}, &Access::instruction);
        for (; access != accesses.end() && access->instruction < end; ++access)
            follow(*access, position_ + access->instruction - begin);
        position_ += end - begin;
    }

    void end_interval(Counts& counts) {
        counts.put(std::exchange(forwards_, 0), "sampled_forwards");
        counts.put(std::exchange(failed_forwards_, 0), "sampled_failed_forwards");
        counts.put(std::exchange(splits_, 0), "sampled_splits");
    }

private:
    struct Store {
        u64 address, end;
        u64 position;
    };
    static constexpr u64 line_bytes = 64, word_bytes = 8;
    static constexpr u64 store_lifetime = 64;  // instructions

    void follow(const Access& access, u64 position) {
        const u64 address = access.address, end = address + access.size;
        splits_ += address / line_bytes != access.last_byte() / line_bytes;
        Store& recent = stores_[address / word_bytes % stores_.size()];
        if (access.store()) {
            recent = {address, end, position};
            return;
        }
        const bool overlaps = address < recent.end && recent.address < end;
        if (!overlaps || position - recent.position >= store_lifetime) return;
        forwards_++;
        failed_forwards_ += address < recent.address || recent.end < end;
    }

    std::array<Store, 256> stores_{};  // the last that began in each word, direct-mapped
    u64 position_ = 0, forwards_ = 0, failed_forwards_ = 0, splits_ = 0;
};

}  // namespace mica
