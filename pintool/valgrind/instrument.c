/* SPDX-License-Identifier: GPL-2.0-or-later
 * Adds inline IR that writes one execution record each time a superblock runs.
 *
 * The record is built at the cursor. Before each way out, its header is set to what that way out
 * means and the cursor is moved past it; if the block carries on, both are simply set again. */
#include "tool.h"

/* Equals the cursor only while a record is unfinished, which is how a fault is recognised. */
static MpWord* last_record;
static MpWord scratch[2];

typedef struct {
    IRSB* out;
    const Block* block;
    IRExpr* record;
    MpWord header; /* what is stored so far, to avoid storing it twice */
    UInt committed_words;
    UInt slots_written;
} Emitter;

void settle_fault(ThreadId thread) {
    if (last_record && last_record == writer.cursor) record_interrupted_block(VG_(get_IP)(thread));
    forget_last_record();
    settle_counts(thread);
}

/* Call before writing another kind of record, which may bring the cursor back to the same place. */
void forget_last_record(void) { last_record = NULL; }

/* A process that counts follows a pause in orders.c. */
static void next_chunk(void) {
    if (counts_blocks) mp_take_chunk(&writer);
    else mp_next_chunk(&writer);
}

IRExpr* constant(ULong value) { return IRExpr_Const(IRConst_U64(value)); }

IRExpr* temporary(IRSB* out, IRType type, IRExpr* value) {
    IRTemp name = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(name, value));
    return IRExpr_RdTmp(name);
}

IRExpr* plus(IRSB* out, IRExpr* base, Long offset) {
    return offset ? temporary(out, Ity_I64, IRExpr_Binop(Iop_Add64, base, constant(offset))) : base;
}

static IRExpr* load(IRSB* out, const void* variable) {
    return temporary(out, Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, constant((Addr)variable)));
}

static void store(IRSB* out, IRExpr* address, IRExpr* value) {
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, address, value));
}

static void set_header(Emitter* e, UInt completed, Bool taken) {
    MpWord header = mp_execution(e->block->id, completed, taken);
    if (header != e->header) store(e->out, e->record, constant(header));
    e->header = header;
}

static void set_cursor(Emitter* e, UInt words) {
    if (words != e->committed_words) store(e->out, constant((Addr)&writer.cursor), plus(e->out, e->record, 8 * words));
    e->committed_words = words;
}

static void commit(Emitter* e, UInt completed, Bool taken) {
    set_header(e, completed, taken);
    set_cursor(e, 1 + (completed ? e->block->instructions[completed - 1].end_slot : 0));
}

static Bool jumps(const Instruction* instruction, const IRConst* target) {
    return target->Ico.U64 != instruction->address + instruction->length;
}

static Bool ends_with_jump(const IRSB* in, const Block* block) {
    return in->next->tag == Iex_Const && jumps(&block->instructions[block->count - 1], in->next->Iex.Const.con);
}

static void open_record(Emitter* e, const IRSB* in) {
    IRDirty* call = unsafeIRDirty_0_N(0, "next_chunk", VG_(fnptr_to_fnentry)(next_chunk), mkIRExprVec_0());
    IRExpr* limit = load(e->out, &writer.limit);
    call->guard = temporary(e->out, Ity_I1, IRExpr_Binop(Iop_CmpLE64U, limit, load(e->out, &writer.cursor)));
    call->mFx = Ifx_Modify;
    call->mAddr = constant((Addr)&writer);
    call->mSize = sizeof writer;
    addStmtToIRSB(e->out, IRStmt_Dirty(call));
    e->record = load(e->out, &writer.cursor);
    store(e->out, constant((Addr)&last_record), e->record);
    /* A fault needs only the id. The rest is a guess at the first way out, to save a store there. */
    const Instruction* last = &e->block->instructions[e->block->count - 1];
    Bool taken = ends_with_jump(in, e->block);
    for (Int at = last->end_statement - 1; at > last->first_statement; at--)
        if (in->stmts[at]->tag == Ist_Exit) taken = jumps(last, in->stmts[at]->Ist.Exit.dst);
    set_header(e, e->block->count, taken);
}

/* Slots whose access lies beyond `statement` have not happened, should the block be left here. */
static void write_slots(Emitter* e, const Instruction* instruction, Int statement) {
    for (UInt i = e->slots_written; i < instruction->end_slot; i++) {
        const Slot* slot = &e->block->slots[i];
        IRExpr* address = constant(MP_INACTIVE);
        if (slot->statement < statement) {
            IRExpr* accessed = plus(e->out, slot->address, slot->adjustment);
            address = slot->guard ? temporary(e->out, Ity_I64, IRExpr_ITE(slot->guard, accessed, address)) : accessed;
            e->slots_written = i + 1;
        }
        store(e->out, plus(e->out, e->record, 8 * (1 + i)), address);
    }
}

