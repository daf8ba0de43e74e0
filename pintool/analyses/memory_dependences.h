// Finds, for each load, the recent instructions that stored what it reads.
//
// A store that has left the largest window delays nothing, so only the last few hundred matter.
// They live in a small direct-mapped table; the rare one that is pushed out early goes on a list.
#pragma once

#include <cstring>
#include <vector>

#include "../core/analysis.h"
#include "hot_loops.h"

namespace mica {

class MemoryDependences {
public:
    // A dependence of an instruction on the one `distance` before it.
    struct Extra {
        u32 instruction, distance;
    };

    // Memory is followed in units of 2^`unit_shift` bytes. A store matters for `horizon` instructions.
    MemoryDependences(unsigned unit_shift, unsigned horizon) : unit_shift_(unit_shift), horizon_(horizon) {}

    void resolve(std::span<const Access> accesses, u32 instructions) {
        producers_.assign(1 + instructions, 0);
        extras_.clear();
        while (true) {
            accesses = accesses.subspan(with_best_instructions([=, this] { return resolve_simple(accesses); }));
            if (accesses.empty()) break;
            resolve_any(accesses.front());
            accesses = accesses.subspan(1);
        }
        extras_.push_back({~u32{0}, 0});
        origin_ += instructions;
        if (origin_ >= latest_origin) restart_times();
    }

    // By instruction: where a store that it reads lies, counted from the horizon before it; or else 0. Like a Step's
    // ids, these are scaled so that the host's addressing can make offsets of them.
    static constexpr unsigned producer_scale = 2;
    const u16* producers() const { return producers_.data() + 1; }
    // Further dependences, in order of instruction, with a sentinel at the end.
    const Extra* extras() const { return extras_.data(); }

private:
    // An entry is (unit << time_bits | time), so one subtraction tells both a match and its age. An instruction's time
    // is its number in the batch plus the origin; time 0 is long ago.
    static constexpr unsigned time_bits = 19;  // that leaves room for the words of 48-bit addresses
    static constexpr u64 time_mask = (1 << time_bits) - 1;
    static constexpr u32 latest_origin = time_mask - 0xffff;
    static constexpr unsigned table_bits = 13;
    static constexpr unsigned widest_in_table = 16;  // units; a wider store goes on the list
    static constexpr u64 largest_unit = ~u64{0} >> time_bits;
    static constexpr size_t table_size = 1 << table_bits;
    struct Range {
        u64 first, last;
        u32 time;
    };

    // Neighbours stay neighbours, but arrays that are a power of two apart do not collide.
    static size_t index_of(u64 unit) { return (unit + (unit >> table_bits) * 601) % table_size; }

    // Takes accesses that need no list, and says how many there were. Loads and stores share one path, because a branch
    // between them would often be mispredicted: what one of them must not write goes to index -1.
    size_t resolve_simple(std::span<const Access> accesses) {
        if (accesses.empty() || origin_ + accesses[0].instruction < outside_table_until_) return 0;
        u16* const producers = producers_.data() + 1;
        u64* const table = this->table();
        const unsigned shift = unit_shift_;
        const u64 horizon = horizon_, origin = origin_;
        std::ptrdiff_t previous = accesses[0].instruction;
        for (const Access& access : accesses) {
            const std::ptrdiff_t instruction = access.instruction, if_load = std::ptrdiff_t{access.store()} - 1;
            const u64 unit = access.address >> shift, last = access.last_byte() >> shift & largest_unit;
            const u64 key = (unit << time_bits) + origin + instruction;
            if (last != unit) {
                if (!resolve_wide(unit, last - unit, key, access.store())) return &access - accesses.data();
                continue;
            }
            const std::ptrdiff_t index = index_of(unit), loading = instruction | ~if_load;
            const u64 difference = key - table[index];
            const u64 age = least(difference, horizon);  // of the last store to this unit
            const bool has_other_store = (difference & time_mask) < age;
            const bool has_dependence = loading == previous && producers[instruction];
            if (has_other_store || has_dependence) [[unlikely]]
                return &access - accesses.data();
            producers[loading] = producer_scale * (horizon - age);
            table[index | if_load] = key;
            previous = instruction;
        }
        return accesses.size();
    }

