/* The same work in every run. The argument says how much of the adding comes before the chase, and how much after. */
#include <stdlib.h>

enum { NODES = 500000, ADDITIONS = 2500000 };

__attribute__((noinline)) void add(long count) {
    for (long i = 0; i < count; i++) __asm__ volatile("" : "+r"(i));
}

__attribute__((noinline)) int chase(void) {
    static int next[NODES];
    for (long i = 0; i < NODES; i++) next[i] = (i * 40021 + 1) % NODES;
    int node = 0;
    for (int i = 0; i < 2 * NODES; i++) node = next[node];
    return node;
}

int main(int argc, char** argv) {
    const long before = atol(argv[1]);
    add(before);
    const int node = chase();
    add(ADDITIONS - before);
    return node < 0 || argc > 2;
}