Bool is_fault(IRJumpKind kind) {
    return kind == Ijk_SigSEGV || kind == Ijk_SigBUS || kind == Ijk_SigILL || kind == Ijk_SigFPE ||
           kind == Ijk_SigFPE_IntDiv || kind == Ijk_SigFPE_IntOvf || kind == Ijk_NoDecode;
}

static void copy_exit(Emitter* e, const IRSB* in, UInt index, Int at) {
    const Instruction* instruction = &e->block->instructions[index];
    IRStmt* exit = in->stmts[at];
    if (is_fault(exit->Ist.Exit.jk) || instruction->retries) {
        commit(e, index, False);
    } else {
        write_slots(e, instruction, at);
        commit(e, index + 1, jumps(instruction, exit->Ist.Exit.dst));
    }
    addStmtToIRSB(e->out, exit);
    if (index + 1 < e->block->count || e->slots_written < instruction->end_slot) set_cursor(e, 0);
}

static Bool is_division(const IRStmt* s) {
    if (s->tag != Ist_WrTmp || s->Ist.WrTmp.data->tag != Iex_Binop) return False;
    IROp op = s->Ist.WrTmp.data->Iex.Binop.op;
    return op == Iop_DivModU64to32 || op == Iop_DivModS64to32 || op == Iop_DivModU128to64 || op == Iop_DivModS128to64;
}

/* VEX is precise only at memory accesses, so two stores hold a division, which can fault, in place. */
static void copy_division(IRSB* out, IRStmt* division) {
    store(out, constant((Addr)scratch), constant(0));
    addStmtToIRSB(out, division);
    IRExpr* result = IRExpr_RdTmp(division->Ist.WrTmp.tmp);
    if (typeOfIRExpr(out->tyenv, result) == Ity_I128)
        result = temporary(out, Ity_I64, IRExpr_Unop(Iop_128to64, result));
    store(out, constant((Addr)scratch), result);
}

void copy_statement(IRSB* out, IRStmt* statement) {
    watch_floating_point(out, statement);
    if (is_division(statement)) copy_division(out, statement);
    else addStmtToIRSB(out, statement);
}

static void copy_statements(Emitter* e, const IRSB* in, UInt index) {
    const Instruction* instruction = &e->block->instructions[index];
    for (Int at = instruction->first_statement; at < instruction->end_statement; at++) {
        if (in->stmts[at]->tag == Ist_Exit) copy_exit(e, in, index, at);
        else copy_statement(e->out, in->stmts[at]);
    }
}

static void copy_instruction(Emitter* e, const IRSB* in, UInt index) {
    const Instruction* instruction = &e->block->instructions[index];
    if (!copy_fused_multiply_add(e->out, in, e->block, instruction)) copy_statements(e, in, index);
    /* Coming after the instruction, these stores also keep a dead load alive, and able to fault. */
    write_slots(e, instruction, instruction->end_statement);
}

static IRSB* trace_executions(const IRSB* in, const Block* block) {
    Emitter e = {deepCopyIRSBExceptStmts(in), block, NULL, ~0ULL, 0, 0};
    Int at = 0;
    for (; block->count && at < block->instructions[0].first_statement; at++) addStmtToIRSB(e.out, in->stmts[at]);
    if (counts_blocks && !translates_tracing_twin) charge_uncounted_block(e.out, block);
    if (block->count) {
        const Instruction* last = &block->instructions[block->count - 1];
        if (translates_tracing_twin) charge_traced_block(e.out, block);
        open_record(&e, in);
        for (UInt index = 0; index < block->count; index++) copy_instruction(&e, in, index);
        at = last->end_statement;
        Bool last_faults = is_fault(in->jumpkind) && at == in->stmts_used;
        commit(&e, block->count - last_faults, !last_faults && ends_with_jump(in, block));
    }
    for (; at < in->stmts_used; at++) addStmtToIRSB(e.out, in->stmts[at]);
    if (in->jumpkind == Ijk_NoDecode)
        addStmtToIRSB(e.out,
                      IRStmt_Dirty(unsafeIRDirty_0_N(0, "report_unsupported", VG_(fnptr_to_fnentry)(report_unsupported),
                                                     mkIRExprVec_1(in->next))));
    if (translates_tracing_twin) tag_jumps(e.out);
    return e.out;
}

IRSB* instrument(VgCallbackClosure* closure, IRSB* in, const VexGuestLayout* layout, const VexGuestExtents* extents,
                 const VexArchInfo* host, IRType guest_word, IRType host_word) {
    const Bool is_counting_twin = counts_blocks && !translates_tracing_twin;
    const Block* block = define_block(in, is_counting_twin);
    IRSB* out = is_counting_twin ? count_executions(in, block) : NULL;
    if (!out) out = trace_executions(in, block);
    out = optimise(out, closure->readdr, is_counting_twin);
    /* Only now, since the optimiser can turn a computed jump into a direct one. */
    if (is_counting_twin) check_events_after_far_jumps(out, block);
    return out;
}
