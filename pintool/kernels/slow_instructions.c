// Kernels of instructions that take tens of cycles. `level` is the plain instructions between two, unless noted.
#include "kernels.h"

enum { BURST = 30000 };

#define SLOW_KERNEL(name, code, ...)                                   \
    size_t name(Setting setting) {                                     \
        size_t done = 0;                                               \
        for (; done < BURST; done += setting.level + 6) {              \
            __asm__ volatile(code ::: __VA_ARGS__);                    \
            for (unsigned left = setting.level / 2; left; left--) KEEP(left); \
        }                                                              \
        return done;                                                   \
    }

SLOW_KERNEL(fences, "mfence", "memory")
SLOW_KERNEL(time_stamps, "rdtsc", "rax", "rdx")
SLOW_KERNEL(pauses, "pause", "memory")
SLOW_KERNEL(sines, "fld1; fsin; fstp %%st(0)", "st")
SLOW_KERNEL(logarithms, "fld1; fldpi; fyl2x; fstp %%st(0)", "st", "st(1)")

// `level` is the bytes of one string. As many instructions as it has blocks follow, or a phase would take seconds.
SPECIALISED size_t repeat_strings(Setting setting, int copies) {
    static size_t offset;
    const size_t half = setting.bytes / 2, length = setting.level < half ? setting.level : half;
    const size_t gap = 40 + length / 64;
    size_t done = 0;
    for (; done < BURST; done += gap + 12) {
        offset = offset + 2 * length <= half ? offset + length : 0;
        char *to = arena + offset, *from = to + half;
        size_t count = length;
        if (copies) __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
        else __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
        for (size_t left = gap / 2; left; left--) KEEP(left);
    }
    return done;
}

size_t string_fills(Setting setting) { return repeat_strings(setting, 0); }
size_t string_copies(Setting setting) { return repeat_strings(setting, 1); }
