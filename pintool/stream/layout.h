/* The event stream between a front end and the analyses. docs/stream.md explains the design.
 * Plain C without libc, because Valgrind tools and Pin tools include it too. */
#ifndef MICA_PHASE_STREAM_LAYOUT_H
#define MICA_PHASE_STREAM_LAYOUT_H

typedef unsigned long long MpWord;

#define MP_MAGIC 0x394d52545350434dULL /* "MCPSTRM9"; it changes whenever the layout does */

/* Instruction sets, named as in mica_phase/system/architectures.py. The reader only passes the name on. */
#define MP_ISA_X86_64 "x86_64"

enum {
    MP_CHUNK_WORDS = 32768,    /* 256 KiB: small enough to be read back from cache */
    MP_CHUNKS = 4096,          /* one per live writer; untouched chunks cost no memory */
    MP_BACKLOG = 48,           /* writers wait while more chunks than this are unread */
    MP_MAX_INSTRUCTIONS = 100, /* per block */
    MP_MAX_SLOTS = 64,         /* per instruction: a byte-masked 512-bit access */
    MP_MAX_INSTRUCTION_BYTES = 15,
    MP_MAX_PATH_BYTES = 4096,
    MP_ISA_WORDS = 2,  /* for the name of an instruction set */
    MP_NAME_BYTES = 16 /* of a process, with its zero byte */
};

/* A chunk's state is 0 while it is free, and otherwise holds the image that has it and a phase. */
enum { MP_WRITING = 1, MP_READY = 2, MP_PHASE_MASK = 3, MP_PHASE_BITS = 2 };

static inline unsigned mp_chunk_state(unsigned image, unsigned phase) { return image << MP_PHASE_BITS | phase; }

/* The answer to MP_ASK: what a thread is to do next. See counting.h. */
typedef struct {
    unsigned count;       /* at most so many instructions */
    unsigned trace;       /* then the rest of those, and at least so many more */
    unsigned needs_pages; /* the pages touched while counting must be reported straight after it */
    unsigned then_count;  /* if not 0, the next order is to count until this many instructions after `count` ends */
} MpOrder;

typedef struct {
    unsigned state;
    unsigned sequence; /* chunks are read in this order */
    unsigned thread;   /* the thread that the first record belongs to */
    unsigned used;     /* words of whole records; valid even if the writer is then killed */
    unsigned awaited;  /* its writer sleeps on `state` until the chunk has been read */
    unsigned paused;   /* its writer's state at the first record: see MP_PAUSE */
    MpOrder order;     /* if it is awaited and ended with MP_ASK; it then goes back to its writer, and is not freed */
    MpWord tick;       /* when it was submitted */
    unsigned padding[4];
} MpChunk;

typedef struct {
    MpWord magic;
    /* A robust mutex that the reader holds: the kernel marks its first word when the reader dies. */
    union {
        unsigned word;
        MpWord storage[7];
    } reader_lock;
    unsigned last_image;
    unsigned chunks_ever_used;
    unsigned submitted; /* the next sequence number; the reader sleeps on it */
    unsigned consumed;  /* one past the last sequence number read; writers sleep on it */
    unsigned reader_asleep;
    unsigned writers_asleep;
    unsigned starved;      /* set by a writer that found no free chunk and gave up */
    unsigned paused;       /* 1 while the reader wants nothing analysed, else 0; writers answer with MP_PAUSE */
    unsigned wants_counts; /* a front end that can count blocks by itself is to ask for orders */
    unsigned padding[3];
    MpWord ticks; /* gives the order of all writers' events. Each reading adds 2; the odd ticks are the reader's */
    MpWord run;   /* random, so that no two runs give their processes the same names */
    MpChunk chunks[MP_CHUNKS];
    MpWord words[MP_CHUNKS][MP_CHUNK_WORDS];
} MpStream;

/* A record starts with a word that has its kind in the top byte. For all but MP_EXECUTE the low
 * half is the number of words that follow. Text ends with a zero byte and is padded to a word. */
