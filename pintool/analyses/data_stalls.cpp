#include "data_stalls.h"

namespace mica {
namespace {

constexpr unsigned far_page_level = 3;  // 2048 pages

// In pages. A TLB of 2048 entries has sets, so some pages leave it early and others late.
u32 tlb_reach(u64 page) { return 1024 + (scramble(page) >> 53); }

}  // namespace

DataStalls::DataStalls(const Context& context, StallRecorder& recorder)
    : block_shift_(context.settings.block_shift),
      page_shift_(context.settings.page_shift),
      recorder_(recorder),
      gaps_(context, page_shift_ - block_shift_),
      page_gaps_(context, 0) {}

const AccessFate* DataStalls::consume(const Events& events) {
    fates_.ensure(events.accesses.size() + 1);
    std::memset(fates_.data(), 0, events.accesses.size() * sizeof(AccessFate));
    streams_.ensure(2 * size_t{events.operand_ids});
    find_strings(events);
    with_best_instructions([&] { filter_blocks(blocks_, events.accesses); });
    with_best_instructions([&] { filter_blocks(set_changes_, events.accesses); });
    with_best_instructions([&] { follow_blocks(events); });
    with_best_instructions([&] { follow_pages(events); });
    with_best_instructions([&] { follow_sets(events.accesses); });
    return fates_.data();
}

void DataStalls::find_strings(const Events& events) {
    strings_.clear();
    if (std::ranges::none_of(events.first_touches, [&](const Access& access) { return is_string(access); })) return;
    const std::span<const Access> accesses = events.accesses;
    for (u32 i = 0; i < accesses.size(); i++)
        if (is_string(accesses[i])) strings_.push_back(i);
    for (const u32 i : strings_) recorder_.add(accesses[i], stall::string_blocks, further_blocks(accesses[i]));
}

// The tag of each miss is the index of its access.
template <class Filter>
void DataStalls::filter_blocks(Filter& filter, std::span<const Access> accesses) const {
    const unsigned shift = block_shift_;
    filter.begin(accesses.size());
    for (size_t first = 0, next = 0; first < accesses.size(); next++) {
        const size_t end = next < strings_.size() ? strings_[next] + 1 : accesses.size();
        filter.filter(
            end - first, [from = &accesses[first], shift](size_t i) { return from[i].address >> shift; },
            [first](size_t i) { return first + i; });
        first = end;
        if (next == strings_.size()) break;
        const Access& string = accesses[end - 1];
        filter.reserve(further_blocks(string) + accesses.size());
        filter.filter(
            further_blocks(string), [second = (string.address >> shift) + 1](size_t i) { return second + i; },
            [end](size_t) { return end - 1; });
    }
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

// A reference to the block that its set saw last changes nothing, and most are such.
void DataStalls::follow_sets(std::span<const Access> accesses) {
    const std::span<const u32> misses = caches_.reference(set_changes_.units());
    const u8* const missed_caches = caches_.missed_caches();
    const u32* const tags = set_changes_.tags();
    AccessFate* const fates = fates_.data();
    StallRecorder::List stalls = recorder_.open_list(misses.size());
    // The fate of a string is only that of its last block, so it is taken to have no conflicts.
    for (const u32 i : strings_) fates[i].is_new = true;
    for (const u32 change : misses) {
        const unsigned missed = missed_caches[change];
        AccessFate& fate = fates[tags[change]];
        fate.missed_caches = missed;
        const unsigned too_small = choose<unsigned>(fate.is_new, missed, least(fate.level, missed));
        stalls.add_if(true, accesses[tags[change]], stall::data_in_sets(missed, too_small));
    }
    for (const u32 i : strings_) fates[i].missed_caches = 0;
    recorder_.add(stalls);
}

}  // namespace mica
