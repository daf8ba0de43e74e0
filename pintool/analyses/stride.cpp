// Distances between consecutive accesses: of one static operand (local), and of any (global).
#include <numeric>

#include "../core/analysis.h"
#include "hot_loops.h"

namespace mica {
namespace {

constexpr u64 thresholds[] = {0, 8, 64, 512, 4096, 32768, 262144};
constexpr unsigned buckets = std::size(thresholds) + 1;

// A byte for each bucket of loads, then of stores, so that one vector addition counts an access.
using Tally = u8 __attribute__((vector_size(2 * buckets)));
constexpr size_t tally_capacity = 252;  // accesses: a byte can count them, and fetch_ahead takes four at a time

// By the leading zeros of twice the distance less one, and by direction.
alignas(Tally) constexpr auto tally_of = [] {
    std::array<std::array<std::array<u8, 2 * buckets>, 2>, 64> table{};
    for (unsigned zeros = 0; zeros < 64; zeros++) {
        const u64 longest = zeros ? u64{1} << (63 - zeros) : 0;  // only a distance of 0 leaves no zeros
        const size_t bucket = std::ranges::lower_bound(thresholds, longest) - thresholds;
        for (unsigned store : {0, 1}) table[zeros][store][store * buckets + bucket] = 1;
    }
    return table;
}();

inline Tally tally(u64 a, u64 b, u64 store) {
    constexpr u64 far = 1 << 30;  // beyond every threshold, and not mistaken for 0
    const u64 distance = least(distance_between(a, b), far);
    return *reinterpret_cast<const Tally*>(&tally_of[__builtin_clzll(2 * distance - 1)][store]);
}

class Strides final : public Analysis {
public:
    explicit Strides(const Context& context) : from_last_byte_(context.settings.mica_definitions) {}

    void consume(const Events& events) override {
        local_origin_.ensure(2 * size_t{events.operand_ids});
        with_best_instructions([&] {
            for (std::span rest = events.accesses; !rest.empty();) {
                const size_t count = std::min(rest.size(), tally_capacity);
                if (from_last_byte_) count_strides<true>(rest.first(count));
                else count_strides<false>(rest.first(count));
                rest = rest.subspan(count);
            }
        });
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        for (bool store : {false, true}) {
            const char* direction = store ? "store" : "load";
            const size_t first = store ? buckets : 0;
            const auto local = std::span(local_).subspan(first, buckets);
            counts.put(std::reduce(local.begin(), local.end()), direction, "s");
            put_cumulative(counts, local, "stride_local_", direction);
            put_cumulative(counts, std::span(global_).subspan(first, buckets), "stride_global_", direction);
        }
        local_ = global_ = {};
    }

private:
    using Histogram = std::array<u64, 2 * buckets>;

    static void put_cumulative(Counts& counts, std::span<const u64> by_bucket, const char* prefix,
                               const char* direction) {
        u64 nearer = 0;
        for (unsigned i = 0; i < std::size(thresholds); i++) {
            nearer += by_bucket[i];
            counts.put(nearer, prefix, direction, "_le_", thresholds[i]);
        }
    }

    template <bool from_last_byte>
    void count_strides(std::span<const Access> accesses) {
        Tally local{}, global{};
        u64* const local_origin = local_origin_.data();
        u64 global_origin[2] = {global_origin_[0], global_origin_[1]};
        auto slot_of = [&](size_t i) { return u64{accesses[i].slot}; };
        fetch_ahead(accesses.size(), slot_of, [&](size_t i, u64 slot) {
            const Access* access = &accesses[i];
            const u64 store = slot & 1;
            const u64 address = access->address, origin = from_last_byte ? access->last_byte() : address;
            if (slot < 2) [[unlikely]] {
                // A long access counts once. Its last byte is that of its last piece.
                while (access->continues()) access--;
                if (from_last_byte) local_origin[access->slot] = global_origin[store] = origin;
                return;
            }
            local += tally(address, std::exchange(local_origin[slot], origin), store);
            global += tally(address, std::exchange(global_origin[store], origin), store);
        });
        std::ranges::copy(global_origin, global_origin_);
        for (unsigned i = 0; i < 2 * buckets; i++) {
            local_[i] += local[i];
            global_[i] += global[i];
        }
    }

    bool from_last_byte_;
    Histogram local_{}, global_{};
    u64 global_origin_[2] = {};
    ZeroArray<u64> local_origin_;
};

const Registration<Strides> stride_registration("stride");

}  // namespace
}  // namespace mica
