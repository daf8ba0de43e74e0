// Exact LRU stack distances in nearly constant time.
//
// Every reference gets the next time stamp, and kills the stamp of the block's previous reference.
// The distance is the number of living stamps after the old one. Dead stamps are counted in a tree
// of 16-way nodes, each entry of which holds the deaths in its later siblings: an update is one
// vector addition per level, and a query one load.
#pragma once

#include <cstring>
#include <span>
#include <stdexcept>
#include <vector>

#include "../core/containers.h"
#include "hot_loops.h"

namespace mica {

class LruStack {
public:
    static constexpr u32 cold = ~u32{0};

    LruStack() { reset_tree(); }

    // Moves each block to the top in turn, and gives the number of blocks that were above it.
    void reference(std::span<const u64> blocks, u32* distances) {
        while (!blocks.empty()) {
            const size_t count = std::min<size_t>(blocks.size(), leaf_size - now_ % leaf_size);
            with_best_instructions([&] { reference_in_leaf(blocks.first(count), distances); });
            blocks = blocks.subspan(count);
            distances += count;
        }
    }
    u32 reference(u64 block) {
        u32 distance;
        reference({&block, 1}, &distance);
        return distance;
    }

private:
    static constexpr unsigned group_shift = 6;  // a group's stamps lie together
    static constexpr unsigned leaf_shift = 10;  // 16 words of 64 stamps
    static constexpr u32 leaf_size = 1 << leaf_shift;
    static constexpr u64 least_capacity = 1 << 18;      // stamps
    static constexpr u64 most_capacity = u64{1} << 31;  // so that deaths fit an int
    static constexpr size_t groups_in_cache = 4096;     // 1 MiB of stamps; with more, they are prefetched

    using LeafRow = u16 __attribute__((vector_size(32)));
    using HalfRow = int __attribute__((vector_size(32)));
    struct Leaf {
        LeafRow later;
        u64 dead[16];
    };
    struct Node {
        HalfRow later[2];
    };

    // References whose old stamp is in the open leaf affect the others only by their number. So the
    // two kinds are sorted apart, which saves a branch that would often be mispredicted.
    void reference_in_leaf(std::span<const u64> blocks, u32* distances) {
        const size_t count = blocks.size();
        const u32 now = now_, leaf_start = now - now % leaf_size;
        u64 places[leaf_size];
        find_stamps(blocks, places);
        u32 olds[leaf_size];
        u32* const stamps = stamps_.data();
        fetch_ahead(
            count, [&](size_t i) { return places[i]; },
            [&](size_t i, u64 place) { olds[i] = std::exchange(stamps[place], now + i); });

        u64 near[leaf_size], far[leaf_size];  // (index << 32 | old stamp)
        size_t near_count = 0, far_count = 0;
        const u32 first_near = std::max(leaf_start, 1u);
        fetch_ahead(
            count, [&](size_t i) { return olds[i]; },
            [&](size_t i, u32 old) {
                near[near_count] = far[far_count] = i << 32 | old;
                near_count += old >= first_near;
                far_count += old < first_near;
            });

        Leaf& open = leaves_[now >> leaf_shift];
        LeafRow row = open.later;
        fetch_ahead(
            near_count, [&](size_t n) { return near[n]; },
            [&](size_t, u64 entry) {
                const u32 old = entry, i = entry >> 32;
                distances[i] = now + i - 1 - old - kill_in_leaf(open, row, old);
            });
        Leaf* const leaves = leaves_.data();
        for (size_t n = 0; outgrows_cache() && n < far_count; n++)
            __builtin_prefetch(&leaves[u32(far[n]) >> leaf_shift].dead[far[n] / 64 % 16]);
        const u32 dead_before = dead_in_open_leaf_, levels = levels_;
        fetch_ahead(
            far_count, [&](size_t n) { return far[n]; },
            [&](size_t n, u64 entry) {
                const u32 old = entry, i = entry >> 32;
                if (!old) [[unlikely]] {
                    distances[i] = cold;
                    return;
                }
                Leaf& leaf = leaves[old >> leaf_shift];
                const u32 dead =
                    kill_in_leaf(leaf, leaf.later, old) + kill_above_leaf(old, levels) + dead_before + (i - n);
                distances[i] = now + i - 1 - old - dead;
            });
        dead_in_open_leaf_ += near_count;
        now_ += count;
        if (now_ % leaf_size == 0) close_leaf();
    }

    bool outgrows_cache() const { return groups_.size() > groups_in_cache; }

