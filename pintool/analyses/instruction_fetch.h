// Follows a thread's blocks through branch predictors and caches of code.
#pragma once

#include "conflicts.h"
#include "long_history.h"
#include "reference_cores.h"

namespace mica {

// What became of one batch.
struct Fetched {
    std::vector<BlockFate> fates;  // of the jump to each block
    u64 jumps = 0;
    // The blocks that came after a misprediction, and those whose first line missed.
    std::vector<u32> mispredicted, missed;
    std::array<u64, SetAssociativeCaches::count + 1> lines_by_missed_caches{};
};

class InstructionFetch {
public:
    explicit InstructionFetch(unsigned block_shift) : block_shift_(block_shift) {}

    Fetched follow(std::span<const Block* const> blocks);

private:
    // From one block to the next.
    struct Transfer {
        u64 path;  // before it
        u64 from;  // the address after the branch
        u64 to;
        bool jumps() const { return from != to; }
    };

    void follow_path(std::span<const Block* const> blocks, Fetched& fetched);
    void predict_transfers(Fetched& fetched);
    void follow_first_lines(Fetched& fetched);
    void follow_sets(std::span<const Block* const> blocks, Fetched& fetched);

    const unsigned block_shift_;
    const Block* block_before_batch_ = nullptr;
    u64 path_ = 0;
    // These are by the block that a transfer leads to.
    ZeroArray<Transfer> transfers_;
    ZeroArray<u8> is_conditional_, is_indirect_;
    ZeroArray<u32> listed_, found_;
    LongHistoryPredictor predictor_;
    FilteredStack<7> first_lines_;
    ZeroArray<u64> lines_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_;
};

}  // namespace mica
