// What makes a real core wait: misses of data, pages and code, mispredictions, and how they overlap.
#include "../core/analysis.h"
#include "conflicts.h"
#include "core_samples.h"
#include "crowding.h"
#include "forwarding.h"
#include "hot_loops.h"
#include "interpreted_calls.h"
#include "long_history.h"
#include "reference_cores.h"
#include "stall_sites.h"

namespace mica {
namespace {

class Stalls final : public Analysis {
public:
    explicit Stalls(const Context& context)
        : block_shift_(context.settings.block_shift),
          page_shift_(context.settings.page_shift),
          gaps_(context, page_shift_ - block_shift_),
          page_gaps_(context, 0),
          samples_(context.settings.interval),
          sites_(context.run.get<StallSites>()) {}

    void consume(const Events& events) override {
        access_fates_.assign(events.accesses.size(), {});
        block_fates_.resize(events.blocks.size());
        streams_.ensure(2 * size_t{events.operand_ids});
        blocks_ = events.blocks;
        is_warm_up_ = events.is_warm_up;
        sites_->reserve(events.block_ids);
        if (events.has_trampolines) interpreted_calls_.follow(events.blocks);
        with_best_instructions([&] { follow_path(events.blocks); });
        with_best_instructions([&] { predict_transfers(); });
        with_best_instructions([&] { follow_code(events.blocks.size()); });
        with_best_instructions([&] { follow_code_in_sets(); });
        with_best_instructions([&] { follow_data(events); });
        with_best_instructions([&] { follow_sets(events.accesses); });
        run_samples(events);
        if (!blocks_.empty()) block_before_batch_ = blocks_.back();
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        std::exchange(totals_, {}).put(counts);
        medium_cores_.end_interval(counts);
        wide_cores_.end_interval(counts);
    }

    void end_run(CodeCounts& counts) override {
        sites_->reserve(counts.code().blocks().size());
        sites_->report(counts);
    }

private:
    struct Stream {
        u32 last, step;  // the low bits of a static operand's last miss, and of the step to it
    };
    struct Transfer {
        u64 path;
        u64 ends;
        u32 from() const { return ends >> 32; }    // the low bits of the address after the branch
        u32 to() const { return u32(ends) >> 1; }  // the block, in the batch
        bool jumped() const { return ends & 1; }
    };
    static constexpr unsigned far_page_level = 3;    // 2048 pages
    static constexpr unsigned levels_in_a_page = 2;  // 128 pages, the first of their levels, have the third's blocks

    // Counts an event for the interval, and for the code that it belongs to.
    void count(const Block& block, u8 event) {
        totals_[event]++;
        if (!is_warm_up_) sites_->add_to_block(block, event);
    }
    // Returns the same for the events of accesses: a function that takes those of the batch in their order.
    auto access_counter() {
        return [this, cursor = SiteCursor(blocks_)](const Access& access, u8 event, u64 count = 1) mutable {
            totals_[event] += count;
            if (!is_warm_up_) sites_->add(cursor.site_of(access.instruction), event, count);
        };
    }

    // Samples follow the thread's instruction count: where a batch ends depends on other threads.
    void run_samples(const Events& events) {
        auto count_forwarding = access_counter(), count_crowding = access_counter();
        u32 instruction = 0;
        for (size_t next = 0, count = events.blocks.size(); next < count;) {
            const auto [begin, end] = samples_.next(position_ + instruction);
            while (next < count && position_ + instruction < begin) instruction += events.blocks[next++]->length;
            const size_t first = next;
            const u32 first_instruction = instruction;
            while (next < count && position_ + instruction < end) instruction += events.blocks[next++]->length;
            totals_[stall::sampled] += instruction - first_instruction;
            for (ReferenceCores* cores : {&medium_cores_, &wide_cores_})
                cores->run(events.blocks.subspan(first, next - first), block_fates_.data() + first, first_instruction,
                           events.accesses, access_fates_.data());
            if (!is_warm_up_) note_times(first, next);
            forwarding_.run(events.accesses, first_instruction, instruction, std::ref(count_forwarding));
            crowding_.run(events.accesses, access_fates_.data(), position_, first_instruction, instruction,
                          block_shift_, std::ref(count_crowding));
        }
        position_ += events.instructions;
    }

    // Of the blocks that the cores have just run.
    void note_times(size_t first, size_t end) {
        for (size_t i = first; i < end; i++) {
            const ReferenceCores::Times& times = wide_cores_.time_of(i - first);
            sites_->add_sample(*blocks_[i], times);
            if (const Block* trampoline = interpreted_calls_.trampoline_of(i))
                sites_->add_interpreted_sample(*trampoline, *blocks_[i], times);
        }
    }

