// Executes the records of a front end that learns of an instruction's accesses only when they happen.
//
// The operands of such blocks come from the decoder alone. Nearly always, the observed accesses are just those, and
// only their addresses are taken. Otherwise the instruction is run as a *variant*, which has the accesses that were
// observed. That is how vector instructions get their active lanes.
#pragma once

#include <map>

#include "repeats.h"

namespace mica {

class ObservedRecords {
public:
    explicit ObservedRecords(Pipeline& pipeline) : pipeline_(pipeline) {}

    // Runs MP_OBSERVED records of the pipeline's current thread, and returns the first record of another kind.
    const u64* execute(std::span<const Block* const> blocks, Repeats& repeats, const u64* at, const u64* end);
    // The instructions whose accesses differed from those that the decoder was sure of, each as a block.
    std::set<const Block*> take_disagreements() { return std::exchange(disagreements_, {}); }

private:
    struct Run {  // of adjacent bytes
        u64 address, size;
    };
    struct Lanes {
        u32 count, size;
    };

    const u64* execute_as_decoded(std::span<const Block* const> blocks, const u64* at, const u64* end);
    void execute_unusual(const Block& block, u64 execution, std::span<const u64> accesses, Repeats& repeats);
    void collect_runs(std::span<const u64> accesses);
    bool take_as_decoded(const Form& form);
    void execute_part(const Block& block, unsigned begin, unsigned end, bool taken, Repeats& repeats);
    void execute_variant(const Block& instruction, bool taken);
    Lanes take_lanes(bool store, const Form& form);
    void iterate(const Block& instruction, Repeats& repeats);
    const Block& slice(const Block& block, unsigned begin, unsigned end);

    Pipeline& pipeline_;
    std::vector<Run> runs_[2];                             // of one instruction: its loads, and its stores
    std::vector<u64> words_;                               // the addresses of what is to be executed next
    std::map<std::array<u32, 5>, const Block*> variants_;  // by the instruction's block, and its lanes of each kind
    std::set<const Block*> disagreements_;
};

}  // namespace mica