    void find_stamps(std::span<const u64> blocks, u64* places) {
        if (outgrows_cache())
            for (u64 block : blocks) groups_.prefetch(block >> group_shift);
        SparseTable<u64>::Homes homes = groups_.homes();
        for (size_t i = 0; const u64 block : blocks) {
            const u64* offset = homes.find(block >> group_shift);
            if (!offset) [[unlikely]] {
                offset = &offset_of(block >> group_shift);
                homes = groups_.homes();
            }
            places[i++] = block + *offset;
        }
        if (outgrows_cache())
            for (const u64 place : std::span(places, blocks.size())) __builtin_prefetch(&stamps_[place]);
    }

    // What must be added to a block of this group to give the place of its stamp.
    [[gnu::noinline]] u64& offset_of(u64 group) {
        const size_t known = groups_.size();
        u64& offset = groups_[group];
        if (groups_.size() > known) {
            offset = (groups_.size() - group) << group_shift;
            stamps_.ensure((groups_.size() + 1) << group_shift);
        }
        return offset;
    }

    // These two kill a stamp, and count the dead after it: in its leaf, and in later closed leaves.
    // `row` is `leaf.later`, or a copy of it that the caller keeps in a register.
    static u32 kill_in_leaf(Leaf& leaf, LeafRow& row, u32 stamp) {
        const unsigned word = stamp / 64 % 16;
        const u32 dead = std::popcount(leaf.dead[word] >> stamp % 64) + leaf.later[word];
        leaf.dead[word] |= u64{1} << stamp % 64;
        static constexpr u16 ones_then_zeros[32] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
        LeafRow earlier;
        std::memcpy(&earlier, ones_then_zeros + 16 - word, sizeof earlier);
        leaf.later = row += earlier;
        return dead;
    }
    u32 kill_above_leaf(u32 stamp, size_t levels, int deaths = 1) {
        static constexpr int ones_then_zeros[32] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
        u32 dead = 0;
        size_t index = stamp >> leaf_shift;
        for (const ZeroArray<Node>& level : std::span(nodes_, levels)) {
            Node& node = level[index / 16];
            const size_t child = index % 16;
            dead += reinterpret_cast<const int*>(node.later)[child];
            for (unsigned half : {0, 1}) {
                HalfRow earlier;
                std::memcpy(&earlier, ones_then_zeros + 16 - child + 8 * half, sizeof earlier);
                node.later[half] += earlier * deaths;
            }
            index /= 16;
        }
        return dead;
    }

    [[gnu::noinline]] void close_leaf() {
        kill_above_leaf(now_ - 1, levels_, std::exchange(dead_in_open_leaf_, 0));
        if (now_ == capacity_) with_best_instructions([this] { renumber(); });
    }

    // Out of stamps: give the living ones the lowest numbers, in their order.
    void renumber() {
        std::vector<u32> dead_before(capacity_ / 64);
        u32 dead = 0;
        for (size_t word = 0; word < dead_before.size(); word++) {
            dead_before[word] = dead;
            dead += std::popcount(leaves_[word / 16].dead[word % 16]);
        }
        for (size_t i = 0; i < (groups_.size() + 1) << group_shift; i++) {
            const u32 stamp = stamps_[i], word = stamp / 64;
            const u64 earlier = leaves_[word / 16].dead[word % 16] & ((u64{1} << stamp % 64) - 1);
            stamps_[i] = stamp - dead_before[word] - std::popcount(earlier);
        }
        now_ -= dead;
        if (now_ > most_capacity / 2) throw std::length_error("the program loads from more than 2^30 blocks");
        reset_tree();
    }

    // With many more stamps than blocks, renumbering is rare enough to cost next to nothing.
    void reset_tree() {
        capacity_ = std::clamp(std::bit_ceil(u64{groups_.size()} << (group_shift + 3)), least_capacity, most_capacity);
        size_t count = capacity_ >> leaf_shift;
        leaves_ = ZeroArray<Leaf>(count);
        for (levels_ = 0; count > 1; levels_++) {
            count = (count + 15) / 16;
            nodes_[levels_] = ZeroArray<Node>(count);
        }
    }

    SparseTable<u64> groups_;  // see `offset_of`
    ZeroArray<u32> stamps_;  // 0 for a block that was never referenced
    ZeroArray<Leaf> leaves_;
    ZeroArray<Node> nodes_[6];
    unsigned levels_ = 0;
    u64 capacity_ = 0;
    u32 now_ = 1, dead_in_open_leaf_ = 0;
};

}  // namespace mica
