#include "code_stalls.h"

namespace mica {

const BlockFate* CodeStalls::consume(std::span<const Block* const> blocks) {
    fates_.ensure(blocks.size());
    with_best_instructions([&] { follow_path(blocks); });
    with_best_instructions([&] { predict_transfers(blocks); });
    with_best_instructions([&] { follow_starts(blocks); });
    with_best_instructions([&] { follow_sets(blocks); });
    if (!blocks.empty()) block_before_batch_ = blocks.back();
    return fates_.data();
}

// Each block tells where the next transfer comes from, and what kind it is.
void CodeStalls::follow_path(std::span<const Block* const> blocks) {
    transfers_.ensure(blocks.size() + 1);
    for (ZeroArray<u8>* flags : {&is_conditional_, &is_indirect_}) flags->ensure(blocks.size() + flag_padding);
    Transfer* const transfers = transfers_.data();
    u8 *const is_conditional = is_conditional_.data(), *const is_indirect = is_indirect_.data();
    BlockFate* const fates = fates_.data();
    u64 path = path_, from = 0, jumps = 0;
    auto leave = [&](const Block& block, size_t transfer) {
        from = block.address + block.bytes;
        is_conditional[transfer] = block.branch != 0;
        is_indirect[transfer] = block.indirect;
    };
    if (block_before_batch_) leave(*block_before_batch_, 0);
    for (size_t i = 0; i < blocks.size(); i++) {
        const Block& block = *blocks[i];
        const Transfer transfer = transfers[i] = {path, from, block.address};
        path = choose(transfer.jumps(), LongHistoryPredictor::extended(path, transfer.to), path);
        jumps += transfer.jumps();
        fates[i] = std::bit_cast<BlockFate>(u8(transfer.jumps()));
        leave(block, i + 1);
    }
    path_ = path;
    recorder_.add_to_interval(stall::jumps, jumps);
}

void CodeStalls::predict_transfers(std::span<const Block* const> blocks) {
    listed_.ensure(blocks.size() + flag_padding);
    auto listed = [&](ZeroArray<u8>& flags) {
        return std::span(listed_.data(), list_flagged(flags.data(), blocks.size(), listed_.data()));
    };
    auto count = [&](size_t to, u8 event) {
        recorder_.add(to ? *blocks[to - 1] : *block_before_batch_, event);
        fates_[to].mispredicted = true;
    };
    const Transfer* const transfers = transfers_.data();
    for (const u32 i : listed(is_conditional_))
        if (predictor_.mispredicts(transfers[i].from, transfers[i].path, transfers[i].jumps()))
            count(i, stall::mispredicted);
    for (const u32 i : listed(is_indirect_))
        if (predictor_.mispredicts_target(transfers[i].from, transfers[i].path, transfers[i].to))
            count(i, stall::mispredicted + 1);
}

// Only where a block starts: the rest of it is fetched in time.
void CodeStalls::follow_starts(std::span<const Block* const> blocks) {
    first_lines_.begin(blocks.size());
    first_lines_.filter(
        blocks.size(),
        [transfers = transfers_.data(), shift = block_shift_](size_t i) { return transfers[i].to >> shift; },
        [](size_t i) { return i; });
    const Misses misses = first_lines_.measure();
    for (size_t miss = 0; miss < misses.count; miss++) {
        const unsigned level = CodeLevels::of(misses.distances[miss]);
        if (level) recorder_.add(*blocks[misses.tags[miss]], stall::code_miss(level));
        fates_[misses.tags[miss]].code_level = level;
    }
}

// Every line of a block, for miss rates. Most are the one that their set saw last, and change nothing.
void CodeStalls::follow_sets(std::span<const Block* const> blocks) {
    const unsigned shift = block_shift_;
    lines_.ensure(2 * blocks.size());
    u64* lines = lines_.data();
    size_t count = 0;
    u64 previous = ~u64{0};
    for (const Block* block : blocks) {
        const u64 first = block->address >> shift, last = (block->address + block->bytes - 1) >> shift;
        lines[count] = first;
        count += first != previous;
        if (first + 1 < last) [[unlikely]] {
            lines_.ensure(count + (last - first) + 2 * blocks.size());
            lines = lines_.data();
            for (u64 line = first + 1; line < last; line++) lines[count++] = line;
        }
        lines[count] = previous = last;
        count += last != first;
    }
    set_changes_.begin(count);
    set_changes_.filter(count, [lines](size_t i) { return lines[i]; }, [](size_t) { return 0; });
    for (const u32 change : caches_.reference(set_changes_.units()))
        recorder_.add_to_interval(stall::code_in_sets(caches_.missed_caches()[change]));
}

}  // namespace mica
