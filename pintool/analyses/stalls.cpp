// What makes a real core wait: misses of data, pages and code, mispredictions, and how they overlap.
#include <mutex>
#include <queue>

#include "core_samples.h"
#include "crowding.h"
#include "data_stalls.h"
#include "forwarding.h"
#include "instruction_fetch.h"
#include "interpreted_calls.h"

namespace mica {
namespace {

class Stalls final : public Analysis {
public:
    explicit Stalls(const Context& context)
        : block_shift_(context.settings.block_shift),
          fetch_(block_shift_),
          samples_(context.settings.interval),
          sites_(context.run.get<StallSites>()),
          recorder_(sites_),
          data_(context, recorder_),
          crowding_(block_shift_) {}

    void prepare(const Events& events) override {
        Prepared prepared{fetch_.follow(events.blocks), BlockReferences(events, block_shift_), {}};
        prepared.set_misses = data_caches_.follow(prepared.references);
        const std::lock_guard lock(mutex_);
        prepared_.push(std::move(prepared));
    }

    void consume(const Events& events) override {
        const auto [fetched, references, set_misses] = take_prepared();
        with_best_instructions([&] { recorder_.begin(events); });
        if (events.has_trampolines) interpreted_calls_.follow(events.blocks);
        count_fetch(events.blocks, fetched);
        run_samples(events, fetched.fates.data(), data_.consume(events, references, set_misses));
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
    struct Prepared {
        Fetched fetched;
        BlockReferences references;
        std::vector<SetMiss> set_misses;
    };

    Prepared take_prepared() {
        const std::lock_guard lock(mutex_);
        Prepared prepared = std::move(prepared_.front());
        prepared_.pop();
        return prepared;
    }

    void count_fetch(std::span<const Block* const> blocks, const Fetched& fetched) {
        recorder_.add_to_interval(stall::jumps, fetched.jumps);
        for (const u32 i : fetched.mispredicted) {
            const Block& branching = i ? *blocks[i - 1] : *block_before_batch_;
            recorder_.add(branching, stall::mispredicted + branching.indirect);
        }
        for (const u32 i : fetched.missed) recorder_.add(*blocks[i], stall::code_miss(fetched.fates[i].code_level));
        for (unsigned caches = 1; caches <= SetAssociativeCaches::count; caches++)
            recorder_.add_to_interval(stall::code_in_sets(caches), fetched.lines_by_missed_caches[caches]);
        if (!blocks.empty()) block_before_batch_ = blocks.back();
    }

    // Samples follow the thread's instruction count: where a batch ends depends on other threads.
    void run_samples(const Events& events, const BlockFate* block_fates, const AccessFate* access_fates) {
        const std::span<const Block* const> blocks = events.blocks;
        auto count = [this](const Access& access, u8 event, u64 times = 1) { recorder_.add(access, event, times); };
        auto block_from = [&](u64 position) {
            const u64 instruction = position - std::min(position, position_);
            return instruction < events.instructions ? recorder_.block_from(instruction) : blocks.size();
        };
        crowding_.begin(events.accesses, access_fates, position_);
        for (size_t next = 0; next < blocks.size();) {
            const CoreSamples::Sample sample = samples_.next(position_ + recorder_.first_instruction(next));
            const size_t first = std::max(next, block_from(sample.begin));
            next = std::max(first, block_from(sample.end));
            const u32 begin = recorder_.first_instruction(first), end = recorder_.first_instruction(next);
            recorder_.add_to_interval(stall::sampled, end - begin);
            cores_.run(blocks.subspan(first, next - first), block_fates + first, begin, events.accesses, access_fates);
            if (!events.is_warm_up) note_times(blocks, first, next);
            forwarding_.run(events.accesses, begin, end, count);
            crowding_.run(begin, end, count);
        }
        crowding_.skip_to(events.instructions);
        position_ += events.instructions;
    }

    // Of the blocks that the cores have just run.
    void note_times(std::span<const Block* const> blocks, size_t first, size_t end) {
        for (size_t i = first; i < end; i++) {
            const ReferenceCores::GroupTimes& times = cores_.wide_time_of(i - first);
            sites_->add_sample(*blocks[i], times);
            if (const Block* trampoline = interpreted_calls_.trampoline_of(i))
                sites_->add_interpreted_sample(*trampoline, *blocks[i], times);
        }
    }

    const unsigned block_shift_;

    // For `prepare` alone.
    InstructionFetch fetch_;
    DataCaches data_caches_;

    std::mutex mutex_;  // of the queue
    std::queue<Prepared> prepared_;

    // For the other calls.
    CoreSamples samples_;
    const std::shared_ptr<StallSites> sites_;
    StallRecorder recorder_;
    const Block* block_before_batch_ = nullptr;
    DataStalls data_;
    InterpretedCalls interpreted_calls_;
    u64 position_ = 0;  // of the batch, in the thread
    ReferenceCores cores_;
    Forwarding forwarding_;
    Crowding crowding_;
};

const Registration<Stalls> stalls_registration("stalls");

}  // namespace
}  // namespace mica
