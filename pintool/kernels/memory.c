// Kernels that load and store. `level` is a number of rounds of unrelated arithmetic per access, unless noted.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "kernels.h"

enum { LINE = 64, PAGE = 4096, BURST = 40000 };

char* arena;

void create_arena(size_t bytes) {
    arena = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED) {
        perror("mica-phase-kernels: cannot allocate the working set");
        exit(1);
    }
    // Every page fault happens now, and every later access has a reuse distance.
    for (size_t offset = 0; offset < bytes; offset += LINE) ((volatile char*)arena)[offset] = 0;
}

SPECIALISED uint64_t* word_at(size_t offset) { return (uint64_t*)(arena + offset); }

// Seven instructions a round. Misses with nothing between them would take seconds a phase.
SPECIALISED void pad(unsigned rounds) {
    uint64_t a = 1, b = 2, c = 3;
    for (; rounds; rounds--)
        __asm__ volatile("add $3, %0; xor $5, %1; add $7, %2; rol $1, %0; sub $9, %1" : "+r"(a), "+r"(b), "+r"(c));
}

// The word loaded is zero, but the next address waits for it: a pointer chase with no list to build.
SPECIALISED size_t chase_chains(unsigned chains, size_t bytes, unsigned padding) {
    static uint64_t saved[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    const size_t cost = chains * 8 + 7 * padding + 4, steps = BURST / cost;
    uint64_t state[8];
    UNROLLED for (unsigned c = 0; c < chains; c++) state[c] = saved[c];
    for (size_t step = 0; step < steps; step++) {
        UNROLLED for (unsigned c = 0; c < chains; c++) {
            state[c] = next_random(state[c] + *word_at(state[c] >> 32 & (bytes - LINE)));
            KEEP(state[c]);
        }
        pad(padding);
    }
    UNROLLED for (unsigned c = 0; c < chains; c++) saved[c] = state[c];
    return steps * cost;
}

// `level` is 100 times the number of independent chains, plus the padding.
size_t chase(Setting setting){WITH_CONSTANT(setting.level / 100, chase_chains, setting.bytes, setting.level % 100)}

SPECIALISED size_t access_randomly(Setting setting, int store) {
    static uint64_t saved;
    const size_t cost = 11 + 7 * setting.level, steps = BURST / cost;
    uint64_t state = saved, sum = 0;
    for (size_t step = 0; step < steps; step++) {
        state = next_random(state);
        uint64_t* word = word_at(state >> 32 & (setting.bytes - 8));
        if (store) *word = sum;
        else sum += *word;
        KEEP(sum);
        pad(setting.level);
    }
    saved = state;
    return steps * cost;
}

size_t gather(Setting setting) { return access_randomly(setting, 0); }
size_t scatter(Setting setting) { return access_randomly(setting, 1); }

SPECIALISED size_t access_in_steps(size_t bytes, size_t stride, unsigned padding, int store) {
    static size_t saved;
    const size_t cost = (padding ? 9 : 6) + 7 * padding, steps = BURST / cost;
    uint64_t offset = saved, sum = 0;
    for (size_t step = 0; step < steps; step++) {
        offset = (offset + stride) & (bytes - 8);
        if (store) *word_at(offset) = sum;
        else sum += *word_at(offset);
        KEEP(sum);
        pad(padding);
    }
    saved = offset;
    return steps * cost;
}

// `level` is the stride in bytes.
size_t stream_loads(Setting setting) { return access_in_steps(setting.bytes, setting.level, 0, 0); }
size_t stream_stores(Setting setting) { return access_in_steps(setting.bytes, setting.level, 0, 1); }

// One line further on each page, so that the accesses spread over the cache's sets.
size_t page_stride(Setting setting) { return access_in_steps(setting.bytes, PAGE + LINE, setting.level, 0); }

enum ColumnAccess { UPDATE, LOAD, STORE, COPY, TRANSPOSE };

// Walks a matrix column by column. `level` is the bytes of a row. A copy goes from the first half of the working set to
// the second.
SPECIALISED size_t walk_columns(Setting setting, enum ColumnAccess access) {
    static size_t saved_column, saved_place;
    const size_t row = setting.level < LINE ? LINE : setting.level / 8 * 8;
    const size_t bytes = access == COPY || access == TRANSPOSE ? setting.bytes / 2 : setting.bytes;
    size_t done = 0, column = saved_column, place = saved_place;
    uint64_t sum = 0;
    for (; done < BURST; done += 10) {
        column = (column + 8) % row;
        for (size_t offset = column; offset < bytes; offset += row, done += 12) {
            if (access == UPDATE) *word_at(offset) += offset;
            if (access == LOAD) sum += *word_at(offset);
            if (access == STORE) *word_at(offset) = offset;
            if (access == COPY) *word_at(bytes + offset) = *word_at(offset);
            if (access == TRANSPOSE) *word_at(bytes + (place = (place + 8) & (bytes - 8))) = *word_at(offset);
            KEEP(sum);
            pad(1);
        }
    }
    saved_column = column;
    saved_place = place;
    return done;
}

size_t columns(Setting setting) { return walk_columns(setting, UPDATE); }
size_t column_loads(Setting setting) { return walk_columns(setting, LOAD); }
size_t column_stores(Setting setting) { return walk_columns(setting, STORE); }
size_t column_copies(Setting setting) { return walk_columns(setting, COPY); }
size_t transposes(Setting setting) { return walk_columns(setting, TRANSPOSE); }
