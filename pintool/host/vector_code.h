// The host's instructions that the hot loops ask for by name. Another host needs its version of this folder only.
#pragma once

#include <emmintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace mica {

// Every CPU with AVX2 and BMI2 also has LZCNT and POPCNT.
[[gnu::noinline]] inline bool can_use_avx2() {
    static const bool usable =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && !std::getenv("MICA_PHASE_NO_AVX2");
    return usable;
}

template <class Work>
[[gnu::target("avx2,bmi,bmi2,lzcnt,popcnt"), gnu::flatten, gnu::noinline]] auto run_with_avx2(Work work) {
    return work();
}

// Compiles `work` twice, and runs the faster version that this CPU allows. Results are the same.
template <class Work>
auto with_best_instructions(Work work) {
    return can_use_avx2() ? run_with_avx2(work) : work();
}

// `condition ? a : b`, which the compiler may not turn into a branch that would often be mispredicted.
template <class T>
inline T choose(bool condition, T a, T b) {
    __asm__("test %2, %2; cmovne %1, %0" : "+r"(b) : "r"(a), "r"(condition) : "cc");
    return b;
}

// std::min, likewise.
inline std::uint64_t least(std::uint64_t a, std::uint64_t b) {
    __asm__("cmp %1, %0; cmova %1, %0" : "+r"(a) : "r"(b) : "cc");
    return a;
}

// |a - b|, likewise.
inline std::uint64_t distance_between(std::uint64_t a, std::uint64_t b) {
    std::uint64_t reversed = b - a;
    __asm__("sub %1, %0; cmovb %2, %0" : "+&r"(a) : "r"(b), "r"(reversed) : "cc");
    return a;
}

// Asks for the cache line `bytes_ahead` of `address`, to write to it. __builtin_prefetch would only read it,
// unless the whole build were for newer CPUs.
template <size_t bytes_ahead>
inline void prefetch_for_writing(const void* address) {
    __asm__("prefetchw %c1(%0)" : : "r"(address), "i"(bytes_ahead));
}

using SixteenBytes = std::uint8_t __attribute__((vector_size(16)));
using TwoSums = long long __attribute__((vector_size(16)));

// The sum of the first eight bytes, and that of the last eight.
inline TwoSums halves_summed(SixteenBytes values) { return _mm_sad_epu8(__m128i(values), __m128i{}); }

// Each sum stops at 255.
inline SixteenBytes saturated_sum(SixteenBytes a, SixteenBytes b) {
    return SixteenBytes(_mm_adds_epu8(__m128i(a), __m128i(b)));
}

// Two bits for each of eight lanes of 32 bits, from the lowest up. Each lane must be 0 or -1, as after a comparison.
template <class Vector>
inline unsigned true_lanes(Vector lanes) {
    __m128i halves[2];
    static_assert(sizeof halves == sizeof lanes);
    std::memcpy(halves, &lanes, sizeof halves);
    return _mm_movemask_epi8(_mm_packs_epi32(halves[0], halves[1]));
}

}  // namespace mica
