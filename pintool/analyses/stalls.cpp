// What makes a real core wait: misses of data, pages and code, mispredictions, and how they overlap.
#include <numeric>

#include "../core/analysis.h"
#include "conflicts.h"
#include "core_samples.h"
#include "crowding.h"
#include "forwarding.h"
#include "hot_loops.h"
#include "long_history.h"
#include "reference_cores.h"

namespace mica {
namespace {

class Stalls final : public Analysis {
public:
    explicit Stalls(const Context& context)
        : block_shift_(context.settings.block_shift),
          page_shift_(context.settings.page_shift),
          gaps_(context, page_shift_ - block_shift_),
          page_gaps_(context, 0),
          samples_(context.settings.interval) {}

    void consume(const Events& events) override {
        access_fates_.assign(events.accesses.size(), {});
        block_fates_.resize(events.blocks.size());
        streams_.ensure(2 * size_t{events.operand_ids});
        with_best_instructions([&] { follow_path(events.blocks); });
        with_best_instructions([&] { predict_transfers(); });
        with_best_instructions([&] { follow_code(events.blocks.size()); });
        with_best_instructions([&] { follow_data(events); });
        with_best_instructions([&] { follow_sets(events.accesses); });
        run_samples(events);
    }

    void end_interval(const BlockVector&, Counts& counts) override {
        const Totals totals = std::exchange(totals_, {});
        counts.put(totals.jumps, "jumps");
        counts.put(totals.mispredicted[0], "mispredicted_conditional");
        counts.put(totals.mispredicted[1], "mispredicted_indirect");
        put_levels<DataLevels>(counts, totals.data[0][0], "scattered_load");
        put_levels<DataLevels>(counts, totals.data[0][1], "scattered_store");
        put_levels<DataLevels>(counts, totals.data[1][0], "regular_load");
        put_levels<DataLevels>(counts, totals.data[1][1], "regular_store");
        put_levels<PageLevels>(counts, totals.pages, "page");
        put_levels<CodeLevels>(counts, totals.code, "code");
        for (unsigned cache = 0; cache < SetAssociativeCaches::count; cache++)
            counts.put(totals.conflicts[cache], "conflicts_in_", DataLevels::threshold(cache + 1));
        for (unsigned level = 1; level < DataLevels::cold; level += 2)
            counts.put(std::reduce(totals.strided + level, totals.strided + DataLevels::cold), "missed_strided_ge_",
                       DataLevels::threshold(level));
        counts.put(totals.walks, "page_walks");
        counts.put(totals.string_blocks, "string_blocks");
        counts.put(totals.sampled, "sampled_instructions");
        for (ReferenceCores& cores : cores_) cores.end_interval(counts);
        forwarding_.end_interval(counts);
        crowding_.end_interval(counts);
    }

private:
    struct Totals {
        u64 jumps, walks;
        u64 string_blocks;                  // that string operations reference, beyond the first of each access
        u64 sampled;                        // instructions that the reference cores ran
        u64 mispredicted[2];                // conditional, then indirect
        u64 data[2][2][DataLevels::count];  // scattered or regular; load or store
        u64 pages[PageLevels::count];
        u64 code[CodeLevels::count];
        u64 conflicts[SetAssociativeCaches::count];
        u64 strided[DataLevels::count];  // regular misses that are no neighbour of the last in their page
    };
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
    static constexpr unsigned far_page_level = 3;  // 2048 pages
    static constexpr unsigned levels_in_a_page = 2;  // 128 pages, the first of their levels, have the third's blocks

    template <class Levels>
    static void put_levels(Counts& counts, const u64* by_level, const char* name) {
        for (unsigned level = 1; level < Levels::cold; level++)
            counts.put(std::reduce(by_level + level, by_level + Levels::cold), "missed_", name, "_ge_",
                       Levels::threshold(level));
        counts.put(by_level[Levels::cold], "missed_", name, "_cold");
    }

    // Samples follow the thread's instruction count: where a batch ends depends on other threads.
    void run_samples(const Events& events) {
        u32 instruction = 0;
        for (size_t next = 0, count = events.blocks.size(); next < count;) {
            const auto [begin, end] = samples_.next(position_ + instruction);
            while (next < count && position_ + instruction < begin) instruction += events.blocks[next++]->length;
            const size_t first = next;
            const u32 first_instruction = instruction;
            while (next < count && position_ + instruction < end) instruction += events.blocks[next++]->length;
            totals_.sampled += instruction - first_instruction;
            for (ReferenceCores& cores : cores_)
                cores.run(events.blocks.subspan(first, next - first), block_fates_.data() + first, first_instruction,
                          events.accesses, access_fates_.data());
            forwarding_.run(events.accesses, first_instruction, instruction);
            crowding_.run(events.accesses, access_fates_.data(), position_, first_instruction, instruction,
                          block_shift_);
        }
        position_ += events.instructions;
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
        totals_.jumps += jumps;
        transfer_counts_[0] = conditional - transfers_[0].data();
        transfer_counts_[1] = indirect - transfers_[1].data();
    }

