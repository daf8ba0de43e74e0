// The pipeline's side of stream/counting.h: what a thread that can count its own blocks is told to do, and what becomes
// of its counts.
//
// Of an interval that is only counted, the *head* is traced all the same. It gives the signature its page misses, and
// markers the first executions of blocks. So is each boundary, so that intervals end where they do in an exact run.
#include "pipeline.h"

namespace mica {
namespace {

// In instructions. An order costs two context switches, which is more than tracing a shorter interval would.
constexpr u64 shortest_interval = 100'000;
// A block's counter has 32 bits, and so have the fields of an order.
constexpr u64 longest_order = 1 << 30;
// Outside intervals, a thread that makes no system call notices the end of a pause only after this many instructions.
constexpr u64 longest_order_outside_intervals = 10'000'000;
// Tracing takes many times as long as counting, so a head is only a small share of its interval.
constexpr u64 heads_in_an_interval = 200;
constexpr u64 shortest_head = 2'000;

}  // namespace

// A counted block's region mark would be obeyed too late.
bool Pipeline::gives_orders() const {
    return sampler_ && !settings_.regions && settings_.interval >= shortest_interval;
}

u64 Pipeline::head_length() const {
    return std::clamp(settings_.interval / heads_in_an_interval, shortest_head, longest_order);
}

PageCounts Pipeline::page_counts() const {
    PageCounts counts = thread_->page_counts;
    if (thread_->takes_orders) counts.watched = head_length();
    return counts;
}

// Any thread may be the one that reaches the end of the skip. Those that are still counting must not overshoot it.
u64 Pipeline::countable_outside_intervals() const {
    const u64 until_boundary = boundary_at_ - position_;
    const u64 granted_to_others = (live_threads_ - 1) * longest_order_outside_intervals;
    if (until_boundary <= granted_to_others) return 0;
    return std::min(until_boundary - granted_to_others - 1, longest_order_outside_intervals);
}

// A counted interval is followed by one that is counted until the sampler chooses. Gives 0 if that is too long
// for an order, or if there is a limit, which other threads may meanwhile bring into that stretch.
u64 Pipeline::countable_in_next_interval() const {
    const u64 until_choice = sampler_->instructions_until_needed(Depth::counted, settings_.interval);
    const bool has_limit = settings_.limit != Settings{}.limit;
    return has_limit || until_choice > longest_order ? 0 : until_choice;
}

MpOrder Pipeline::next_order() {
    thread_->takes_orders = true;
    settle();
    plan();  // other threads may have moved the skip or the limit
    const u64 until_boundary = boundary_at_ - position_;
    const auto only_trace = [](u64 instructions) {
        return MpOrder{0, u32(std::min(instructions, longest_order)), 0, 0};
    };
    if (analysing_) return only_trace(until_boundary);
    if (recording_ && thread_->in_interval < head_length()) return only_trace(head_length() - thread_->in_interval);

    const u64 count = recording_ ? std::min(until_boundary - 1, longest_order) : countable_outside_intervals();
    if (!count) return only_trace(std::min(until_boundary, shortest_interval));
    tally_->lose_order();
    if (count < until_boundary - 1) return {u32(count), 0, 0, 0};
    const bool sampler_chooses_there =
        recording_ && sampler_->must_choose(thread_->depth, left_in_interval() - until_boundary);
    return {
        .count = u32(count),
        .trace = u32(1 + (sampler_chooses_there ? 0 : head_length())),
        .needs_pages = !recording_,  // or the skip's pages would be fresh in the first interval
        .then_count = u32(recording_ && !sampler_chooses_there ? countable_in_next_interval() : 0),
    };
}

// The rest of the interval is only counted. It comes to this when another thread has crossed the skip meanwhile.
void Pipeline::give_up_analysing() {
    if (analysing_) {
        settle();
        thread_->depth = Depth::counted;
        plan();
    }
    tally_->lose_order();
}

void Pipeline::count(const Block& block, u64 executions) {
    if (block.irregular)
        for (const Form* form : block.instructions()) saw_region_mark_ |= bool(form->traits & region_marks);
    while (executions) {
        give_up_analysing();
        const u64 room = attention_at_ - position_;
        const bool all_fit = executions * block.length < room;  // nearly always, and then there is no division
        const u64 before_attention = all_fit ? executions : (std::max<u64>(room, 1) - 1) / block.length;
        if (before_attention) {
            tally_->add_many(block, before_attention, position_);
            position_ += before_attention * block.length;
            executions -= before_attention;
        } else {
            execute_in_parts(block, only_counted, false, 1);
            executions--;
        }
    }
}

void Pipeline::note_present_pages(u64 first_page, u64 bitmap, bool inherited) {
    PageWatch& pages = thread_->address_space->pages;
    const u64 unlisted = pages.newly_present(first_page, bitmap);
    if (inherited || !watching_pages_) return;
    update_pages();
    // A page that was listed before may have been unmapped since, and so have faulted again.
    PageTable& page_table = thread_->address_space->page_table;
    if (settings_.page_shift == MP_PAGE_SHIFT) bitmap &= unlisted | ~page_table.mapped_from(first_page);
    for (; bitmap; bitmap &= bitmap - 1) {
        const unsigned bit = std::countr_zero(bitmap);
        const u64 first_byte = (first_page + bit) << MP_PAGE_SHIFT;
        const u64 last_byte = first_byte + (1 << MP_PAGE_SHIFT) - 1;
        for (u64 page = first_byte >> settings_.page_shift; page <= last_byte >> settings_.page_shift; page++) {
            page_table.note_present(page, kernel_work());
            if (unlisted >> bit & 1 && pages.touch(page) && recording_) thread_->page_counts.fresh++;
        }
    }
}

}  // namespace mica
