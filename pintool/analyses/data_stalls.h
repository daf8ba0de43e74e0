// Follows a thread's accesses through caches and TLBs, and counts their misses.
#pragma once

#include "block_references.h"
#include "conflicts.h"
#include "reference_cores.h"
#include "stall_recorder.h"

namespace mica {

// A reference that has missed the first of the caches with sets, and perhaps more of them.
struct SetMiss {
    u32 access;  // its index
    u32 caches;
};

// Those caches need nothing of the rest, so they can run ahead of it.
class DataCaches {
public:
    std::vector<SetMiss> follow(const BlockReferences& references);

private:
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_;
};

class DataStalls {
public:
    DataStalls(const Context& context, StallRecorder& recorder);

    // Returns the fate of each access. The recorder must have begun the batch.
    const AccessFate* consume(const Events& events, const BlockReferences& references,
                              std::span<const SetMiss> set_misses);

private:
    struct Stream {
        u32 last, step;  // the low bits of a static operand's last miss, and of the step to it
    };

    void follow_blocks(const Events& events);
    void follow_pages(const Events& events);
    void find_conflicts(std::span<const Access> accesses, std::span<const u32> strings,
                        std::span<const SetMiss> misses);
    MissPattern pattern_of(u64 block, Stream& stream);

    const unsigned block_shift_, page_shift_;
    StallRecorder& recorder_;
    FilteredStack<9> blocks_;
    FilteredStack<6> pages_;
    ZeroArray<Stream> streams_;  // by slot
    std::array<u32, 64> last_in_page_{};
    ZeroArray<AccessFate> fates_;
    Gaps gaps_, page_gaps_;
};

}  // namespace mica
