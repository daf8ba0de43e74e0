"""What each of Linux's system calls does, by its number on x86-64.

pintool/core/system_call.h lists the kinds. A call that is not named here is of the kind "other", and taken to be cheap.
"""

SYSTEM_CALL_KINDS = {
    "clock": {"gettimeofday": 96, "time": 201, "getcpu": 309},
    "clock_by_id": {"clock_gettime": 228, "clock_getres": 229},
    "cpu_time": {"getrusage": 98, "times": 100},
    "no_return": {"rt_sigreturn": 15, "exit": 60, "exit_group": 231},
    # These two kinds take a descriptor first, and return a number of bytes.
    "read": {"read": 0, "pread": 17, "readv": 19, "recvfrom": 45, "recvmsg": 47, "splice": 275, "tee": 276}
    | {"preadv": 295, "preadv2": 327},
    "write": {"write": 1, "pwrite": 18, "writev": 20, "sendfile": 40, "sendto": 44, "sendmsg": 46, "pwritev": 296}
    | {"copy_file_range": 326, "pwritev2": 328},
    # These two return a number of messages.
    "read_messages": {"recvmmsg": 299},
    "write_messages": {"sendmmsg": 307},
    "look_up": {"stat": 4, "lstat": 6, "access": 21, "chdir": 80, "readlink": 89, "statfs": 137, "getxattr": 191}
    | {"lgetxattr": 192, "readlinkat": 267, "faccessat": 269, "faccessat2": 439},
    # What these do depends on their flags.
    "fstatat": {"newfstatat": 262},
    "statx": {"statx": 332},
    "open": {"open": 2},
    "openat": {"openat": 257},
    "openat2": {"openat2": 437},
    "change_files": {"truncate": 76, "ftruncate": 77, "rename": 82, "mkdir": 83, "rmdir": 84, "creat": 85, "link": 86}
    | {"unlink": 87, "symlink": 88, "chmod": 90, "fchmod": 91, "chown": 92, "fchown": 93, "mkdirat": 258}
    | {"fchownat": 260, "unlinkat": 263, "renameat": 264, "linkat": 265, "symlinkat": 266, "fchmodat": 268}
    | {"utimensat": 280, "fallocate": 285, "renameat2": 316},
    "list": {"getdents": 78, "getdents64": 217},
    "sync": {"msync": 26, "fsync": 74, "fdatasync": 75, "sync": 162, "sync_file_range": 277, "syncfs": 306},
    "futex": {"futex": 202},
    "sleep": {"sched_yield": 24, "nanosleep": 35, "semop": 65, "clock_nanosleep": 230},
    "wait_for_child": {"wait4": 61},  # it returns the child's id
    "wait_for_signal": {"pause": 34, "rt_sigtimedwait": 128, "rt_sigsuspend": 130, "waitid": 247},
    "signal": {"kill": 62, "tgkill": 234},
    "poll": {"poll": 7, "select": 23, "epoll_wait": 232, "pselect6": 270, "ppoll": 271, "epoll_pwait": 281}
    | {"io_uring_enter": 426, "epoll_pwait2": 441},
    "poll_control": {"epoll_ctl": 233},
    "connect": {"pipe": 22, "socket": 41, "shutdown": 48, "socketpair": 53, "pipe2": 293},
    "connection": {"connect": 42, "accept": 43, "accept4": 288},
    "fork": {"fork": 57},
    "clone": {"clone": 56},
    # These copy no memory. clone3 has its flags in memory, but the C library uses it only where memory is shared.
    "spawn": {"vfork": 58, "clone3": 435},
    "mmap": {"mmap": 9},
    "mprotect": {"mprotect": 10},
    "munmap": {"munmap": 11},
    "brk": {"brk": 12},
    "mremap": {"mremap": 25},
    "madvise": {"madvise": 28},
}
