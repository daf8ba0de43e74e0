/* SPDX-License-Identifier: GPL-2.0-or-later
 * In a sampled run, has each thread count or trace as the reader orders. See stream/counting.h.
 *
 * Generated code only keeps the thread's Progress, and returns to Valgrind when a budget is spent. All else happens
 * here, just before a thread runs and just after. */
#include "tool.h"

#include "libvex_trc_values.h"

#include "../stream/counting.h"

/* These are private to the core. */
extern void __real_vgPlain_disp_run_translations(HWord* outcome, volatile void* guest_state, Addr code);
extern SysRes VG_(am_mmap_anon_float_valgrind)(SizeT length);

#define EXECUTIONS_BYTES (MP_MOST_COUNTED_BLOCKS * sizeof(UInt))

typedef struct {
    Bool is_alive;
    MpCounter counter; /* while the thread counts, the budget is in `progress` */
    Progress progress;
} Thread;

Bool counts_blocks;

static Thread* threads; /* by Valgrind's id */
static ThreadId threads_ever_used;
static Bool finds_pages;

/* While generated code runs, and until it is settled: the running thread's progress, beside its registers. It cannot
 * stay there, because the return from a signal handler would set it back. */
static Progress* live;
static Bool may_be_inside_block;

void start_counting(void) {
    counts_blocks = finds_pages = writer.stream->wants_counts && open_page_map();
    if (counts_blocks) threads = VG_(calloc)("mica.orders", VG_N_THREADS, sizeof *threads);
}

static void forget_order(Thread* thread) {
    mp_start_counter(&thread->counter);
    thread->progress.to_trace = -thread->counter.trace_end - 1;
}

/* A thread for whose counters there is no room is always traced. Those of an earlier thread with its id are all 0. */
void start_counting_thread(ThreadId id) {
    if (!counts_blocks) return;
    Thread* thread = &threads[id];
    if (!thread->counter.executions && finds_pages) {
        const SysRes memory = VG_(am_mmap_anon_float_valgrind)(EXECUTIONS_BYTES);
        if (!sr_isError(memory)) thread->counter.executions = (UInt*)sr_Res(memory);
    }
    thread->is_alive = True;
    thread->progress = (Progress){.executions = thread->counter.executions};
    forget_order(thread);
    threads_ever_used = VG_MAX(threads_ever_used, id + 1);
}

/* The counts that the child inherits are its parent's to report. */
void count_in_forked_child(ThreadId id) {
    if (!counts_blocks) return;
    for (Thread* thread = threads; thread < threads + threads_ever_used; thread++) {
        if (thread->counter.executions) VG_(am_munmap_valgrind)((Addr)thread->counter.executions, EXECUTIONS_BYTES);
        *thread = (Thread){0};
    }
    finds_pages = finds_pages && reopen_page_map();
    start_counting_thread(id);
}

/* `repeat` is as in Progress. The reader joins an instruction that is not `completed` to its later iterations. */
static void report_repeat(ThreadId id, Progress* progress, ULong repeat, Bool completed) {
    Long direction;
    VG_(get_shadow_regs_area)(id, (UChar*)&direction, 0, offsetof(VexGuestAMD64State, guest_DFLAG), sizeof direction);
    const Long step = direction * (UChar)(repeat >> REPEAT_SIZE_SHIFT);
    const UInt slots = repeat >> REPEAT_SLOTS_SHIFT;
    MpWord* payload = mp_record(&writer, MP_REPEAT, 1 + 2 * slots);
    payload[0] = mp_execution((UInt)repeat, completed, False);
    for (UInt i = 0; i < slots; i++) {
        const MpWord after = progress->iterations ? progress->latest[i] + step : MP_INACTIVE;
        payload[1 + 2 * i] = after - progress->iterations * step;
        payload[2 + 2 * i] = after;
    }
    progress->iterations = 0;
    progress->to_count -= completed;
}

/* Generated code calls this. */
void complete_repeat(ULong repeat) {
    forget_last_record();
    report_repeat(VG_(get_running_tid)(), live, repeat, True);
}

static void report_unfinished_repeat(ThreadId id, Bool completed) {
    Progress* progress = &threads[id].progress;
    if (progress->iterations) report_repeat(id, progress, progress->repeat, completed);
}

/* Call before a signal handler runs. */
void interrupt_counting(ThreadId id) {
    if (!counts_blocks) return;
    choose_twins(id, False);
    report_unfinished_repeat(id, False);
    mp_must_ask(&threads[id].counter); /* a block that faulted may have been charged in full */
}

ULong counted_instructions(ThreadId id) {
    if (!counts_blocks) return 0;
    MpCounter counter = threads[id].counter;
    counter.budget = threads[id].progress.to_count;
    return mp_counted(&counter);
}

static void flush_counts(ThreadId id) {
    if (!threads[id].counter.counting) return;
    select_thread(id);
    mp_flush_counts(&writer, &threads[id].counter, defined_blocks());
}

/* Call before an exec and at the exit, with a thread selected that is alive. */
void flush_all_counts(void) {
    if (!counts_blocks) return;
    const UInt selected = writer.thread;
    for (ThreadId id = 0; id < threads_ever_used; id++) flush_counts(id);
    mp_switch_thread(&writer, selected);
    report_pages(True);
}

void end_counting_thread(ThreadId id) {
    if (!counts_blocks || !threads[id].is_alive) return;
    report_unfinished_repeat(id, True);
    flush_counts(id);
    threads[id].is_alive = threads[id].counter.counting = False;
    Bool is_last = True;
    for (ThreadId other = 0; other < threads_ever_used; other++) is_last &= !threads[other].is_alive;
    report_pages(is_last);
}

