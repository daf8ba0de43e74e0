/* For a front end that can run a thread with block counters only. In a sampled run, the reader then gives each thread
 * orders: count up to so many instructions, trace at least so many more, and ask again. docs/stream.md has the rules.
 *
 * Before each block, the front end's code does this:
 *
 *     if mp_ends_stretch(counter, length):
 *         if counter.counting: mp_flush_counts, report pages (page_map.h), mp_start_tracing
 *         else:                mp_go_on, or mp_ask if it says no
 *         start again
 *     counter.budget -= length
 *     if counter.budget >= 0: counter.executions[block] += 1
 *     else:                   write an execution record
 *
 * While the thread counts, that is one subtraction and a test of its sign. A repeating instruction is charged to the
 * budget like any other, but always gets its records, since the reader counts its iterations. */
#ifndef MICA_PHASE_STREAM_COUNTING_H
#define MICA_PHASE_STREAM_COUNTING_H

#include "writer.h"

/* A front end has counters for so many block ids, and traces later blocks. A compiler runs 300,000. */
enum { MP_MOST_COUNTED_BLOCKS = 1 << 22 };

/* One for each thread. */
typedef struct {
    long long budget;     /* instructions left to count; below 0, minus those that have been traced */
    long long trace_end;  /* the budget must not fall below this; it is 0 while the thread counts */
    unsigned* executions; /* by block id, since the last flush; null for a thread that is always traced */
    MpOrder order;
    int counting;
} MpCounter;

/* Makes the thread ask before its next block. Flush first if it has counts. */
static inline void mp_start_counter(MpCounter* counter) {
    const long long never = -(1LL << 62);
    counter->budget = 0;
    counter->trace_end = counter->executions ? 0 : never;
    counter->counting = 0;
    counter->order.then_count = 0;
}

static inline int mp_ends_stretch(const MpCounter* counter, unsigned block_length) {
    return counter->budget - (long long)block_length < counter->trace_end;
}

/* The instructions that the thread has counted under its present order. The reader may not have their counts yet. */
static inline MpWord mp_counted(const MpCounter* counter) {
    return counter->counting ? (MpWord)(counter->order.count - counter->budget) : 0;
}

/* What was left of the budget is traced too, and so is the block that crosses the end of the order. */
static inline void mp_start_tracing(MpCounter* counter) {
    counter->trace_end = -(counter->budget + counter->order.trace + MP_MAX_INSTRUCTIONS);
    counter->budget = 0;
    counter->counting = 0;
}

static inline void mp_start_order(MpCounter* counter, MpOrder order) {
    counter->order = order;
    counter->budget = order.count;
    counter->trace_end = 0;
    counter->counting = 1;
    if (!order.count) mp_start_tracing(counter);
}

/* Waits until the reader has read all that this writer has written, and takes its next order for the current thread. */
static inline void mp_ask(MpWriter* writer, MpCounter* counter) {
    mp_event(writer, MP_ASK, 0);
    MpChunk* chunk = &writer->stream->chunks[writer->chunk];
    __atomic_store_n(&chunk->awaited, 1, __ATOMIC_SEQ_CST);
    mp_submit(writer);
    mp_wait_until_read(writer);
    /* The chunk has come back empty, with the answer. */
    mp_use_chunk(writer, writer->chunk);
    mp_start_order(counter, chunk->order);
}

/* Starts on the next order if it is known already, and says whether it was. The thread then runs on while the reader
 * ends an interval, which for large code takes about as long as counting one. A front end may leave this out. */
static inline int mp_go_on(MpWriter* writer, MpCounter* counter) {
    /* Of the instructions that mp_start_tracing allowed, `budget - trace_end` were not used. */
    const long long traced_beyond_count =
        counter->order.trace + MP_MAX_INSTRUCTIONS - (counter->budget - counter->trace_end);
    const long long count = counter->order.then_count - traced_beyond_count;
    if (!counter->order.then_count || count <= 0) return 0;
    mp_event(writer, MP_ASK, 0); /* it tells the reader where the counting starts */
    mp_submit(writer);
    const MpOrder order = {(unsigned)count, 1, 0, 0}; /* it traces the instruction at which the sampler chooses */
    mp_start_order(counter, order);
    return 1;
}

/* For a front end that uses mp_go_on, when a block is not run to its end. The thread is then not as far on as its
 * budget says, and only the reader knows where it is. */
static inline void mp_must_ask(MpCounter* counter) { counter->order.then_count = 0; }

/* Writes the counts of the block ids below `blocks`, which must all be defined, and clears them. Call it also before a
 * fork, an exec, the thread's end and mp_report_pause. */
static inline void mp_flush_counts(MpWriter* writer, MpCounter* counter, unsigned blocks) {
    enum { RECORD_WORDS = 128, AT_ONCE = 16 };
    if (!counter->counting) return;
    MpWord entries[RECORD_WORDS + AT_ONCE];
    unsigned found = 0;
    for (unsigned first = 0; first < blocks && first < MP_MOST_COUNTED_BLOCKS; first += AT_ONCE) {
        /* Most blocks have not run, and the compiler makes this test of several a few vector instructions. */
        unsigned* executions = counter->executions + first;
        unsigned any = 0;
        for (unsigned i = 0; i < AT_ONCE; i++) any |= executions[i];
        if (!any) continue;
        for (unsigned i = 0; i < AT_ONCE; i++) {
            entries[found] = (MpWord)executions[i] << MP_COUNT_SHIFT | (first + i);
            found += executions[i] != 0;
            executions[i] = 0;
        }
        if (found < RECORD_WORDS) continue;
        mp_words(writer, MP_COUNTS, entries, found);
        found = 0;
    }
    if (found) mp_words(writer, MP_COUNTS, entries, found);
}

/* Turns the block's last counted execution into one that completed only so many instructions. */
static inline void mp_count_part(MpWriter* writer, MpCounter* counter, unsigned block, unsigned completed) {
    counter->executions[block]--;
    if (completed) mp_event(writer, MP_COUNT_PART, mp_execution(block, completed, 0));
}

#endif
