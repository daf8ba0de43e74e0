/* Which file a piece of code comes from. QEMU maps the program's files into its own process, so the kernel knows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

typedef struct {
    MpWord start, end, offset;
    char* path; /* empty for generated code */
} Mapping;

static Mapping* mappings;
static size_t mapping_count;
static bool is_out_of_date = true;
static char* announced_path;

void forget_mappings(void) { __atomic_store_n(&is_out_of_date, true, __ATOMIC_SEQ_CST); }

/* A line is "START-END rwxp OFFSET DEVICE INODE PATH", and only the path can hold a slash. */
static void load_mappings(void) {
    while (mapping_count) free(mappings[--mapping_count].path);
    FILE* file = fopen("/proc/thread-self/maps", "re");
    if (!file) return;
    char* line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        Mapping mapping;
        const char* path = strchr(line, '/');
        if (!path || sscanf(line, "%llx-%llx %*s %llx", &mapping.start, &mapping.end, &mapping.offset) != 3) continue;
        mapping.path = strndup(path, strcspn(path, "\n"));
        mappings = reallocarray(mappings, mapping_count + 1, sizeof *mappings);
        mappings[mapping_count++] = mapping;
    }
    free(line);
    fclose(file);
}

/* Names the file for the next definition, and returns the offset in it. For generated code, that is the address. */
MpWord announce_file(MpWord address) {
    if (__atomic_exchange_n(&is_out_of_date, false, __ATOMIC_SEQ_CST)) load_mappings();
    const char* path = "";
    MpWord offset = address;
    const MpWord on_host = address + process.guest_base;
    for (const Mapping* mapping = mappings; mapping < mappings + mapping_count; mapping++)
        if (mapping->start <= on_host && on_host < mapping->end) {
            path = mapping->path;
            offset = on_host - mapping->start + mapping->offset;
            break;
        }
    if (!announced_path || strcmp(path, announced_path)) {
        mp_text(&thread.writer, MP_FILE, 0, path);
        free(announced_path);
        announced_path = strdup(path);
    }
    return offset;
}
