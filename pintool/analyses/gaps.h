// In a sampled run, what is new to an LRU stack has often been used in a gap between samples.
#pragma once

#include <cmath>

#include "../core/analysis.h"
#include "lru_stack.h"

namespace mica {

class Gaps {
public:
    // A page has 2^`unit_bits` of the stack's units.
    Gaps(const Context& context, unsigned unit_bits)
        : old_(context.settings.sample ? context.address_space.get<OldPages>() : nullptr), unit_bits_(unit_bits) {}

    bool may_occur() const { return old_ != nullptr; }

    // A cold unit in a page from before this sample gets a distance.
    void guess_distances(const Events& events, std::span<const u64> units, u32* distances) {
        if (!may_occur()) return;
        for (u64 page : events.skipped_pages) {
            bool& is_old = old_->pages[page];
            if (!is_old) old_->count++;
            is_old = true;
        }
        if (events.after_gap) start_sample();
        for (size_t i = 0; i < units.size(); i++) {
            if (distances[i] < seen_ / 2) continue;
            beyond_half_++;
            if (distances[i] < seen_) continue;  // only a unit from before the gap, or a cold one, lies deeper
            beyond_all_++;
            seen_++;
            if (distances[i] != LruStack::cold) {
                const double depth = distances[i];
                depths_ += depth;
                squared_depths_ += depth * depth;
            } else if (old_->pages[units[i] >> unit_bits_]) {
                not_found_++;
                distances[i] = guess_distance(units[i]);
            }
        }
    }

private:
    static constexpr double longest_guess = 1e9;  // fits a distance, and is not mistaken for cold
    static constexpr double memory = 0.8;         // the weight of a sample, relative to the next

    // Earlier samples may be of another phase. One sample is enough for the curve of misses, but not for the pool.
    void start_sample() {
        seen_ = 0;
        beyond_half_ = beyond_all_ = 0;
        depths_ = std::max(depths_ * memory, 1.0);
        squared_depths_ *= memory;
        not_found_ *= memory;
    }

    u32 guess_distance(u64 unit) const {
        const double draw = (scramble(unit) >> 40) / double(1 << 24);  // from 0 up to 1, and the same in every run
        return std::min({along_miss_curve(draw), within_pool(draw), longest_guess});
    }

    // Up to what the sample has seen, it is known how misses fall as a cache doubles. They are taken to go on so.
    double along_miss_curve(double draw) const {
        const double exponent = std::log2((beyond_half_ + 1) / beyond_all_);  // the 1 keeps it above 0
        return seen_ * std::pow(1 - draw, -1 / exponent);
    }

    // This is capture and recapture. Samples draw units from a pool, of which the stack holds the part that earlier
    // samples drew. Those are found at all depths from 0 to the size of that part. The others would lie beyond it, as
    // densely; so their number gives the size of the pool. Weighting by depth keeps a few hot units from mattering.
    double within_pool(double draw) const {
        const double footprint = std::max(old_->count << unit_bits_, seen_);
        const double known_part = std::min(std::max<double>(1.5 * squared_depths_ / depths_, seen_), footprint);
        const double found_per_depth = 2 * depths_ / (known_part * known_part);
        const double pool = std::min(known_part + not_found_ / found_per_depth, footprint);
        return known_part + draw * (pool - known_part);
    }

    struct OldPages {
        SparseTable<bool> pages;
        u64 count = 0;
    };

    std::shared_ptr<OldPages> old_;
    const unsigned unit_bits_;
    u64 seen_ = 0;                             // distinct units since the last gap
    double beyond_half_ = 0, beyond_all_ = 0;  // references at a distance of at least half of `seen_`, and all of it
    // The rest cover earlier samples too.
    double depths_ = 1, squared_depths_ = 0;  // sums over units that were found from before a gap; 1 for dividing by
    double not_found_ = 0;                    // cold units in old pages
};

}  // namespace mica
