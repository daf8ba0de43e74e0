/* SPDX-License-Identifier: GPL-2.0-or-later
 * The Valgrind front end: start-up, and the events of threads, processes and signals. */
#include "tool.h"

#include "pub_tool_vkiscnums.h"

static UInt forked_image;

/* Valgrind reuses thread ids; the stream's thread numbers are never reused. */
static UInt* thread_numbers;
static UInt threads_created;

/* connection.c reads the values, because it may need them before Valgrind offers them here. */
static Bool read_option(const HChar* option) {
    return starts_with(option, "--stream=") || starts_with(option, "--stream-fd=") || starts_with(option, "--argv0=");
}

static void print_usage(void) { VG_(printf)("    This tool is started by `mica-phase profile`.\n"); }

void select_thread(ThreadId thread) { mp_switch_thread(&writer, thread_numbers[thread]); }

static void start(void) {
    open_stream();
    hide_descriptors();
    thread_numbers = VG_(calloc)("mica.threads", VG_N_THREADS, sizeof *thread_numbers);
    restore_arguments_and_environment(option_value("--argv0="));
    move_heap();
    start_counting();
}

static void finish(Int status) {
    report_unanswered_clone3();
    mp_event(&writer, MP_EXIT, 0);
    mp_submit(&writer);
}

void end_at_limit(const HChar* name, MpWord number) {
    flush_all_counts();
    mp_limit(&writer, name, number);
    finish(EXIT_REFUSED);
    VG_(exit)(EXIT_REFUSED);
}

/* By now Valgrind has set up its signal handlers. */
static void thread_starts(ThreadId thread) {
    for (Int number = VKI_SIGTSTP; number <= VKI_SIGTTOU; number++) leave_stopping_to_kernel(number);
}

static void thread_created(ThreadId parent, ThreadId child) {
    thread_numbers[child] = threads_created++;
    start_counting_thread(child);
}

static void thread_runs(ThreadId thread, ULong blocks) { select_thread(thread); }

static void thread_pauses(ThreadId thread, ULong blocks) {
    settle_fault(thread);
    report_floating_point();
}

static void thread_ends(ThreadId thread) {
    settle_fault(thread);
    select_thread(thread);
    end_counting_thread(thread);
    mp_event(&writer, MP_THREAD_END, 0);
}

static void signal_arrives(ThreadId thread, Int number, Bool alternate_stack) {
    settle_fault(thread);
    select_thread(thread);
    interrupt_counting(thread);
    mp_event(&writer, MP_SIGNAL, VG_(get_IP)(thread));
    if (!counts_blocks) mp_follow_pause(&writer);
}

static void before_fork(ThreadId thread) { forked_image = mp_announce_fork(&writer); }

static void in_forked_child(ThreadId thread) {
    thread_numbers[thread] = 0;
    threads_created = 1;
    mp_open(&writer, writer.stream, forked_image, 0);
    forked_image = 0;
    note_unsupported(False);
    mp_start(&writer, MP_ISA_X86_64, VG_(args_the_exename));
    count_in_forked_child(thread);
}

static void before_syscall(ThreadId thread, UInt number, UWord* arguments, UInt count) {
    mp_die_without_reader(writer.stream);
    report_refused_heap(number);
    watch_signal_calls(thread, number, arguments);
    report_pages_given_up(number, arguments);
    select_thread(thread);
    mp_before_syscall(&writer, counted_instructions(thread));
    mp_checkpoint(&writer);
}

static void after_syscall(ThreadId thread, UInt number, UWord* arguments, UInt count, SysRes result) {
    if (forked_image && !sr_isError(result)) {
        mp_event(&writer, MP_CHILD, 0);
        mp_submit(&writer);
    }
    forked_image = 0;
    if (number == __NR_rt_sigaction) note_signal_action(arguments[0]);
    if (number == __NR_brk) after_brk(arguments[0]);
    if (!counts_blocks) mp_follow_pause(&writer);
    select_thread(thread); /* others may have run while it waited */
    const long value = sr_isError(result) ? -(long)sr_Err(result) : (long)sr_Res(result);
    mp_note_call(&writer, number, (const long*)arguments, value);
}

static void describe_tool(void) {
    VG_(details_name)("mica-phase");
    VG_(details_version)(NULL);
    VG_(details_description)("an event stream for mica-phase");
    VG_(details_copyright_author)("Copyright the mica-phase authors, GNU GPL version 2 or later.");
    VG_(details_bug_reports_to)("the mica-phase project");
    VG_(details_avg_translation_sizeB)(350);
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_command_line_options)(read_option, print_usage, print_usage);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(track_pre_thread_ll_create)(thread_created);
    VG_(track_pre_thread_first_insn)(thread_starts);
    VG_(track_start_client_code)(thread_runs);
    VG_(track_stop_client_code)(thread_pauses);
    VG_(track_pre_thread_ll_exit)(thread_ends);
    VG_(track_pre_deliver_signal)(signal_arrives);
    VG_(atfork)(before_fork, NULL, in_forked_child);
    configure_vex();
    watch_for_writable_code();
}

VG_DETERMINE_INTERFACE_VERSION(describe_tool)
