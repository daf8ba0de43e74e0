"""What each of Linux's system calls does, by the numbers that AArch64 and RISC-V share.

x86_64/system_call_kinds.py explains the kinds.
"""

SYSTEM_CALL_KINDS = {
    "clock": {"getcpu": 168, "gettimeofday": 169},
    "clock_by_id": {"clock_gettime": 113, "clock_getres": 114},
    "cpu_time": {"times": 153, "getrusage": 165},
    "no_return": {"exit": 93, "exit_group": 94, "rt_sigreturn": 139},
    "read": {"read": 63, "readv": 65, "pread": 67, "preadv": 69, "splice": 76, "tee": 77, "recvfrom": 207}
    | {"recvmsg": 212, "preadv2": 286},
    "write": {"write": 64, "writev": 66, "pwrite": 68, "pwritev": 70, "sendfile": 71, "sendto": 206, "sendmsg": 211}
    | {"copy_file_range": 285, "pwritev2": 287},
    "read_messages": {"recvmmsg": 243},
    "write_messages": {"sendmmsg": 269},
    "look_up": {"getxattr": 8, "lgetxattr": 9, "statfs": 43, "faccessat": 48, "chdir": 49, "readlinkat": 78}
    | {"faccessat2": 439},
    "fstatat": {"newfstatat": 79},
    "statx": {"statx": 291},
    "openat": {"openat": 56},
    "openat2": {"openat2": 437},
    "change_files": {"mkdirat": 34, "unlinkat": 35, "symlinkat": 36, "linkat": 37, "renameat": 38, "truncate": 45}
    | {"ftruncate": 46, "fallocate": 47, "fchmod": 52, "fchmodat": 53, "fchownat": 54, "fchown": 55}
    | {"utimensat": 88, "renameat2": 276},
    "list": {"getdents64": 61},
    "sync": {"sync": 81, "fsync": 82, "fdatasync": 83, "sync_file_range": 84, "msync": 227, "syncfs": 267},
    "futex": {"futex": 98},
    "sleep": {"nanosleep": 101, "clock_nanosleep": 115, "sched_yield": 124, "semop": 193},
    "wait_for_child": {"wait4": 260},
    "wait_for_signal": {"waitid": 95, "rt_sigsuspend": 133, "rt_sigtimedwait": 137},
    "signal": {"kill": 129, "tgkill": 131},
    "poll": {"epoll_pwait": 22, "pselect6": 72, "ppoll": 73, "io_uring_enter": 426, "epoll_pwait2": 441},
    "poll_control": {"epoll_ctl": 21},
    "connect": {"pipe2": 59, "socket": 198, "socketpair": 199, "shutdown": 210},
    "connection": {"accept": 202, "connect": 203, "accept4": 242},
    "clone": {"clone": 220},
    "spawn": {"clone3": 435},
    "mmap": {"mmap": 222},
    "mprotect": {"mprotect": 226},
    "munmap": {"munmap": 215},
    "brk": {"brk": 214},
    "mremap": {"mremap": 216},
    "madvise": {"madvise": 233},
}

# The vDSO answers these natively, without the kernel.
CLOCK_CALLS = (*SYSTEM_CALL_KINDS["clock"].values(), *SYSTEM_CALL_KINDS["clock_by_id"].values())
