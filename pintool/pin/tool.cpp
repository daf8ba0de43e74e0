// The Pin front end: start-up, and the events of threads, processes and signals.
#include "tool.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

namespace mica {

MpWriter process_writer;
REG thread_register;

namespace {

const ADDRINT nowhere = ~ADDRINT(0);

KNOB<std::string> stream_path(KNOB_MODE_WRITEONCE, "pintool", "stream", "", "the profiler's shared memory");

std::string program;
TLS_KEY thread_key;
unsigned threads_started;  // the stream's thread numbers are never reused
char exec_path[MP_MAX_PATH_BYTES + 1];
bool leaving_unfollowed;

Thread* thread_of(THREADID id) { return static_cast<Thread*>(PIN_GetThreadData(thread_key, id)); }

void thread_starts(THREADID id, CONTEXT* context, INT32, void*) {
    Thread* thread = new Thread();
    mp_open(&thread->writer, process_writer.stream, process_writer.image, threads_started++);
    PIN_SetThreadData(thread_key, thread, id);
    PIN_SetContextReg(context, thread_register, reinterpret_cast<ADDRINT>(thread));
    if (!block_count()) return;
    // The reader numbers threads as it meets them. An empty execution makes that the order of their starts.
    mp_next_chunk(&thread->writer);
    *thread->writer.cursor++ = mp_execution(0, 0, false);
    mp_submit(&thread->writer);
}

void thread_ends(THREADID id, const CONTEXT* context, INT32, void*) {
    Thread* thread = thread_of(id);
    // After a fork, the other threads and their chunks are the parent's.
    if (!thread || thread->writer.image != process_writer.image) return;
    settle(thread, PIN_GetContextReg(context, REG_INST_PTR));
    mp_event(&thread->writer, MP_THREAD_END, 0);
    mp_submit(&thread->writer);
    PIN_SetThreadData(thread_key, nullptr, id);
    delete thread;
}

void process_ends(INT32, void*) {
    if (leaving_unfollowed) return;
    mp_event(&process_writer, MP_EXIT, 0);
    mp_submit(&process_writer);
}

void context_changes(THREADID id, CONTEXT_CHANGE_REASON reason, const CONTEXT* from, CONTEXT*, INT32, void*) {
    Thread* thread = thread_of(id);
    if (!thread || (reason != CONTEXT_CHANGE_REASON_SIGNAL && reason != CONTEXT_CHANGE_REASON_FATALSIGNAL)) return;
    const ADDRINT address = PIN_GetContextReg(from, REG_INST_PTR);
    settle(thread, address);
    if (reason == CONTEXT_CHANGE_REASON_SIGNAL) mp_signal(&thread->writer, address);
    mp_checkpoint(&thread->writer);
}

// Pin turns vfork into fork, so these two see it as well.
void before_fork(THREADID id, const CONTEXT*, void*) {
    Thread* thread = thread_of(id);
    settle(thread, nowhere);
    thread->forked_image = mp_announce_fork(&thread->writer);
    thread->blocks_at_fork = block_count();
}

void in_forked_child(THREADID id, const CONTEXT*, void*) {
    Thread* thread = thread_of(id);
    mp_open(&process_writer, process_writer.stream, thread->forked_image, 0);
    mp_open(&thread->writer, process_writer.stream, thread->forked_image, 0);
    thread->forked_image = 0;
    threads_started = 1;
    mp_start(&process_writer, MP_ISA_X86_64, program.c_str());
    define_again_from(thread->blocks_at_fork);
}

BOOL before_exec(CHILD_PROCESS, void*) {
    leaving_unfollowed = !can_follow(exec_path);
    if (leaving_unfollowed) mp_text(&process_writer, MP_UNFOLLOWED, 0, exec_path);
    mp_submit(&process_writer);
    return !leaving_unfollowed;
}

void before_syscall(THREADID id, CONTEXT* context, SYSCALL_STANDARD standard, void*) {
    Thread* thread = thread_of(id);
    settle(thread, nowhere);
    mp_die_without_reader(process_writer.stream);
    thread->syscall = PIN_GetSyscallNumber(context, standard);
    for (UINT32 i = 0; i < MP_SYSTEM_CALL_ARGUMENTS; i++)
        thread->arguments[i] = PIN_GetSyscallArgument(context, standard, i);
    if (thread->syscall == MP_SYS_EXECVE)
        exec_path[PIN_SafeCopy(exec_path, reinterpret_cast<void*>(thread->arguments[0]), MP_MAX_PATH_BYTES)] = 0;
    mp_before_syscall(&thread->writer, 0);
    // The call may start or wake a thread, whose work must then be read after what this one has done.
    const bool clones = thread->syscall == MP_SYS_CLONE || thread->syscall == MP_SYS_CLONE3;
    if (clones || threads_started > 1) mp_submit(&thread->writer);
    else mp_checkpoint(&thread->writer);
}

void after_syscall(THREADID id, CONTEXT* context, SYSCALL_STANDARD standard, void*) {
    Thread* thread = thread_of(id);
    if (!thread) return;
    const long result = PIN_GetSyscallReturn(context, standard);
    if (thread->forked_image && result > 0) {
        mp_event(&thread->writer, MP_CHILD, result);
        mp_submit(&thread->writer);
    }
    if (result > 0 && thread->syscall == MP_SYS_MMAP) forget_mappings(result, thread->arguments[1]);
    if (result > 0 && thread->syscall == MP_SYS_MREMAP) forget_mappings(result, thread->arguments[2]);
    if (result > 0 && thread->syscall == MP_SYS_SHMAT) forget_mappings(0, nowhere);
    if (thread->syscall == MP_SYS_EXECVE) {  // it failed
        leaving_unfollowed = false;
        exec_path[0] = 0;
    }
    mp_after_syscall(&thread->writer, thread->syscall, thread->arguments, result);
    thread->forked_image = 0;
    thread->syscall = nowhere;
}

MpStream* map_stream() {
    const int file = open(stream_path.Value().c_str(), O_RDWR);
    if (file < 0) return nullptr;
    void* memory = mmap(nullptr, sizeof(MpStream), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    MpStream* stream = static_cast<MpStream*>(memory);
    return memory != MAP_FAILED && stream->magic == MP_MAGIC ? stream : nullptr;
}

// The tool's arguments are Pin's whole command line, which has the program's after "--". After an exec
// that starts with whatever the parent chose as argv[0], and the file is named by -app_filename.
const char* program_in(int argc, char** argv) {
    for (int i = 0; i + 1 < argc; i++)
        if (!strcmp(argv[i], "-app_filename") || !strcmp(argv[i], "--")) return argv[i + 1];
    return "";
}

void add_callbacks() {
    TRACE_AddInstrumentFunction(instrument, nullptr);
    PIN_AddThreadStartFunction(thread_starts, nullptr);
    PIN_AddThreadFiniFunction(thread_ends, nullptr);
    PIN_AddFiniFunction(process_ends, nullptr);
    PIN_AddContextChangeFunction(context_changes, nullptr);
    PIN_AddForkFunction(FPOINT_BEFORE, before_fork, nullptr);
    PIN_AddForkFunction(FPOINT_AFTER_IN_CHILD, in_forked_child, nullptr);
    PIN_AddFollowChildProcessFunction(before_exec, nullptr);
    PIN_AddSyscallEntryFunction(before_syscall, nullptr);
    PIN_AddSyscallExitFunction(after_syscall, nullptr);
}

int refuse(const char* reason) {
    fprintf(stderr, "mica-phase: %s\n", reason);
    return 125;
}

}  // namespace
}  // namespace mica

int main(int argc, char** argv) {
    using namespace mica;
    if (PIN_Init(argc, argv)) return refuse("this Pin tool is started by `mica-phase profile --engine pin`");
    thread_register = PIN_ClaimToolRegister();
    thread_key = PIN_CreateThreadDataKey(nullptr);
    if (!REG_valid(thread_register) || thread_key == INVALID_TLS_KEY) return refuse("Pin has no room for thread state");
    MpStream* stream = map_stream();
    if (!stream) return refuse("cannot reach the profiler's shared memory");
    program = program_in(argc, argv);
    mp_open(&process_writer, stream, mp_new_image(stream), 0);
    mp_start(&process_writer, MP_ISA_X86_64, program.c_str());
    add_callbacks();
    PIN_StartProgram();
    return 0;
}