    // Lists the jumps between blocks by kind, without a branch that depends on the program.
    void follow_path(std::span<const Block* const> blocks) {
        for (ZeroArray<Transfer>& list : transfers_) list.ensure(blocks.size() + 1);
        starts_.ensure(blocks.size());
        Transfer *conditional = transfers_[0].data(), *indirect = transfers_[1].data();
        BlockFate* const fates = block_fates_.data();
        u64* const starts = starts_.data();
        u64 path = path_, end = previous_end_, kind = previous_kind_, jumps = 0;
        // A block's kind has bit 0 if it ends in a conditional branch, and bit 1 if in an indirect one. The transfer is
        // written to both lists, and kept in that of its kind.
        auto describe = [&](size_t i) { return u32{blocks[i]->branch != 0} | blocks[i]->indirect << 1; };
        fetch_ahead(blocks.size(), describe, [&](size_t i, u32 next_kind) {
            const u64 start = starts[i] = blocks[i]->address;
            const bool jumped = start != end;
            conditional->path = indirect->path = path;
            conditional->ends = indirect->ends = end << 32 | i << 1 | jumped;
            conditional += kind % 2;
            indirect += kind / 2;
            path = choose(jumped, LongHistoryPredictor::extended(path, start), path);
            jumps += jumped;
            fates[i] = std::bit_cast<BlockFate>(u8(jumped));
            end = start + blocks[i]->bytes;
            kind = next_kind;
        });
        path_ = path;
        previous_end_ = end;
        previous_kind_ = kind;
        totals_[stall::jumps] += jumps;
        transfer_counts_[0] = conditional - transfers_[0].data();
        transfer_counts_[1] = indirect - transfers_[1].data();
    }

    void predict_transfers() {
        for (bool indirect : {false, true})
            for (const Transfer& transfer : std::span(transfers_[indirect].data(), transfer_counts_[indirect]))
                if (indirect ? predictor_.mispredicts_target(transfer.from(), transfer.path, starts_[transfer.to()])
                             : predictor_.mispredicts(transfer.from(), transfer.path, transfer.jumped())) {
                    count(transfer.to() ? *blocks_[transfer.to() - 1] : *block_before_batch_,
                          stall::mispredicted + indirect);
                    block_fates_[transfer.to()].mispredicted = true;
                }
    }

    // Only where a block starts: the rest of it is fetched in time.
    void follow_code(size_t blocks) {
        code_.begin(blocks);
        code_.filter(
            blocks, [starts = starts_.data(), shift = block_shift_](size_t i) { return starts[i] >> shift; },
            [](size_t i) { return i; });
        code_.measure();
        for (size_t miss = 0; miss < code_.misses(); miss++) {
            const unsigned level = CodeLevels::of(code_.distance(miss));
            if (level) count(*blocks_[code_.tag(miss)], stall::code_miss(level));
            block_fates_[code_.tag(miss)].code_level = level;
        }
    }

    // Every line of a block, for miss rates. Most are the one that their set saw last, and change nothing.
    void follow_code_in_sets() {
        const unsigned shift = block_shift_;
        auto fetch = [&](u64 line) {
            if (std::exchange(last_code_in_set_[line % last_code_in_set_.size()], ~line) == ~line) [[likely]]
                return;
            if (const unsigned missed_caches = code_caches_.reference(line))
                totals_[stall::code_in_sets(missed_caches)]++;
        };
        for (const Block* block : blocks_) {
            const u64 first = block->address >> shift, last = (block->address + block->bytes - 1) >> shift;
            fetch(first);
            for (u64 line = first + 1; line < last; line++) fetch(line);
            fetch(last);  // mostly the first again, but a branch on that would often be mispredicted
        }
    }

    // A string operation references all its blocks; any other access only its first.
    // It calls `count_string(access, blocks)` with what that adds.
    template <class Filter, class CountString>
    void filter_blocks(Filter& filter, std::span<const Access> accesses, CountString count_string) const {
        const unsigned shift = block_shift_;
        filter.begin(accesses.size());
        for (size_t first = 0; first < accesses.size();) {
            size_t last = first;
            while (last + 1 < accesses.size() && accesses[last].size >> shift < 2) last++;
            filter.filter(
                last + 1 - first, [&](size_t i) { return accesses[first + i].address >> shift; },
                [&](size_t i) { return first + i; });
            const u64 second = (accesses[last].address >> shift) + 1;
            const u64 more = std::max(accesses[last].size >> shift, 1) - 1;
            filter.reserve(more + accesses.size());
            filter.filter(
                more, [&](size_t i) { return second + i; }, [&](size_t) { return last; });
            if (more) count_string(accesses[last], more);
            first = last + 1;
        }
    }

