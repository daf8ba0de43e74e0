/* The few system calls that the stream needs, made directly: Valgrind and Pin have no common libc.
 * The numbers and layouts are those of Linux on x86-64. */
#ifndef MICA_PHASE_HOST_SYSTEM_CALLS_H
#define MICA_PHASE_HOST_SYSTEM_CALLS_H

static inline long mp_syscall(long number, long a, long b, long c, long d) {
    long result;
    __asm__ volatile("mov %5, %%r10; syscall"
                     : "=a"(result)
                     : "0"(number), "D"(a), "S"(b), "d"(c), "r"(d)
                     : "rcx", "r10", "r11", "memory");
    return result;
}

enum {
    MP_SYS_READ = 0,
    MP_SYS_WRITE = 1,
    MP_SYS_CLOSE = 3,
    MP_SYS_STAT = 4,
    MP_SYS_FSTAT = 5,
    MP_SYS_MMAP = 9,
    MP_SYS_MPROTECT = 10,
    MP_SYS_MUNMAP = 11,
    MP_SYS_BRK = 12,
    MP_SYS_SIGPROCMASK = 14,
    MP_SYS_SIGRETURN = 15,
    MP_SYS_IOCTL = 16,
    MP_SYS_PREAD = 17,
    MP_SYS_PWRITE = 18,
    MP_SYS_READV = 19,
    MP_SYS_WRITEV = 20,
    MP_SYS_ACCESS = 21,
    MP_SYS_MREMAP = 25,
    MP_SYS_MADVISE = 28,
    MP_SYS_SHMAT = 30,
    MP_SYS_GETPID = 39,
    MP_SYS_SENDFILE = 40,
    MP_SYS_SENDTO = 44,
    MP_SYS_RECVFROM = 45,
    MP_SYS_SENDMSG = 46,
    MP_SYS_RECVMSG = 47,
    MP_SYS_CLONE = 56,
    MP_SYS_FORK = 57,
    MP_SYS_VFORK = 58,
    MP_SYS_EXECVE = 59,
    MP_SYS_EXIT = 60,
    MP_SYS_KILL = 62,
    MP_SYS_FCNTL = 72,
    MP_SYS_READLINK = 89,
    MP_SYS_GETRUSAGE = 98,
    MP_SYS_SIGTIMEDWAIT = 128,
    MP_SYS_SIGQUEUEINFO = 129,
    MP_SYS_SIGSUSPEND = 130,
    MP_SYS_PRCTL = 157,
    MP_SYS_GETXATTR = 191,
    MP_SYS_FUTEX = 202,
    MP_SYS_EXIT_GROUP = 231,
    MP_SYS_PSELECT = 270,
    MP_SYS_PPOLL = 271,
    MP_SYS_SPLICE = 275,
    MP_SYS_TEE = 276,
    MP_SYS_EPOLL_PWAIT = 281,
    MP_SYS_SIGNALFD = 282,
    MP_SYS_SIGNALFD4 = 289,
    MP_SYS_PREADV = 295,
    MP_SYS_PWRITEV = 296,
    MP_SYS_EXECVEAT = 322,
    MP_SYS_COPY_FILE_RANGE = 326,
    MP_SYS_PREADV2 = 327,
    MP_SYS_PWRITEV2 = 328,
    MP_SYS_CLONE3 = 435,
    MP_SYS_CLOSE_RANGE = 436,
    MP_SYS_EPOLL_PWAIT2 = 441
};
enum { MP_FUTEX_WAIT = 0, MP_FUTEX_WAKE = 1 };
enum { MP_PR_SET_NAME = 15, MP_PR_GET_NAME = 16 };
enum { MP_SIGKILL = 9 };
enum { MP_MAP_FIXED = 0x10 };

static inline long mp_pid(void) { return mp_syscall(MP_SYS_GETPID, 0, 0, 0, 0); }

static inline void mp_get_name(char* name) { mp_syscall(MP_SYS_PRCTL, MP_PR_GET_NAME, (long)name, 0, 0); }

