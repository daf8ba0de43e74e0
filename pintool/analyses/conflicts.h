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

    // Returns the number of caches that miss. Only the pages of the sets that are used take memory.
    unsigned reference(u64 block) {
        const u64 page = block >> place_bits;
        // One multiplication alone would spread neighbouring pages more evenly than chance does.
        const u64 mixed = scramble(page), frame = scramble(mixed ^ mixed >> 32) >> 32;
        const u32 tag = frame | 1u << 31;  // 0 marks an empty way
        unsigned cache = 0;
        for (; cache < count; cache++) {
            const u64 set = (frame % (1 << 2 * cache)) << place_bits | block % (1 << place_bits);
            if (move_to_front(sets_[cache][set], tag)) break;
        }
        return cache;
    }

private:
    using Set = u32 __attribute__((vector_size(32)));  // tags, the most recent first

    // Says whether the tag was there.
    static bool move_to_front(Set& set, u32 tag) {
        constexpr Set way{0, 1, 2, 3, 4, 5, 6, 7};
        const Set old = set;
        const auto matches = std::bit_cast<std::array<u64, 4>>((old == tag) & (8 - way));
        const u64 pair = matches[0] | matches[1] | matches[2] | matches[3];
        const u32 from_end = u32(pair) | u32(pair >> 32);  // 0 without a match, and then every way moves
        const Set shifted{tag, old[0], old[1], old[2], old[3], old[4], old[5], old[6]};
        set = way <= 8 - from_end ? shifted : old;
        return from_end != 0;
    }

    ZeroArray<Set> sets_[count];
};

}  // namespace mica
