/* Start-up, and the starts and ends of threads and processes. */
#include "plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

THREAD_LOCAL Thread thread;
Process process = {.sysroot = ""};

/* QEMU reads this after loading the plugin. From QEMU 9 on it refuses version 1, and before that version 2. */
EXPORTED int qemu_plugin_version = 1;

__attribute__((constructor)) static void choose_version(void) {
    if (dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new")) qemu_plugin_version = 2;
}

void start_thread(void) {
    const unsigned number = __atomic_fetch_add(&process.threads_started, 1, __ATOMIC_SEQ_CST);
    mp_open(&thread.writer, process.stream, process.image, number);
    if (number == 0) return;
    /* The reader numbers threads as it meets them. An empty execution makes that the order of their starts. */
    mp_next_chunk(&thread.writer);
    *thread.writer.cursor++ = mp_execution(0, 0, false);
    mp_submit(&thread.writer);
}

static void start_image(unsigned image) {
    process.image = image;
    process.threads_started = 0;
    process.may_have_threads = false;
    start_thread();
    mp_start(&thread.writer, process.instruction_set, process.program);
}

/* QEMU turns vfork into fork, so these two see it as well. */
static void before_fork(void) { thread.forked_image = mp_announce_fork(&thread.writer); }

static void in_forked_child(void) {
    start_image(thread.forked_image);
    thread.forked_image = 0;
}

/* Before QEMU 8, a fatal signal does not lead here. The reader then recovers each thread up to its last block. */
static void at_exit(QemuPluginId id, void* unused) {
    if (!thread.writer.stream) mp_open(&thread.writer, process.stream, process.image, 0); /* the last has ended */
    close_block(NOWHERE);
    mp_event(&thread.writer, MP_EXIT, 0);
    mp_submit(&thread.writer);
}

static MpStream* map_stream(const char* path) {
    const int file = open(path, O_RDWR);
    if (file < 0) return NULL;
    MpStream* stream = mmap(NULL, sizeof(MpStream), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return stream != MAP_FAILED && stream->magic == MP_MAGIC ? stream : NULL;
}

/* QEMU's command is `QEMU [-OPTION VALUE]... -0 NAME -- FILE ARGUMENTS...`; capture/engines/qemu.py makes it. */
static bool read_command(void) {
    FILE* file = fopen("/proc/self/cmdline", "re");
    if (!file) return false;
    char** words = NULL;
    size_t count = 0, size = 0;
    for (char* word = NULL; getdelim(&word, &size, 0, file) > 0; word = NULL) {
        words = reallocarray(words, count + 1, sizeof *words);
        words[count++] = word;
    }
    fclose(file);
    for (size_t i = 1; i + 3 < count; i += 2) {
        if (!strcmp(words[i], "-L")) process.sysroot = words[i + 1];
        if (strcmp(words[i], "-0")) continue;
        process.program = words[i + 3];
        process.own_file = realpath(process.program, NULL) ?: process.program;
        process.emulator = words;
        words[i] = NULL;
        return true;
    }
    return false;
}

static const char* option_named(const char* name, int count, char** options) {
    for (int i = 0; i < count; i++)
        if (!strncmp(options[i], name, strlen(name))) return options[i] + strlen(name);
    return NULL;
}

EXPORTED int qemu_plugin_install(QemuPluginId id, const QemuInfo* info, int count, char** options) {
    if (option_named("probe=", count, options)) {
        qemu_plugin_register_vcpu_tb_trans_cb(id, translate_probe);
        return 0;
    }
    const char* stream_path = option_named("stream=", count, options);
    process.stream = stream_path ? map_stream(stream_path) : NULL;
    if (!process.stream || !read_command()) {
        fputs("mica-phase: the plugin cannot reach the profiler; it is started by `mica-phase profile`\n", stderr);
        return 1;
    }
    process.instruction_set = strdup(info->instruction_set);
    configure_hidden_accesses(option_named("vectors=", count, options));
    start_image(mp_new_image(process.stream));

    qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
    watch_system_calls(id);
    qemu_plugin_register_atexit_cb(id, at_exit, NULL);
    return pthread_atfork(before_fork, NULL, in_forked_child);
}