static inline void mp_set_name(const char* name) { mp_syscall(MP_SYS_PRCTL, MP_PR_SET_NAME, (long)name, 0, 0); }

/* A number that grows by at least 1 for each page that the process touches for the first time, or nearly so: its page
 * faults, and its peak size in pages, since one fault may bring a huge page. */
static inline unsigned long mp_memory_growth(void) {
    struct {
        long times[4], peak_kibibytes, sizes[3], minor_faults, major_faults, rest[8];
    } usage = {{0}, 0, {0}, 0, 0, {0}}; /* the kernel's struct rusage */
    mp_syscall(MP_SYS_GETRUSAGE, 0, (long)&usage, 0, 0);
    return usage.minor_faults + usage.major_faults + usage.peak_kibibytes / 4;
}

/* The calls whose first argument is a descriptor to take data from. */
static inline int mp_is_read(long number) {
    return number == MP_SYS_READ || number == MP_SYS_READV || number == MP_SYS_RECVFROM || number == MP_SYS_RECVMSG ||
           number == MP_SYS_SPLICE || number == MP_SYS_TEE || number == MP_SYS_PREADV2;
}

/* The calls whose first argument is a descriptor to read or write, and whose result is a number of bytes. */
static inline int mp_moves_data(long number) {
    return mp_is_read(number) || number == MP_SYS_PREAD || number == MP_SYS_PREADV || number == MP_SYS_WRITE ||
           number == MP_SYS_PWRITE || number == MP_SYS_WRITEV || number == MP_SYS_SENDFILE || number == MP_SYS_SENDTO ||
           number == MP_SYS_SENDMSG || number == MP_SYS_PWRITEV || number == MP_SYS_COPY_FILE_RANGE ||
           number == MP_SYS_PWRITEV2;
}

/* The kernel's struct stat. */
typedef struct {
    unsigned long device, inode, links;
    unsigned mode, user, group, padding;
    unsigned long special_device, rest[12];
} MpFileStatus;

static inline int mp_is_regular_file(const MpFileStatus* status) {
    const unsigned type_mask = 0170000, regular_file = 0100000; /* S_IFMT and S_IFREG */
    return (status->mode & type_mask) == regular_file;
}

static inline int mp_stat(const char* path, MpFileStatus* status) {
    return (int)mp_syscall(MP_SYS_STAT, (long)path, (long)status, 0, 0);
}

static inline int mp_fstat(long file, MpFileStatus* status) {
    return (int)mp_syscall(MP_SYS_FSTAT, file, (long)status, 0, 0);
}

/* The device number of an open file. For /dev/tty, that of the terminal which it stands for. */
static inline unsigned long mp_special_device(long file, const MpFileStatus* status) {
    const unsigned long dev_tty = 5 << 8, tiocgdev = 0x80045432;
    unsigned terminal = 0;
    if (status->special_device == dev_tty && !mp_syscall(MP_SYS_IOCTL, file, tiocgdev, (long)&terminal, 0))
        return terminal;
    return status->special_device;
}

/* The first process of a PID namespace is immune to its own SIGKILL, so it exits with the status that a shell shows. */
static inline void mp_kill_self(void) {
    mp_syscall(MP_SYS_KILL, mp_pid(), MP_SIGKILL, 0, 0);
    for (;;) mp_syscall(MP_SYS_EXIT_GROUP, 128 + MP_SIGKILL, 0, 0, 0);
}

/* Sleeps until woken, for less than a second, and not at all unless *word is `expected`. */
static inline void mp_sleep(unsigned* word, unsigned expected, long milliseconds) {
    long timeout[2] = {0, milliseconds * 1000000};
    mp_syscall(MP_SYS_FUTEX, (long)word, MP_FUTEX_WAIT, expected, (long)timeout);
}

static inline void mp_wake(unsigned* word) {
    const long every_sleeper = 0x7fffffff;
    mp_syscall(MP_SYS_FUTEX, (long)word, MP_FUTEX_WAKE, every_sleeper, 0);
}

#endif
