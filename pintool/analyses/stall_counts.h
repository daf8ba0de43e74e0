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
inline constexpr u8 string_blocks = jumps + 1;  // that string operations reference, beyond the first of each access
inline constexpr u8 forwards = string_blocks + 1;
inline constexpr u8 failed_forwards = forwards + 1;
inline constexpr u8 splits = failed_forwards + 1;
inline constexpr u8 crowded_cycles = splits + 1;

// One event says all about a miss, so that it is counted only once.
constexpr u8 page_miss(unsigned level, bool walks) { return crowded_cycles + 1 + 2 * level + walks; }
constexpr u8 data_miss(unsigned level, MissPattern pattern, bool store) {
    return page_miss(PageLevels::count, false) + 2 * (miss_patterns * level + unsigned(pattern)) + store;
}
// Of the caches with sets, it misses the first `caches`. The first `too_small` of those could not hold its reuse
// distance; in the others it is a conflict.
constexpr u8 data_in_sets(unsigned caches, unsigned too_small) {
    return data_miss(DataLevels::count, {}, false) + (SetAssociativeCaches::count + 1) * caches + too_small;
}
constexpr u8 code_in_sets(unsigned caches) { return data_in_sets(SetAssociativeCaches::count + 1, 0) + caches - 1; }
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
        for (const bool regular : {false, true})
            for (const bool store : {false, true}) {
                const std::string name = std::string(regular ? "regular" : "scattered") + (store ? "_store" : "_load");
                put_levels<DataLevels>(counts, name.c_str(),
                                       [&](unsigned level) { return data_misses(level, regular, store); });
            }
        put_levels<PageLevels>(
            counts, "page", [&](unsigned level) { return sum(page_miss(level, false), page_miss(level + 1, false)); });
        put_levels<CodeLevels>(counts, "code", [&](unsigned level) { return values_[code_miss(level)]; });
        for (unsigned cache = 0; cache < SetAssociativeCaches::count; cache++)
            counts.put(conflicts_in(cache), "conflicts_in_", DataLevels::threshold(cache + 1));
        for (unsigned level = 1; level < DataLevels::cold; level += 2)
            counts.put(strided_misses_from(level), "missed_strided_ge_", DataLevels::threshold(level));
        counts.put(walks(), "page_walks");
        counts.put(values_[string_blocks], "string_blocks");
        counts.put(values_[sampled], "sampled_instructions");
        counts.put(values_[forwards], "sampled_forwards");
        counts.put(values_[failed_forwards], "sampled_failed_forwards");
        counts.put(values_[splits], "sampled_splits");
        counts.put(values_[crowded_cycles], "sampled_crowded_cycles");
        for (unsigned cache = 1; cache <= SetAssociativeCaches::count; cache++)
            counts.put(sum(data_in_sets(cache, 0), code_in_sets(1)), "data_misses_in_", DataLevels::threshold(cache));
        for (unsigned cache = 1; cache <= reported_code_caches; cache++)
            counts.put(sum(code_in_sets(cache), events), "code_misses_in_", DataLevels::threshold(cache));
    }

private:
    static constexpr unsigned reported_code_caches = 4;  // up to 2 MiB

    u64 sum(unsigned first, unsigned end) const { return std::reduce(values_ + first, values_ + end); }

    u64 data_misses(unsigned level, bool regular, bool store) const {
        auto of = [&](MissPattern pattern) { return values_[stall::data_miss(level, pattern, store)]; };
        if (!regular) return of(MissPattern::scattered);
        return of(MissPattern::neighbour) + of(MissPattern::strided) + of(MissPattern::stream);
    }

    u64 strided_misses_from(unsigned first_level) const {
        u64 total = 0;
        for (unsigned level = first_level; level < DataLevels::cold; level++)
            for (const bool store : {false, true})
                total += values_[stall::data_miss(level, MissPattern::strided, store)];
        return total;
    }

    // Caches count from 0 here.
    u64 conflicts_in(unsigned cache) const {
        u64 total = 0;
        for (unsigned missed = cache + 1; missed <= SetAssociativeCaches::count; missed++)
            total += sum(stall::data_in_sets(missed, 0), stall::data_in_sets(missed, cache + 1));
        return total;
    }

    u64 walks() const {
        u64 total = 0;
        for (unsigned level = 1; level < PageLevels::count; level++) total += values_[stall::page_miss(level, true)];
        return total;
    }

    // `misses_at(level)` gives those of just that level.
    template <class Levels, class MissesAt>
    static void put_levels(Counts& counts, const char* name, MissesAt misses_at) {
        for (unsigned level = 1; level < Levels::cold; level++) {
            u64 total = 0;
            for (unsigned further = level; further < Levels::cold; further++) total += misses_at(further);
            counts.put(total, "missed_", name, "_ge_", Levels::threshold(level));
        }
        counts.put(misses_at(Levels::cold), "missed_", name, "_cold");
    }

    u64 values_[stall::events] = {};
};

}  // namespace mica
