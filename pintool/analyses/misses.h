// The reuse distance of references that a small cache would not hold.
//
// Only what misses a direct-mapped filter goes on to an exact LRU stack. That is the stream that the
// outer caches of a real machine see, and it is short enough to follow loads, stores, pages and code.
#pragma once

#include "gaps.h"

namespace mica {

// A direct-mapped table of the units used last, and the references of one batch that missed it. Unless it is
// `hashed`, a unit's entry is given by its low bits alone.
template <unsigned filter_bits, bool hashed = true>
class MissFilter {
public:
    MissFilter() { filter_.fill(~u64{0}); }

    // Starts a batch of at most this many references, which `reserve` can raise.
    void begin(size_t references) {
        count_ = 0;
        reserve(references);
    }
    void reserve(size_t more) {
        units_.ensure(count_ + more + 1);
        tags_.ensure(count_ + more + 1);
    }

    // For `count` references: `unit_of(i)` is what is referenced, and `tag_of(i)` is kept with a miss.
    template <class UnitOf, class TagOf>
    void filter(size_t count, UnitOf unit_of, TagOf tag_of) {
        size_t misses = count_;
        for (size_t done = 0; done < count; done += piece) {
            const size_t size = std::min(piece, count - done);
            u8 missed[piece + flag_padding];
            u32 listed[piece + flag_padding];
            fetch_ahead(
                size, [&](size_t i) { return unit_of(done + i); },
                [&](size_t i, u64 unit) { missed[i] = std::exchange(filter_[index_of(unit)], unit) != unit; });
            for (const u32 i : std::span(listed, list_flagged(missed, size, listed))) {
                units_[misses] = unit_of(done + i);
                tags_[misses++] = tag_of(done + i);
            }
        }
        count_ = misses;
    }

    // By miss.
    std::span<const u64> units() const { return {units_.data(), count_}; }
    const u32* tags() const { return tags_.data(); }

private:
    static constexpr size_t piece = 1024;  // references that are filtered in one pass
    static size_t index_of(u64 unit) { return (hashed ? unit ^ unit >> filter_bits : unit) % (1 << filter_bits); }

    std::array<u64, 1 << filter_bits> filter_;
    ZeroArray<u64> units_;
    ZeroArray<u32> tags_;
    size_t count_ = 0;
};

// Those of one batch.
struct Misses {
    size_t count;
    const u64* units;
    const u32* tags;
    const u32* measured_distances;
    const u32* distances;  // the same, unless some have been guessed across gaps
};

template <unsigned filter_bits>
class FilteredStack : public MissFilter<filter_bits> {
public:
    Misses measure() {
        const std::span<const u64> units = this->units();
        measured_.ensure(units.size() + 1);
        stack_.reference(units, measured_.data());
        return {units.size(), units.data(), this->tags(), measured_.data(), measured_.data()};
    }

    Misses measure(Gaps& gaps, const Events& events) {
        Misses misses = measure();
        if (!gaps.may_occur()) return misses;
        guessed_.assign(misses.distances, misses.distances + misses.count);
        gaps.guess_distances(events, this->units(), guessed_.data());
        misses.distances = guessed_.data();
        return misses;
    }

private:
    ZeroArray<u32> measured_;
    std::vector<u32> guessed_;
    LruStack stack_;
};

// Distances in steps of four: below 2^least_bits, then below four times that, and so on. Cold is last.
template <unsigned least_bits, unsigned steps>
struct Levels {
    static constexpr unsigned cold = steps + 1;
    static constexpr unsigned count = steps + 2;

    static constexpr u64 threshold(unsigned level) { return u64{1} << (least_bits + 2 * (level - 1)); }
    static unsigned of(u32 distance) { return by_width[width_of(distance)]; }

private:
    static constexpr auto by_width = [] {
        std::array<u8, 33> levels{};
        for (unsigned width = least_bits; width < 32; width++)
            levels[width] = std::min((width - least_bits + 1) / 2, steps);
        levels[32] = cold;  // no other distance has so many bits
        return levels;
    }();
};

using DataLevels = Levels<9, 8>;  // blocks: 32 KiB, 128 KiB, ... 512 MiB
using PageLevels = Levels<7, 4>;  // 128, 512, 2048 and 8192 pages
using CodeLevels = Levels<7, 4>;  // blocks: 8 KiB, 32 KiB, ... 512 KiB

// How a miss relates to earlier ones, and so what a prefetcher can do about it.
enum class MissPattern : u8 {
    scattered = 0,
    neighbour = 1,  // of the last miss in its page
    strided = 2,    // it repeats the last step of its operand
    stream = 3,     // both
};
inline constexpr unsigned miss_patterns = 4;

}  // namespace mica