    // Vectors mostly meet no recent store at all. Says whether that is so, and then records a store.
    // The access covers `more` units after `unit`.
    bool resolve_wide(u64 unit, u64 more, u64 key, bool store) {
        const size_t index = index_of(unit);
        if (more >= widest_in_table || std::max<u64>(index, unit % table_size) + more >= table_size) return false;
        u64* const entries = table() + index;
        const u64 horizon = horizon_;
        // Two rows of four entries cover the usual vectors.
        const bool is_clear = more >= 3 && more < 8 && are_old(entries, entries + more - 3, key);
        for (u64 i = 0; i <= more && !is_clear; i++) {
            const u64 difference = key + (i << time_bits) - entries[i];
            if ((difference & time_mask) < horizon && !(store && difference < horizon)) return false;
        }
        if (store)
            for (u64 i = 0; i <= more; i++) entries[i] = key + (i << time_bits);
        return true;
    }

    // Says whether the four entries from each of two places are all beyond the horizon of `key`.
    bool are_old(const u64* first, const u64* second, u64 key) const {
        using Halves = int __attribute__((vector_size(4 * sizeof(u64))));
        Halves rows[2];
        std::memcpy(&rows[0], first, sizeof(Halves));
        std::memcpy(&rows[1], second, sizeof(Halves));
        const Halves times = __builtin_shuffle(rows[0], rows[1], Halves{0, 2, 8, 10, 4, 6, 12, 14}) & int{time_mask};
        return !true_lanes(times > int(key & time_mask) - int(horizon_));
    }

    void resolve_any(const Access& access) {
        const u64 first = access.address >> unit_shift_, last = access.last_byte() >> unit_shift_;
        if (access.store()) record_store(first, last, origin_ + access.instruction);
        else record_load(first, last, access.instruction);
    }

    [[gnu::noinline]] void spill(Range range, u32 now) {
        std::erase_if(spilled_, [&](const Range& old) { return now - old.time >= horizon_; });
        if (!spilled_.empty() && spilled_.back().time == range.time && spilled_.back().last + 1 == range.first)
            spilled_.back().last = range.last;
        else
            spilled_.push_back(range);
        spilled_until_ = std::max(spilled_until_, range.time + horizon_);
    }

    void record_store(u64 first, u64 last, u32 now) {
        if (last - first >= widest_in_table || last > largest_unit) {
            outside_table_until_ = now + horizon_;
            return spill({first, last, now}, now);
        }
        for (u64 unit = first; unit <= last; unit++) {
            const u64 old = std::exchange(table()[index_of(unit)], unit << time_bits | now);
            const u32 time = old & time_mask;
            if (old >> time_bits != unit && now - time < horizon_) [[unlikely]]
                spill({old >> time_bits, old >> time_bits, time}, now);
        }
    }

    void record_load(u64 first, u64 last, u32 instruction) {
        const u32 now = origin_ + instruction;
        u32 previous = 0;
        for (u64 unit = first; unit <= last; unit++) {
            const u64 entry = table()[index_of(unit)];
            u32 time = entry >> time_bits == unit ? entry & time_mask : 0;
            if (now < spilled_until_)
                for (const Range& range : spilled_)
                    if (range.first <= unit && unit <= range.last) time = std::max(time, range.time);
            if (now - time >= horizon_ || std::exchange(previous, time) == time) continue;
            const u16 found = producer_scale * (horizon_ - (now - time));
            u16& producer = producers_[1 + instruction];
            if (!producer) producer = found;
            else if (producer != found) extras_.push_back({instruction, now - time});
        }
    }

    // Moves the origin back, before times outgrow their bits.
    [[gnu::noinline]] void restart_times() {
        const u32 elapsed = std::exchange(origin_, horizon_) - horizon_;
        for (u64& entry : entries_) entry -= std::min<u32>(entry & time_mask, elapsed);
        for (Range& range : spilled_) range.time -= std::min(range.time, elapsed);
        for (u32* time : {&spilled_until_, &outside_table_until_}) *time -= std::min(*time, elapsed);
    }

    u64* table() { return entries_.data() + 1; }

    const u32 unit_shift_, horizon_;
    u32 origin_ = horizon_;  // the time of the batch's first instruction
    u32 spilled_until_ = 0;  // the time from which nothing on the list matters
    // Likewise for the stores that were never in the table. One that was pushed out shows by the store in its place.
    u32 outside_table_until_ = 0;
    std::vector<Range> spilled_;
    std::vector<u16> producers_;
    std::vector<Extra> extras_;
    std::array<u64, 1 + table_size> entries_{};
};

}  // namespace mica
