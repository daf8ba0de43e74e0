/* What the files of the QEMU front end share. It is a plugin for QEMU's user mode.
 *
 * Each thread of the program is a thread of QEMU, and every callback runs on the thread that it is about. QEMU holds
 * one lock while it translates and while it forks, so blocks are defined one at a time. */
#ifndef MICA_PHASE_QEMU_PLUGIN_H
#define MICA_PHASE_QEMU_PLUGIN_H

#include "../stream/writer.h"
#include "qemu.h"

/* Instructions that QEMU translated together, or as many of them as the stream allows. */
typedef struct {
    MpWord address, end;
    unsigned id;
    unsigned char length;
    unsigned char sizes[]; /* of each instruction */
} Block;

/* The last access in one direction, which the next may continue. */
typedef struct {
    MpWord continuation; /* what such an access is, without its size */
    MpWord* word;
} LastAccess;

typedef struct {
    MpWriter writer;    /* its cursor stays at the start of the open block's record */
    const Block* open;  /* the block that is running, or null */
    MpWord* next_word;  /* in that record */
    LastAccess last[2]; /* load and store */
    bool reached_end;   /* the open block's last instruction has started */
    bool has_hidden_accesses;
    long arguments[MP_SYSTEM_CALL_ARGUMENTS];
    unsigned forked_image;
} Thread;

/* With this model, reaching a variable needs no call. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
extern THREAD_LOCAL Thread thread;

typedef struct {
    MpStream* stream;
    unsigned image;
    const char* instruction_set;
    char** emulator;      /* the words of QEMU's command before the program's name and file */
    const char* program;  /* its file, as it was given */
    const char* own_file; /* the same, wherever the program goes */
    const char* sysroot;  /* or empty */
    MpWord guest_base;    /* added to an address of the program, it gives that in QEMU's process */
    unsigned threads_started;
    bool may_have_threads;
} Process;
extern Process process;

/* In place of the address of the next block. */
#define NOWHERE MP_INACTIVE

/* plugin.c */
void start_thread(void);

/* blocks.c */
QemuOnTranslation translate;
void close_block(MpWord next_address);
void note_access(MpWord address, bool is_store, unsigned instruction, unsigned size);

/* files.c */
MpWord announce_file(MpWord address);
void forget_mappings(void);

/* system_calls.c */
void watch_system_calls(QemuPluginId id);

/* exec.c */
void follow_exec(const char* path, MpWord arguments, MpWord environment);

/* hidden_accesses.c */
void configure_hidden_accesses(const char* option);
bool watch_hidden_accesses(QemuInstruction* instruction, unsigned index, bool follows_one);
void note_hidden_accesses(void);
void set_vector_bytes(unsigned bytes);
QemuOnTranslation translate_probe;

#endif
