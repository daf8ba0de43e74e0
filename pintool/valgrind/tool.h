/* SPDX-License-Identifier: GPL-2.0-or-later
 * What the files of the Valgrind front end share. */
#ifndef MICA_PHASE_VALGRIND_TOOL_H
#define MICA_PHASE_VALGRIND_TOOL_H

#include "pub_tool_basics.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vki.h"
#include "pub_tool_xarray.h"

#include "pub_tool_clientstate.h"

#include "libvex_guest_amd64.h"
#include "libvex_guest_offsets.h"

#include "../stream/writer.h"

/* The __wrap_ functions of these files stand in for functions of Valgrind's core, through the linker's --wrap. */

enum { EXIT_REFUSED = 125 };

/* Private to Valgrind's core. */
extern void VG_(discard_translations)(Addr start, ULong length, const HChar* reason);

static inline Bool starts_with(const HChar* text, const HChar* prefix) {
    return VG_(strncmp)(text, prefix, VG_(strlen)(prefix)) == 0;
}

/* The prefixes of an instruction that choose a segment, or the size of addresses. */
static inline Bool is_address_prefix(UChar byte) {
    return byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e || byte == 0x64 || byte == 0x65 || byte == 0x67;
}

/* tool.c */
__attribute__((noreturn)) void end_at_limit(const HChar* name, MpWord number);
void select_thread(ThreadId thread); /* later records belong to it */

/* connection.c. Valgrind runs one thread at a time, so one writer serves the process. */
extern MpWriter writer;
const HChar* option_value(const HChar* prefix);
void replace_option(const HChar* prefix, HChar* replacement); /* for the Valgrind that an exec starts */
void open_stream(void);
void hide_descriptors(void);
void pass_on_descriptors(Bool followed);

/* blocks.c: the instructions and memory accesses of a superblock, and its definition record. */
typedef struct {
    MpWord description;
    Int statement; /* the first access; `address` has its value from there on */
    IRExpr* address;
    Long adjustment; /* from `address` to the lowest byte accessed */
    IRExpr* guard;   /* null unless this is a lane */
} Slot;

typedef struct {
    Addr address;
    UInt length;
    Int first_statement, end_statement;
    UInt first_slot, end_slot;
    Bool retries; /* an exit to itself repeats a failed compare-and-swap */
    Bool repeats; /* it has a REP prefix, and so ends its block */
} Instruction;

typedef struct {
    UInt id, count;
    Instruction instructions[MP_MAX_INSTRUCTIONS];
    Slot slots[MP_MAX_INSTRUCTIONS * MP_MAX_SLOTS];
} Block;

const Block* define_block(IRSB* superblock, Bool repeats_apart);
UInt defined_blocks(void);
UInt instructions_before(UInt block, Addr address);
void report_unsupported(Addr address);
void record_interrupted_block(Addr next_instruction);

/* instrument.c */
IRSB* instrument(VgCallbackClosure*, IRSB*, const VexGuestLayout*, const VexGuestExtents*, const VexArchInfo*, IRType,
                 IRType);
void settle_fault(ThreadId thread);
void forget_last_record(void);
Bool is_fault(IRJumpKind kind);
void copy_statement(IRSB* out, IRStmt* statement);
IRExpr* constant(ULong value);
IRExpr* plus(IRSB* out, IRExpr* base, Long offset);
IRExpr* temporary(IRSB* out, IRType type, IRExpr* value);

/* optimise.c */
void configure_vex(void);
void choose_register_updates(Bool is_counting_twin);
void note_fault_handler(void);
void keep_load(IRSB* out, const IRStmt* statement);
IRSB* optimise(IRSB* block, Addr address, Bool is_counting_twin);

/* What generated code keeps for the running thread of a sampled run. It lies in Valgrind's first shadow of the
 * registers, where one instruction reaches it. */
typedef struct {
    Long to_count, to_trace; /* instructions */
    UInt* executions;        /* by block id */
    Long block;              /* the id of the running block if it was counted, or else NO_BLOCK */
    /* An unfinished repeating instruction, while the thread counts. */
    ULong iterations;
    ULong repeat;   /* its block's id, and at the shifts below the size of its slots and their number */
    Addr latest[2]; /* for each slot */
    U256 loaded;    /* only written: see keep_load */
} Progress;

enum { PROGRESS_OFFSET = sizeof(VexGuestAMD64State), NO_BLOCK = -1, REPEAT_SIZE_SHIFT = 32, REPEAT_SLOTS_SHIFT = 40 };

/* Between two of Valgrind's event checks, counted blocks all start in one aligned window of so many bytes. */
enum { COUNTING_WINDOW = 256, MOST_BETWEEN_CHECKS = COUNTING_WINDOW + MP_MAX_INSTRUCTIONS /* instructions */ };

/* counting.c */
extern Bool overcharges_blocks; /* one has been translated that may be charged in full, and run only in part */
IRSB* count_executions(const IRSB* in, const Block* block);
void charge_uncounted_block(IRSB* out, const Block* block);
void check_events_after_far_jumps(IRSB* out, const Block* block);
void charge_traced_block(IRSB* out, const Block* block);

/* orders.c. In a process that does not count, the calls from other files do nothing. */
extern Bool counts_blocks;
void start_counting(void);
void start_counting_thread(ThreadId thread);
void count_in_forked_child(ThreadId thread);
void settle_counts(ThreadId thread);
void interrupt_counting(ThreadId thread);
void complete_repeat(ULong repeat);
ULong counted_instructions(ThreadId thread);
void flush_all_counts(void);
void end_counting_thread(ThreadId thread);

/* twins.c */
extern Bool translates_tracing_twin;
Bool choose_twins(ThreadId thread, Bool tracing);
IRConst* tagged_address(Addr address);
void tag_jumps(IRSB* block);

/* pages.c */
Bool open_page_map(void);
Bool reopen_page_map(void);
void expect_untraced_pages(void);
void report_pages(Bool urgent);
void report_pages_given_up(UInt call, const UWord* arguments);

/* exec.c */
void show_interpreter_as_executable(void);
Bool names_this_executable(const HChar* path);
const HChar* path_of_this_executable(void); /* null if the file is gone */

/* floating_point.c */
void watch_floating_point(IRSB* out, const IRStmt* next);
void report_floating_point(void);

/* fused_multiply_add.c */
Bool copy_fused_multiply_add(IRSB* out, const IRSB* in, const Block* block, const Instruction* instruction);

/* memory.c */
extern Addr base_for_program; /* not 0 only while a program is loaded that needs a place of our choosing */
void move_heap(void);
void after_brk(Addr wanted);
void report_refused_heap(UInt next_call);
void report_exhausted_stack(void);

/* signals.c */
Bool leave_stopping_to_kernel(Int number);
void note_signal_action(Int number);
void note_unsupported(Bool met);
void watch_signal_calls(ThreadId thread, UInt number, const UWord* arguments);

/* system_calls.c */
void report_unanswered_clone3(void);

/* transparency.c */
void restore_arguments_and_environment(const HChar* argv0);
void watch_for_writable_code(void);

#endif
