// A kernel does one burst of work per call, and returns about how many instructions that took.
// Bursts are tens of thousands of instructions long, so the call is a cheap place for a timing marker.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t bytes;    // of data, or of code
    unsigned level;  // what it means is up to the kernel
} Setting;

typedef size_t Kernel(Setting);

Kernel chase, gather, scatter, stream_loads, stream_stores, page_stride;  // memory.c
Kernel columns, column_loads, column_stores, column_copies, transposes;
Kernel branches, periodic_branches, indirect_calls, system_calls;         // control.c
Kernel add_chains, multiply_chains, float_chains, divide_chains, vectors; // arithmetic.c
Kernel straight_code, scattered_code;                                     // code_size.c
Kernel read_file, write_file, pipes, sockets, connections, look_ups, opens, new_files, listings, polls;  // system.c
Kernel cpu_times, write_new_pages, read_new_pages, update_new_pages, read_file_pages, write_huge_pages;
Kernel fences, time_stamps, pauses, sines, logarithms, string_fills, string_copies;  // slow_instructions.c

// Data kernels share one arena. Its size, like every working set, is a power of two.
extern char* arena;
void create_arena(size_t bytes);

// Makes the compiler compute a value in a register, and forget what it knows of it.
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define KEEP_VECTOR(value) __asm__ volatile("" : "+x"(value))
#define UNROLLED _Pragma("GCC unroll 16")

static inline uint64_t next_random(uint64_t state) { return state * 6364136223846793005u + 1442695040888963407u; }

// Calls `body` with `count` as a constant, so that its chains stay in registers.
#define WITH_CONSTANT(count, body, ...)           \
    switch (count) {                              \
        case 1: return body(1, __VA_ARGS__);      \
        case 2: return body(2, __VA_ARGS__);      \
        case 3: return body(3, __VA_ARGS__);      \
        case 4: return body(4, __VA_ARGS__);      \
        case 6: return body(6, __VA_ARGS__);      \
        default: return body(8, __VA_ARGS__);     \
    }
#define SPECIALISED static inline __attribute__((always_inline))
