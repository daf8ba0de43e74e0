// Owns threads, regions and interval boundaries. It turns block executions into batches of events.
//
// One thread, the reader's, calls everything here. It follows one thread of the program at a time, the current one,
// and a *position* is a count of that thread's instructions.
//
// `plan` decides what happens to the coming instructions, and up to which position. Until then, executions take the
// fast path, an `Appender`, which only appends them and advances `position_`. Any other execution takes the slow
// path, `execute_part`: it calls `settle` to bring the counts up to date, ends whatever ends there, and plans again.
//
// While there is a current thread, these hold after every `plan` and between any two executions. `check_invariants`
// asserts 1 to 5 in the native tests.
//   1. settled_at_ <= position_ <= attention_at_ <= boundary_at_, and position_ < boundary_at_. No block crosses the
//      boundary: the slow path cuts it there.
//   2. `executed_`, `executed_in_regions_` and the current thread's counts cover the instructions before
//      `settled_at_`. The tally and the open batch's arrays cover those before `position_`.
//   3. `analysing_` implies `recording_`. `tally_` is the thread's `recorded` while recording, and else its `skipped`.
//   4. While analysing, the open batch starts at position `batch_origin_`, its count of instructions reaches to
//      `settled_at_`, and it has room for regular blocks up to `attention_at_`.
//   5. An interval's first block takes the slow path, which reports the skipped stretch before it. So a thread's rows
//      come out in the order of their starts.
//   6. Only `plan` changes `recording_`, `analysing_`, `warming_`, `watching_pages_`, `tally_` and the two limits, and
//      only straight after counts were settled. So all unsettled instructions are of one sort.
//   7. A batch holds instructions of one thread and one piece of an interval. The three `next_` pointers point into the
//      open batch, and are set again whenever one is submitted.
#pragma once

#include <functional>

#include "../stream/layout.h"
#include "appender.h"
#include "first_touches.h"
#include "kernel_sites.h"
#include "page_watch.h"
#include "sampler.h"
#include "system_call.h"
#include "tally.h"

namespace mica {

struct AddressSpace {
    PageTable page_table;
    std::shared_ptr<std::vector<Shared>> analyses;  // by lane
    bool in_region = false;
    PageWatch pages{};
    u64 counted_pages = 0;  // its part of the pages in use
};

// The instructions of one thread between two execs.
struct Thread {
    u32 stream;
    std::shared_ptr<AddressSpace> address_space;
    std::shared_ptr<ThreadAnalyses> analyses;
    u64 position = 0;     // instructions executed, analysed or not
    u64 in_interval = 0;  // instructions in the open interval
    u64 in_grain = 0;     // and in intervals since the last multiple of the grain
    // Iterations beyond each repeating instruction's first, since the last row.
    u64 rep_iterations = 0;
    u64 skipped_rep_iterations = 0;
    KernelWork kernel_work;             // likewise
    FirstTouches first_touches;         // in the open interval, and since the page table last took rights away
    u64 revocations = 0;                // of that table, as far as `first_touches` knows
    const Block* last_block = nullptr;  // of its last batch
    std::optional<KernelEvent> start;   // how it came to be, until its first row has counted that
    Tally recorded;                     // the open interval
    Tally skipped;                      // what ran outside any interval, since the last one opened
    Depth depth = Depth::analysed;      // of the open interval
    PageCounts page_counts;             // of the open interval, in a sampled run
    Forecaster::Trail trail;            // in a sampled run
    bool in_gap = false;                // by the last plan, the analyses do not see its instructions
    bool paused = false;                // from outside the program; its instructions count as outside a region
    bool takes_orders = false;          // its front end sends only counts for most of a counted interval
};

struct Execution {
    const Block* block;
    const u64* words;  // the block's addresses
    bool taken;
};

class Pipeline {
public:
    explicit Pipeline(const Settings& settings);

    CodeTable& code() { return code_; }
    Lanes& lanes() { return lanes_; }
    std::vector<std::string> count_names() const;
    // A reader says this before any code runs. A second instruction set is an error.
    void declare_isa(const std::string& isa);
    const std::string& isa() const { return isa_; }
    std::shared_ptr<AddressSpace> new_address_space() const;
    std::shared_ptr<AddressSpace> forked_address_space(const AddressSpace& parent);
    void end_address_space(AddressSpace& space) { pages_in_use_ -= std::exchange(space.counted_pages, 0); }
    std::unique_ptr<Thread> new_thread(std::shared_ptr<AddressSpace> address_space);
    void switch_to(Thread* thread);
    void end_thread(Thread& thread);
    void set_paused(bool paused);              // of the current thread
    void system_call(const SystemCall& call);  // that the current thread has made
    // Must follow new blocks in `code()`, before they are executed.
    void code_changed();
    // Finishes the work on every interval that has ended.
    void drain();
    // What has been counted by instruction. Call after `drain`.
    CodeCounts code_counts();
    // As `drain`, for a reader that has nothing to read; but it is not kept from a thread that may soon ask for an
    // order.
    void idle();
    // With very short intervals, one turn of a reader makes more rows than memory should hold. `take` then runs on
    // the reader's thread, between two instructions.
    void when_rows_pile_up(std::function<void()> take) { take_rows_ = std::move(take); }

    // `words` has the block's addresses. `repeat` multiplies the size of each access.
    void execute(const Block& block, const u64* words, bool taken, u64 repeat = 1) {
        const Execution one{&block, words, taken};
        if (!execute_ordinary({&one, 1})) execute_in_parts(block, words, taken, repeat);
    }
    void execute(std::span<const Execution> executions);

