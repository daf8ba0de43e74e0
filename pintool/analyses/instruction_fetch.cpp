#include "instruction_fetch.h"

namespace mica {

Fetched InstructionFetch::follow(std::span<const Block* const> blocks) {
    Fetched fetched;
    if (blocks.empty()) return fetched;
    fetched.fates.resize(blocks.size());
    for (ZeroArray<u32>* list : {&listed_, &found_}) list->ensure(blocks.size() + flag_padding);
    with_best_instructions([&] { follow_path(blocks, fetched); });
    with_best_instructions([&] { predict_transfers(fetched); });
    with_best_instructions([&] { follow_first_lines(fetched); });
    with_best_instructions([&] { follow_sets(blocks, fetched); });
    block_before_batch_ = blocks.back();
    return fetched;
}

// Each block tells where the next transfer comes from, and what kind it is.
void InstructionFetch::follow_path(std::span<const Block* const> blocks, Fetched& fetched) {
    transfers_.ensure(blocks.size() + 1);
    for (ZeroArray<u8>* flags : {&is_conditional_, &is_indirect_}) flags->ensure(blocks.size() + flag_padding);
    Transfer* const transfers = transfers_.data();
    u8 *const is_conditional = is_conditional_.data(), *const is_indirect = is_indirect_.data();
    BlockFate* const fates = fetched.fates.data();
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
    fetched.jumps = jumps;
}

void InstructionFetch::predict_transfers(Fetched& fetched) {
    auto listed = [&](ZeroArray<u8>& flags) {
        return std::span(listed_.data(), list_flagged(flags.data(), fetched.fates.size(), listed_.data()));
    };
    const Transfer* const transfers = transfers_.data();
    u32* found = found_.data();
    for (const u32 i : listed(is_conditional_)) {
        *found = i;
        found += predictor_.mispredicts(transfers[i].from, transfers[i].path, transfers[i].jumps());
    }
    for (const u32 i : listed(is_indirect_))
        if (predictor_.mispredicts_target(transfers[i].from, transfers[i].path, transfers[i].to)) *found++ = i;
    fetched.mispredicted.assign(found_.data(), found);
    for (const u32 i : fetched.mispredicted) fetched.fates[i].mispredicted = true;
}

// Only where a block starts: the rest of it is fetched in time.
void InstructionFetch::follow_first_lines(Fetched& fetched) {
    first_lines_.begin(fetched.fates.size());
    first_lines_.filter(
        fetched.fates.size(),
        [transfers = transfers_.data(), shift = block_shift_](size_t i) { return transfers[i].to >> shift; },
        [](size_t i) { return i; });
    const Misses misses = first_lines_.measure();
    BlockFate* const fates = fetched.fates.data();
    u32* found = found_.data();
    for (size_t miss = 0; miss < misses.count; miss++) {
        const unsigned level = CodeLevels::of(misses.distances[miss]);
        fates[*found = misses.tags[miss]].code_level = level;
        found += level != 0;
    }
    fetched.missed.assign(found_.data(), found);
}

// Every line of a block, for miss rates. Most are the one that their set saw last, and change nothing.
void InstructionFetch::follow_sets(std::span<const Block* const> blocks, Fetched& fetched) {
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
        fetched.lines_by_missed_caches[caches_.missed_caches()[change]]++;
}

}  // namespace mica
