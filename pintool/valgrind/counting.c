/* SPDX-License-Identifier: GPL-2.0-or-later
 * Adds the inline IR of a sampled run: the budgets of instructions, and a counter for each block. orders.c acts on
 * them.
 *
 * A traced block that would overdraw its budget does not start, and yields to Valgrind. A counted block has no such
 * test, which would be the dearest part of counting. Valgrind's own event check ends the run in time: see orders.c. */
#include "tool.h"

#include "../stream/counting.h"

#define PLACE_OF(field) (PROGRESS_OFFSET + offsetof(Progress, field))

Bool overcharges_blocks;

static IRExpr* get(IRSB* out, Int place) { return temporary(out, Ity_I64, IRExpr_Get(place, Ity_I64)); }

static void put(IRSB* out, Int place, IRExpr* value) { addStmtToIRSB(out, IRStmt_Put(place, value)); }

/* Returns the new value. */
static IRExpr* add_to(IRSB* out, Int place, Long amount) {
    IRExpr* sum = plus(out, get(out, place), amount);
    put(out, place, sum);
    return sum;
}

static void yield_if_spent(IRSB* out, IRExpr* budget, IRConst* resume_at) {
    IRExpr* is_spent = temporary(out, Ity_I1, IRExpr_Binop(Iop_CmpLT64S, budget, constant(0)));
    addStmtToIRSB(out, IRStmt_Exit(is_spent, Ijk_Yield, resume_at, OFFSET_amd64_RIP));
}

/* The iterations of a repeating instruction are one instruction, and nothing may come between them. */
void charge_traced_block(IRSB* out, const Block* block) {
    const Instruction* first = &block->instructions[0];
    if (!first->repeats)
        yield_if_spent(out, add_to(out, PLACE_OF(to_trace), -(Long)block->count), tagged_address(first->address));
    put(out, OFFSET_amd64_RIP, constant(first->address)); /* a fault would show the tag */
}

/* For a block that is not counted, and writes its own record while the thread counts. */
void charge_uncounted_block(IRSB* out, const Block* block) {
    put(out, PLACE_OF(block), constant(NO_BLOCK));
    if (block->count && !block->instructions[0].repeats) add_to(out, PLACE_OF(to_count), -(Long)block->count);
}

static Bool leaves_window(const Block* block, const IRConst* target) {
    return target->Ico.U64 / COUNTING_WINDOW > block->instructions[0].address / COUNTING_WINDOW;
}

/* VEX leaves out the event check after a jump forward. It goes by the instructions' marks, so with a tagged mark every
 * jump seems to lead back. A run of blocks with no check between them then stays within one window. */
void check_events_after_far_jumps(IRSB* out, const Block* block) {
    if (!block->count) return;
    IRStmt* mark = NULL;
    Bool jumps_far = out->next->tag == Iex_Const && leaves_window(block, out->next->Iex.Const.con);
    for (Int at = 0; at < out->stmts_used; at++) {
        IRStmt* s = out->stmts[at];
        if (s->tag == Ist_IMark) mark = s;
        if (s->tag == Ist_Exit) jumps_far |= leaves_window(block, s->Ist.Exit.dst);
    }
    if (jumps_far) mark->Ist.IMark.addr = tagged_address(mark->Ist.IMark.addr)->Ico.U64;
}

static void count_block(IRSB* out, const Block* block) {
    IRExpr* counter = plus(out, get(out, PLACE_OF(executions)), block->id * sizeof(UInt));
    IRExpr* before = temporary(out, Ity_I32, IRExpr_Load(Iend_LE, Ity_I32, counter));
    IRExpr* after = temporary(out, Ity_I32, IRExpr_Binop(Iop_Add32, before, IRExpr_Const(IRConst_U32(1))));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, counter, after));
    put(out, PLACE_OF(block), constant(block->id));
    add_to(out, PLACE_OF(to_count), -(Long)block->count);
}

