// The counters of predictors by partial matching, of order 4, 8 and 12.
//
// A predictor falls back on a lower order only in a context that is new. A counter of such an order changes when it is
// made, and once more when its second longer context is; after that, nothing falls back on it. So it need only hold the
// first outcome that it saw, and all three predictors can share it.
//
// A *context* has the latest outcome as its lowest bit.
#pragma once

#include "../core/containers.h"

namespace mica::ppm {

using Counter = signed char;  // 0 is unset; positive predicts taken
inline constexpr int largest_counter = 127;
inline constexpr unsigned levels = 3;  // one for each of the orders 4, 8 and 12
inline constexpr unsigned bits_per_level = 4;
inline constexpr unsigned history_bits = levels * bits_per_level;

constexpr Counter stepped(Counter counter, bool taken) {
    const int step = taken ? 1 : -1;
    const int next = std::clamp(counter + step, -largest_counter, largest_counter);
    return next == 0 ? step : next;  // a counter never becomes unset again
}

// What a counter becomes is in the low byte. Above is a field for each order, which is 1 after a
// misprediction, so that adding up these words counts them.
using Outcome = u64;
inline constexpr unsigned first_miss_bit = 24;  // above the sum of a run's low bytes
inline constexpr unsigned miss_bits = 12;
inline constexpr size_t run_length = 256;  // branches that are taken together; their outcomes must fit those fields

constexpr Outcome miss(unsigned level) { return Outcome{1} << (first_miss_bit + level * miss_bits); }

// By the branch's direction, the level, and the counter. A spare level makes a direction's size a power of two.
inline constexpr auto outcomes = [] {
    std::array<std::array<std::array<Outcome, 256>, levels + 1>, 2> table{};
    for (bool taken : {false, true})
        for (unsigned level = 0; level < levels; level++)
            for (int counter = -largest_counter; counter <= largest_counter; counter++) {
                Outcome outcome = u8(stepped(counter, taken));
                if ((counter > 0) != taken) outcome += miss(level);
                table[taken][level][u8(counter)] = outcome;
            }
    return table;
}();

// The counters of the three highest orders for one context.
struct Highest {
    Counter* of[levels];

    // All that a branch does in a known context.
    Outcome update(u64 taken) const {
        const auto& table = outcomes[taken];
        const Outcome a = table[0][u8(*of[0])], b = table[1][u8(*of[1])], c = table[2][u8(*of[2])];
        *of[0] = a;
        *of[1] = b;
        *of[2] = c;
        return a + b + c;
    }

    // What it does in a new one. A counter that is unset predicts as `fallback` does, and starts from `start`.
    Outcome learn(bool taken, bool fallback, Counter start = 0) const {
        Outcome misses = 0;
        for (unsigned level = 0; level < levels; level++) {
            const Counter counter = *of[level] ? *of[level] : start;
            misses += ((counter ? counter > 0 : fallback) != taken) * miss(level);
            *of[level] = outcomes[taken][level][u8(counter)];
        }
        return misses;
    }
};

// A counter for every context: those that all branches share, or those of one hot branch.
class DenseCounters {
public:
    // `start` is as for `Highest::learn`.
    Outcome run(u64 context, u64 taken, Counter start = 0) {
        const Highest highest = find(context);
        return *highest.of[levels - 1] ? highest.update(taken) : learn_context(context, taken, start);
    }

    Highest find(u64 context) {
        return {{&order_4_[context % 16], &order_8_[context % 256], &order_12_[context % 4096]}};
    }

    // Sets the counter of a lower order, unless it is set. Returns what it was.
    Counter set_first_outcome(unsigned order, u64 context, bool taken) {
        const unsigned index = (1 << order) + context % (1 << order), bit = 1 << index % 8;
        Lower& lower = lower_[index / 8];
        if (lower.is_set & bit) return stepped(0, lower.taken & bit);
        lower.is_set |= bit;
        lower.taken |= taken ? bit : 0;
        return 0;
    }

private:
    // A bit for each of eight counters.
    struct Lower {
        u8 is_set, taken;
    };

    [[gnu::noinline, gnu::cold]] Outcome learn_context(u64 context, bool taken, Counter start) {
        bool fallback = false;
        for (unsigned order = 0; order < history_bits; order++)
            if (const Counter first_outcome = set_first_outcome(order, context, taken)) fallback = first_outcome > 0;
        return find(context).learn(taken, fallback, start);
    }

    Counter order_4_[16] = {}, order_8_[256] = {}, order_12_[4096] = {};
    Lower lower_[(1 << history_bits) / 8] = {};
};

}  // namespace mica::ppm