    // While all is analysed and no pages are watched, a reader may take the fast path in its own loop.
    bool only_appends() const { return analysing_ && !watching_pages_; }
    Appender appender() const {
        const u64 origin = analysing_ ? batch_origin_ : position_;
        return {origin, position_ - origin, attention_at_ - origin, tally_, next_block_, next_access_, next_branch_};
    }
    void appended(const Appender& fast) {
        position_ = fast.origin + fast.instruction;
        next_block_ = fast.next_block;
        next_access_ = fast.next_access;
        next_branch_ = fast.next_branch;
    }

    // While nothing is analysed, a reader may count regular blocks itself, if they have run before in this tally.
    struct Counter {
        u64* executions;                  // by block id
        u64 room;                         // it must count fewer instructions than this
        const RecentPages* recent_pages;  // any other page goes to `note_page`; null if pages are not watched
        unsigned page_shift;
    };
    bool only_counts() const { return !analysing_; }
    Counter counter() const;
    void counted(u64 instructions) { position_ += instructions; }
    void note_page(u64 page);

    // For a front end that counts blocks by itself; orders.cpp has these.
    bool gives_orders() const;
    MpOrder next_order();
    void count(const Block& block, u64 executions);
    // `bitmap` has a bit for each of 64 pages of the host.
    void note_present_pages(u64 first_page, u64 bitmap, bool inherited);

    u64 executed() const { return executed_ + position_ - settled_at_; }
    u64 position_of(const Thread& thread) const { return &thread == thread_ ? position_ : thread.position; }
    // The most memory that all processes together have had at one time.
    u64 peak_bytes() const { return peak_pages_ << settings_.page_shift; }
    bool limit_reached() const { return past_skip() && recorded() >= settings_.limit; }
    bool saw_region_mark() const { return saw_region_mark_; }

    static constexpr u64 inactive = ~u64{0};  // in place of the address of an access that did not happen

private:
    // In place of the addresses of an execution that was not traced. Null would not do: a block may have none.
    static constexpr const u64* only_counted = &inactive;

    size_t execute_ordinary(std::span<const Execution> executions);
    void execute_in_parts(const Block& block, const u64* words, bool taken, u64 repeat);
    unsigned part_length(const Block& block, unsigned begin) const;
    void execute_part(const Block& part, const u64* words, bool taken, u64 repeat);
    void obey_region_mark(const Block& mark);
    void append_part(const Block& part, const u64* words, bool taken, u64 repeat);
    void append_irregular_accesses(const Block& block, const u64* words, u64 repeat);
    void watch_pages(std::span<const Execution> executions);
    void watch_pages(const Block& block, const u64* words, u64 repeat);

    u64 head_length() const;
    u64 countable_outside_intervals() const;
    u64 countable_in_next_interval() const;
    void give_up_analysing();
    PageCounts page_counts() const;

    KernelWork& kernel_work() { return recording_ ? thread_->kernel_work : unrecorded_kernel_work_; }
    std::span<const Access> find_first_touches();
    void update_pages();
    std::span<const Block* const> open_blocks() const { return {lanes_.open_batch().blocks.data(), next_block_}; }

    void settle();
    void pass_boundary();
    void end_interval();
    void end_piece();
    std::vector<u64> take_thread_counts();
    void plan();
    u64 instructions_until_boundary() const;
    void report_gap();
    void check_invariants() const;

    void submit(std::optional<Row> row = {});
    void submit_skipped();
    void point_into_open_batch();

    bool in_region() const { return !thread_->paused && (!settings_.regions || thread_->address_space->in_region); }
    bool past_skip() const { return executed_in_regions_ >= settings_.skip; }
    u64 recorded() const { return past_skip() ? executed_in_regions_ - settings_.skip : 0; }
    u64 left_in_interval() const { return settings_.interval - thread_->in_interval; }

    // What the fast path needs.
    u64 position_ = 0;
    u64 attention_at_ = 0;  // a block that reaches this position takes the slow path
    u64 batch_origin_ = 0;
    Tally* tally_ = nullptr;
    bool recording_ = false;  // the instructions belong to an interval
    bool analysing_ = false;  // and the analyses see them
    bool watching_pages_ = false;
    const Block** next_block_;
    Access* next_access_;
    Branch* next_branch_;

    // What only the slow path needs.
    Thread* thread_ = nullptr;
    u64 boundary_at_ = 0;  // where an interval, a grain, the skip or the limit ends, or the sampler is needed
    u64 settled_at_ = 0;
    u64 executed_ = 0;             // by all threads
    u64 executed_in_regions_ = 0;  // the skip and the limit count these; without regions or pauses, all of them
    bool saw_region_mark_ = false;
    bool warming_ = false;               // the analyses see the instructions, but their counts are not used
    size_t accesses_checked_ = 0;        // of the open batch, for first touches
    KernelWork unrecorded_kernel_work_;  // nobody reads it
    KernelSites kernel_sites_;
    u64 pages_in_use_ = 0, peak_pages_ = 0;
    u32 streams_ = 0;
    u32 live_threads_ = 0;
    std::string isa_;
    Settings settings_;
    CodeTable code_;
    Lanes lanes_;
    std::optional<Sampler> sampler_;  // in a sampled run
    std::function<void()> take_rows_;
};

}  // namespace mica
