// Helpers for the loops that run once per event.
//
// A branch that follows the program's data is often mispredicted, which costs more than the work on several events.
// So these loops compute flags and lists instead, and a second loop takes the few events that need more.
//
// Many cloud machines forbid a load to pass an earlier store whose address is not known yet (the
// defence against speculative store bypass). A loop that loads an index and then stores through it
// takes a whole load latency per round there. So the analyses work in passes that store to
// consecutive addresses, and where they cannot, fetch several indexes before the first store.
#pragma once

#include <cstring>

#include "../core/containers.h"
#include "../host/vector_code.h"

namespace mica {

// Calls `body(i, fetch(i))` for each i below `count`. `fetch` must not depend on what `body` does.
template <class Fetch, class Body>
inline void fetch_ahead(size_t count, Fetch fetch, Body body) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        auto a = fetch(i), b = fetch(i + 1), c = fetch(i + 2), d = fetch(i + 3);
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
        body(i, a);
        body(i + 1, b);
        body(i + 2, c);
        body(i + 3, d);
    }
    for (; i < count; i++) body(i, fetch(i));
}

// std::bit_width, without its branch for 0.
inline unsigned width_of(u32 value) { return 63 - __builtin_clzll(2 * u64{value} + 1); }

// For each byte: the numbers of its set bits, from the lowest.
inline constexpr auto set_bits_of = [] {
    std::array<std::array<u32, 8>, 256> table{};
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bit = 0, found = 0; bit < 8; bit++)
            if (byte >> bit & 1) table[byte][found++] = bit;
    return table;
}();

// Both arrays of `list_flagged` need room for so many more entries than there are flags.
inline constexpr size_t flag_padding = 8;

// Lists the indexes of the flags that are 1, and returns their number. The others must be 0.
inline size_t list_flagged(u8* flags, size_t count, u32* list) {
    using Indexes = u32 __attribute__((vector_size(32)));
    constexpr u64 gathers_low_bits = 0x0102040810204080;  // of eight bytes, in the top one
    std::memset(flags + count, 0, flag_padding);
    size_t listed = 0;
    Indexes first{};
    for (size_t i = 0; i < count; i += 8, first += 8) {
        u64 eight;
        std::memcpy(&eight, flags + i, sizeof eight);
        const u64 byte = eight * gathers_low_bits >> 56;
        const Indexes indexes = first + std::bit_cast<Indexes>(set_bits_of[byte]);
        std::memcpy(list + listed, &indexes, sizeof indexes);
        listed += std::popcount(byte);
    }
    return listed;
}

}  // namespace mica
