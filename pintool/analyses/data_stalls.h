// Follows a thread's accesses through caches and TLBs, and counts their misses.
#pragma once

#include "conflicts.h"
#include "reference_cores.h"
#include "stall_recorder.h"

namespace mica {

class DataStalls {
public:
    DataStalls(const Context& context, StallRecorder& recorder);

    // Returns the fate of each access. The recorder must have begun the batch.
    const AccessFate* consume(const Events& events);

private:
    struct Stream {
        u32 last, step;  // the low bits of a static operand's last miss, and of the step to it
    };

    // A string operation references all its blocks; any other access only its first.
    bool is_string(const Access& access) const { return access.size >> block_shift_ >= 2; }
    u64 further_blocks(const Access& string) const { return (string.size >> block_shift_) - 1; }

    void find_strings(const Events& events);
    template <class Filter>
    void filter_blocks(Filter& filter, std::span<const Access> accesses) const;
    void follow_blocks(const Events& events);
    void follow_pages(const Events& events);
    void follow_sets(std::span<const Access> accesses);
    MissPattern pattern_of(u64 block, Stream& stream);

    const unsigned block_shift_, page_shift_;
    StallRecorder& recorder_;
    FilteredStack<9> blocks_;
    FilteredStack<6> pages_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_;
    std::vector<u32> strings_;   // the indexes of such accesses
    ZeroArray<Stream> streams_;  // by slot
    std::array<u32, 64> last_in_page_{};
    ZeroArray<AccessFate> fates_;
    Gaps gaps_, page_gaps_;
};

}  // namespace mica