enum {
    MP_EXECUTE = 0,     /* see mp_execution; then one address per slot of the completed instructions */
    MP_START,           /* pid as it sees it, instruction set, text: this image (a process between execs) runs that */
    MP_FILE,            /* text: the file that later definitions come from; empty for generated code */
    MP_DEFINE,          /* id, address, file offset, instructions; then each one, see mp_define_instruction */
    MP_THREAD,          /* thread: later records belong to it */
    MP_THREAD_END,      /* the current thread has ended */
    MP_FORK,            /* image: a child about to be forked, which inherits the definitions so far */
    MP_CHILD,           /* one unused word: the fork succeeded, whether or not the child has written yet */
    MP_SIGNAL,          /* address: a handler interrupts the thread before this instruction completes */
    MP_UNSUPPORTED,     /* address, file offset, two words of code: the engine cannot run this */
    MP_UNFOLLOWED,      /* text: the process execs a program that the engine cannot run */
    MP_INPUT,           /* device, inode, mode, special device: data came from this pipe or device */
    MP_EXIT,            /* the image has ended and has written everything */
    MP_LIMIT,           /* number, text: the program met this limit of the engine; capture/engines has the names */
    MP_SANDBOXED,       /* text: the process execs a program in a place where the engine cannot start */
    MP_NO_RECOVERY,     /* the last MP_UNSUPPORTED has ended the process */
    MP_PAUSE,           /* 1 or 0: this writer's later executions, of whichever thread, are only counted, or analysed */
    MP_REPEAT,          /* mp_execution of a block that is one repeating instruction; then two addresses per slot */
    MP_ASK,             /* one unused word; the last record of its chunk */
    MP_COUNTS,          /* words of a block id and, from MP_COUNT_SHIFT on, its whole executions that were not traced */
    MP_COUNT_PART,      /* mp_execution: one that was neither traced nor completed */
    MP_PAGES,           /* the number of a page, then bitmaps of 64 pages each from there on: these are present */
    MP_INHERITED_PAGES, /* the same, of pages that may have been present since the fork */
    MP_CALL_STARTS,     /* tick, and the instructions counted since the last MP_ASK: a system call is about to start */
    MP_SYSTEM_CALL,     /* number, four arguments, result, mode and inode of a file that it read or wrote, tick */
    MP_OBSERVED         /* mp_execution of a block whose slots are MP_UNKNOWN; then each access, see mp_access */
};

enum { MP_SYSTEM_CALL_ARGUMENTS = 4, MP_SYSTEM_CALL_WORDS = MP_SYSTEM_CALL_ARGUMENTS + 5 };

/* The name that a process bears while it waits for its MP_START to be read, and by which the reader finds it. */
static inline void mp_starting_name(const MpStream* stream, unsigned image, char name[MP_NAME_BYTES]) {
    MpWord number = stream->run + image;
    for (int i = 0; i < MP_NAME_BYTES - 1; i++, number >>= 4) name[i] = "0123456789abcdef"[number & 15];
    name[MP_NAME_BYTES - 1] = 0;
}

#define MP_KIND_SHIFT 56
#define MP_COMPLETED_SHIFT 32
#define MP_COUNT_SHIFT 32
#define MP_PAGE_SHIFT 12
#define MP_TAKEN (1ULL << 40)

/* `completed` is less than the block's length after a fault or an early exit. `taken` says that
 * the last completed instruction jumped. Each iteration of a repeating instruction, such as
 * one of x86 with a REP prefix, is an execution. */
static inline MpWord mp_execution(unsigned block, unsigned completed, int taken) {
    return block | (MpWord)completed << MP_COMPLETED_SHIFT | (taken ? MP_TAKEN : 0);
}

/* The parts of an MP_DEFINE record. */
enum {
    MP_DEFINE_WORDS = 4,      /* before the first instruction */
    MP_INSTRUCTION_WORDS = 3, /* before each one's slots: its length and their number, then two words of code */
    MP_SLOT_COUNT_SHIFT = 8   /* in the first of those */
};

/* A slot is a place in an execution record for one address. It is described by flags and a size. */
enum { MP_LOAD = 1, MP_STORE = 2, MP_LANE = 4, MP_SLOT_SIZE_SHIFT = 8 };

/* The only slot of each instruction, from a front end that learns of accesses only when they happen. */
enum { MP_UNKNOWN = 8 };

/* In an MP_OBSERVED record, `completed` may be this: a fault ended the block, and only the accesses tell where. */
enum { MP_FAULTED = 0xff };

/* An observed access is one word. An instruction's adjacent accesses in one direction are joined, up to the largest. */
enum { MP_ACCESS_STORE_SHIFT = 47, MP_ACCESS_INSTRUCTION_SHIFT = 48, MP_ACCESS_SIZE_SHIFT = 55 };
enum { MP_LARGEST_ACCESS = 511 };
#define MP_ACCESS_ADDRESS_MASK ((1ULL << MP_ACCESS_STORE_SHIFT) - 1)

/* `instruction` counts from the block's first. */
static inline MpWord mp_access(MpWord address, MpWord is_store, MpWord instruction, MpWord size) {
    return address | is_store << MP_ACCESS_STORE_SHIFT | instruction << MP_ACCESS_INSTRUCTION_SHIFT |
           size << MP_ACCESS_SIZE_SHIFT;
}

/* The address of a masked-off lane, or of a repeating instruction whose count is zero. */
#define MP_INACTIVE (~0ULL)

#endif
