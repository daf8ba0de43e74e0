// Misses that a reuse distance does not show: those of blocks that crowd into a few sets of a cache.
//
// A cache takes the low bits of its set number from a block's place in its page. The rest come from the physical
// address, which is as good as random. So a stride that is a multiple of the page size uses 1/64 of every cache.
#pragma once

#include "misses.h"

namespace mica {

// Caches with eight ways and LRU replacement, at the sizes of the DataLevels. Each sees the misses of the one before.
class SetAssociativeCaches {
public:
    static constexpr unsigned count = 6;       // from 512 to 524,288 blocks
    static constexpr unsigned place_bits = 6;  // of a block's number; they give its set in the first cache

    SetAssociativeCaches() {
        for (unsigned cache = 0; cache < count; cache++) sets_[cache].ensure(size_t{1} << (place_bits + 2 * cache));
    }

    // Returns the indexes of the blocks that miss the first cache. Only the pages of sets that are used take memory.
    std::span<const u32> reference(std::span<const u64> blocks) {
        missed_caches_.ensure(blocks.size() + flag_padding);
        for (ZeroArray<u32>* list : {&frames_, &misses_, &still_missing_}) list->ensure(blocks.size() + flag_padding);
        u8* const missed_caches = missed_caches_.data();
        u32* const frames = frames_.data();
        for (size_t i = 0; i < blocks.size(); i++) frames[i] = frame_of(blocks[i]);
        Set* sets = sets_[0].data();
        for (size_t i = 0; i < blocks.size(); i++) missed_caches[i] = misses(sets, 0, blocks[i], frames[i]);
        const std::span<const u32> first_misses(misses_.data(),
                                                list_flagged(missed_caches, blocks.size(), misses_.data()));

        // One cache after the other, so that no branch depends on a hit.
        std::span<const u32> asking = first_misses;
        for (unsigned cache = 1; cache < count; cache++) {
            u32* next = still_missing_.data();
            sets = sets_[cache].data();
            for (const u32 i : asking) {
                const bool missed = misses(sets, cache, blocks[i], frames[i]);
                missed_caches[i] = cache + missed;
                *next = i;
                next += missed;
            }
            asking = {still_missing_.data(), next};
        }
        return first_misses;
    }

    // By the index of one of those blocks: the number of caches that it missed.
    const u8* missed_caches() const { return missed_caches_.data(); }

private:
    static constexpr unsigned ways = 8;
    using Set = u32 __attribute__((vector_size(4 * ways)));  // tags, the most recent first

    // By the way that moves to the front: where each way's tag comes from.
    static constexpr auto orders = [] {
        std::array<std::array<u32, ways>, ways> table{};
        for (unsigned moved = 0; moved < ways; moved++)
            for (unsigned way = 1; way < ways; way++) table[moved][way] = way <= moved ? way - 1 : way;
        return table;
    }();

    // Stands for the physical page, and is the block's tag. Its top bit is set, since 0 marks an empty way.
    static u32 frame_of(u64 block) {
        // One multiplication alone would spread neighbouring pages more evenly than chance does.
        const u64 mixed = scramble(block >> place_bits);
        return scramble(mixed ^ mixed >> 32) >> 32 | 1u << 31;
    }

    // Moves the block to the front of its set, and says whether it was absent.
    static bool misses(Set* sets, unsigned cache, u64 block, u32 frame) {
        Set& set = sets[(frame & ((1u << 2 * cache) - 1)) << place_bits | block % (1 << place_bits)];
        const Set tags = Set{} + frame;
        const unsigned matches = true_lanes(set == tags);
        const size_t moved = __builtin_ctzll(matches | 1 << 2 * (ways - 1)) / 2u;  // without a match, the last leaves
        const Set reordered = __builtin_shuffle(set, std::bit_cast<Set>(orders[moved]));
        set = Set{~0u} ? tags : reordered;
        return !matches;
    }

    ZeroArray<Set> sets_[count];
    ZeroArray<u8> missed_caches_;
    ZeroArray<u32> frames_, misses_, still_missing_;
};

}  // namespace mica
