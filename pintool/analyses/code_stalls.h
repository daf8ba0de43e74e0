// Follows a thread's blocks through branch predictors and caches of code, and counts their misses.
#pragma once

#include "conflicts.h"
#include "long_history.h"
#include "reference_cores.h"
#include "stall_recorder.h"

namespace mica {

class CodeStalls {
public:
    CodeStalls(const Context& context, StallRecorder& recorder)
        : block_shift_(context.settings.block_shift), recorder_(recorder) {}

    // Returns the fate of the jump to each block. The recorder must have begun the batch.
    const BlockFate* consume(std::span<const Block* const> blocks);

private:
    // From one block to the next.
    struct Transfer {
        u64 path;  // before it
        u64 from;  // the address after the branch
        u64 to;
        bool jumps() const { return from != to; }
    };

    void follow_path(std::span<const Block* const> blocks);
    void predict_transfers(std::span<const Block* const> blocks);
    void follow_starts(std::span<const Block* const> blocks);
    void follow_sets(std::span<const Block* const> blocks);

    const unsigned block_shift_;
    StallRecorder& recorder_;
    const Block* block_before_batch_ = nullptr;
    u64 path_ = 0;
    // These are by the block that a transfer leads to.
    ZeroArray<Transfer> transfers_;
    ZeroArray<u8> is_conditional_, is_indirect_;
    ZeroArray<u32> listed_;
    LongHistoryPredictor predictor_;
    FilteredStack<7> first_lines_;
    ZeroArray<u64> lines_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_;
    ZeroArray<BlockFate> fates_;
};

}  // namespace mica
