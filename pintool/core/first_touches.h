// Picks the few accesses that may be a thread's first load, or first store, of a block of memory.
//
// Only those can fault or add to a footprint, so one pass over all accesses serves both the page table and the
// analysis.
#pragma once

#include "code.h"

namespace mica {

class FirstTouches {
public:
    // Copies such accesses to `first_touches`, and returns the end of those. A block has 2^`shift` bytes.
    Access* filter(std::span<const Access> accesses, unsigned shift, Access* first_touches);
    // Makes every block new again.
    void forget();

private:
    // Those of 64 neighbouring blocks that have been touched in one direction.
    struct Group {
        u64 key, touched;
    };
    static constexpr unsigned index_bits = 12;

    ZeroArray<Group> groups_{1 << index_bits};  // direct-mapped
    std::vector<u16> in_use_;                   // their indexes
};

}  // namespace mica
