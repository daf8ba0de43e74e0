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
#include "stall_recorder.h"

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
          sites_(context.run.get<StallSites>()),
          recorder_(sites_) {}

    void consume(const Events& events) override {
        access_fates_.assign(events.accesses.size(), {});
        block_fates_.resize(events.blocks.size());
        streams_.ensure(2 * size_t{events.operand_ids});
        blocks_ = events.blocks;
        is_warm_up_ = events.is_warm_up;
        with_best_instructions([&] { recorder_.begin(events); });
        with_best_instructions([&] { find_strings(events.accesses); });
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
        recorder_.end_interval(counts);
        cores_.end_interval(counts);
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

    // Samples follow the thread's instruction count: where a batch ends depends on other threads.
    void run_samples(const Events& events) {
        auto count = [this](const Access& access, u8 event, u64 times = 1) { recorder_.add(access, event, times); };
        auto block_from = [&](u64 position) {
            const u64 instruction = position - std::min(position, position_);
            return instruction < events.instructions ? recorder_.block_from(instruction) : blocks_.size();
        };
        for (size_t next = 0; next < blocks_.size();) {
            const CoreSamples::Sample sample = samples_.next(position_ + recorder_.first_instruction(next));
            const size_t first = std::max(next, block_from(sample.begin));
            next = std::max(first, block_from(sample.end));
            const u32 begin = recorder_.first_instruction(first), end = recorder_.first_instruction(next);
            recorder_.add_to_interval(stall::sampled, end - begin);
            cores_.run(blocks_.subspan(first, next - first), block_fates_.data() + first, begin, events.accesses,
                       access_fates_.data());
            if (!is_warm_up_) note_times(first, next);
            forwarding_.run(events.accesses, begin, end, count);
            crowding_.run(events.accesses, access_fates_.data(), position_, begin, end, block_shift_, count);
        }
        position_ += events.instructions;
    }

    // Of the blocks that the cores have just run.
    void note_times(size_t first, size_t end) {
        for (size_t i = first; i < end; i++) {
            const ReferenceCores::GroupTimes& times = cores_.wide_time_of(i - first);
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
        recorder_.add_to_interval(stall::jumps, jumps);
        transfer_counts_[0] = conditional - transfers_[0].data();
        transfer_counts_[1] = indirect - transfers_[1].data();
    }

    void predict_transfers() {
        for (bool indirect : {false, true})
            for (const Transfer& transfer : std::span(transfers_[indirect].data(), transfer_counts_[indirect]))
                if (indirect ? predictor_.mispredicts_target(transfer.from(), transfer.path, starts_[transfer.to()])
                             : predictor_.mispredicts(transfer.from(), transfer.path, transfer.jumped())) {
                    recorder_.add(transfer.to() ? *blocks_[transfer.to() - 1] : *block_before_batch_,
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
            if (level) recorder_.add(*blocks_[code_.tag(miss)], stall::code_miss(level));
            block_fates_[code_.tag(miss)].code_level = level;
        }
    }

    // Every line of a block, for miss rates. Most are the one that their set saw last, and change nothing.
    void follow_code_in_sets() {
        const unsigned shift = block_shift_;
        code_lines_.ensure(2 * blocks_.size());
        u64* lines = code_lines_.data();
        size_t count = 0;
        u64 previous = ~u64{0};
        for (const Block* block : blocks_) {
            const u64 first = block->address >> shift, last = (block->address + block->bytes - 1) >> shift;
            lines[count] = first;
            count += first != previous;
            if (first + 1 < last) [[unlikely]] {
                code_lines_.ensure(count + (last - first) + 2 * blocks_.size());
                lines = code_lines_.data();
                for (u64 line = first + 1; line < last; line++) lines[count++] = line;
            }
            lines[count] = previous = last;
            count += last != first;
        }
        code_set_changes_.begin(count);
        code_set_changes_.filter(count, [lines](size_t i) { return lines[i]; }, [](size_t) { return 0; });
        for (const u32 change : code_caches_.reference(code_set_changes_.units()))
            recorder_.add_to_interval(stall::code_in_sets(code_caches_.missed_caches(change)));
    }

    // A string operation references all its blocks; any other access only its first.
    bool is_string(const Access& access) const { return access.size >> block_shift_ >= 2; }
    u64 further_blocks(const Access& string) const { return (string.size >> block_shift_) - 1; }

    void find_strings(std::span<const Access> accesses) {
        strings_.clear();
        // Most batches have none, which all their bits together show more quickly.
        std::array<u64, 2> bits{};
        for (const Access& access : accesses)
            for (unsigned word : {0, 1}) bits[word] |= std::bit_cast<std::array<u64, 2>>(access)[word];
        if (!is_string(std::bit_cast<Access>(bits))) return;
        for (u32 i = 0; i < accesses.size(); i++)
            if (is_string(accesses[i])) strings_.push_back(i);
        for (const u32 i : strings_) recorder_.add(accesses[i], stall::string_blocks, further_blocks(accesses[i]));
    }

    template <class Filter>
    void filter_blocks(Filter& filter, std::span<const Access> accesses) const {
        const unsigned shift = block_shift_;
        filter.begin(accesses.size());
        for (size_t first = 0, next = 0; first < accesses.size(); next++) {
            const size_t end = next < strings_.size() ? strings_[next] + 1 : accesses.size();
            filter.filter(
                end - first, [from = &accesses[first], shift](size_t i) { return from[i].address >> shift; },
                [first](size_t i) { return first + i; });
            first = end;
            if (next == strings_.size()) break;
            const Access& string = accesses[end - 1];
            filter.reserve(further_blocks(string) + accesses.size());
            filter.filter(
                further_blocks(string), [second = (string.address >> shift) + 1](size_t i) { return second + i; },
                [end](size_t) { return end - 1; });
        }
    }

    void follow_data(const Events& events) {
        const std::span<const Access> accesses = events.accesses;
        const unsigned shift = block_shift_;
        filter_blocks(data_, accesses);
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

        StallRecorder::List stalls = recorder_.open_list(2 * data_.misses());
        for (size_t miss = 0; miss < data_.misses(); miss++) {
            const unsigned level = DataLevels::of(data_.distance(miss));
            const Access& access = accesses[data_.tag(miss)];
            const auto [repeats_step, is_neighbour] = pattern_of(data_.unit(miss), streams_[access.slot]);
            const bool regular = repeats_step | is_neighbour;  // without a branch
            const bool is_strided = repeats_step & !is_neighbour;
            AccessFate& fate = access_fates_[data_.tag(miss)];
            fate.level = fate.detailed_level = level;
            fate.prefetchable = regular;
            fate.is_strided = is_strided;
            fate.is_stream = repeats_step & is_neighbour;
            stalls.add_if(level != 0, access, stall::data_miss(regular, access.store()) + level);
            stalls.add_if((level != 0) & is_strided, access, stall::strided_miss + level);
        }
        recorder_.add(stalls);
        follow_pages(accesses);
    }

    void follow_pages(std::span<const Access> accesses) {
        StallRecorder::List stalls = recorder_.open_list(2 * pages_.misses());
        for (size_t miss = 0; miss < pages_.misses(); miss++) {
            const unsigned level = PageLevels::of(pages_.distance(miss));
            const Access& access = accesses[pages_.tag(miss)];
            stalls.add_if(level != 0, access, stall::page_miss + level);
            AccessFate& fate = access_fates_[pages_.tag(miss)];
            const bool is_known = level != PageLevels::cold;
            fate.far_page = is_known && level >= far_page_level;
            fate.walks = is_known && pages_.distance(miss) >= tlb_reach(pages_.unit(miss));
            stalls.add_if(fate.walks, access, stall::walks);
            // The kernel cleared a new block when it mapped the page. That may be long ago.
            if (is_known && level && fate.level == DataLevels::cold) fate.detailed_level = level + levels_in_a_page;
        }
        recorder_.add(stalls);
    }

    // In pages. A TLB of 2048 entries has sets, so some pages leave it early and others late.
    static u32 tlb_reach(u64 page) { return 1024 + (scramble(page) >> 53); }

    // A reference to the block that its set saw last changes nothing, and most are such.
    void follow_sets(std::span<const Access> accesses) {
        filter_blocks(set_changes_, accesses);
        const std::span<const u32> misses = caches_.reference(set_changes_.units());
        StallRecorder::List stalls = recorder_.open_list(2 * misses.size());
        for (const u32 change : misses) {
            const unsigned missed_caches = caches_.missed_caches(change);
            const Access& access = accesses[set_changes_.tag(change)];
            stalls.add_if(true, access, stall::data_in_sets(missed_caches));
            if (is_string(access)) continue;  // its fate is only that of its last block
            AccessFate& fate = access_fates_[set_changes_.tag(change)];
            fate.crowds_set = crowding_.miss(set_changes_.unit(change), position_ + access.instruction);
            if (fate.is_new) continue;
            fate.detailed_level = std::max<unsigned>(fate.detailed_level, missed_caches);
            // It is a conflict in each cache that its reuse distance would fit in, and seldom in more than one.
            stalls.add_if(fate.level < missed_caches, access, stall::conflict + fate.level);
            for (unsigned cache = fate.level + 1; cache < missed_caches; cache++)
                recorder_.add(access, stall::conflict + cache);
        }
        recorder_.add(stalls);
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
    StallRecorder recorder_;
    std::span<const Block* const> blocks_;  // of the batch at hand
    const Block* block_before_batch_ = nullptr;
    bool is_warm_up_ = false;
    InterpretedCalls interpreted_calls_;
    FilteredStack<9> data_;
    FilteredStack<6> pages_;
    FilteredStack<7> code_;
    MissFilter<SetAssociativeCaches::place_bits, false> set_changes_, code_set_changes_;
    SetAssociativeCaches caches_, code_caches_;
    ZeroArray<u64> code_lines_;
    std::vector<u32> strings_;  // the indexes of such accesses
    ZeroArray<Stream> streams_;
    std::array<u32, 64> last_in_page_{};
    LongHistoryPredictor predictor_;
    u64 position_ = 0, path_ = 0, previous_end_ = 0, previous_kind_ = 0;
    ZeroArray<Transfer> transfers_[2];  // conditional, then indirect
    size_t transfer_counts_[2] = {};
    ZeroArray<u64> starts_;
    std::vector<AccessFate> access_fates_;
    std::vector<BlockFate> block_fates_;
    ReferenceCores cores_;
    Forwarding forwarding_;
    Crowding crowding_;
};

const Registration<Stalls> stalls_registration("stalls");

}  // namespace
}  // namespace mica
