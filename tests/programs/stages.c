/* stages ROUNDS LETTERS: for each letter, ROUNDS calls of that stage. A call is about 20,000 instructions. */
#include <stdlib.h>

static unsigned long table[1 << 15];
static volatile unsigned long sink;
static volatile double real = 1;

__attribute__((noinline)) void multiply(void) {
    unsigned long value = sink;
    for (int i = 0; i < 4000; i++) value *= value | 3;
    sink = value;
}

__attribute__((noinline)) void divide_floats(void) {
    for (int i = 0; i < 2800; i++) real = 1 + 1 / real;
}

__attribute__((noinline)) void scatter(void) {
    static unsigned long state = 1;
    for (int i = 0; i < 2400; i++) sink = table[(state = state * 6364136223846793005 + 1) >> 49]++;
}

int main(int argc, char** argv) {
    for (const char* stage = argv[2]; *stage; stage++)
        for (long round = atol(argv[1]); round; round--)
            (*stage == 'm' ? multiply : *stage == 'd' ? divide_floats : scatter)();
}
