/* Threads and processes that share out work in known ways. The first argument names the way. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNIT = 100000, ROUNDS = 4, MIB = 1 << 20 };

/* A unit is about half a million instructions, and every unit takes the same cycles. */
static __attribute__((noinline)) void work(long units) {
    unsigned long value = 1;
    for (long i = 0; i < units * UNIT; i++) {
        value = value * 3 + i;
        __asm__ volatile("" : "+r"(value));
    }
}

static void in_threads(void* (*body)(void*), long count) {
    pthread_t threads[8];
    for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, body, (void*)i);
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void* forty_units(void* number) { return work(40), NULL; }

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void* under_lock(void* number) {
    pthread_mutex_lock(&lock);
    work(40);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static sem_t turns[2];
static void* in_turns(void* number) {
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&turns[(long)number]);
        work(20);
        sem_post(&turns[1 - (long)number]);
    }
    return NULL;
}

/* In each round one thread has three times the other's work, and they swap. */
static pthread_barrier_t barrier;
static void* unevenly(void* number) {
    for (int round = 0; round < ROUNDS; round++) {
        work((round + (long)number) % 2 ? 10 : 30);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

/* The second thread spins while the first works alone. Then both work. */
static volatile int released;
static int pauses;
static void* after_spinning(void* number) {
    if (!number) work(100), released = 1;
    if (pauses)
        while (!released) __builtin_ia32_pause();
    while (!released) {
    }
    return work(100), NULL;
}

/* The child gets a byte for each piece of work. With `replies`, the parent waits for that piece. */
static void feed_child(int* down, int* up, int replies) {
    char byte = 0;
    const int is_parent = fork();
    for (int round = 0; round < 40; round++) {
        if (!is_parent && read(down[0], &byte, 1) != 1) abort();
        work(1);
        if (write(is_parent ? down[1] : up[1], &byte, 1) != 1) abort();
        if (is_parent && replies && read(up[0], &byte, 1) != 1) abort();
    }
    wait(NULL);
}

static void use_memory(long mebibytes, int keep) {
    char* memory = mmap(NULL, mebibytes * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long at = 0; at < mebibytes * MIB; at += 4096) ((volatile char*)memory)[at] = 1;
    if (!keep) munmap(memory, mebibytes * MIB);
}

int main(int argc, char** argv) {
    const char* way = argv[1];
    int down[2], up[2];
    if (!strcmp(way, "amdahl")) work(20), in_threads(forty_units, 4), work(20);
    if (!strcmp(way, "lock")) in_threads(under_lock, 3);
    if (!strcmp(way, "turns")) sem_init(&turns[0], 0, 1), sem_init(&turns[1], 0, 0), in_threads(in_turns, 2);
    if (!strcmp(way, "barrier")) pthread_barrier_init(&barrier, NULL, 2), in_threads(unevenly, 2);
    if (!strcmp(way, "pause") || !strcmp(way, "poll")) pauses = way[1] == 'a', in_threads(after_spinning, 2);
    if (!strcmp(way, "children") || !strcmp(way, "one-by-one")) {
        for (int child = 0; child < 3; child++) {
            if (!fork()) work(40), _exit(0);
            if (way[0] == 'o') wait(NULL);
        }
        while (wait(NULL) > 0) {
        }
        work(40);
    }
    if (!strcmp(way, "stream") || !strcmp(way, "requests")) {
        if (pipe(down) || pipe(up)) abort();
        feed_child(down, up, way[0] == 'r');
    }
    if (!strcmp(way, "sockets")) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, down) || socketpair(AF_UNIX, SOCK_STREAM, 0, up)) abort();
        feed_child(down, up, 1);
    }
    if (!strcmp(way, "memory")) { /* at most 60 MiB at one time: 40 that the children inherit, and 20 of one child */
        use_memory(50, 0), use_memory(40, 1);
        for (int child = 0; child < 3; child++, wait(NULL))
            if (!fork()) use_memory(20, 1), _exit(0);
    }
    return 0;
}
