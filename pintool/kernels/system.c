// Kernels that give the operating system work. Their files have no names, or are removed at once.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "kernels.h"

enum { PAGE = 4096, FILE_BYTES = 32 << 20, LARGEST_TRANSFER = 65536 };
enum { BURST = 30000 };

static char buffer[LARGEST_TRANSFER];

static long checked(long result) {
    if (result >= 0) return result;
    perror("mica-phase-kernels: a system call failed");
    exit(1);
}

// Runs about so many instructions, which keeps a phase from taking seconds.
static size_t compute(size_t instructions) {
    uint64_t state = 1;
    for (size_t step = 0; step < instructions / 4; step++) {
        state += step;
        KEEP(state);
    }
    return instructions;
}

static size_t transfer_bytes(Setting setting) {
    return setting.level < LARGEST_TRANSFER ? setting.level : LARGEST_TRANSFER;
}

static size_t repeat(void (*work)(size_t), size_t amount, size_t gap) {
    size_t done = 0;
    for (; done < BURST; done += compute(gap)) work(amount);
    return done;
}

static int new_file(void) {
    char name[] = "mica-phase-kernels-XXXXXX";
    const int file = checked(mkstemp(name));
    checked(unlink(name));
    return file;
}

static int full_file(void) {
    static int file;
    if (file) return file;
    file = new_file();
    for (size_t done = 0; done < FILE_BYTES; done += sizeof buffer) checked(write(file, buffer, sizeof buffer));
    return file;
}

static void read_on(size_t bytes) {
    static size_t offset;
    offset = (offset + checked(pread(full_file(), buffer, bytes, offset))) % FILE_BYTES;
}

static void append(size_t bytes) {
    static int file;
    static size_t size = FILE_BYTES;
    if (size >= FILE_BYTES) {
        if (file) close(file);
        file = new_file();
        size = 0;
    }
    size += checked(write(file, buffer, bytes));
}

static void pass_through(const int ends[2], size_t bytes) {
    for (size_t left = checked(write(ends[1], buffer, bytes)); left;) left -= checked(read(ends[0], buffer, left));
}

static void pass_through_pipe(size_t bytes) {
    static int ends[2];
    if (!ends[0]) checked(pipe2(ends, O_NONBLOCK));
    pass_through(ends, bytes);
}

// Over TCP on loopback, at a port that the system chooses.
static void connect_ends(int ends[2]) {
    static int listener;
    static struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof address;
    if (!listener) {
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        listener = checked(socket(AF_INET, SOCK_STREAM, 0));
        checked(bind(listener, (struct sockaddr*)&address, size));
        checked(listen(listener, 1));
        checked(getsockname(listener, (struct sockaddr*)&address, &size));
    }
    ends[1] = checked(socket(AF_INET, SOCK_STREAM, 0));
    checked(setsockopt(ends[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    checked(connect(ends[1], (struct sockaddr*)&address, size));
    ends[0] = checked(accept(listener, NULL, NULL));
}

static void pass_through_socket(size_t bytes) {
    static int ends[2];
    if (!ends[0]) connect_ends(ends);
    pass_through(ends, bytes);
}

static void connect_and_close(size_t unused) {
    int ends[2];
    connect_ends(ends);
    close(ends[0]);
    close(ends[1]);
}

// `level` is the bytes of each call.
size_t read_file(Setting setting) { return repeat(read_on, transfer_bytes(setting), 500 + setting.level / 8); }
size_t write_file(Setting setting) { return repeat(append, transfer_bytes(setting), 2000 + setting.level / 2); }
size_t pipes(Setting setting) { return repeat(pass_through_pipe, transfer_bytes(setting), 1000 + setting.level / 4); }
size_t sockets(Setting setting) {
    return repeat(pass_through_socket, transfer_bytes(setting), 5000 + setting.level / 4);
}

static void look_up_path(size_t unused) {
    struct stat status;
    checked(stat("/usr/bin/env", &status));
}

static void open_and_close(size_t unused) { close(checked(open("/usr/bin/env", O_RDONLY))); }

static void make_and_remove_file(size_t unused) { close(new_file()); }

static void list_folder(size_t unused) {
    const int folder = checked(open("/usr/bin", O_RDONLY | O_DIRECTORY));
    checked(getdents64(folder, buffer, PAGE));
    close(folder);
}

static void poll_file(size_t unused) { checked(poll(&(struct pollfd){.fd = full_file(), .events = POLLIN}, 1, 0)); }

static void read_cpu_time(size_t unused) { checked(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0})); }

// `level` is the instructions between two calls.
size_t cpu_times(Setting setting) { return repeat(read_cpu_time, 0, setting.level + 4); }
size_t look_ups(Setting setting) { return repeat(look_up_path, 0, setting.level + 4); }
size_t opens(Setting setting) { return repeat(open_and_close, 0, setting.level + 4); }
size_t connections(Setting setting) { return repeat(connect_and_close, 0, setting.level + 4); }
size_t new_files(Setting setting) { return repeat(make_and_remove_file, 0, setting.level + 4); }
size_t listings(Setting setting) { return repeat(list_folder, 0, setting.level + 4); }
size_t polls(Setting setting) { return repeat(poll_file, 0, setting.level + 4); }

enum { READS = 1, WRITES = 2, OF_FILE = 4, ASKS_FOR_HUGE = 8 };

static size_t map_and_touch(size_t pages, int how, size_t gap) {
    const size_t bytes = (pages ? pages : 1) * PAGE;
    const int flags = how & OF_FILE ? MAP_PRIVATE : MAP_PRIVATE | MAP_ANONYMOUS;
    volatile char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, how & OF_FILE ? full_file() : -1, 0);
    checked(memory == MAP_FAILED ? -1 : 0);
    if (how & ASKS_FOR_HUGE) madvise((void*)memory, bytes, MADV_HUGEPAGE);  // it may be refused
    for (size_t offset = 0; offset < bytes && offset < FILE_BYTES; offset += PAGE) {
        if (how & READS) (void)memory[offset];
        if (how & WRITES) memory[offset] = 1;
    }
    checked(munmap((void*)memory, bytes));
    return compute(gap * (pages + 2));
}

// `level` is the pages of each mapping.
size_t write_new_pages(Setting setting) { return map_and_touch(setting.level, WRITES, 2000); }
size_t read_new_pages(Setting setting) { return map_and_touch(setting.level, READS, 1000); }
size_t update_new_pages(Setting setting) { return map_and_touch(setting.level, READS | WRITES, 3000); }
size_t read_file_pages(Setting setting) { return map_and_touch(setting.level, READS | OF_FILE, 300); }
size_t write_huge_pages(Setting setting) { return map_and_touch(setting.level, WRITES | ASKS_FOR_HUGE, 500); }
