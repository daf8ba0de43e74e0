// Runs the analyses side by side. Each sees every batch in order, so results never depend on timing.
//
// A lane is one analysis working through a ring of batches. Any worker may take a turn on any lane that is not busy,
// and so does the reader's thread when the ring is full. A batch is retired once every lane is past it.
//
// An analysis that prepares batches has two stages, which can be busy at once. The second never overtakes the first.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "analysis.h"

namespace mica {

// A thread's analyses, one per lane. They are made on first use and die with its last batch.
struct ThreadAnalyses {
    std::shared_ptr<std::vector<Shared>> address_space;
    std::vector<std::unique_ptr<Analysis>> lanes;
};

// mica_phase/store/journal.py has the same numbers.
enum class RowKind : u8 {
    skipped,   // a stretch that was left out of the analysis, and has block counts only
    interval,  // with the counts since its last piece, if it has any pieces
    piece,     // of the thread's next interval, up to a multiple of the grain; it has counts only
};

struct Row {
    u32 stream = 0;
    RowKind kind = RowKind::skipped;
    u64 start = 0, instructions = 0;
    BlockVector blocks;
    std::vector<std::vector<u64>> counts{};  // by lane
    std::vector<u64> notes{};                // the pipeline's counts, then the sampler's
    std::optional<BlockVector> since_cut{};  // what the analyses get in place of `blocks`, if the interval is cut
};

struct Batch {
    static constexpr u32 capacity = 16384;  // instructions: a batch should fit in one core's private cache

    std::shared_ptr<ThreadAnalyses> thread;
    Events events;
    std::optional<Row> row;  // the row that ends with this batch
    std::vector<u64> skipped_pages;
    ZeroArray<const Block*> blocks{capacity};
    ZeroArray<Access> accesses{capacity * max_regular_operands};
    ZeroArray<Access> first_touches;
    ZeroArray<Branch> branches{capacity + 1};
};

class Lanes {
public:
    explicit Lanes(const Settings& settings);
    ~Lanes();

    std::vector<std::string> count_names() const;
    size_t size() const { return lanes_.size(); }

    // The batch to fill next. It stays the same until it is submitted.
    Batch& open_batch() { return batches_[submitted_ % batches_.size()]; }
    const Batch& open_batch() const { return batches_[submitted_ % batches_.size()]; }
    // Passes the open batch on, and helps with the work until there is room for another.
    void submit();
    // Helps until every submitted batch is retired.
    void drain();
    // They are woken by themselves only once for several batches.
    void wake_workers() { changed_.notify_all(); }
    std::vector<Row> take_rows();
    size_t finished_rows();
    // The CPU time that each analysis has taken. Call after `drain`.
    std::vector<double> seconds() const;
    // Likewise.
    void end_run(CodeCounts& counts);

private:
    struct Lane {
        AnalysisFactory factory;
        Shared run_state;
    };
    struct Stage {
        size_t lane;
        bool prepares;  // if so, the next stage is the other one of its lane
        u64 done = 0;   // batches
        bool busy = false;
        double seconds = 0;
    };

    void work_until_closed();
    void work_until_backlog(u64 backlog);
    bool work_once(std::unique_lock<std::mutex>& lock);
    u64 batches_ready_for(const Stage& stage) const;
    void run(const Stage& stage, Batch& batch);
    void retire();

    Settings settings_;
    std::vector<Lane> lanes_;
    std::vector<Stage> stages_;
    std::vector<Batch> batches_;
    std::vector<Row> rows_;
    u64 submitted_ = 0, retired_ = 0;
    bool closing_ = false;
    std::exception_ptr failure_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<std::thread> workers_;
};

}  // namespace mica
