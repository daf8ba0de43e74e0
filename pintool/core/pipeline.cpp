#include "pipeline.h"

#include <cassert>
#include <stdexcept>

namespace mica {
namespace {

// More instructions than any run has, yet few enough to be added to a position.
constexpr u64 unbounded = u64{1} << 62;
// A row takes about 4 KB.
constexpr size_t most_waiting_rows = 512;

}  // namespace

Pipeline::Pipeline(const Settings& settings) : settings_(settings), lanes_(settings) {
    if (settings.sample) sampler_.emplace(settings.interval);
    // A sampled row is estimated whole, and MICA's folded branch rates do not add up over pieces.
    if (settings.sample || settings.mica_definitions) settings_.grain = unbounded;
    point_into_open_batch();
}

std::vector<std::string> Pipeline::count_names() const {
    std::vector<std::string> names = lanes_.count_names();
    names.insert(names.end(), {"rep_iterations", "skipped_rep_iterations"});
    if (sampler_) std::ranges::move(Sampler::note_names(), std::back_inserter(names));
    return names;
}

void Pipeline::declare_isa(const std::string& isa) {
    if (isa_.empty()) isa_ = isa;
    if (isa == isa_) return;
    throw std::runtime_error("the run has both " + isa_ + " and " + isa +
                             " code, and a profile holds one instruction set; profile each program by itself");
}

std::shared_ptr<AddressSpace> Pipeline::new_address_space() const {
    return std::make_shared<AddressSpace>(AddressSpace{
        .page_table = PageTable(settings_.page_shift),
        .analyses = std::make_shared<std::vector<Shared>>(lanes_.size()),
    });
}

std::shared_ptr<AddressSpace> Pipeline::forked_address_space(const AddressSpace& parent) {
    if (thread_) update_pages();
    auto child = new_address_space();
    child->page_table = parent.page_table.of_child();
    child->in_region = parent.in_region;
    return child;
}

std::unique_ptr<Thread> Pipeline::new_thread(std::shared_ptr<AddressSpace> address_space) {
    auto thread = std::make_unique<Thread>();
    thread->stream = streams_++;
    live_threads_++;
    thread->analyses = std::make_shared<ThreadAnalyses>();
    thread->analyses->address_space = address_space->analyses;
    thread->analyses->lanes.resize(lanes_.size());
    thread->address_space = std::move(address_space);
    if (sampler_) thread->depth = sampler_->first_depth();
    return thread;
}

void Pipeline::switch_to(Thread* thread) {
    if (thread == thread_) return;
    if (thread_) {
        settle();
        submit();
    }
    thread_ = thread;
    if (!thread) return;
    position_ = settled_at_ = thread->position;
    code_changed();
    plan();
}

void Pipeline::end_thread(Thread& thread) {
    switch_to(&thread);
    settle();
    if (!thread.recorded.empty()) end_interval();
    submit_skipped();
    switch_to(nullptr);
    live_threads_--;
}

void Pipeline::set_paused(bool paused) {
    if (paused == thread_->paused) return;
    settle();
    thread_->paused = paused;
    plan();
}

void Pipeline::system_call(const SystemCall& call) {
    update_pages();
    AddressSpace& space = *thread_->address_space;
    const KernelWork before = kernel_work();
    follow_system_call(call, space.page_table, kernel_work());
    // Or the next touch of a released page would go unseen.
    if (kernel_work().count_of("pages_released") != before.count_of("pages_released")) space.pages.forget_recent();
    const Block* const caller = open_blocks().empty() ? thread_->last_block : open_blocks().back();
    if (caller && analysing_ && !warming_) kernel_sites_.add_call(*caller, before, kernel_work());
}

// Adds to those of the open batch, and returns the new ones.
std::span<const Access> Pipeline::find_first_touches() {
    const u64 revocations = thread_->address_space->page_table.revocations();
    if (std::exchange(thread_->revocations, revocations) != revocations) thread_->first_touches.forget();

    Batch& batch = lanes_.open_batch();
    const std::span<const Access> accesses(batch.accesses.data(), next_access_);
    const size_t known = batch.events.first_touches.size();
    batch.first_touches.ensure(accesses.size());
    Access* const first = batch.first_touches.data();
    const std::span unchecked = accesses.subspan(std::exchange(accesses_checked_, accesses.size()));
    batch.events.first_touches = {first,
                                  thread_->first_touches.filter(unchecked, settings_.block_shift, first + known)};
    return batch.events.first_touches.subspan(known);
}

// Brings the page table and the pages in use up to date with the open batch. Its accesses all belong to an interval.
void Pipeline::update_pages() {
    AddressSpace& space = *thread_->address_space;
    const auto faults = space.page_table.access(find_first_touches(), thread_->kernel_work);
    if (!warming_) kernel_sites_.add_faults(open_blocks(), faults);

    const u64 pages = space.page_table.pages_in_use();
    pages_in_use_ += pages - std::exchange(space.counted_pages, pages);
    peak_pages_ = std::max(peak_pages_, pages_in_use_);
}

void Pipeline::code_changed() {
    if (!thread_) return;
    thread_->recorded.reserve(code_.blocks().size());
    thread_->skipped.reserve(code_.blocks().size());
}

void Pipeline::drain() { lanes_.drain(); }

CodeCounts Pipeline::code_counts() {
    CodeCounts counts(code_);
    lanes_.end_run(counts);
    kernel_sites_.report(counts);
    return counts;
}

void Pipeline::idle() {
    if (gives_orders() && settings_.workers) lanes_.wake_workers();
    else lanes_.drain();
}

void Pipeline::execute(std::span<const Execution> executions) {
    while (true) {
        executions = executions.subspan(execute_ordinary(executions));
        if (executions.empty()) return;
        const Execution& unusual = executions.front();
        execute_in_parts(*unusual.block, unusual.words, unusual.taken, 1);
        executions = executions.subspan(1);
    }
}

// Stops before the first execution that needs more than being appended, and says how many came before.
size_t Pipeline::execute_ordinary(std::span<const Execution> executions) {
    Appender fast = appender();
    const bool analysing = analysing_;
    size_t done = 0;
    for (const auto& [block, words, taken] : executions) {
        if (!fast.takes(*block)) [[unlikely]]
            break;
        fast.count(*block);
        if (analysing) fast.append(Appendable(*block), words, taken);
        else fast.skip(*block);
        done++;
    }
    if (watching_pages_) watch_pages(executions.first(done));
    appended(fast);
    return done;
}

Pipeline::Counter Pipeline::counter() const {
    return {
        .executions = tally_->executions(),
        .room = attention_at_ - position_,
        .recent_pages = watching_pages_ ? &thread_->address_space->pages.recent() : nullptr,
        .page_shift = settings_.page_shift,
    };
}

// The next part ends at a boundary or after a branch. A region mark is a part by itself.
unsigned Pipeline::part_length(const Block& block, unsigned begin) const {
    unsigned most = std::min<u64>(block.length - begin, boundary_at_ - position_);
    for (unsigned length = 0; length < most; length++) {
        const Traits traits = block.forms[begin + length]->traits;
        if (traits & region_marks) return std::max(length, 1u);
        if (traits & conditional) return length + 1;
    }
    return most;
}

void Pipeline::execute_in_parts(const Block& block, const u64* words, bool taken, u64 repeat) {
    for (unsigned begin = 0; begin < block.length;) {
        unsigned end = begin + part_length(block, begin);
        const Block& part = code_.slice(block, begin, end);
        code_changed();
        execute_part(part, words, taken && end == block.length, repeat);
        if (words != only_counted) words += part.words;
        begin = end;
    }
}

// `part` does not cross the boundary.
void Pipeline::execute_part(const Block& part, const u64* words, bool taken, u64 repeat) {
    check_invariants();
    settle();
    if (part.forms[0]->traits & region_marks) {
        saw_region_mark_ = true;
        if (settings_.regions) return obey_region_mark(part);
    }
    if (recording_ && thread_->recorded.empty()) submit_skipped();
    if (words == only_counted) give_up_analysing();
    if (analysing_) append_part(part, words, taken, repeat);
    if (watching_pages_ && words != only_counted) watch_pages(part, words, repeat);
    tally_->add(part, part.id, position_);
    if (repeat > 1) {
        u64& iterations = recording_ ? thread_->rep_iterations : thread_->skipped_rep_iterations;
        iterations += repeat - 1;
    }
    position_ += part.length;
    settle();

    const bool fills_interval = left_in_interval() == 0;
    pass_boundary();
    plan();
    if (fills_interval && take_rows_ && lanes_.finished_rows() >= most_waiting_rows) take_rows_();
}

// The mark itself lies outside the region, so it is settled here and not by `settle`.
void Pipeline::obey_region_mark(const Block& mark) {
    thread_->skipped.add(mark, mark.id, position_);
    position_++;
    executed_++;
    settled_at_ = position_;
    thread_->position = position_;
    thread_->address_space->in_region = mark.forms[0]->traits & region_start;
    plan();
}

void Pipeline::append_part(const Block& part, const u64* words, bool taken, u64 repeat) {
    if (lanes_.open_batch().events.instructions + part.length > Batch::capacity) submit();
    batch_origin_ = position_ - lanes_.open_batch().events.instructions;
    append_irregular_accesses(part, words, repeat);
    *next_block_++ = &part;
    if (part.branch) *next_branch_++ = {part.branch << 1 | taken};
}

// Leaves out inactive accesses, and cuts long ones into pieces.
void Pipeline::append_irregular_accesses(const Block& block, const u64* words, u64 repeat) {
    struct Direction {
        bool present = false;
        bool active = false;
    };
    Batch& batch = lanes_.open_batch();
    size_t count = next_access_ - batch.accesses.data();
    const Access* pattern = block.accesses;
    for (const Form* form : block.instructions()) {
        Direction loads, stores;
        for (const Operand& operand : form->operands) {
            Access access = *pattern++;
            access.address = words[access.address];
            access.instruction += position_ - batch_origin_;
            Direction& direction = operand.store ? stores : loads;
            direction.present = true;
            if (operand.optional && access.address == inactive) continue;
            direction.active = true;
            for (u64 left = operand.size * repeat; left; left -= access.size) {
                access.size = std::min<u64>(left, max_access_size);
                // The fast path does not check for room, so a whole batch of regular accesses must still fit.
                batch.accesses.ensure(count + 1 + Batch::capacity * max_regular_operands);
                batch.accesses[count++] = access;
                access.address += access.size;
                access.slot = operand.store;  // operand 0: the next piece continues this one
            }
        }
        if (loads.present && !loads.active) batch.events.idle_loads++;
        if (stores.present && !stores.active) batch.events.idle_stores++;
    }
    next_access_ = batch.accesses.data() + count;
}

void Pipeline::watch_pages(const Block& block, const u64* words, u64 repeat) {
    const unsigned shift = settings_.page_shift;
    for (const Access& pattern : std::span(block.accesses, block.access_count)) {
        const u64 first_byte = words[pattern.address];
        if (first_byte == inactive) continue;
        const u64 last_byte = first_byte + std::max<u64>(pattern.size * repeat, 1) - 1;
        for (u64 page = first_byte >> shift; page <= last_byte >> shift; page++) note_page(page);
    }
}

// A regular access is short, so the page of its first byte will do.
void Pipeline::watch_pages(std::span<const Execution> executions) {
    const RecentPages& recent = thread_->address_space->pages.recent();
    const unsigned shift = settings_.page_shift;
    for (const auto& [block, words, taken] : executions)
        for (const Access& pattern : std::span(block->accesses, block->access_count)) {
            const u64 page = words[pattern.address] >> shift;
            if (!recent.holds(page)) [[unlikely]]
                note_page(page);
        }
}

[[gnu::noinline]] void Pipeline::note_page(u64 page) {
    const PageCounts added = thread_->address_space->pages.note(page);
    if (!analysing_) thread_->address_space->page_table.note_present(page, kernel_work());
    if (!recording_) return;
    const bool in_head = thread_->in_interval + (position_ - settled_at_) < head_length();
    if (in_head || !thread_->takes_orders) thread_->page_counts.misses += added.misses;
    thread_->page_counts.fresh += added.fresh;
}

// Brings every count up to the current position.
void Pipeline::settle() {
    const u64 instructions = position_ - settled_at_;
    settled_at_ = position_;
    thread_->position = position_;
    executed_ += instructions;
    if (in_region()) executed_in_regions_ += instructions;
    if (recording_) {
        thread_->in_interval += instructions;
        thread_->in_grain += instructions;
    }
    if (analysing_) lanes_.open_batch().events.instructions += instructions;
}

// Does what is due at the current position, if anything is.
void Pipeline::pass_boundary() {
    if (!recording_) return;
    const bool fills_grain = thread_->in_grain == settings_.grain;
    if (fills_grain) thread_->in_grain = 0;
    if (left_in_interval() == 0 || limit_reached()) end_interval();
    else if (fills_grain) end_piece();
    else if (sampler_ && sampler_->must_choose(thread_->depth, left_in_interval()))
        thread_->depth = sampler_->choose_depth(thread_->trail, Signature(thread_->recorded.so_far(), page_counts()));
}

// The analyses end a counted interval too. That gives the counts that need only blocks, and drops a warm-up's.
void Pipeline::end_interval() {
    Row row = thread_->recorded.take(thread_->stream, RowKind::interval, settings_.interval);
    row.notes = take_thread_counts();
    if (sampler_) {
        const Sampler::Ending ending =
            sampler_->end_interval(thread_->trail, thread_->depth, row.blocks, page_counts());
        thread_->page_counts = {};
        // Every head then starts alike, whether or not what came before it was traced.
        if (thread_->takes_orders) thread_->address_space->pages.forget_recent();
        row.notes.insert(row.notes.end(), ending.notes.begin(), ending.notes.end());
        thread_->depth = ending.next_depth;
    }
    submit(std::move(row));
    thread_->in_interval = 0;
    thread_->first_touches.forget();
}

void Pipeline::end_piece() {
    Row row = thread_->recorded.cut(thread_->stream);
    row.notes = take_thread_counts();
    submit(std::move(row));
}

// Tracers that count each iteration of a repeating instruction are this much further on than we are.
std::vector<u64> Pipeline::take_thread_counts() {
    return {std::exchange(thread_->rep_iterations, 0), std::exchange(thread_->skipped_rep_iterations, 0)};
}

// Decides what happens to the coming instructions, and for how long.
void Pipeline::plan() {
    recording_ = in_region() && past_skip() && !limit_reached();
    analysing_ = recording_ && thread_->depth != Depth::counted;
    warming_ = thread_->depth == Depth::warming;
    // Past the limit, no analysis will ever ask about a page.
    watching_pages_ = recording_ ? sampler_.has_value() : !limit_reached();
    tally_ = recording_ ? &thread_->recorded : &thread_->skipped;

    boundary_at_ = position_ + std::min(instructions_until_boundary(), unbounded);
    const bool opens_interval = recording_ && tally_->empty();
    attention_at_ = opens_interval ? position_ : boundary_at_;
    if (analysing_) {
        report_gap();
        batch_origin_ = position_ - lanes_.open_batch().events.instructions;
        attention_at_ = std::min(attention_at_, batch_origin_ + Batch::capacity);
    }
    thread_->in_gap = !analysing_;
    check_invariants();
}

u64 Pipeline::instructions_until_boundary() const {
    if (!recording_) return in_region() && !past_skip() ? settings_.skip - executed_in_regions_ : unbounded;
    u64 left = left_in_interval();
    if (sampler_) left = sampler_->instructions_until_needed(thread_->depth, left);
    return std::min({left, settings_.grain - thread_->in_grain, settings_.limit - recorded()});
}

// Tells the analyses, in a batch with no instructions, of the pages that were first touched out of their sight.
void Pipeline::report_gap() {
    PageWatch& pages = thread_->address_space->pages;
    // A sampled run watches analysed code too, so there fresh pages are no sign of a gap.
    const bool has_news = sampler_ ? thread_->in_gap : pages.has_unreported();
    if (!has_news) return;
    submit();
    lanes_.open_batch().skipped_pages = pages.take_unreported();
    lanes_.open_batch().events.after_gap = sampler_.has_value();
    submit();
}

// In the order of the list in pipeline.h. An optimised build leaves this out.
void Pipeline::check_invariants() const {
    assert(settled_at_ <= position_ && position_ <= attention_at_ && attention_at_ <= boundary_at_);
    assert(position_ < boundary_at_);
    assert(thread_->position == settled_at_);
    assert(recording_ || !analysing_);
    assert(tally_ == (recording_ ? &thread_->recorded : &thread_->skipped));
    assert(!analysing_ || batch_origin_ + lanes_.open_batch().events.instructions == settled_at_);
    assert(!analysing_ || attention_at_ <= batch_origin_ + Batch::capacity);
    assert(!recording_ || !tally_->empty() || attention_at_ == position_);
}

// `row` is the row that ends with the open batch, if one does.
void Pipeline::submit(std::optional<Row> row) {
    Batch& batch = lanes_.open_batch();
    const bool reports_gap = !batch.skipped_pages.empty() || batch.events.after_gap;
    if (!batch.events.instructions && !row && !reports_gap) return;
    update_pages();
    if (row) {
        if (const auto start = std::exchange(thread_->start, {}); start && row->start == 0)
            thread_->kernel_work.add(*start);
        batch.events.kernel_work = std::exchange(thread_->kernel_work, {});
    }
    batch.thread = thread_->analyses;
    batch.events.blocks = open_blocks();
    if (!open_blocks().empty()) thread_->last_block = open_blocks().back();
    batch.events.is_warm_up = warming_;
    batch.events.has_trampolines = code_.has_trampolines();
    batch.events.has_write_backs = code_.has_write_backs();
    batch.events.accesses = {batch.accesses.data(), next_access_};
    batch.events.branches = {batch.branches.data(), next_branch_};
    batch.events.skipped_pages = batch.skipped_pages;
    batch.events.block_ids = code_.blocks().size();
    batch.events.operand_ids = code_.operand_count();
    batch.events.branch_ids = code_.branch_count();
    batch.row = std::move(row);
    if (batch.row) batch.row->counts.resize(lanes_.size());
    lanes_.submit();
    point_into_open_batch();
}

// Markers count executions from the start of a thread, so skipped blocks are reported too.
void Pipeline::submit_skipped() {
    if (thread_->skipped.empty()) return;
    submit();
    lanes_.open_batch().row = thread_->skipped.take(thread_->stream, RowKind::skipped, settings_.interval);
    lanes_.submit();
    point_into_open_batch();
}

void Pipeline::point_into_open_batch() {
    Batch& batch = lanes_.open_batch();
    next_block_ = batch.blocks.data();
    next_access_ = batch.accesses.data();
    next_branch_ = batch.branches.data();
    accesses_checked_ = 0;
}

}  // namespace mica
