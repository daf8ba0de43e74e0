/* Follows an exec. QEMU would hand it to the kernel, which cannot run a foreign program, or runs it without the plugin.
 * So for a program of the same instruction set, the plugin starts QEMU again by itself. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../host/elf_header.h"
#include "plugin.h"

/* The kernel's limits: on the scripts that interpret one another, and on the bytes of a script's first line. */
enum { DEEPEST_INTERPRETER = 4, HEADER_BYTES = 256 };

typedef struct {
    char path[MP_MAX_PATH_BYTES];
    char header[HEADER_BYTES + 1];
} Executable;

/* The host's /bin may be /usr/bin where the sysroot's is not, and a shell finds the host's programs under both names.
 */
static bool find_in_sysroot(const char* path, Executable* found) {
    const bool is_in_usr = !strncmp(path, "/usr/", strlen("/usr/"));
    snprintf(found->path, sizeof found->path, "%s%s", process.sysroot, path);
    if (!access(found->path, F_OK)) return true;
    if (access(path, F_OK)) return false;
    snprintf(found->path, sizeof found->path, is_in_usr ? "%s%s" : "%s/usr%s", process.sysroot,
             is_in_usr ? path + strlen("/usr") : path);
    return !access(found->path, F_OK);
}

/* As QEMU does for other calls, it looks for an absolute path in the sysroot first. Says whether that can be run. */
static bool find_executable(const char* path, Executable* found) {
    if (path[0] != '/' || !find_in_sysroot(path, found)) snprintf(found->path, sizeof found->path, "%s", path);
    memset(found->header, 0, sizeof found->header);
    MpFileStatus status = {0};
    if (access(found->path, X_OK) || mp_stat(found->path, &status) || !mp_is_regular_file(&status)) return false;
    const int file = open(found->path, O_RDONLY | O_CLOEXEC);
    const bool is_read = file >= 0 && read(file, found->header, HEADER_BYTES) >= 0;
    if (file >= 0) close(file);
    return is_read;
}

static bool is_of_our_instruction_set(const char* header) {
    const bool is_x86_64 = !strcmp(process.instruction_set, MP_ISA_X86_64);
    const bool is_aarch64 = !strcmp(process.instruction_set, "aarch64");
    return mp_is_program_for(header, is_x86_64 ? MP_ELF_X86_64 : is_aarch64 ? MP_ELF_AARCH64 : MP_ELF_RISCV);
}

static size_t count_words(MpWord list) {
    size_t count = 0;
    while (list && ((const MpWord*)(list + process.guest_base))[count]) count++;
    return count;
}

/* Copies a list of the program's strings from number `first` on, and ends it. */
static void copy_words(const char** to, MpWord list, size_t first) {
    for (size_t i = first, count = count_words(list); i < count; i++)
        *to++ = (const char*)(((const MpWord*)(list + process.guest_base))[i] + process.guest_base);
    *to = NULL;
}

/* `before` are the new program's name, and the words that scripts put before the old arguments. */
static void start_emulator(const char* file, const char** before, size_t count, MpWord arguments, MpWord environment) {
    size_t options = 0;
    while (process.emulator[options]) options++;
    const char** command = calloc(options + count + count_words(arguments) + 4, sizeof *command);
    const char** variables = calloc(count_words(environment) + 1, sizeof *variables);
    if (command && variables) {
        const char* const naming[] = {"-0", before[0], "--", file};
        const char** at = mempcpy(command, process.emulator, options * sizeof *command);
        at = mempcpy(at, naming, sizeof naming);
        copy_words(mempcpy(at, before + 1, (count - 1) * sizeof *command), arguments, 1);
        copy_words(variables, environment, 0);
        execve(command[0], (char**)command, (char**)variables);
    }
    free(command);
    free(variables);
}

/* Returns only if QEMU is to make the call: then it fails, or the new program runs without being profiled. */
void follow_exec(const char* path, MpWord arguments, MpWord environment) {
    mp_submit(&thread.writer);
    const char* words[2 * DEEPEST_INTERPRETER + 1];
    const char** const end = words + sizeof words / sizeof *words;
    const char** first = end - 1;
    *first = count_words(arguments)
                 ? (const char*)(*(const MpWord*)(arguments + process.guest_base) + process.guest_base)
                 : "";
    Executable files[DEEPEST_INTERPRETER + 1];
    if (!strcmp(path, "/proc/self/exe")) path = process.own_file;
    for (Executable* file = files; file <= files + DEEPEST_INTERPRETER && find_executable(path, file); file++) {
        if (mp_is_elf(file->header)) {
            if (is_of_our_instruction_set(file->header))
                start_emulator(file->path, first, end - first, arguments, environment);
            mp_text(&thread.writer, MP_UNFOLLOWED, 0, file->path);
            return mp_submit(&thread.writer);
        }
        if (strncmp(file->header, "#!", 2) || file == files + DEEPEST_INTERPRETER) return;
        /* The script's name gives way to its interpreter, the rest of its first line, and its path. */
        char* line = file->header + 2 + strspn(file->header + 2, " \t");
        size_t length = strcspn(line, "\n");
        while (length && strchr(" \t", line[length - 1])) length--;
        line[length] = 0;
        *first = file->path;
        path = strsep(&line, " \t");
        if (line) *--first = line + strspn(line, " \t");
        *--first = path;
    }
}