    void predict_transfers() {
        for (bool indirect : {false, true})
            for (const Transfer& transfer : std::span(transfers_[indirect].data(), transfer_counts_[indirect]))
                if (indirect ? predictor_.mispredicts_target(transfer.from(), transfer.path, starts_[transfer.to()])
                             : predictor_.mispredicts(transfer.from(), transfer.path, transfer.jumped())) {
                    totals_.mispredicted[indirect]++;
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
            totals_.code[level]++;
            block_fates_[code_.tag(miss)].code_level = level;
        }
    }

    // A string operation references all its blocks; any other access only its first. Returns how many that adds.
    template <class Filter>
    u64 filter_blocks(Filter& filter, std::span<const Access> accesses) const {
        const unsigned shift = block_shift_;
        u64 string_blocks = 0;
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
            filter.filter(more, [&](size_t i) { return second + i; }, [&](size_t) { return last; });
            string_blocks += more;
            first = last + 1;
        }
        return string_blocks;
    }

    void follow_data(const Events& events) {
        const std::span<const Access> accesses = events.accesses;
        const unsigned shift = block_shift_;
        totals_.string_blocks += filter_blocks(data_, accesses);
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

        for (size_t miss = 0; miss < data_.misses(); miss++) {
            const unsigned level = DataLevels::of(data_.distance(miss));
            const u32 slot = accesses[data_.tag(miss)].slot;
            const auto [repeats_step, is_neighbour] = pattern_of(data_.unit(miss), streams_[slot]);
            const bool regular = repeats_step | is_neighbour;  // without a branch
            totals_.data[regular][slot % 2][level]++;
            AccessFate& fate = access_fates_[data_.tag(miss)];
            fate.level = fate.detailed_level = level;
            fate.prefetchable = regular;
            fate.is_strided = repeats_step & !is_neighbour;
            fate.is_stream = repeats_step & is_neighbour;
            totals_.strided[level] += fate.is_strided;
        }
        for (size_t miss = 0; miss < pages_.misses(); miss++) follow_page(miss);
    }

    void follow_page(size_t miss) {
        const unsigned level = PageLevels::of(pages_.distance(miss));
        totals_.pages[level]++;
        AccessFate& fate = access_fates_[pages_.tag(miss)];
        const bool is_known = level != PageLevels::cold;
        fate.far_page = is_known && level >= far_page_level;
        fate.walks = is_known && pages_.distance(miss) >= tlb_reach(pages_.unit(miss));
        totals_.walks += fate.walks;
        // The kernel cleared a new block when it mapped the page. That may be long ago.
        if (is_known && level && fate.level == DataLevels::cold) fate.detailed_level = level + levels_in_a_page;
    }

    // In pages. A TLB of 2048 entries has sets, so some pages leave it early and others late.
    static u32 tlb_reach(u64 page) { return 1024 + (scramble(page) >> 53); }

    // A reference to the block that its set saw last changes nothing, and most are such.
    void follow_sets(std::span<const Access> accesses) {
        filter_blocks(set_changes_, accesses);
        for (size_t change = 0; change < set_changes_.misses(); change++) {
            const unsigned missed_caches = caches_.reference(set_changes_.unit(change));
            if (!missed_caches) continue;
            const Access& access = accesses[set_changes_.tag(change)];
            if (access.size >> block_shift_ >= 2) continue;  // a string's fate is only that of its last block
            AccessFate& fate = access_fates_[set_changes_.tag(change)];
            fate.crowds_set = crowding_.miss(set_changes_.unit(change), position_ + access.instruction);
            if (fate.is_new) continue;
            fate.detailed_level = std::max<unsigned>(fate.detailed_level, missed_caches);
            for (unsigned cache = fate.level; cache < missed_caches; cache++) totals_.conflicts[cache]++;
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
    FilteredStack<9> data_;
    FilteredStack<6> pages_;
    FilteredStack<7> code_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_;
    SetAssociativeCaches caches_;
    ZeroArray<Stream> streams_;
    std::array<u32, 64> last_in_page_{};
    LongHistoryPredictor predictor_;
    u64 position_ = 0, path_ = 0, previous_end_ = 0, previous_kind_ = 0;
    ZeroArray<Transfer> transfers_[2];  // conditional, then indirect
    size_t transfer_counts_[2] = {};
    ZeroArray<u64> starts_;
    std::vector<AccessFate> access_fates_;
    std::vector<BlockFate> block_fates_;
    ReferenceCores cores_[2] = {ReferenceCores(fully_associative_cores), ReferenceCores(wide_cores)};
    Forwarding forwarding_;
    Crowding crowding_;
    Totals totals_{};
};

const Registration<Stalls> stalls_registration("stalls");

}  // namespace
}  // namespace mica
