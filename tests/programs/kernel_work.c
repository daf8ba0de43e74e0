// kernel_work WHAT COUNT: gives the kernel one sort of work, and prints the page faults that Linux counted meanwhile.
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096 };

static const char* what;
static long count;
static char buffer[PAGE];

static int is(const char* name) { return !strcmp(what, name); }

static volatile char* map(int file) {
    char* memory =
        mmap(0, count * PAGE + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    madvise(memory, count * PAGE + 1, MADV_NOHUGEPAGE);
    return memory;
}

static volatile char* write_pages(volatile char* memory) {
    for (long page = 0; page < count; page++) memory[page * PAGE] = 1;
    return memory;
}

static volatile char* read_pages(volatile char* memory) {
    for (long page = 0; page < count; page++) (void)memory[page * PAGE];
    return memory;
}

static int full_file(void) {
    const int file = fileno(tmpfile());
    for (long page = 0; page < count; page++) write(file, buffer, PAGE);
    return file;
}

static void pass_through(int ends[2]) {
    for (long i = 0; i < count; i++) {
        write(ends[1], buffer, 100);
        read(ends[0], buffer, 60);
        read(ends[0], buffer, 60);
    }
}

static void send_batches(int ends[2]) {
    struct iovec data = {buffer, 10};
    struct mmsghdr messages[4];
    for (int i = 0; i < 4; i++) messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &data, .msg_iovlen = 1}};
    for (long i = 0; i < count; i++) {
        sendmmsg(ends[1], messages, 3, 0);
        recvmmsg(ends[0], messages, 4, MSG_DONTWAIT, 0);
        recvmmsg(ends[0], messages, 4, MSG_DONTWAIT, 0);  // none is left
    }
}

static void make_connections(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void*)&address, sizeof address);
    listen(listener, 1);
    getsockname(listener, (void*)&address, &(socklen_t){sizeof address});
    for (long i = 0; i < count; i++) {
        const int client = socket(AF_INET, SOCK_STREAM | (i % 2 ? SOCK_NONBLOCK : 0), 0);
        connect(client, (void*)&address, sizeof address);
        close(accept(listener, 0, 0));
        close(client);
    }
}

static void* nothing(void* argument) { return argument; }

static void use_memory(void) {
    if (is("write")) write_pages(write_pages(map(-1)));
    if (is("read")) read_pages(map(-1));
    if (is("update")) write_pages(read_pages(map(-1)));
    if (is("write-file")) write_pages(map(full_file()));
    if (is("read-file")) read_pages(map(full_file()));
    for (int round = 0; round < 3 && is("unmap"); round++) munmap((void*)write_pages(map(-1)), count * PAGE + 1);
    for (int round = 0; round < 3 && is("trim"); round++) {
        write_pages(sbrk(count * PAGE));
        sbrk(-count * PAGE);
    }
    if (is("advise")) {
        volatile char* memory = write_pages(map(-1));
        madvise((void*)memory, count * PAGE, MADV_DONTNEED);
        write_pages(memory);
    }
    if (is("move")) {
        void* from = (void*)write_pages(map(-1));
        write_pages(mremap(from, count * PAGE + 1, count * PAGE + 1, MREMAP_MAYMOVE | MREMAP_FIXED, map(-1)));
    }
    if (is("fork") || is("spawn")) {
        volatile char* memory = write_pages(map(-1));
        pid_t child;
        if (is("spawn")) posix_spawn(&child, "/bin/true", 0, 0, (char*[]){"true", 0}, 0);
        else if (!fork()) _exit(0);
        wait(0);
        write_pages(memory);
    }
    if (is("huge")) {
        volatile char* memory = aligned_alloc(512 * PAGE, count * PAGE + PAGE);
        madvise((void*)memory, count * PAGE, MADV_HUGEPAGE);
        write_pages(memory);
    }
    // Long enough for a sampled run to count most of it without tracing.
    for (int round = 0; round < 200 && is("churn"); round++) {
        volatile char* memory = write_pages(map(-1));
        for (int i = 0; i < 50000; i++) memory[i % PAGE]++;
        munmap((void*)memory, count * PAGE + 1);
    }
}

static void make_calls(void) {
    int ends[2];
    struct stat status;
    if (is("pipe") && !pipe(ends)) pass_through(ends);
    if (is("socket") && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) pass_through(ends);
    if (is("batches") && !socketpair(AF_UNIX, SOCK_DGRAM, 0, ends)) send_batches(ends);
    if (is("connect")) make_connections();
    int file = -1;
    if (is("file")) file = full_file();
    if (is("map-file")) file = fileno(tmpfile());
    if (is("device")) file = open("/dev/zero", O_RDONLY);
    for (long i = 0; i < count; i++) {
        if (is("file") || is("device") || is("failure")) pread(file, buffer, 10, i);
        if (is("stat")) stat("/", &status);
        if (is("fstat")) fstatat(1, "", &status, AT_EMPTY_PATH);
        if (is("open")) close(open("/", O_RDONLY));
        if (is("create")) close(open("/dev/null", O_WRONLY | O_CREAT, 0600));
        if (is("no-file")) open("/dev/null/none", O_RDONLY);
        if (is("map-file")) munmap(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, file, 0), PAGE);
        if (is("clock")) syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &(struct timespec){0});
        if (is("cpu-clock")) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
        pthread_t thread;
        if (is("thread") && !pthread_create(&thread, 0, nothing, 0)) pthread_join(thread, 0);
    }
}

static long faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

int main(int argument_count, char** arguments) {
    what = arguments[1];
    count = atol(arguments[2]);
    const long before = faults();
    use_memory();
    make_calls();
    printf("%8ld\n", faults() - before);  // always as many bytes
}
