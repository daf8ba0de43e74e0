#include "data_stalls.h"

namespace mica {
namespace {

constexpr unsigned far_page_level = 3;  // 2048 pages

// In pages. A TLB of 2048 entries has sets, so some pages leave it early and others late.
u32 tlb_reach(u64 page) { return 1024 + (scramble(page) >> 53); }

}  // namespace

// A reference to the block that its set saw last changes nothing, and most are such.
std::vector<SetMiss> DataCaches::follow(const BlockReferences& references) {
    with_best_instructions([&] { references.pass_to(set_changes_); });
    const std::span<const u32> changes =
        with_best_instructions([&] { return caches_.reference(set_changes_.units()); });
    std::vector<SetMiss> misses(changes.size());
    for (size_t i = 0; i < changes.size(); i++)
        misses[i] = {set_changes_.tags()[changes[i]], caches_.missed_caches()[changes[i]]};
    return misses;
}

DataStalls::DataStalls(const Context& context, StallRecorder& recorder)
    : block_shift_(context.settings.block_shift),
      page_shift_(context.settings.page_shift),
      recorder_(recorder),
      gaps_(context, page_shift_ - block_shift_),
      page_gaps_(context, 0) {}

const AccessFate* DataStalls::consume(const Events& events, const BlockReferences& references,
                                      std::span<const SetMiss> set_misses) {
    const std::span<const Access> accesses = events.accesses;
    fates_.ensure(accesses.size() + 1);
    std::memset(fates_.data(), 0, accesses.size() * sizeof(AccessFate));
    streams_.ensure(2 * size_t{events.operand_ids});
    for (const u32 i : references.strings())
        recorder_.add(accesses[i], stall::string_blocks, references.further_blocks(accesses[i]));
    with_best_instructions([&] { references.pass_to(blocks_); });
    with_best_instructions([&] { follow_blocks(events); });
    with_best_instructions([&] { follow_pages(events); });
    find_conflicts(accesses, references.strings(), set_misses);
    return fates_.data();
}

inline MissPattern DataStalls::pattern_of(u64 block, Stream& stream) {
    const u32 step = u32(block) - std::exchange(stream.last, block);
    const u32 in_page = u32(block) - std::exchange(last_in_page_[block / 64 % last_in_page_.size()], block);
    const bool repeats_step = step == std::exchange(stream.step, step);
    const bool is_neighbour = in_page + 2 <= 4;  // from -2 to 2
    return MissPattern(is_neighbour * u8(MissPattern::neighbour) + repeats_step * u8(MissPattern::strided));
}

void DataStalls::follow_blocks(const Events& events) {
    const Misses misses = blocks_.measure(gaps_, events);
    const Access* const accesses = events.accesses.data();
    AccessFate* const fates = fates_.data();
    Stream* const streams = streams_.data();
    StallRecorder::List stalls = recorder_.open_list(misses.count);
    for (size_t miss = 0; miss < misses.count; miss++) {
        const unsigned level = DataLevels::of(misses.distances[miss]);
        const Access& access = accesses[misses.tags[miss]];
        const MissPattern pattern = pattern_of(misses.units[miss], streams[access.slot]);
        AccessFate& fate = fates[misses.tags[miss]];
        fate.level = level;
        fate.pattern = pattern;
        fate.is_new = misses.measured_distances[miss] == LruStack::cold;
        stalls.add_if(level != 0, access, stall::data_miss(level, pattern, access.store()));
    }
    recorder_.add(stalls);
}

void DataStalls::follow_pages(const Events& events) {
    pages_.begin(blocks_.units().size());
    pages_.filter(
        blocks_.units().size(),
        [blocks = blocks_.units(), shift = page_shift_ - block_shift_](size_t miss) { return blocks[miss] >> shift; },
        [tags = blocks_.tags()](size_t miss) { return tags[miss]; });
    const Misses misses = pages_.measure(page_gaps_, events);
    StallRecorder::List stalls = recorder_.open_list(misses.count);
    for (size_t miss = 0; miss < misses.count; miss++) {
        const unsigned level = PageLevels::of(misses.distances[miss]);
        const bool is_known = level != PageLevels::cold;
        const bool walks = is_known & (misses.distances[miss] >= tlb_reach(misses.units[miss]));
        stalls.add_if(level != 0, events.accesses[misses.tags[miss]], stall::page_miss(level, walks));
        AccessFate& fate = fates_[misses.tags[miss]];
        fate.far_page = is_known & (level >= far_page_level);
        fate.walks = walks;
        fate.page_level = choose<unsigned>(is_known & (level != 0), level, fate.page_level);
    }
    recorder_.add(stalls);
}

void DataStalls::find_conflicts(std::span<const Access> accesses, std::span<const u32> strings,
                                std::span<const SetMiss> misses) {
    AccessFate* const fates = fates_.data();
    StallRecorder::List stalls = recorder_.open_list(misses.size());
    // The fate of a string is only that of its last block. So, like a new block, it is taken to have no conflicts.
    for (const u32 i : strings) fates[i].is_new = true;
    for (const SetMiss miss : misses) {
        AccessFate& fate = fates[miss.access];
        fate.missed_caches = miss.caches;
        const unsigned too_small = choose<unsigned>(fate.is_new, miss.caches, least(fate.level, miss.caches));
        stalls.add_if(true, accesses[miss.access], stall::data_in_sets(miss.caches, too_small));
    }
    for (const u32 i : strings) fates[i].missed_caches = 0;
    recorder_.add(stalls);
}

}  // namespace mica
