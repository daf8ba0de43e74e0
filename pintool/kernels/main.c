// Runs synthetic kernels as consecutive phases. See docs/suite.md.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { MOST_PARTS = 4, LEAST_KIB = 8, MOST_KIB = 1 << 22 };

#define ENTRY(name, has_data) {#name, name, has_data}
static const struct {
    const char* name;
    Kernel* run;
    int has_data;
} KERNELS[] = {
    ENTRY(chase, 1), ENTRY(gather, 1), ENTRY(scatter, 1), ENTRY(stream_loads, 1), ENTRY(stream_stores, 1),
    ENTRY(page_stride, 1), ENTRY(vectors, 1), ENTRY(branches, 0), ENTRY(periodic_branches, 0),
    ENTRY(indirect_calls, 0), ENTRY(add_chains, 0), ENTRY(multiply_chains, 0), ENTRY(float_chains, 0),
    ENTRY(divide_chains, 0), ENTRY(straight_code, 0), ENTRY(scattered_code, 0), ENTRY(system_calls, 0),
    ENTRY(columns, 1), ENTRY(column_loads, 1), ENTRY(column_stores, 1), ENTRY(column_copies, 1), ENTRY(transposes, 1),
    ENTRY(read_file, 0), ENTRY(write_file, 0), ENTRY(pipes, 0), ENTRY(sockets, 0), ENTRY(look_ups, 0),
    ENTRY(new_files, 0), ENTRY(listings, 0), ENTRY(polls, 0), ENTRY(write_new_pages, 0), ENTRY(read_new_pages, 0),
    ENTRY(update_new_pages, 0), ENTRY(read_file_pages, 0), ENTRY(write_huge_pages, 0), ENTRY(cpu_times, 0),
    ENTRY(fences, 0), ENTRY(time_stamps, 0), ENTRY(pauses, 0), ENTRY(sines, 0), ENTRY(logarithms, 0),
    ENTRY(string_fills, 1), ENTRY(string_copies, 1), ENTRY(opens, 0), ENTRY(connections, 0),
};

// The parts of a phase take turns, a burst each.
typedef struct {
    size_t parts, data_bytes;
    Kernel* kernel[MOST_PARTS];
    Setting setting[MOST_PARTS];
} Phase;

static _Noreturn void refuse(const char* argument) {
    fprintf(stderr,
            "mica-phase-kernels: cannot use '%s'\n"
            "usage: mica-phase-kernels INSTRUCTIONS_PER_PHASE KERNEL:LEVEL[:KIB][+KERNEL...] ...\n"
            "KIB is a power of two from %d to %d\n",
            argument, LEAST_KIB, MOST_KIB);
    exit(2);
}

static void add_part(Phase* phase, const char* text) {
    char name[32];
    unsigned level;
    size_t kib = LEAST_KIB;
    if (phase->parts == MOST_PARTS || sscanf(text, "%31[a-z_]:%u:%zu", name, &level, &kib) < 2) refuse(text);
    if (kib < LEAST_KIB || kib > MOST_KIB || kib & (kib - 1)) refuse(text);
    for (size_t i = 0; i < sizeof KERNELS / sizeof *KERNELS; i++) {
        if (strcmp(name, KERNELS[i].name)) continue;
        if (KERNELS[i].has_data && kib * 1024 > phase->data_bytes) phase->data_bytes = kib * 1024;
        phase->kernel[phase->parts] = KERNELS[i].run;
        phase->setting[phase->parts++] = (Setting){kib * 1024, level};
        return;
    }
    refuse(text);
}

static __attribute__((noinline)) size_t run_bursts(const Phase* phase) {
    size_t instructions = 1;  // progress, even if a kernel's padding leaves no room for a step
    for (size_t i = 0; i < phase->parts; i++) instructions += phase->kernel[i](phase->setting[i]);
    return instructions;
}

int main(int count, char** arguments) {
    const long long length = count > 2 ? atoll(arguments[1]) : 0;
    if (length <= 0) refuse(count > 1 ? arguments[1] : "");
    Phase phases[count];
    size_t data_bytes = LEAST_KIB * 1024;
    for (int i = 2; i < count; i++) {
        phases[i] = (Phase){0};
        for (char* part = strtok(arguments[i], "+"); part; part = strtok(NULL, "+")) add_part(&phases[i], part);
        if (!phases[i].parts) refuse(arguments[i]);
        if (phases[i].data_bytes > data_bytes) data_bytes = phases[i].data_bytes;
    }
    create_arena(data_bytes);
    for (int i = 2; i < count; i++)
        for (size_t done = 0; done < (size_t)length;) done += run_bursts(&phases[i]);
    return 0;
}
