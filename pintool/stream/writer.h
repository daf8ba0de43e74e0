/* The writing side of the stream, shared by every front end. It takes no locks, so a writer that
 * is killed at any point blocks nobody. */
#ifndef MICA_PHASE_STREAM_WRITER_H
#define MICA_PHASE_STREAM_WRITER_H

#include "../host/system_calls.h"
#include "layout.h"

/* Room that is always left for one execution record, so that it needs one check only. */
enum { MP_EXECUTION_WORDS = 1 + MP_MAX_INSTRUCTIONS * MP_MAX_SLOTS };

/* A writer that waits wakes this often, to see whether the reader is still alive. */
enum { MP_NAP_MILLISECONDS = 100 };

typedef struct {
    MpWord* cursor; /* null while the writer holds no chunk */
    MpWord* limit;  /* an execution record may start anywhere below this */
    MpStream* stream;
    unsigned chunk;
    unsigned image;
    unsigned thread;
    unsigned paused; /* as last reported */
} MpWriter;

static inline unsigned mp_new_image(MpStream* stream) {
    return __atomic_add_fetch(&stream->last_image, 1, __ATOMIC_SEQ_CST);
}

/* Also for the child of a fork, which must forget the chunk that its parent holds. */
static inline void mp_open(MpWriter* writer, MpStream* stream, unsigned image, unsigned thread) {
    writer->cursor = writer->limit = 0;
    writer->stream = stream;
    writer->image = image;
    writer->thread = thread;
    writer->paused = __atomic_load_n(&stream->paused, __ATOMIC_RELAXED);
}

/* Without a reader the program would run on, slowly and for nothing, as an orphan. */
static inline void mp_die_without_reader(const MpStream* stream) {
    const unsigned owner_mask = 0x3fffffff; /* FUTEX_TID_MASK */
    if (!(__atomic_load_n(&stream->reader_lock.word, __ATOMIC_RELAXED) & owner_mask)) mp_kill_self();
}

static inline MpWord mp_tick(MpStream* stream) { return __atomic_add_fetch(&stream->ticks, 2, __ATOMIC_SEQ_CST); }

/* Lets the reader recover everything so far, should this process be killed. */
static inline void mp_checkpoint(MpWriter* writer) {
    if (!writer->cursor) return;
    unsigned used = (unsigned)(writer->cursor - writer->stream->words[writer->chunk]);
    __atomic_store_n(&writer->stream->chunks[writer->chunk].used, used, __ATOMIC_RELEASE);
}

static inline void mp_submit(MpWriter* writer) {
    if (!writer->cursor) return;
    MpStream* stream = writer->stream;
    MpChunk* chunk = &stream->chunks[writer->chunk];
    mp_checkpoint(writer);
    chunk->tick = mp_tick(stream);
    chunk->sequence = __atomic_fetch_add(&stream->submitted, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&chunk->state, mp_chunk_state(writer->image, MP_READY), __ATOMIC_SEQ_CST);
    writer->cursor = writer->limit = 0;
    if (__atomic_exchange_n(&stream->reader_asleep, 0, __ATOMIC_SEQ_CST)) mp_wake(&stream->submitted);
}

static inline void mp_wait_for_reader(MpStream* stream) {
    for (;;) {
        mp_die_without_reader(stream);
        unsigned consumed = __atomic_load_n(&stream->consumed, __ATOMIC_SEQ_CST);
        if ((int)(__atomic_load_n(&stream->submitted, __ATOMIC_SEQ_CST) - consumed) <= MP_BACKLOG) return;
        __atomic_store_n(&stream->writers_asleep, 1, __ATOMIC_SEQ_CST);
        mp_sleep(&stream->consumed, consumed, MP_NAP_MILLISECONDS);
    }
}

/* Starts to fill an empty chunk that this writer holds. */
static inline void mp_use_chunk(MpWriter* writer, unsigned index) {
    MpChunk* chunk = &writer->stream->chunks[index];
    chunk->thread = writer->thread;
    chunk->paused = writer->paused;
    writer->chunk = index;
    writer->cursor = writer->stream->words[index];
    writer->limit = writer->cursor + MP_CHUNK_WORDS - MP_EXECUTION_WORDS;
}

