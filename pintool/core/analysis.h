// What an analysis sees and yields. It knows nothing of streams, interval lengths or files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "code_counts.h"
#include "kernel_work.h"

namespace mica {

// mica_phase/capture/native_pipeline.py fills this in.
struct Settings {
    std::vector<std::string> analyses;
    bool mica_definitions = false;
    unsigned block_shift = 6;  // a block of memory has 2^this bytes
    unsigned page_shift = 12;
    std::vector<unsigned> ilp_windows{32, 64, 128, 256};
    unsigned groups = 0;  // of instructions, as the decoder assigns them
    u64 interval = 10'000'000;
    u64 grain = ~u64{0};  // counts are also reported at each multiple of this that lies inside an interval
    u64 skip = 0;
    u64 limit = ~u64{0};
    bool regions = false;
    bool sample = false;
    unsigned workers = 0;  // threads besides the one that reads the stream
};

struct Branch {
    u32 id_and_outcome;
    u32 id() const { return id_and_outcome >> 1; }
    bool taken() const { return id_and_outcome & 1; }
};

// Consecutive instructions of one thread, all in one interval.
struct Events {
    u32 instructions = 0;
    std::span<const Block* const> blocks;
    std::span<const Access> accesses;
    // A few of those. They include the interval's first load and first store of each block of memory, and every access
    // that is longer than such a block.
    std::span<const Access> first_touches;
    std::span<const Branch> branches;    // conditional ones only
    std::span<const u64> skipped_pages;  // first touched by code that was not analysed, or before a gap
    bool after_gap = false;              // in a sampled run, what came just before was only counted
    bool is_warm_up = false;             // in a sampled run, the counts of these instructions are not used
    bool has_trampolines = false;        // some block so far `may_be_trampoline`
    bool has_write_backs = false;        // some form so far `writes_back`
    u32 idle_loads = 0;                  // instructions with loads, of which none was active
    u32 idle_stores = 0;
    u32 block_ids = 0, operand_ids = 0, branch_ids = 0;  // bounds on the ids above
    KernelWork kernel_work{};                            // of the whole row, if one ends with these events
};

struct BlockCount {
    const Block* block;
    u64 executions;
    u64 first;  // the thread's instruction count when it first ran

    u64 instructions() const { return executions * block->length; }
};
using BlockVector = std::vector<BlockCount>;

// One row's counts. Their names are collected once, from an empty row.
class Counts {
public:
    explicit Counts(std::vector<u64>& values, std::vector<std::string>* names = nullptr)
        : values_(values), names_(names) {}

    template <class... Parts>
    void put(u64 value, const Parts&... name) {
        values_.push_back(value);
        if (names_) names_->push_back((text(name) + ...));
    }

private:
    static std::string text(const char* part) { return part; }
    static std::string text(u64 part) { return std::to_string(part); }

    std::vector<u64>& values_;
    std::vector<std::string>* names_;
};

// The state of one analysis for one thread of the program. Its calls come from any worker, but one at a time and in
// the program's order.
class Analysis {
public:
    virtual ~Analysis() = default;
    // A slow analysis can do a part of its work here, on another core. It gets each batch before `consume` does, and
    // may run at the same time as the other calls for earlier batches.
    virtual void prepare(const Events& events) {}
    virtual void consume(const Events& events) = 0;
    // Yields the counts since the last call.
    virtual void end_interval(const BlockVector& blocks, Counts& counts) = 0;
    // The same in mid-interval. The counts of an interval's pieces must add up to what the uncut interval has.
    virtual void end_piece(const BlockVector& blocks, Counts& counts) { end_interval(blocks, counts); }
    // Yields what all threads have counted by instruction. It is called once a run, on an analysis of no thread.
    virtual void end_run(CodeCounts& counts) {}
};

// A place for state that an analysis shares between threads. Those never run at the same time.
class Shared {
public:
    template <class T>
    std::shared_ptr<T> get() {
        if (!state_) state_ = std::make_shared<T>();
        return std::static_pointer_cast<T>(state_);
    }

private:
    std::shared_ptr<void> state_;
};

// What an analysis is made from.
struct Context {
    const Settings& settings;
    Shared& run;
    Shared& address_space;
};

struct AnalysisFactory {
    std::unique_ptr<Analysis> (*make)(const Context&);
    bool prepares;  // it overrides `prepare`
};
void register_analysis(const std::string& name, AnalysisFactory factory);
AnalysisFactory find_analysis(const std::string& name);
std::vector<std::string> analysis_names();  // in alphabetical order

// One variable of this type, in the file of an analysis, makes it known by its name. `T` is made from a Context.
template <class T>
struct Registration {
    explicit Registration(const char* name) {
        auto make = [](const Context& context) -> std::unique_ptr<Analysis> { return std::make_unique<T>(context); };
        register_analysis(name, {make, !std::is_same_v<decltype(&T::prepare), decltype(&Analysis::prepare)>});
    }
};

}  // namespace mica
