#include "stall_sites.h"

namespace mica {
namespace {

// Adds a stall to the counts that it is part of. A miss at one level counts for each nearer level too.
class StallReporter {
public:
    explicit StallReporter(CodeCounts& counts) : counts_(counts) {
        std::vector<u64> values;
        std::vector<std::string> names;
        Counts named(values, &names);
        StallCounts().put(named);

        for (u8 event = 0; event < stall::events; event++) {
            if (!stall::has_site(event)) continue;
            StallCounts only_this;
            only_this[event] = 1;
            values.clear();
            Counts unnamed(values);
            only_this.put(unnamed);
            for (size_t i = 0; i < values.size(); i++)
                if (values[i]) numbers_[event].push_back(counts.declare(names[i]));
        }
    }

    void add(Site site, u8 event, u64 sum) {
        const bool is_of_branch = event == stall::mispredicted || event == stall::mispredicted + 1;
        if (is_of_branch) site = Site::last_of(*counts_.code().blocks()[site.block]);
        for (u8 number : numbers_[event]) counts_.add(site, number, sum);
    }

private:
    CodeCounts& counts_;
    std::vector<u8> numbers_[stall::events];
};

}  // namespace

void StallSites::add_sample(const Block& block, const ReferenceCores::GroupTimes& times) {
    add_to_block(block, stall::sampled, block.length);
    for (unsigned core = 0; core < cores; core++) {
        u32& sum = of_blocks_[block.id].times[core];
        sum += times[core];
        if (sum >= nearly_full) [[unlikely]]
            rest_.add(Site::first_of(block), first_time + core, std::exchange(sum, 0));
    }
}

void StallSites::add_interpreted_sample(const Block& trampoline, const Block& block,
                                        const ReferenceCores::GroupTimes& times) {
    const Site site = Site::first_of(trampoline);
    rest_.add(site, interpreted_instructions, block.length);
    for (unsigned core = 0; core < cores; core++) rest_.add(site, first_interpreted_time + core, times[core]);
}

void StallSites::report(CodeCounts& counts) const {
    StallReporter stalls(counts);
    std::vector<u8> numbers;  // from `first_time` on
    for (const std::string prefix : {"sampled_cycles_", "interpreted_cycles_"})
        for (const CoreDesign& design : wide_cores.designs) numbers.push_back(counts.declare(prefix + design.name));
    numbers.push_back(counts.declare("interpreted_instructions"));

    auto add = [&](Site site, u8 event, u64 sum) {
        if (event < first_time) stalls.add(site, event, sum);
        else if (event == interpreted_instructions) counts.add(site, numbers.back(), sum);
        else counts.add(site, numbers[event - first_time], (sum + ReferenceCores::cycle / 2) / ReferenceCores::cycle);
    };
    for (const Block* block : counts.code().blocks()) {
        const OfBlock& sums = of_blocks_[block->id];
        for (u8 event = 0; event < stall::events_of_blocks; event++)
            add(Site::first_of(*block), event, sums.events[event]);
        for (u8 core = 0; core < cores; core++) add(Site::first_of(*block), first_time + core, sums.times[core]);
    }
    rest_.for_each(add);
}

}  // namespace mica
