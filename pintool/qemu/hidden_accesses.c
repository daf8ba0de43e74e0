/* The accesses of AArch64 that QEMU does not report: those of DC ZVA, which clears a block, and those of SVE's
 * predicated loads and stores. QEMU 7 reports none of those, and QEMU 10 only some. They are worked out from the
 * registers.
 *
 * QEMU 7 and 8 give a plugin no registers. But translated code keeps the address of the CPU's state in RBP, where a
 * callback finds it. Before each run, a probe checks that on the user's QEMU, and finds the vector registers.
 *
 * The general registers in that state are up to date only after such an instruction, and a load may overwrite its
 * vector of addresses. So the vector registers are read before it, and the general ones by the next callback. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"
#include "sve.h"

/* In a callback, the caller's RBP. The plugin is built with frame pointers. */
#define CPU_STATE() (*(const unsigned char* const*)__builtin_frame_address(0))

/* The layout of the CPU's state, in bytes. The predicates follow the vector registers, and FFR follows them. */
enum { GENERAL_REGISTERS_AT = 64, VECTOR_STRIDE = SVE_LONGEST_VECTOR, PREDICATE_STRIDE = SVE_LONGEST_VECTOR / 8 };
enum { PREDICATES_AFTER = 32 * VECTOR_STRIDE, FIRST_FAULT_REGISTER = 16, LARGEST_STATE = 16384 };

enum { ZERO_BLOCK = 0xd50b7420, REGISTER_MASK = 31 };

static bool is_aarch64;
static unsigned vectors_at, vector_bytes, zero_block_bytes;

/* The instruction whose accesses are still to be noted. */
typedef struct {
    const unsigned char* state;
    uint32_t code;
    unsigned index;
    SveVectors vectors;
} Pending;
static THREAD_LOCAL Pending pending;

/* `option` is what the probe printed, or null for another instruction set. */
void configure_hidden_accesses(const char* option) {
    is_aarch64 = option && sscanf(option, "%u:%u:%u", &vectors_at, &vector_bytes, &zero_block_bytes) == 3;
}

/* Linux keeps a length for each thread, but programs that change it do so at their start. */
void set_vector_bytes(unsigned bytes) {
    if (bytes <= SVE_LONGEST_VECTOR) vector_bytes = bytes;
}

static const unsigned char* predicate(const unsigned char* state, unsigned number) {
    return state + vectors_at + PREDICATES_AFTER + number * PREDICATE_STRIDE;
}

static bool is_zero_block(uint32_t code) { return (code & ~REGISTER_MASK) == ZERO_BLOCK; }

void note_hidden_accesses(void) {
    const uint64_t* general = (const uint64_t*)(pending.state + GENERAL_REGISTERS_AT);
    SveAccess access;
    if (is_zero_block(pending.code)) {
        const uint64_t start = general[pending.code & REGISTER_MASK] & -(uint64_t)zero_block_bytes;
        const unsigned piece = zero_block_bytes < 256 ? zero_block_bytes : 256; /* at most MP_LARGEST_ACCESS */
        for (unsigned done = 0; done < zero_block_bytes; done += piece)
            note_access(start + done, true, pending.index, piece);
    } else if (sve_decode(pending.code, &access)) {
        /* Such a load clears the bits of FFR for the lanes that it gave up. */
        for (unsigned i = 0; access.may_give_up && i < PREDICATE_STRIDE; i++)
            pending.vectors.predicate[i] &= predicate(pending.state, FIRST_FAULT_REGISTER)[i];
        sve_note_lanes(&access, &pending.vectors, general, vector_bytes, pending.index);
    }
    thread.has_hidden_accesses = false;
}

/* `data` has the instruction's index above its encoding, or 0 for an encoding if it hides nothing itself. */
static void instruction_starts(unsigned cpu, void* data) {
    if (thread.has_hidden_accesses) note_hidden_accesses();
    pending.code = (uintptr_t)data;
    pending.index = (uintptr_t)data >> 32;
    pending.state = CPU_STATE();
    thread.has_hidden_accesses = pending.code != 0;
    SveAccess access;
    if (!sve_decode(pending.code, &access)) return;
    memcpy(pending.vectors.predicate, predicate(pending.state, access.predicate), PREDICATE_STRIDE);
    memcpy(pending.vectors.offsets, pending.state + vectors_at + access.vector * VECTOR_STRIDE, vector_bytes);
}

/* Says whether the instruction hides accesses. `follows_one` is the answer for the one before it. */
bool watch_hidden_accesses(QemuInstruction* instruction, unsigned index, bool follows_one) {
    if (!is_aarch64) return false;
    uint32_t code;
    memcpy(&code, (const void*)(qemu_plugin_insn_vaddr(instruction) + process.guest_base), sizeof code);
    SveAccess access;
    const bool hides = is_zero_block(code) || (vector_bytes && sve_decode(code, &access));
    if (hides || follows_one) {
        void* data = (void*)((uintptr_t)index << 32 | (hides ? code : 0));
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, instruction_starts, QEMU_NO_REGISTERS, data);
    }
    return hides;
}

/* mica_phase/isa/aarch64/probe.py has the program. By its last block, it has put this byte into all of X1 and Z0, and
 * set all of P1; or only into X1, if the CPU has no SVE. X3 has DCZID_EL0, the size of the zeroed block. */
enum { PROBE_BYTE = 0x5a };

static void probe(unsigned cpu, void* unused) {
    const unsigned char* state = CPU_STATE();
    unsigned char pattern[16];
    memset(pattern, PROBE_BYTE, sizeof pattern);
    if (memcmp(state + GENERAL_REGISTERS_AT + sizeof(uint64_t), pattern, sizeof(uint64_t))) return;
    const unsigned char* vector = memmem(state, LARGEST_STATE, pattern, sizeof pattern);
    unsigned bytes = 0;
    while (vector && bytes < VECTOR_STRIDE && vector[bytes] == PROBE_BYTE) bytes++;
    vectors_at = vector ? vector - state : 0;
    if (vector && (predicate(state, 0)[0] != 0 || predicate(state, 1)[0] != 0xff)) puts("unknown");
    else printf("%u:%u:%u\n", vectors_at, bytes, 4u << (state[GENERAL_REGISTERS_AT + 3 * sizeof(uint64_t)] & 15));
    fflush(stdout);
}

void translate_probe(QemuPluginId id, QemuBlock* block) {
    qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_tb_get_insn(block, 0), probe, QEMU_NO_REGISTERS, NULL);
}
