// The events that the analysis `stalls` counts, and their names. Both an interval and an instruction have such counts.
#pragma once

#include <numeric>

#include "../core/analysis.h"
#include "conflicts.h"

namespace mica {

// Each event has a number.
namespace stall {

// The first few belong to a whole block, or to its branch.
inline constexpr u8 sampled = 0;       // instructions that the reference cores ran
inline constexpr u8 mispredicted = 1;  // conditional, then indirect
inline constexpr u8 first_code_miss = 3;
constexpr u8 code_miss(unsigned level) { return first_code_miss + level - 1; }  // level 0 is no miss
inline constexpr u8 events_of_blocks = code_miss(CodeLevels::count);

inline constexpr u8 jumps = events_of_blocks;
inline constexpr u8 walks = jumps + 1;
inline constexpr u8 string_blocks = walks + 1;  // that string operations reference, beyond the first of each access
inline constexpr u8 forwards = string_blocks + 1;
inline constexpr u8 failed_forwards = forwards + 1;
inline constexpr u8 splits = failed_forwards + 1;
inline constexpr u8 crowded_cycles = splits + 1;

// Each of these is the first of several: one for each level or cache.
inline constexpr u8 page_miss = crowded_cycles + 1;
inline constexpr u8 conflict = page_miss + PageLevels::count;
// A regular miss that is no neighbour of the last in its page.
inline constexpr u8 strided_miss = conflict + SetAssociativeCaches::count;
constexpr u8 data_miss(bool regular, bool store) {
    return strided_miss + DataLevels::count * (1 + 2 * regular + store);
}
// By the number of caches with sets that it misses, from 1 up. They serve only to report miss rates.
constexpr u8 data_in_sets(unsigned caches) { return data_miss(true, true) + DataLevels::count + caches - 1; }
constexpr u8 code_in_sets(unsigned caches) { return data_in_sets(SetAssociativeCaches::count + caches); }
inline constexpr u8 events = code_in_sets(SetAssociativeCaches::count + 1);

// The others are too frequent to be counted by instruction, for what they would tell.
constexpr bool has_site(u8 event) { return event != jumps && event < code_in_sets(1); }

}  // namespace stall

class StallCounts {
public:
    u64& operator[](u8 event) { return values_[event]; }

    void put(Counts& counts) const {
        using namespace stall;
        counts.put(values_[jumps], "jumps");
        counts.put(values_[mispredicted], "mispredicted_conditional");
        counts.put(values_[mispredicted + 1], "mispredicted_indirect");
        put_levels<DataLevels>(counts, data_miss(false, false), "scattered_load");
        put_levels<DataLevels>(counts, data_miss(false, true), "scattered_store");
        put_levels<DataLevels>(counts, data_miss(true, false), "regular_load");
        put_levels<DataLevels>(counts, data_miss(true, true), "regular_store");
        put_levels<PageLevels>(counts, page_miss, "page");
        put_levels<CodeLevels>(counts, code_miss(0), "code");
        for (unsigned cache = 0; cache < SetAssociativeCaches::count; cache++)
            counts.put(values_[conflict + cache], "conflicts_in_", DataLevels::threshold(cache + 1));
        for (unsigned level = 1; level < DataLevels::cold; level += 2)
            counts.put(sum(strided_miss + level, strided_miss + DataLevels::cold), "missed_strided_ge_",
                       DataLevels::threshold(level));
        counts.put(values_[walks], "page_walks");
        counts.put(values_[string_blocks], "string_blocks");
        counts.put(values_[sampled], "sampled_instructions");
        counts.put(values_[forwards], "sampled_forwards");
        counts.put(values_[failed_forwards], "sampled_failed_forwards");
        counts.put(values_[splits], "sampled_splits");
        counts.put(values_[crowded_cycles], "sampled_crowded_cycles");
        for (unsigned cache = 1; cache <= SetAssociativeCaches::count; cache++)
            counts.put(sum(data_in_sets(cache), code_in_sets(1)), "data_misses_in_", DataLevels::threshold(cache));
        for (unsigned cache = 1; cache <= reported_code_caches; cache++)
            counts.put(sum(code_in_sets(cache), events), "code_misses_in_", DataLevels::threshold(cache));
    }

private:
    static constexpr unsigned reported_code_caches = 4;  // up to 2 MiB

    u64 sum(unsigned first, unsigned end) const { return std::reduce(values_ + first, values_ + end); }

    template <class Levels>
    void put_levels(Counts& counts, u8 level_0, const char* name) const {
        for (unsigned level = 1; level < Levels::cold; level++)
            counts.put(sum(level_0 + level, level_0 + Levels::cold), "missed_", name, "_ge_", Levels::threshold(level));
        counts.put(values_[level_0 + Levels::cold], "missed_", name, "_cold");
    }

    u64 values_[stall::events] = {};
};

}  // namespace mica
