/* Does what its arguments say, in order, on any instruction set. A number is that many square roots, which nothing
 * else here takes. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mica_phase.h"

enum { NODES = 1 << 17 };

static volatile double value = 2;
static volatile int is_done;
static sigjmp_buf recovery;

__attribute__((noinline)) static void* roots(void* count) {
    for (long left = (long)count; left; left--) value = __builtin_sqrt(value);
    return NULL;
}

static void* spin(void* unused) {
    while (!is_done) {
    }
    return NULL;
}

static void recover(int number) {
    roots((void*)3);
    if (number == SIGSEGV) siglongjmp(recovery, 1);
}

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

/* Its data and their order of use are the same everywhere. */
__attribute__((noinline)) static void chase(void) {
    static struct {
        unsigned next, padding[15];
    } nodes[NODES];
    static int keys[NODES / 4];
    unsigned node = 0;
    for (unsigned i = 0; i < NODES; i++) nodes[i].next = (i * 20077 + 1) % NODES;
    for (unsigned i = 0; i < 3 * NODES; i++) keys[i % (NODES / 4)] = node = nodes[node].next;
    qsort(keys, NODES / 4, sizeof *keys, compare);
    printf("%d\n", keys[99]);
}

/* Its turns are independent, so its time follows its instructions. */
__attribute__((noinline)) static void hash(void) {
    static volatile unsigned result;
    for (unsigned i = 0; i < 1000000; i++) {
        unsigned low = i >> 3, high = i << 5, mixed = i ^ low, sum = mixed + high;
        result = sum;
    }
}

int main(int argc, char** argv) {
    pthread_t threads[4];
    pid_t child;
    char* seven_roots[] = {"renamed", "7", NULL};
    for (char** word = argv + 1; *word; word++) {
#define IS(text) !strcmp(*word, text)
        if (IS("fork")) {
            if (!fork()) _exit(roots((void*)5) != NULL);
            wait(NULL);
        } else if (IS("spawn")) {
            posix_spawn(&child, "/proc/self/exe", NULL, NULL, seven_roots, NULL);
            wait(NULL);
        } else if (IS("exec")) {
            execv(word[1], word + 1);
            word++;
        } else if (IS("threads")) {
            for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, roots, (void*)(20000 * (i + 1)));
            for (long i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        } else if (IS("spinner")) {
            pthread_create(threads, NULL, spin, NULL);
        } else if (IS("signals")) {
            signal(SIGUSR1, recover);
            signal(SIGSEGV, recover);
            raise(SIGUSR1);
            if (!sigsetjmp(recovery, 1)) *(volatile int*)(long)is_done = 1;
        } else if (IS("start")) {
            MICA_PHASE_START();
        } else if (IS("stop")) {
            MICA_PHASE_STOP();
        } else if (IS("chase")) {
            chase();
        } else if (IS("hash")) {
            hash();
        } else if (IS("abort")) {
            abort();
        } else {
            roots((void*)atol(*word));
        }
    }
    return 0;
}
