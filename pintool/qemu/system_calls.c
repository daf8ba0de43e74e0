/* Reports the program's system calls, and acts on those that start and end threads and programs. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "plugin.h"

/* The host's numbers of the calls that the front end looks at, by the numbers that AArch64 and RISC-V share. */
static const struct {
    short generic, on_host;
} calls[] = {
    {63, MP_SYS_READ},
    {64, MP_SYS_WRITE},
    {65, MP_SYS_READV},
    {66, MP_SYS_WRITEV},
    {67, MP_SYS_PREAD},
    {68, MP_SYS_PWRITE},
    {69, MP_SYS_PREADV},
    {70, MP_SYS_PWRITEV},
    {71, MP_SYS_SENDFILE},
    {76, MP_SYS_SPLICE},
    {77, MP_SYS_TEE},
    {93, MP_SYS_EXIT},
    {167, MP_SYS_PRCTL},
    {206, MP_SYS_SENDTO},
    {207, MP_SYS_RECVFROM},
    {211, MP_SYS_SENDMSG},
    {212, MP_SYS_RECVMSG},
    {216, MP_SYS_MREMAP},
    {220, MP_SYS_CLONE},
    {221, MP_SYS_EXECVE},
    {222, MP_SYS_MMAP},
    {281, MP_SYS_EXECVEAT},
    {285, MP_SYS_COPY_FILE_RANGE},
    {286, MP_SYS_PREADV2},
    {287, MP_SYS_PWRITEV2},
    {435, MP_SYS_CLONE3},
};

static bool has_generic_numbers;

static long number_on_host(long number) {
    if (!has_generic_numbers) return number;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (calls[i].generic == number) return calls[i].on_host;
    return -1;
}

static const char* text_at(MpWord address) { return (const char*)(address + process.guest_base); }

static void follow_exec_at(int folder, MpWord name, MpWord arguments, MpWord environment) {
    if (access(text_at(name), F_OK) && errno == EFAULT) return;
    if (folder == AT_FDCWD || text_at(name)[0] == '/') return follow_exec(text_at(name), arguments, environment);
    char link[MP_MAX_PATH_BYTES], path[MP_MAX_PATH_BYTES];
    snprintf(link, sizeof link, "/proc/self/fd/%d%s%s", folder, text_at(name)[0] ? "/" : "", text_at(name));
    if (realpath(link, path)) follow_exec(path, arguments, environment); /* the exec may close the descriptor */
}

static void end_thread(void) {
    mp_event(&thread.writer, MP_THREAD_END, 0);
    mp_submit(&thread.writer);
    thread.writer.stream = NULL;
}

static void call_starts(QemuPluginId id, unsigned cpu, int64_t number, uint64_t first, uint64_t second, uint64_t third,
                        uint64_t fourth, uint64_t fifth, uint64_t sixth, uint64_t seventh, uint64_t eighth) {
    close_block(NOWHERE);
    mp_die_without_reader(process.stream);
    const long arguments[] = {first, second, third, fourth};
    memcpy(thread.arguments, arguments, sizeof thread.arguments);
    mp_before_syscall(&thread.writer, 0);

    const long on_host = number_on_host(number);
    const bool shares_memory = first & CLONE_VM && !(first & CLONE_VFORK);
    if (on_host == MP_SYS_CLONE3 || (on_host == MP_SYS_CLONE && shares_memory)) process.may_have_threads = true;
    /* The call may start or wake a thread, whose work must then be read after what this one has done. */
    if (process.may_have_threads) mp_submit(&thread.writer);
    else mp_checkpoint(&thread.writer);

    if (on_host == MP_SYS_EXIT) end_thread();
    if (on_host == MP_SYS_EXECVE) follow_exec_at(AT_FDCWD, first, second, third);
    if (on_host == MP_SYS_EXECVEAT) follow_exec_at(first, second, third, fourth);
}

static void call_returns(QemuPluginId id, unsigned cpu, int64_t number, int64_t result) {
    if (!thread.writer.stream) return; /* a signal came before the thread could end */
    const long on_host = number_on_host(number);
    if (thread.forked_image && result > 0) {
        mp_event(&thread.writer, MP_CHILD, result);
        mp_submit(&thread.writer);
    }
    thread.forked_image = 0;
    if (on_host == MP_SYS_MMAP || on_host == MP_SYS_MREMAP) forget_mappings();
    if (on_host == MP_SYS_PRCTL && thread.arguments[0] == PR_SVE_SET_VL && result > 0)
        set_vector_bytes(result & PR_SVE_VL_LEN_MASK);
    mp_follow_pause(&thread.writer);
    mp_note_foreign_call(&thread.writer, number, on_host, thread.arguments, result);
}

void watch_system_calls(QemuPluginId id) {
    has_generic_numbers = strcmp(process.instruction_set, MP_ISA_X86_64) != 0;
    qemu_plugin_register_vcpu_syscall_cb(id, call_starts);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, call_returns);
}
