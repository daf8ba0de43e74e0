/* Defines blocks, and writes one MP_OBSERVED record each time a block runs.
 *
 * The record is built at the cursor. Only the start of the next block tells whether this one jumped, so it stays open
 * until then. */
#include <stdlib.h>

#include "plugin.h"

enum { HEADER_WORDS = 2 };

/* The direction and size in each of QEMU's descriptions of an access, as in mp_access, or 0 until it has been seen.
 * Asking QEMU takes two calls. */
static unsigned short known_descriptions[1 << 18];

static unsigned blocks_defined;

/* Returns the instructions that completed, if the last one has not started. */
static unsigned completed_before(const Block* block, MpWord next_address) {
    /* QEMU starts a new block at an instruction that it had to give up, or that changes its own code. */
    MpWord address = block->address;
    for (unsigned index = 0; index < block->length; address += block->sizes[index++])
        if (address == next_address) return index;
    return MP_FAULTED;
}

static inline void close_open_block(MpWord next_address) {
    const Block* block = thread.open;
    MpWord* record = thread.writer.cursor;
    if (__builtin_expect(thread.has_hidden_accesses, 0)) {
        if (thread.reached_end) note_hidden_accesses();
        thread.has_hidden_accesses = false;
    }
    record[0] = (MpWord)MP_OBSERVED << MP_KIND_SHIFT | (thread.next_word - record - 1);
    if (__builtin_expect(thread.reached_end, 1))
        record[1] = mp_execution(block->id, block->length, (next_address != block->end) & (next_address != NOWHERE));
    else record[1] = mp_execution(block->id, completed_before(block, next_address), false);
    thread.writer.cursor = thread.next_word;
    mp_checkpoint(&thread.writer); /* nothing tells a thread that another ends the process */
}

void close_block(MpWord next_address) {
    if (!thread.writer.stream) start_thread();
    if (thread.open) close_open_block(next_address);
    thread.open = NULL;
}

__attribute__((noinline)) static void make_room(void) {
    if (!thread.writer.stream) start_thread();
    mp_next_chunk(&thread.writer);
}

static void block_starts(unsigned cpu, void* data) {
    const Block* block = data;
    if (__builtin_expect(thread.open != NULL, 1)) close_open_block(block->address);
    if (__builtin_expect(thread.writer.cursor >= thread.writer.limit, 0)) make_room();
    thread.open = block;
    thread.next_word = thread.writer.cursor + HEADER_WORDS;
    thread.last[0].continuation = thread.last[1].continuation = NOWHERE;
    thread.reached_end = block->length == 1;
}

static void last_instruction_starts(unsigned cpu, void* unused) { thread.reached_end = true; }

/* Only a repeating instruction of x86-64 can make so many accesses. */
__attribute__((noinline, cold)) static void report_overflow(void) {
    static bool is_reported;
    if (__atomic_exchange_n(&is_reported, true, __ATOMIC_SEQ_CST)) return;
    MpWriter writer;
    mp_open(&writer, process.stream, process.image, thread.writer.thread);
    mp_limit(&writer, "accesses", 0);
}

/* `access` is an mp_access without its size. */
static inline void add_access(MpWord access, MpWord size) {
    LastAccess* last = &thread.last[access >> MP_ACCESS_STORE_SHIFT & 1];
    if (access == last->continuation && (*last->word >> MP_ACCESS_SIZE_SHIFT) + size <= MP_LARGEST_ACCESS) {
        *last->word += size << MP_ACCESS_SIZE_SHIFT;
    } else if (__builtin_expect(thread.next_word < thread.writer.limit + MP_EXECUTION_WORDS, 1)) {
        last->word = thread.next_word++;
        *last->word = access | size << MP_ACCESS_SIZE_SHIFT;
    } else {
        return report_overflow();
    }
    last->continuation = access + size;
}

void note_access(MpWord address, bool is_store, unsigned instruction, unsigned size) {
    add_access(mp_access(address & MP_ACCESS_ADDRESS_MASK, is_store, instruction, 0), size);
}

