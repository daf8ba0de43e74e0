// The instruction mix. It is static, so it comes from block counts alone.
#include "../core/analysis.h"
#include "../host/vector_code.h"
#include "instruction_classes.h"

namespace mica {
namespace {

// A mix has a count for each class of instructions.
constexpr size_t with_load = 0, with_store = 1;
template <class Count>
using Mix = std::array<Count, class_count>;

// A compiler runs 30,000 blocks in each interval, so the instructions of each are looked at only once in a run.
class BlockMixes {
public:
    const Mix<u8>& of(const Block& block) {
        entries_.ensure(block.id + 1);
        Entry& entry = entries_[block.id];
        if (!entry.is_known) [[unlikely]]
            entry = {count_instructions(block), true};
        return entry.mix;
    }

private:
    struct Entry {
        Mix<u8> mix;
        bool is_known;
    };

    [[gnu::noinline]] static Mix<u8> count_instructions(const Block& block) {
        Mix<u8> mix{};
        for (const Form* form : block.instructions())
            for (u32 classes = classes_of(*form); classes; classes &= classes - 1) mix[std::countr_zero(classes)]++;
        return mix;
    }

    ZeroArray<Entry> entries_;  // by block id
};

class InstructionMix final : public Analysis {
public:
    explicit InstructionMix(const Context& context)
        : groups_(context.settings.groups), mixes_(context.run.get<BlockMixes>()) {}

    void consume(const Events& events) override {
        idle_loads_ += events.idle_loads;
        idle_stores_ += events.idle_stores;
    }

    void end_interval(const BlockVector& blocks, Counts& counts) override {
        static const std::vector<std::string> names = class_names();
        Mix<u64> totals = with_best_instructions([&] { return add_up(blocks); });
        totals[with_load] -= std::exchange(idle_loads_, 0);
        totals[with_store] -= std::exchange(idle_stores_, 0);
        for (size_t i = 0; i < class_count; i++) counts.put(totals[i], names[i].c_str());
        if (groups_) put_groups(blocks, counts);
    }

private:
    Mix<u64> add_up(const BlockVector& blocks) {
        Mix<u64> totals{};
        for (const BlockCount& count : blocks) {
            const Mix<u8> mix = mixes_->of(*count.block);
            for (size_t i = 0; i < mix.size(); i++) totals[i] += count.executions * mix[i];
        }
        return totals;
    }

    // An instruction has a bit for each of the user's groups that it is in, or else the bit after theirs.
    void put_groups(const BlockVector& blocks, Counts& counts) const {
        u64 by_bit[64] = {};
        for (const BlockCount& count : blocks)
            for (const Form* form : count.block->instructions())
                for (u64 bits = form->groups; bits; bits &= bits - 1)
                    by_bit[std::countr_zero(bits)] += count.executions;
        for (u64 group = 0; group < groups_; group++) counts.put(by_bit[group], "group_", group);
        counts.put(by_bit[groups_], "group_other");
    }

    const unsigned groups_;
    const std::shared_ptr<BlockMixes> mixes_;
    u64 idle_loads_ = 0, idle_stores_ = 0;
};

const Registration<InstructionMix> itypes_registration("itypes");

}  // namespace
}  // namespace mica
