// The reuse distance of loads, in powers of two.
#include "../core/analysis.h"
#include "gaps.h"
#include "hot_loops.h"

namespace mica {
namespace {

constexpr unsigned longest_distance_bits = 24;  // 2^24 blocks of 64 bytes are 1 GiB

class ReuseDistance final : public Analysis {
public:
    explicit ReuseDistance(const Context& context)
        : gaps_(context, context.settings.page_shift - context.settings.block_shift),
          block_shift_(context.settings.block_shift) {}

    void consume(const Events& events) override {
        const size_t count = with_best_instructions([&] { return collect_loaded_blocks(events.accesses); });
        distances_.ensure(count);
        stack_.reference({blocks_.data(), count}, distances_.data());
        gaps_.guess_distances(events, {blocks_.data(), count}, distances_.data());
        with_best_instructions([&] {
            fetch_ahead(
                count, [distances = distances_.data()](size_t i) { return u64{width_of(distances[i])}; },
                [&](size_t, u64 width) { by_width_[width]++; });
        });
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        u64 total = 0;
        for (u64 count : by_width_) total += count;
        counts.put(total, "reuse_references");
        counts.put(by_width_.back(), "reuse_cold");
        u64 nearer = by_width_[0];
        for (unsigned bits = 1; bits <= longest_distance_bits; bits++) {
            nearer += by_width_[bits];
            counts.put(nearer, "reuse_lt_", u64{1} << bits);
        }
        by_width_ = {};
    }

private:
    // Leaves out stores, and references at distance 0, without a branch that would be mispredicted.
    size_t collect_loaded_blocks(std::span<const Access> accesses) {
        const unsigned shift = block_shift_;
        size_t references = 0, count = 0;
        u64 top = top_;
        blocks_.ensure(2 * accesses.size() + 1);
        u64* blocks = blocks_.data();
        // A store's block is written too, and then overwritten.
        auto reference = [&](u64 block, u64 is_load) {
            blocks[count] = block;
            count += is_load & (block != top);
            references += is_load;
            top = choose(is_load, block, top);
        };
        auto address_of = [&](size_t i) { return accesses[i].address; };
        fetch_ahead(accesses.size(), address_of, [&](size_t i, u64 address) {
            const u32 slot = accesses[i].slot;
            const u64 is_load = ~slot & 1, last = (address + accesses[i].size - 1) >> shift;
            u64 first = address >> shift;
            if (first == last && slot) [[likely]]
                return reference(first, is_load);
            if (!is_load || last < first) return;    // only a damaged stream wraps around
            if (slot == 0 && first == top) first++;  // a long access was cut inside this block
            if (first + 1 == last) [[likely]] {
                reference(first, true);
                return reference(last, true);
            }
            blocks_.ensure(count + (last + 1 - first) + 2 * accesses.size());
            for (blocks = blocks_.data(); first <= last; first++) reference(first, true);
        });
        top_ = top;
        by_width_[0] += references - count;
        return count;
    }

    Gaps gaps_;
    const unsigned block_shift_;
    LruStack stack_;
    u64 top_ = ~u64{0};
    ZeroArray<u64> blocks_;
    ZeroArray<u32> distances_;
    std::array<u64, 33> by_width_{};  // of the distance; only LruStack::cold has 32 bits
};

const Registration<ReuseDistance> memstackdist_registration("memstackdist");

}  // namespace
}  // namespace mica