/* The one writer has one state for all threads, so all their counts must come before it changes. */
static void follow_pause(ThreadId running) {
    if (!mp_pause_changed(&writer)) return;
    for (ThreadId id = 0; id < threads_ever_used; id++) {
        if (!threads[id].progress.iterations) continue;
        select_thread(id);
        report_unfinished_repeat(id, False);
    }
    select_thread(running);
    flush_all_counts();
    mp_report_pause(&writer);
    for (ThreadId id = 0; id < threads_ever_used; id++) forget_order(&threads[id]);
}

static void stop_counting(ThreadId id) {
    Thread* thread = &threads[id];
    report_unfinished_repeat(id, False);
    flush_counts(id);
    report_pages(thread->counter.order.needs_pages);
    thread->counter.budget = thread->progress.to_count;
    mp_start_tracing(&thread->counter);
    thread->progress.to_trace = -thread->counter.trace_end;
}

static void ask_for_order(ThreadId id) {
    Thread* thread = &threads[id];
    /* After a pause, the thread may be inside a repeating instruction, which the reader would take to have ended. */
    choose_twins(id, False);
    mp_event(&writer, MP_SIGNAL, VG_(get_IP)(id));
    /* Not every traced instruction is charged, so the thread is taken to be further on than it can be. If it then
     * stops counting early, it just asks again. */
    thread->counter.budget = 2 * thread->counter.trace_end;
    if (overcharges_blocks || !mp_go_on(&writer, &thread->counter)) mp_ask(&writer, &thread->counter);
    thread->progress.to_count = thread->counter.budget;
    thread->progress.to_trace = -thread->counter.trace_end;
    if (thread->counter.counting) expect_untraced_pages();
}

/* Says whether the thread may run the translation that Valgrind has found for it. */
static Bool follow_orders(ThreadId id) {
    const Thread* thread = &threads[id];
    const Addr found_for = VG_(get_IP)(id);
    follow_pause(id);
    if (!thread->counter.counting && thread->progress.to_trace < 0) ask_for_order(id);
    if (thread->counter.counting && thread->progress.to_count < MOST_BETWEEN_CHECKS) stop_counting(id);
    choose_twins(id, !thread->counter.counting);
    return VG_(get_IP)(id) == found_for;
}

/* After these, the instruction pointer tells how much of the last block ran. After others it may be anywhere. */
static Bool can_cut_block_short(HWord outcome) {
    return outcome == VEX_TRC_JMP_YIELD || outcome == VEX_TRC_JMP_EMWARN || outcome == VEX_TRC_JMP_SIGSEGV ||
           outcome == VEX_TRC_JMP_SIGBUS || outcome == VEX_TRC_JMP_SIGILL || outcome == VEX_TRC_JMP_SIGFPE ||
           outcome == VEX_TRC_JMP_SIGFPE_INTDIV || outcome == VEX_TRC_JMP_SIGFPE_INTOVF;
}

/* Generated code returns when its counter of event checks runs out, which Valgrind sets to the rest of a time slice.
 * This lowers it for the run, so that the thread cannot count more than its budget. */
static void run_counting(HWord* outcome, VexGuestAMD64State* state, Addr code) {
    const Long affordable = live->to_count / MOST_BETWEEN_CHECKS;
    const UInt withheld = state->host_EvC_COUNTER > affordable ? state->host_EvC_COUNTER - affordable : 0;
    state->host_EvC_COUNTER -= withheld;
    __real_vgPlain_disp_run_translations(outcome, state, code);
    if (withheld && (Int)state->host_EvC_COUNTER < 0) {
        state->host_EvC_COUNTER = 0;
        outcome[0] = VEX_TRC_JMP_BORING; /* the slice is not over */
    }
    state->host_EvC_COUNTER += withheld;
}

/* Valgrind's only way into generated code. After a fault it does not return. */
void __wrap_vgPlain_disp_run_translations(HWord* outcome, volatile void* guest_state, Addr code) {
    if (!counts_blocks) return __real_vgPlain_disp_run_translations(outcome, guest_state, code);
    const ThreadId id = VG_(get_running_tid)();
    if (!follow_orders(id)) {
        outcome[0] = VEX_TRC_JMP_BORING; /* Valgrind looks again */
        return;
    }
    live = (Progress*)((UChar*)guest_state + PROGRESS_OFFSET);
    *live = threads[id].progress;
    live->block = NO_BLOCK;
    may_be_inside_block = True;
    if (threads[id].counter.counting) run_counting(outcome, (VexGuestAMD64State*)guest_state, code);
    else __real_vgPlain_disp_run_translations(outcome, guest_state, code);
    may_be_inside_block = can_cut_block_short(outcome[0]);
}

/* Call when the thread has left generated code. A block is counted when it starts, so the rest may be taken back. */
void settle_counts(ThreadId id) {
    if (!live) return;
    Thread* thread = &threads[id];
    thread->progress = *live;
    live = NULL;
    const Long block = thread->progress.block;
    if (!may_be_inside_block || block == NO_BLOCK) return;
    const UInt completed = instructions_before(block, VG_(get_IP)(id)), length = instructions_before(block, ~0UL);
    if (completed == length) return;
    mp_count_part(&writer, &thread->counter, block, completed);
    thread->progress.to_count += length - completed;
}
