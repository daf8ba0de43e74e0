// Functions whose time has one known cause each. The arguments name those to run; a number sets the rounds.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FUNCTION __attribute__((noinline, noclone))

enum { NODES = 1 << 15 };  // 2 MiB: beyond the second cache, within the third
static struct Node {
    struct Node* next;
    char padding[56];
} nodes[NODES];
static volatile unsigned long sink;

static unsigned long next_random(unsigned long* state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

FUNCTION void link_nodes(void) {
    unsigned long state = 1;
    for (int i = 0; i < NODES; i++) nodes[i].next = &nodes[i];
    for (int i = NODES - 1; i > 0; i--) {  // Sattolo's shuffle makes one cycle
        struct Node* other = &nodes[next_random(&state) % i];
        struct Node* next = nodes[i].next;
        nodes[i].next = other->next;
        other->next = next;
    }
}

FUNCTION void chase(long rounds) {
    struct Node* node = nodes;
    for (long i = 0; i < 4000 * rounds; i++) node = node->next;  // the dear load
    sink = (unsigned long)node;
}

FUNCTION void count(long rounds) {
    for (long i = 0; i < 20000 * rounds; i++) __asm__ volatile("nop; nop; nop");
}

FUNCTION void guess(long rounds) {
    unsigned long state = 1;
    for (long i = 0; i < 2000 * rounds; i++) {
        const unsigned long coin = next_random(&state) & 1024;
        if (coin)  // the dear branch
            sink = i;
    }
}

FUNCTION void touch(long rounds) {
    for (long i = 0; i < rounds; i++) {
        volatile char* pages = mmap(0, 16 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int page = 0; page < 16; page++) pages[page << 12] = 1;
        munmap((void*)pages, 16 << 12);
    }
}

int main(int argc, char** argv) {
    long rounds = 100;
    for (int i = 1; i < argc; i++) {
        if (atol(argv[i])) rounds = atol(argv[i]);
        if (!strcmp(argv[i], "chase")) link_nodes(), chase(rounds);
        if (!strcmp(argv[i], "count")) count(rounds);
        if (!strcmp(argv[i], "guess")) guess(rounds);
        if (!strcmp(argv[i], "touch")) touch(rounds);
    }
}
