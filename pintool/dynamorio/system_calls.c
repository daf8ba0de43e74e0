/* What happens around the program's system calls: new threads and processes, and memory that goes away. */
#include "client.h"

enum { CLONE_SHARES_MEMORY = 0x100, CLONE_MAKES_THREAD = 0x10000 }; /* CLONE_VM and CLONE_THREAD */
enum { INTERRUPTED = -4 };                                          /* -EINTR */

static bool has_threads;

static bool is_clone(int number) {
    return number == MP_SYS_CLONE || number == MP_SYS_CLONE3 || number == MP_SYS_FORK || number == MP_SYS_VFORK;
}

static bool is_exec(int number) { return number == MP_SYS_EXECVE || number == MP_SYS_EXECVEAT; }

static long clone_flags(const Thread* thread, int number) {
    long flags = 0;
    if (number == MP_SYS_VFORK) flags = CLONE_SHARES_MEMORY;
    if (number == MP_SYS_CLONE) flags = thread->arguments[0];
    if (number == MP_SYS_CLONE3) dr_safe_read((void*)thread->arguments[0], sizeof flags, &flags, NULL);
    return flags;
}

static void before_clone(Thread* thread, long flags) {
    if (flags & CLONE_MAKES_THREAD) has_threads = true;
    if (flags & CLONE_SHARES_MEMORY) return mp_submit(&thread->writer);
    flush_counts(thread); /* or the child would inherit them */
    mp_submit(&thread->writer);
    dr_mutex_lock(process_lock);
    thread->forked_image = mp_announce_fork(&thread->writer);
    thread->blocks_at_fork = thread->image->defined;
    dr_mutex_unlock(process_lock);
}

void in_forked_child(void* context) {
    Thread* thread = thread_of(context);
    MpStream* stream = thread->writer.stream;
    process_lock = dr_mutex_create();
    has_threads = false;
    forget_other_threads();
    thread->image = &process_image;
    process_image = (Image){.defined = thread->blocks_at_fork};
    mp_open(&process_image.writer, stream, thread->forked_image, 0);
    mp_open(&thread->writer, stream, thread->forked_image, 0);
    mp_start_counter(&thread->counter);
    thread->forked_image = 0;
    mp_start(&process_image.writer, MP_ISA_X86_64, program_path());
    define_new_blocks(&process_image); /* those that other threads defined just before the fork */
    if (counts_blocks) forget_inherited_pages();
}

static void before_protection_changes(const Thread* thread) {
    const long write_and_execute = 6; /* PROT_WRITE | PROT_EXEC */
    if ((thread->arguments[2] & write_and_execute) != write_and_execute) return;
    module_data_t* module = dr_lookup_module((byte*)thread->arguments[0]);
    if (module) has_writable_code = true;
    dr_free_module_data(module);
}

/* DynamoRIO goes through the range one by one, and never ends if it is "all". Its own descriptors are the highest. */
static void shorten_closed_range(void* context, const Thread* thread) {
    const unsigned first = thread->arguments[0], last = thread->arguments[1];
    const unsigned highest = stream_file + 1000;
    if (last > highest && last > first) dr_syscall_set_param(context, 1, first > highest ? first : highest);
}

/* DynamoRIO does not know epoll_pwait2, whose mask would block the signal by which it stops a thread. The older call
 * differs only in taking milliseconds. */
static void wait_with_older_call(void* context, const Thread* thread) {
    const long longest_wait = 2000000; /* seconds, whose milliseconds fit an int */
    long timeout[2];                   /* seconds and nanoseconds */
    long milliseconds = -1;
    if (thread->arguments[3]) {
        if (!dr_safe_read((void*)thread->arguments[3], sizeof timeout, timeout, NULL)) return;
        if (timeout[0] < 0 || timeout[1] < 0) return;
        if (timeout[0] < longest_wait) milliseconds = timeout[0] * 1000 + (timeout[1] + 999999) / 1000000;
    }
    dr_syscall_set_sysnum(context, MP_SYS_EPOLL_PWAIT);
    dr_syscall_set_param(context, 3, milliseconds);
}

/* The program expects the registers of its arguments to be as it left them. */
static void restore_arguments(void* context, const Thread* thread) {
    dr_mcontext_t registers = {.size = sizeof registers, .flags = DR_MC_INTEGER};
    dr_get_mcontext(context, &registers);
    registers.rdi = thread->arguments[0];
    registers.rsi = thread->arguments[1];
    registers.rdx = thread->arguments[2];
    registers.r10 = thread->arguments[3];
    registers.r8 = thread->arguments[4];
    dr_set_mcontext(context, &registers);
}

/* Returns whether DynamoRIO is to make the call. */
bool before_system_call(void* context, int number) {
    Thread* thread = thread_of(context);
    leave_block(thread, NULL);
    mp_die_without_reader(thread->writer.stream);
    for (int i = 0; i < 5; i++) thread->arguments[i] = dr_syscall_get_param(context, i);
    report_pages_given_up(thread, number);
    mp_before_syscall(&thread->writer, mp_counted(&thread->counter));
    set_mask_before_call(context, thread, number);
    if (number == MP_SYS_MPROTECT) before_protection_changes(thread);
    if (number == MP_SYS_CLOSE_RANGE) shorten_closed_range(context, thread);
    if (number == MP_SYS_EPOLL_PWAIT2 && thread->arguments[4]) wait_with_older_call(context, thread);

    const bool in_vfork_child = thread->image != &process_image;
    if (is_exec(number)) return before_exec(context, thread, number);
    if (is_clone(number)) before_clone(thread, clone_flags(thread, number));
    else if (in_vfork_child && (number == MP_SYS_EXIT || number == MP_SYS_EXIT_GROUP)) end_thread(thread);
    /* The call may wake a thread, whose accesses must then be read after this one's. */
    else if (in_vfork_child || (has_threads && !thread->counter.counting)) mp_submit(&thread->writer);
    else mp_checkpoint(&thread->writer);
    thread->is_suspended = number == MP_SYS_SIGSUSPEND && wait_for_signal(context, thread);
    return true;
}

/* DynamoRIO would go on running the old code if a file's code is mapped over it. */
static void after_mapping(const Thread* thread, long result) {
    if (thread->arguments[3] & MP_MAP_FIXED && result == thread->arguments[0] && thread->arguments[1])
        dr_delay_flush_region((app_pc)result, thread->arguments[1], 0, NULL);
}

void after_system_call(void* context, int number) {
    Thread* thread = thread_of(context);
    const long result = dr_syscall_get_result(context);
    if (is_clone(number) && result > 0) {
        if (thread->forked_image) {
            mp_event(&thread->writer, MP_CHILD, 0);
            mp_submit(&thread->writer);
        } else if (clone_flags(thread, number) & CLONE_MAKES_THREAD) {
            thread_created(result);
        }
    }
    if (result) thread->forked_image = 0; /* a new child still needs it */
    if (thread->is_suspended) dr_syscall_set_result(context, INTERRUPTED);
    if (is_exec(number) || number == MP_SYS_CLOSE_RANGE || number == MP_SYS_EPOLL_PWAIT || thread->is_suspended)
        restore_arguments(context, thread);
    if (is_exec(number)) after_failed_exec(thread);
    if (number == MP_SYS_MMAP) after_mapping(thread, result);
    set_mask_after_call(thread, number);
    follow_pause(thread);
    mp_note_call(&thread->writer, number, thread->arguments, result);
}