__attribute__((noinline)) static void access_of_new_kind(uint32_t description, uint64_t address, void* instruction) {
    const bool is_store = qemu_plugin_mem_is_store(description);
    const unsigned size = 1u << qemu_plugin_mem_size_shift(description);
    if (description < sizeof known_descriptions / sizeof *known_descriptions)
        known_descriptions[description] = mp_access(0, is_store, 0, size) >> MP_ACCESS_STORE_SHIFT;
    note_access(address, is_store, (MpWord)instruction >> MP_ACCESS_INSTRUCTION_SHIFT, size);
}

/* `instruction` is its part of an mp_access. */
static void accessed(unsigned cpu, uint32_t description, uint64_t address, void* instruction) {
    /* Older versions of QEMU may report their own accesses, such as those that build a signal's frame. */
    if (__builtin_expect(!thread.open, 0)) return;
    const bool fits = description < sizeof known_descriptions / sizeof *known_descriptions;
    const MpWord known = fits ? known_descriptions[description] : 0;
    if (__builtin_expect(!known, 0)) return access_of_new_kind(description, address, instruction);
    const MpWord size = known >> (MP_ACCESS_SIZE_SHIFT - MP_ACCESS_STORE_SHIFT);
    add_access((address & MP_ACCESS_ADDRESS_MASK) | (MpWord)instruction | mp_access(0, known & 1, 0, 0), size);
}

static const Block* define_block(QemuInstruction** instructions, unsigned length) {
    Block* block = malloc(sizeof(Block) + length);
    if (!block) mp_kill_self();
    block->address = block->end = qemu_plugin_insn_vaddr(instructions[0]);
    block->id = blocks_defined++;
    block->length = length;
    const MpWord slot = MP_UNKNOWN, offset = announce_file(block->address);
    MpWord* at = mp_define(&thread.writer, block->id, block->address, offset, length, length);
    for (unsigned i = 0; i < length; i++) {
        block->sizes[i] = qemu_plugin_insn_size(instructions[i]);
        at = mp_define_instruction(at, (const void*)(block->end + process.guest_base), block->sizes[i], &slot, 1);
        block->end += block->sizes[i];
    }
    return block;
}

static void instrument(QemuInstruction** instructions, unsigned length) {
    const Block* block = define_block(instructions, length);
    qemu_plugin_register_vcpu_insn_exec_cb(instructions[0], block_starts, QEMU_NO_REGISTERS, (void*)block);
    if (length > 1)
        qemu_plugin_register_vcpu_insn_exec_cb(instructions[length - 1], last_instruction_starts, QEMU_NO_REGISTERS,
                                               NULL);
    bool hides_accesses = false;
    for (unsigned i = 0; i < length; i++) {
        hides_accesses = watch_hidden_accesses(instructions[i], i, hides_accesses);
        if (hides_accesses) continue;
        void* instruction = (void*)mp_access(0, false, i, 0);
        qemu_plugin_register_vcpu_mem_cb(instructions[i], accessed, QEMU_NO_REGISTERS, QEMU_LOADS_AND_STORES,
                                         instruction);
    }
}

void translate(QemuPluginId id, QemuBlock* translated) {
    QemuInstruction* first = qemu_plugin_tb_get_insn(translated, 0);
    const MpWord address = qemu_plugin_insn_vaddr(first);
    close_block(address);                       /* QEMU translates a block just before it runs */
    if (!qemu_plugin_insn_haddr(first)) return; /* there is no code at this address, or QEMU stands in for the kernel */
    process.guest_base = (MpWord)qemu_plugin_insn_haddr(first) - address;

    QemuInstruction* instructions[MP_MAX_INSTRUCTIONS];
    unsigned length = 0;
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(translated); i++) {
        instructions[length] = qemu_plugin_tb_get_insn(translated, i);
        if (!qemu_plugin_insn_size(instructions[length])) break; /* QEMU gave it up at the end of a page */
        if (++length < MP_MAX_INSTRUCTIONS) continue;
        instrument(instructions, length);
        length = 0;
    }
    if (length) instrument(instructions, length);
    if (process.may_have_threads) mp_submit(&thread.writer);
}
