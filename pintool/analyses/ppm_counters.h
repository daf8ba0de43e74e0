// The counters of prediction-by-partial-matching predictors: those that all branches share, and those of each branch.
//
// A counter below a predictor's highest order changes only when the next longer context is new. That does not depend on
// the highest order, so the predictors of order 4, 8 and 12 share those counters.
//
// A *context* has the latest outcome as its lowest bit.
#pragma once

#include <stdexcept>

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

// By the branch's direction, the level, and the counter.
inline constexpr auto outcomes = [] {
    std::array<std::array<std::array<Outcome, 256>, levels>, 2> table{};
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

    bool is_known() const { return *of[levels - 1]; }

    // All that a branch does in a known context.
    Outcome update(u64 taken) const {
        const auto& table = outcomes[taken];
        const Outcome a = table[0][u8(*of[0])], b = table[1][u8(*of[1])], c = table[2][u8(*of[2])];
        *of[0] = a;
        *of[1] = b;
        *of[2] = c;
        return a + b + c;
    }
};

// What a branch does in a new context. `lower` has the counter of each order below the highest.
// In MICA, per-branch counters start at -1, and so never fall back on a shorter history: they are `never_unset`.
inline Outcome learn(Highest highest, const std::array<Counter*, history_bits>& lower, bool taken, bool never_unset) {
    unsigned matched = 0;
    for (unsigned order = 0; order < history_bits; order++)
        if (*lower[order]) matched = order;
    const Counter fallback = never_unset ? -1 : *lower[matched];
    for (unsigned order = matched; order < history_bits; order++) *lower[order] = outcomes[taken][0][u8(*lower[order])];

    Outcome misses = 0;
    for (unsigned level = 0; level < levels; level++) {
        Counter& counter = *highest.of[level];
        if (!counter && never_unset) counter = -1;
        const bool predicts_taken = (counter ? counter : fallback) > 0;
        misses += (predicts_taken != taken) * miss(level);
        counter = outcomes[taken][0][u8(counter)];
    }
    return misses;
}

class SharedCounters {
public:
    Outcome run(u64 context, u64 taken) {
        const Highest highest = find(context);
        return highest.is_known() ? highest.update(taken) : learn_context(context, taken);
    }

private:
    Highest find(u64 context) { return {{&order_4_[context % 16], &order_8_[context % 256], &order_12_[context % 4096]}}; }

    [[gnu::noinline, gnu::cold]] Outcome learn_context(u64 context, bool taken) {
        std::array<Counter*, history_bits> lower;
        for (unsigned order = 0; order < history_bits; order++)
            lower[order] = &lower_[(1 << order) + context % (1 << order)];
        return learn(find(context), lower, taken, false);
    }

    Counter order_4_[16] = {}, order_8_[256] = {}, order_12_[4096] = {}, lower_[1 << history_bits] = {};
};

// Each branch's contexts form a trie with four bits of history per level. Nodes are added as contexts occur.
class ContextTries {
public:
    explicit ContextTries(bool never_unset) : never_unset_(never_unset) {}

    // Makes room for so many calls of `new_trie` and of `run`. Until the next call, no counter moves.
    void reserve(size_t calls) {
        inner_.ensure(inner_end_ + 2 * calls * fan_out);
        leaves_.ensure(leaves_end_ + calls * fan_out);
    }

    // Returns the root. That of the next trie is `fan_out` further on.
    u32 new_trie() { return add_node(inner_end_); }

    // A context that is new has counters that stay unset.
    Highest find(u64 root, u64 context) const {
        Edge& first = inner_[root + context % 16];
        Edge& second = inner_[first.child + context / 16 % 16];
        return {{&first.highest, &second.highest, &leaves_[second.child + context / 256 % 16].highest}};
    }

    // `found` is from `find`, but other branches may have run since.
    Outcome run(Highest found, u32 root, u64 context, u64 taken) {
        return __builtin_expect(found.is_known(), true) ? found.update(taken) : learn_context(root, context, taken);
    }

    static constexpr u32 fan_out = 1 << bits_per_level;

private:
    // A node is 16 of these, and is known by the index of its first. Node 0 stays all zero. The entry (1 << n) + h has
    // the `lower` counter for n more bits of history, h. What a branch needs of a node lies together, in one cache line.
    struct Counters {
        Counter highest, lower;
    };
    struct [[gnu::packed]] Edge {
        Counter highest, lower;
        u32 child;
    };

    static u32 add_node(u32& end) {
        if (end > ~u32{0} - fan_out) throw std::length_error("the program's branches have more than 2^28 contexts");
        return std::exchange(end, end + fan_out);
    }

    [[gnu::noinline]] Outcome learn_context(u32 root, u64 context, bool taken) {
        Edge& first = inner_[root + context % 16];
        if (!first.child) first.child = add_node(inner_end_);
        Edge& second = inner_[first.child + context / 16 % 16];
        if (!second.child) second.child = add_node(leaves_end_);
        const Highest highest = find(root, context);
        if (highest.is_known()) return highest.update(taken);

        std::array<Counter*, history_bits> lower;
        for (unsigned more = 0; more < bits_per_level; more++) {
            auto entry = [&](unsigned known) { return (1 << more) + (context >> known) % (1 << more); };
            lower[more] = &inner_[root + entry(0)].lower;
            lower[4 + more] = &inner_[first.child + entry(4)].lower;
            lower[8 + more] = &leaves_[second.child + entry(8)].lower;
        }
        return learn(highest, lower, taken, never_unset_);
    }

    const bool never_unset_;
    ZeroArray<Edge> inner_;
    ZeroArray<Counters> leaves_;
    u32 inner_end_ = fan_out, leaves_end_ = fan_out;
};

}  // namespace mica::ppm