    void follow_data(const Events& events) {
        const std::span<const Access> accesses = events.accesses;
        const unsigned shift = block_shift_;
        filter_blocks(data_, accesses, [count = access_counter()](const Access& access, u64 blocks) mutable {
            count(access, stall::string_blocks, blocks);
        });
        data_.measure();
        for (size_t miss = 0; miss < data_.misses(); miss++)
            access_fates_[data_.tag(miss)].is_new = data_.distance(miss) == LruStack::cold;
        data_.guess_across_gaps(gaps_, events);
        pages_.begin(data_.misses());
        pages_.filter(
            data_.misses(), [&](size_t miss) { return data_.unit(miss) >> (page_shift_ - shift); },
            [&](size_t miss) { return data_.tag(miss); });
        pages_.measure();
        pages_.guess_across_gaps(page_gaps_, events);

        auto count = access_counter();
        for (size_t miss = 0; miss < data_.misses(); miss++) {
            const unsigned level = DataLevels::of(data_.distance(miss));
            const Access& access = accesses[data_.tag(miss)];
            const auto [repeats_step, is_neighbour] = pattern_of(data_.unit(miss), streams_[access.slot]);
            const bool regular = repeats_step | is_neighbour;  // without a branch
            AccessFate& fate = access_fates_[data_.tag(miss)];
            fate.level = fate.detailed_level = level;
            fate.prefetchable = regular;
            fate.is_strided = repeats_step & !is_neighbour;
            fate.is_stream = repeats_step & is_neighbour;
            if (!level) continue;
            count(access, stall::data_miss(regular, access.store()) + level);
            if (fate.is_strided) count(access, stall::strided_miss + level);
        }
        follow_pages(accesses);
    }

    void follow_pages(std::span<const Access> accesses) {
        auto count = access_counter();
        for (size_t miss = 0; miss < pages_.misses(); miss++) {
            const unsigned level = PageLevels::of(pages_.distance(miss));
            const Access& access = accesses[pages_.tag(miss)];
            if (level) count(access, stall::page_miss + level);
            AccessFate& fate = access_fates_[pages_.tag(miss)];
            const bool is_known = level != PageLevels::cold;
            fate.far_page = is_known && level >= far_page_level;
            fate.walks = is_known && pages_.distance(miss) >= tlb_reach(pages_.unit(miss));
            if (fate.walks) count(access, stall::walks);
            // The kernel cleared a new block when it mapped the page. That may be long ago.
            if (is_known && level && fate.level == DataLevels::cold) fate.detailed_level = level + levels_in_a_page;
        }
    }

    // In pages. A TLB of 2048 entries has sets, so some pages leave it early and others late.
    static u32 tlb_reach(u64 page) { return 1024 + (scramble(page) >> 53); }

    // A reference to the block that its set saw last changes nothing, and most are such.
    void follow_sets(std::span<const Access> accesses) {
        filter_blocks(set_changes_, accesses, [](const Access&, u64) {});
        auto count = access_counter();
        for (size_t change = 0; change < set_changes_.misses(); change++) {
            const unsigned missed_caches = caches_.reference(set_changes_.unit(change));
            if (!missed_caches) continue;
            const Access& access = accesses[set_changes_.tag(change)];
            count(access, stall::data_in_sets(missed_caches));
            if (access.size >> block_shift_ >= 2) continue;  // a string's fate is only that of its last block
            AccessFate& fate = access_fates_[set_changes_.tag(change)];
            fate.crowds_set = crowding_.miss(set_changes_.unit(change), position_ + access.instruction);
            if (fate.is_new) continue;
            fate.detailed_level = std::max<unsigned>(fate.detailed_level, missed_caches);
            for (unsigned cache = fate.level; cache < missed_caches; cache++) count(access, stall::conflict + cache);
        }
    }

    struct Pattern {
        bool repeats_step;  // the operand's last one
        bool is_neighbour;  // of the page's last miss
    };
    Pattern pattern_of(u64 block, Stream& stream) {
        const u32 step = u32(block) - std::exchange(stream.last, block);
        const u32 in_page = u32(block) - std::exchange(last_in_page_[block / 64 % last_in_page_.size()], block);
        const bool repeats_step = step == std::exchange(stream.step, step);
        const bool is_neighbour = in_page + 2 <= 4;  // from -2 to 2
        return {repeats_step, is_neighbour};
    }

    const unsigned block_shift_, page_shift_;
    Gaps gaps_, page_gaps_;
    CoreSamples samples_;
    const std::shared_ptr<StallSites> sites_;
    std::span<const Block* const> blocks_;  // of the batch at hand
    const Block* block_before_batch_ = nullptr;
    bool is_warm_up_ = false;
    InterpretedCalls interpreted_calls_;
    FilteredStack<9> data_;
    FilteredStack<6> pages_;
    FilteredStack<7> code_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_, code_caches_;
    std::array<u64, 1 << SetAssociativeCaches::place_bits> last_code_in_set_{};  // inverted
    ZeroArray<Stream> streams_;
    std::array<u32, 64> last_in_page_{};
    LongHistoryPredictor predictor_;
    u64 position_ = 0, path_ = 0, previous_end_ = 0, previous_kind_ = 0;
    ZeroArray<Transfer> transfers_[2];  // conditional, then indirect
    size_t transfer_counts_[2] = {};
    ZeroArray<u64> starts_;
    std::vector<AccessFate> access_fates_;
    std::vector<BlockFate> block_fates_;
    ReferenceCores medium_cores_{fully_associative_cores}, wide_cores_{wide_cores};
    Forwarding forwarding_;
    Crowding crowding_;
    StallCounts totals_;
};

const Registration<Stalls> stalls_registration("stalls");

}  // namespace
}  // namespace mica