/* Takes the chunk if it is free, and says whether it was. */
static inline int mp_claim(MpWriter* writer, unsigned index) {
    MpStream* stream = writer->stream;
    MpChunk* chunk = &stream->chunks[index];
    unsigned seen = 0;
    if (__atomic_load_n(&chunk->state, __ATOMIC_RELAXED) ||
        !__atomic_compare_exchange_n(&chunk->state, &seen, mp_chunk_state(writer->image, MP_WRITING), 0,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return 0;
    /* Raises chunks_ever_used to cover this one. A failed exchange puts its present value in `seen`. */
    while (seen <= index && !__atomic_compare_exchange_n(&stream->chunks_ever_used, &seen, index + 1, 0,
                                                         __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    }
    mp_use_chunk(writer, index);
    return 1;
}

/* Unlike mp_next_chunk, it never writes a record. */
static inline void mp_take_chunk(MpWriter* writer) {
    mp_submit(writer);
    mp_wait_for_reader(writer->stream);
    for (unsigned index = 0; index < MP_CHUNKS; index++)
        if (mp_claim(writer, index)) return;
    __atomic_store_n(&writer->stream->starved, 1, __ATOMIC_SEQ_CST);
    mp_kill_self();
}

/* Starts a record and returns its payload, for the caller to fill. */
static inline MpWord* mp_record(MpWriter* writer, unsigned kind, unsigned words) {
    if (!writer->cursor || writer->cursor + 1 + words > writer->limit + MP_EXECUTION_WORDS) mp_take_chunk(writer);
    MpWord* record = writer->cursor;
    record[0] = (MpWord)kind << MP_KIND_SHIFT | words;
    writer->cursor += 1 + words;
    return record + 1;
}

static inline void mp_event(MpWriter* writer, unsigned kind, MpWord value) { *mp_record(writer, kind, 1) = value; }

static inline void mp_words(MpWriter* writer, unsigned kind, const MpWord* words, unsigned count) {
    MpWord* payload = mp_record(writer, kind, count);
    for (unsigned i = 0; i < count; i++) payload[i] = words[i];
}

/* Whether the reader has paused or resumed the analysis since this writer last reported. It costs one load. */
static inline int mp_pause_changed(const MpWriter* writer) {
    return __atomic_load_n(&writer->stream->paused, __ATOMIC_RELAXED) != writer->paused;
}

/* Reports the opposite state. Call it only after mp_pause_changed, directly or after writing what was held back. */
static inline void mp_report_pause(MpWriter* writer) {
    mp_event(writer, MP_PAUSE, !writer->paused);
    writer->paused = !writer->paused;
}

/* mp_next_chunk, mp_signal and mp_after_syscall call this, and nothing else here does. So a thread that waits changes
 * state before its next instruction, and one that computes within a chunk. */
static inline void mp_follow_pause(MpWriter* writer) {
    if (mp_pause_changed(writer)) mp_report_pause(writer);
}

/* Call when the cursor has reached the limit, before an execution record. */
static inline void mp_next_chunk(MpWriter* writer) {
    mp_take_chunk(writer);
    mp_follow_pause(writer);
}

static inline void mp_copy_padded(MpWord* to, unsigned words, const void* from, unsigned bytes) {
    for (unsigned i = 0; i < words * 8; i++) ((char*)to)[i] = i < bytes ? ((const char*)from)[i] : 0;
}

static inline unsigned mp_length(const char* text, unsigned most) {
    unsigned bytes = 0;
    while (bytes < most && text[bytes]) bytes++;
    return bytes;
}

/* Writes `text` after `numbers` words, which the caller fills. */
static inline MpWord* mp_text(MpWriter* writer, unsigned kind, unsigned numbers, const char* text) {
    const unsigned bytes = mp_length(text, MP_MAX_PATH_BYTES);
    MpWord* payload = mp_record(writer, kind, numbers + bytes / 8 + 1);
    mp_copy_padded(payload + numbers, bytes / 8 + 1, text, bytes);
    return payload;
}

/* For the chunk that was submitted last, and marked as awaited before that. */
static inline void mp_wait_until_read(MpWriter* writer) {
    unsigned* state = &writer->stream->chunks[writer->chunk].state;
    const unsigned unread = mp_chunk_state(writer->image, MP_READY);
    while (__atomic_load_n(state, __ATOMIC_SEQ_CST) == unread) {
        mp_die_without_reader(writer->stream);
        mp_sleep(state, unread, MP_NAP_MILLISECONDS);
    }
}

/* The first half of mp_start, for a caller that is the reader too. It leaves the process renamed. */
static inline void mp_introduce(MpWriter* writer, const char* isa, const char* program) {
    char name[MP_NAME_BYTES];
    mp_starting_name(writer->stream, writer->image, name);
    mp_set_name(name);
    MpWord* payload = mp_text(writer, MP_START, 1 + MP_ISA_WORDS, program);
    payload[0] = (MpWord)mp_pid();
    mp_copy_padded(payload + 1, MP_ISA_WORDS, isa, mp_length(isa, MP_ISA_WORDS * 8));
    __atomic_store_n(&writer->stream->chunks[writer->chunk].awaited, 1, __ATOMIC_SEQ_CST);
    mp_submit(writer);
}

/* Call while the process has one thread. Its id may be of another PID namespace, so it proves which process it is:
 * it bears a name that no other has, until the reader has found that name in /proc.
 * `isa` is the program's instruction set, which need not be the host's. */
static inline void mp_start(MpWriter* writer, const char* isa, const char* program) {
    char usual_name[MP_NAME_BYTES] = "";
    mp_get_name(usual_name);
    mp_introduce(writer, isa, program);
    mp_wait_until_read(writer);
    mp_set_name(usual_name);
}

/* Submitted at once, because the process may not survive the limit. */
static inline void mp_limit(MpWriter* writer, const char* name, MpWord number) {
    *mp_text(writer, MP_LIMIT, 1, name) = number;
    mp_submit(writer);
}

static inline void mp_switch_thread(MpWriter* writer, unsigned thread) {
    if (thread == writer->thread) return;
    mp_event(writer, MP_THREAD, thread);
    writer->thread = thread;
}

/* Call when a handler is about to run, before the instruction at `address` has completed. */
static inline void mp_signal(MpWriter* writer, MpWord address) {
    mp_event(writer, MP_SIGNAL, address);
    mp_follow_pause(writer);
}

/* Input that cannot be read twice makes a run unrepeatable. */
static inline void mp_note_input(MpWriter* writer, long file, const MpFileStatus* status) {
    MpWord* payload = mp_record(writer, MP_INPUT, 4);
    payload[0] = status->device;
    payload[1] = status->inode;
    payload[2] = status->mode;
    payload[3] = mp_special_device(file, status);
}

/* Call before every system call, and then mp_checkpoint or mp_submit. `counted` is from mp_counted, or else 0. */
static inline void mp_before_syscall(MpWriter* writer, MpWord counted) {
    MpWord* payload = mp_record(writer, MP_CALL_STARTS, 2);
    payload[0] = mp_tick(writer->stream);
    payload[1] = counted;
}

/* `arguments` are the call's first MP_SYSTEM_CALL_ARGUMENTS, and `result` is minus its errno if it failed.
 * `on_host` is the same call's number on the host, which differs only under an emulator. */
static inline void mp_note_foreign_call(MpWriter* writer, long number, long on_host, const long* arguments,
                                        long result) {
    MpFileStatus status;
    const int has_file = result >= 0 && mp_moves_data(on_host) && !mp_fstat(arguments[0], &status);
    MpWord* payload = mp_record(writer, MP_SYSTEM_CALL, MP_SYSTEM_CALL_WORDS);
    *payload++ = number;
    for (int i = 0; i < MP_SYSTEM_CALL_ARGUMENTS; i++) *payload++ = arguments[i];
    *payload++ = result;
    *payload++ = has_file ? status.mode : 0;
    *payload++ = has_file ? status.inode : 0;
    *payload = mp_tick(writer->stream);
    if (has_file && result > 0 && mp_is_read(on_host) && !mp_is_regular_file(&status))
        mp_note_input(writer, arguments[0], &status);
}

static inline void mp_note_call(MpWriter* writer, long number, const long* arguments, long result) {
    mp_note_foreign_call(writer, number, number, arguments, result);
}

/* Call after every system call, even if it failed. */
static inline void mp_after_syscall(MpWriter* writer, long number, const long* arguments, long result) {
    mp_follow_pause(writer);
    mp_note_call(writer, number, arguments, result);
}

/* Call before a fork; returns the image that the child must open. */
static inline unsigned mp_announce_fork(MpWriter* writer) {
    unsigned child = mp_new_image(writer->stream);
    mp_event(writer, MP_FORK, child);
    mp_submit(writer);
    return child;
}

/* Starts a definition, to be continued with one mp_define_instruction for each instruction.
 * Block ids count from 0 in each image. `slots` is the total over the block. */
static inline MpWord* mp_define(MpWriter* writer, unsigned block, MpWord address, MpWord file_offset,
                                unsigned instructions, unsigned slots) {
    MpWord* payload = mp_record(writer, MP_DEFINE, MP_DEFINE_WORDS + MP_INSTRUCTION_WORDS * instructions + slots);
    payload[0] = block;
    payload[1] = address;
    payload[2] = file_offset;
    payload[3] = instructions;
    return payload + MP_DEFINE_WORDS;
}

static inline MpWord* mp_define_instruction(MpWord* at, const void* code, unsigned length, const MpWord* slots,
                                            unsigned slot_count) {
    at[0] = length | slot_count << MP_SLOT_COUNT_SHIFT;
    mp_copy_padded(at + 1, MP_INSTRUCTION_WORDS - 1, code, length);
    for (unsigned i = 0; i < slot_count; i++) at[MP_INSTRUCTION_WORDS + i] = slots[i];
    return at + MP_INSTRUCTION_WORDS + slot_count;
}

#endif
