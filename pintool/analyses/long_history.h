// Predictors that see the path of the last 64 taken branches, as those of current cores do.
#pragma once

#include "../core/code.h"

namespace mica {

class LongHistoryPredictor {
public:
    // Adds up a weight for each of several history lengths, and trains only when wrong or unsure
    // (Seznec's GEHL). Says whether it was wrong.
    bool mispredicts(u32 branch, u64 path, bool taken) {
        signed char* weights[tables];
        const u64 place = scramble(branch);
        int sum = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < tables; i++) {
            const u64 history = lengths[i] ? scramble(path & ~u64{0} >> (64 - lengths[i])) : 0;
            weights[i] = &weights_[i][(history ^ place) >> (64 - weight_bits)];
            sum += *weights[i];
        }
        // How far the sum lies on the right side: sum - 1 if taken, and else -sum. So a sum of 0 predicts not taken.
        const int margin = (sum - 1) ^ (taken - 1);
        if (margin < sure_from)
            for (signed char* weight : weights) *weight = trained[taken][largest_weight + *weight];
        return margin < 0;
    }

    // Predicts the target that followed the longest known path last time.
    bool mispredicts_target(u32 block, u64 path, u32 target) {
        u32 predicted = ~u32{0};
        for (unsigned i = 0; i < std::size(target_lengths); i++) {
            const u64 hash = scramble(scramble(path % (u64{1} << target_lengths[i]) + 1) ^ block);
            Target& entry = targets_[i][hash >> (64 - target_bits)];
            if (entry.tag == u32(hash >> 16)) predicted = entry.target;
            else if (predicted == target) return false;  // a shorter path is enough
            else {
                entry = {u32(hash >> 16), target};
                break;
            }
            entry.target = target;
        }
        return predicted != target;
    }

    // The path after a jump to `target`. If an inner and an outer loop add the same bits, the inner one's end cannot be
    // learnt. That depends on where the linker put them, so there are enough bits to make it rare.
    static u64 extended(u64 path, u32 target) { return path << 1 ^ scramble(target) >> 48; }

private:
    static constexpr unsigned lengths[] = {0, 8, 24, 64};  // bits of the path, for each table of weights
    static constexpr unsigned tables = std::size(lengths);
    static constexpr unsigned weight_bits = 14;  // of an index into one
    static constexpr int sure_from = 6;          // such a margin trains nothing
    static constexpr int largest_weight = 15;
    // What each weight becomes, by the branch's direction.
    static constexpr auto trained = [] {
        std::array<std::array<signed char, 2 * largest_weight + 2>, 2> table{};
        for (int weight = -largest_weight; weight <= largest_weight; weight++) {
            table[false][largest_weight + weight] = std::max(weight - 1, -largest_weight);
            table[true][largest_weight + weight] = std::min(weight + 1, largest_weight);
        }
        return table;
    }();
    static constexpr unsigned target_lengths[] = {0, 8, 20};  // bits of the path, for each table of targets
    static constexpr unsigned target_bits = 12;               // of an index into one
    struct Target {
        u32 tag, target;
    };

    signed char weights_[tables][1 << weight_bits] = {};
    Target targets_[std::size(target_lengths)][1 << target_bits] = {};
};

}  // namespace mica
