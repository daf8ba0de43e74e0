// Small programs in two versions, for differences.py. The argument names one, and -DNEW=1 makes its new version.
// Each also runs two functions that never change.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION __attribute__((noinline, noclone))

static uint64_t state = 88172645463325252;
static inline uint32_t next_random(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state >> 32;
}

FUNCTION uint32_t* random_words(size_t count) {
    uint32_t* words = malloc(count * sizeof *words);
    for (size_t i = 0; i < count; i++) words[i] = next_random();
    return words;
}

FUNCTION double checksum(void) {
    uint64_t hash = 14695981039346656037u;
    for (int i = 0; i < 12000000; i++) hash = (hash ^ (i & 255)) * 1099511628211;
    return hash;
}

// Loop order.
FUNCTION double multiply(void) {
    enum { N = 420 };
    static double a[N][N], b[N][N], c[N][N];
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = i - j, b[i][j] = i + j;
    for (int i = 0; i < N; i++)
        for (int middle = 0; middle < N; middle++)
            for (int inner = 0; inner < N; inner++) {
                const int j = NEW ? inner : middle, k = NEW ? middle : inner;
                c[i][j] += a[i][k] * b[k][j];
            }
    return c[N / 2][N / 3];
}

FUNCTION double blur(void) {
    enum { HEIGHT = 1500, WIDTH = 2000 };
    const uint32_t* image = random_words(HEIGHT * WIDTH);
    uint32_t* result = calloc(HEIGHT * WIDTH, sizeof *result);
    for (int pass = 0; pass < 8; pass++)
        for (int outer = 1; outer < (NEW ? WIDTH : HEIGHT) - 1; outer++)
            for (int inner = 1; inner < (NEW ? HEIGHT : WIDTH) - 1; inner++) {
                const int at = NEW ? inner * WIDTH + outer : outer * WIDTH + inner;
                result[at] += (image[at - 1] >> 2) + (image[at] >> 1) + (image[at + 1] >> 2);
            }
    return result[WIDTH * 7 + 9];
}

// Data layout.
FUNCTION double move_particles(void) {
    enum { COUNT = 600000, FIELDS = 32 };
    float* values = (float*)calloc(COUNT * FIELDS, sizeof(float));
    const size_t next_particle = NEW ? 1 : FIELDS, next_field = NEW ? COUNT : 1;
    for (size_t i = 0; i < COUNT * FIELDS; i++) values[i] = i % 5;
    for (int step = 0; step < 60; step++)
        for (size_t i = 0; i < COUNT; i++) values[i * next_particle] += 0.5f * values[i * next_particle + next_field];
    return values[0];
}

FUNCTION double walk_list(void) {
    enum { COUNT = 200000 };
    struct Node {
        struct Node* next;
        long value[3];
    }* nodes = calloc(COUNT, sizeof *nodes);
    uint32_t* order = malloc(COUNT * sizeof *order);
    for (uint32_t i = 0; i < COUNT; i++) {
        const uint32_t other = NEW ? next_random() % (i + 1) : i;
        order[i] = order[other], order[other] = i;
    }
    for (int i = 0; i + 1 < COUNT; i++) nodes[order[i]].next = &nodes[order[i + 1]];
    long sum = 0;
    for (int pass = 0; pass < 60; pass++)
        for (struct Node* node = &nodes[order[0]]; node; node = node->next) sum += node->value[0] + pass;
    return sum;
}

// Branchy against branch-free. An empty `asm` keeps the compiler from turning a branch into a conditional move.
FUNCTION double keep_small(void) {
    enum { COUNT = 1 << 20 };
    const uint32_t* words = random_words(COUNT);
    uint32_t* kept = malloc((COUNT + 1) * sizeof *kept);
    size_t count = 0;
    for (int pass = 0; pass < 25; pass++) {
        count = 0;
        for (size_t i = 0; i < COUNT; i++)
            if (NEW) {
                kept[count] = words[i];
                count += words[i] < 1u << 31;
            } else if (words[i] < 1u << 31) {
                __asm__ volatile("");
                kept[count++] = words[i];
            }
    }
    return kept[count / 2];
}

FUNCTION double search(void) {
    enum { COUNT = 1 << 14 };
    static uint32_t keys[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) keys[i] = i << 18;
    size_t sum = 0;
    for (int query = 0; query < 2000000; query++) {
        const uint32_t key = next_random();
        size_t first = 0;
        for (size_t half = COUNT / 2; half; half /= 2)
            if (!NEW) {
                first += half & -(size_t)(keys[first + half] <= key);
            } else if (keys[first + half] <= key) {
                __asm__ volatile("");
                first += half;
            }
        sum += first;
    }
    return sum;
}

// The rest served for tuning.
FUNCTION double transpose(void) {
    enum { N = 1600 };
    const int tile = NEW ? 16 : N;
    const uint32_t* from = random_words(N * N);
    uint32_t* to = calloc(N * N, sizeof *to);
    for (int pass = 0; pass < 10; pass++)
        for (int top = 0; top < N; top += tile)
            for (int left = 0; left < N; left += tile)
                for (int row = top; row < top + tile; row++)
                    for (int column = left; column < left + tile; column++)
                        to[column * N + row] += from[row * N + column];
    return to[N + 5];
}

FUNCTION double histogram(void) {
    const uint32_t bins = NEW ? 1 << 22 : 1 << 12;
    uint32_t* counts = calloc(bins, sizeof *counts);
    for (int i = 0; i < 20000000; i++) counts[next_random() % bins]++;
    return counts[3];
}

FUNCTION double dot_product(void) {
    enum { N = 2000, SUMS = NEW ? 4 : 1 };
    static volatile double x[N], y[N];
    double sums[SUMS] = {0};
    for (int pass = 0; pass < 30000; pass++)
        for (int i = 0; i < N; i += SUMS)
#pragma GCC unroll 4
            for (int k = 0; k < SUMS; k++) sums[k] += x[i + k] * y[i + k];
    return sums[0] + sums[SUMS - 1] + sums[SUMS / 2] + sums[SUMS / 4];
}

FUNCTION double count_vowels(void) {
    enum { COUNT = 1 << 19 };
    const uint32_t* words = random_words(COUNT);
    size_t count = 0;
    for (int pass = 0; pass < 50; pass++)
        for (size_t i = 0; i < COUNT; i++) {
            const int is_vowel = 0x104111 >> (words[i] + pass) % 26 & 1;
            if (NEW) {
                count += is_vowel;
            } else if (is_vowel) {
                __asm__ volatile("");
                count++;
            }
        }
    return count;
}

FUNCTION double reduce(void) {
    static volatile uint64_t unknown_modulus = 1000003;
    const uint64_t modulus = NEW ? 1000003 : unknown_modulus;
    uint64_t value = 1;
    for (int i = 0; i < 20000000; i++) value = (value * 48271 + i) % modulus;
    return value;
}

int main(int argc, char** argv) {
    const struct {
        const char* name;
        double (*run)(void);
    } programs[] = {{"multiply", multiply},
                    {"blur", blur},
                    {"move_particles", move_particles},
                    {"walk_list", walk_list},
                    {"keep_small", keep_small},
                    {"search", search},
                    {"transpose", transpose},
                    {"histogram", histogram},
                    {"dot_product", dot_product},
                    {"count_vowels", count_vowels},
                    {"reduce", reduce}};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (!strcmp(programs[i].name, argv[1]))
            printf("%g %g\n", checksum() + *random_words(2000000), programs[i].run());
}
