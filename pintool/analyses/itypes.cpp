// The instruction mix. It is static, so it comes from block counts alone.
#include "analyses.h"

namespace mica {
namespace {

class InstructionMix final : public Analysis {
public:
    explicit InstructionMix(unsigned groups) : groups_(groups) {}

    void consume(const Events& events) override {
        for (bool store : {false, true}) idle_[store] += events.idle[store];
    }

    void end_interval(const BlockVector& blocks, Counts& counts) override {
        u64 accessing[2] = {}, kinds[kind_names.size()] = {}, traits[counted_traits] = {}, groups[64] = {};
        for (const BlockCount& count : blocks)
            for (const Form* form : count.block->instructions()) {
                kinds[form->kind] += count.executions;
                for (unsigned bits = form->traits & ((1 << counted_traits) - 1); bits; bits &= bits - 1)
                    traits[std::countr_zero(bits)] += count.executions;
                for (u64 bits = form->groups; bits; bits &= bits - 1) groups[std::countr_zero(bits)] += count.executions;
                if (form->operands.empty()) continue;
                if (!form->operands.front().store) accessing[0] += count.executions;
                if (form->operands.back().store) accessing[1] += count.executions;
            }
        counts.put(accessing[0] - std::exchange(idle_[0], 0), "with_load");
        counts.put(accessing[1] - std::exchange(idle_[1], 0), "with_store");
        for (size_t i = 0; i < std::size(kinds); i++) counts.put(kinds[i], "kind_", kind_names[i]);
        for (size_t i = 0; i < std::size(traits); i++) counts.put(traits[i], "trait_", trait_names[i]);
        for (u64 i = 0; i < groups_; i++) counts.put(groups[i], "group_", i);
        if (groups_) counts.put(groups[groups_], "group_other");
    }

private:
    const unsigned groups_;
    u64 idle_[2] = {};
};

}  // namespace

std::unique_ptr<Analysis> make_itypes(const Context& context) {
    return std::make_unique<InstructionMix>(context.settings.groups);
}

}  // namespace mica
