#include "lanes.h"

#include "thread_clock.h"

namespace mica {
namespace {

// Enough work in hand that a descheduled worker does not stall the others.
constexpr size_t batches_in_flight = 48;
// A whole sample and its warm-up, so that the program runs on while they are analysed.
constexpr size_t batches_when_sampling = 1024;
// A lane runs several batches in a row, while its tables are in cache.
constexpr u64 batches_per_turn = 8;

}  // namespace

Lanes::Lanes(const Settings& settings)
    : settings_(settings), batches_(settings.sample ? batches_when_sampling : batches_in_flight) {
    for (const std::string& name : settings.analyses) {
        const AnalysisFactory factory = find_analysis(name);
        if (factory.prepares) stages_.push_back({.lane = lanes_.size(), .prepares = true});
        stages_.push_back({.lane = lanes_.size(), .prepares = false});
        lanes_.push_back({.factory = factory, .run_state = {}});
    }
    for (unsigned i = 0; i < settings.workers; i++) workers_.emplace_back(&Lanes::work_until_closed, this);
}

Lanes::~Lanes() {
    {
        std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    for (std::thread& worker : workers_) worker.join();
}

std::vector<std::string> Lanes::count_names() const {
    std::vector<std::string> names;
    std::vector<u64> values;
    Counts counts(values, &names);
    for (const Lane& lane : lanes_) {
        Shared run, address_space;
        lane.factory.make({settings_, run, address_space})->end_interval({}, counts);
    }
    return names;
}

void Lanes::submit() {
    {
        std::lock_guard lock(mutex_);
        submitted_++;
    }
    if (submitted_ % batches_per_turn == 0) changed_.notify_all();
    work_until_backlog(batches_.size() - 1);
}

void Lanes::drain() { work_until_backlog(0); }

std::vector<Row> Lanes::take_rows() {
    std::lock_guard lock(mutex_);
    return std::exchange(rows_, {});
}

size_t Lanes::finished_rows() {
    std::lock_guard lock(mutex_);
    return rows_.size();
}

std::vector<double> Lanes::seconds() const {
    std::vector<double> seconds(lanes_.size());
    for (const Stage& stage : stages_) seconds[stage.lane] += stage.seconds;
    return seconds;
}

void Lanes::end_run(CodeCounts& counts) {
    for (Lane& lane : lanes_) {
        Shared address_space;
        lane.factory.make({settings_, lane.run_state, address_space})->end_run(counts);
    }
}

void Lanes::work_until_closed() {
    std::unique_lock lock(mutex_);
    while (!closing_)
        if (!work_once(lock)) changed_.wait(lock);
}

void Lanes::work_until_backlog(u64 backlog) {
    std::unique_lock lock(mutex_);
    retire();
    while (!failure_ && submitted_ - retired_ > backlog)
        if (!work_once(lock)) changed_.wait(lock);
    if (failure_) std::rethrow_exception(failure_);
}

u64 Lanes::batches_ready_for(const Stage& stage) const {
    const bool follows_another = !stage.prepares && lanes_[stage.lane].factory.prepares;
    return follows_another ? std::prev(&stage)->done : submitted_;
}

// Takes a turn on the stage that is furthest behind, without the lock. Says whether there was any work.
bool Lanes::work_once(std::unique_lock<std::mutex>& lock) {
    // A stage that prepares is meant to be half the ring ahead. Any closer, and the next would often wait for it.
    auto progress = [&](const Stage& stage) { return stage.done + (stage.prepares ? 0 : batches_.size() / 2); };
    Stage* stage = nullptr;
    for (Stage& other : stages_)
        if (!other.busy && other.done < batches_ready_for(other) && (!stage || progress(other) < progress(*stage)))
            stage = &other;
    if (!stage || failure_) return false;
    const u64 begin = stage->done, end = std::min(batches_ready_for(*stage), begin + batches_per_turn);
    stage->busy = true;
    lock.unlock();
    std::exception_ptr failure;
    const double started = thread_seconds();
    try {
        for (u64 at = begin; at < end; at++) run(*stage, batches_[at % batches_.size()]);
    } catch (...) {
        failure = std::current_exception();
    }
    stage->seconds += thread_seconds() - started;
    lock.lock();
    stage->busy = false;
    if (failure) failure_ = failure;
    else stage->done = end;
    retire();
    changed_.notify_all();
    return true;
}

void Lanes::run(const Stage& stage, Batch& batch) {
    if (!batch.thread) return;  // it only carries the row of a skipped stretch
    const size_t lane = stage.lane;
    std::unique_ptr<Analysis>& analysis = batch.thread->lanes[lane];
    if (!analysis)
        analysis = lanes_[lane].factory.make({settings_, lanes_[lane].run_state, (*batch.thread->address_space)[lane]});
    if (stage.prepares) return analysis->prepare(batch.events);
    analysis->consume(batch.events);
    if (!batch.row) return;
    Row& row = *batch.row;
    Counts counts(row.counts[lane]);
    const BlockVector& blocks = row.since_cut ? *row.since_cut : row.blocks;
    if (row.kind == RowKind::piece) analysis->end_piece(blocks, counts);
    else analysis->end_interval(blocks, counts);
}

void Lanes::retire() {
    u64 done = submitted_;
    for (const Stage& stage : stages_) done = std::min(done, stage.done);
    for (; retired_ < done; retired_++) {
        Batch& batch = batches_[retired_ % batches_.size()];
        if (batch.row) rows_.push_back(std::move(*batch.row));
        batch.row.reset();
        batch.skipped_pages = {};
        batch.thread.reset();
        batch.events = {};
    }
}

}  // namespace mica