static void copy_instruction(IRSB* out, const IRSB* in, const Block* block, const Instruction* instruction) {
    if (copy_fused_multiply_add(out, in, block, instruction)) return;
    for (Int at = instruction->first_statement; at < instruction->end_statement; at++) {
        IRStmt* s = in->stmts[at];
        /* By way of Valgrind, so that the rest of the block is taken back. */
        if (s->tag == Ist_Exit && instruction->retries && s->Ist.Exit.jk == Ijk_Boring) s->Ist.Exit.jk = Ijk_Yield;
        copy_statement(out, s);
        keep_load(out, s);
    }
}

static void complete_repeat_if(IRSB* out, IRExpr* guard, IRExpr* repeat) {
    IRDirty* call =
        unsafeIRDirty_0_N(0, "complete_repeat", VG_(fnptr_to_fnentry)(complete_repeat), mkIRExprVec_1(repeat));
    if (guard) call->guard = guard;
    call->nFxState = 1;
    VG_(memset)(call->fxState, 0, sizeof call->fxState);
    call->fxState[0].fx = Ifx_Modify;
    call->fxState[0].offset = PROGRESS_OFFSET;
    call->fxState[0].size = sizeof(Progress);
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

/* VEX runs a block for each iteration: it leaves if the count is zero, makes its accesses, and jumps back. One that
 * compares jumps back only on a condition. */
static void count_iterations(IRSB* out, const IRSB* in, const Block* block) {
    const Instruction* instruction = &block->instructions[0];
    const ULong size = block->slots[0].description >> MP_SLOT_SIZE_SHIFT, slots = instruction->end_slot;
    IRExpr* repeat = constant(block->id | size << REPEAT_SIZE_SHIFT | slots << REPEAT_SLOTS_SHIFT);
    IRStmt* jump_back = NULL;
    for (Int at = instruction->first_statement; at < instruction->end_statement && !jump_back; at++) {
        IRStmt* s = in->stmts[at];
        if (s->tag == Ist_Exit && s->Ist.Exit.dst->Ico.U64 == instruction->address) {
            jump_back = s;
        } else {
            if (s->tag == Ist_Exit) complete_repeat_if(out, s->Ist.Exit.guard, repeat);
            addStmtToIRSB(out, s);
            keep_load(out, s);
        }
    }
    put(out, PLACE_OF(repeat), repeat);
    add_to(out, PLACE_OF(iterations), 1);
    for (UInt i = 0; i < slots; i++) put(out, PLACE_OF(latest[0]) + i * sizeof(Addr), block->slots[i].address);
    if (!jump_back) return;
    addStmtToIRSB(out, jump_back);
    complete_repeat_if(out, NULL, repeat);
}

/* Only an exit to Valgrind can take back the rest of a block. */
static Bool can_jump_out_early(const IRSB* in, const Block* block) {
    for (const Instruction* i = block->instructions; i < block->instructions + block->count - 1; i++)
        for (Int at = i->first_statement; at < i->end_statement && !i->retries; at++)
            if (in->stmts[at]->tag == Ist_Exit && in->stmts[at]->Ist.Exit.jk == Ijk_Boring) return True;
    return False;
}

/* Returns the counting twin, or null for one of the rare blocks that must write their records. */
IRSB* count_executions(const IRSB* in, const Block* block) {
    if (!block->count || is_fault(in->jumpkind)) return NULL;
    if (can_jump_out_early(in, block)) {
        overcharges_blocks = True;
        return NULL;
    }
    const Bool repeats = block->instructions[0].repeats;
    if (!repeats && block->id >= MP_MOST_COUNTED_BLOCKS) return NULL;
    IRSB* out = deepCopyIRSBExceptStmts(in);
    for (Int at = 0; at < block->instructions[0].first_statement; at++) addStmtToIRSB(out, in->stmts[at]);
    if (repeats) {
        charge_uncounted_block(out, block);
        count_iterations(out, in, block);
    } else {
        count_block(out, block);
        for (UInt i = 0; i < block->count; i++) copy_instruction(out, in, block, &block->instructions[i]);
    }
    return out;
}
