/* SPDX-License-Identifier: BSD-3-Clause
 * Marks the part of a program that `mica-phase profile` analyses.
 *
 *     MICA_PHASE_START();
 *     solve();
 *     MICA_PHASE_STOP();
 *
 * Each mark is one no-op instruction, and needs no library. A mark applies to every thread of its
 * process. `mica-phase doctor --include-dir` prints the folder of this file. */
#ifndef MICA_PHASE_H
#define MICA_PHASE_H

/* A long no-op, or an operation whose result goes to the zero register. A digit completes it. */
#if defined(__x86_64__)
#define MICA_PHASE_NO_OP_ ".byte 0x0f, 0x1f, 0x84, 0x00, 0x4d, 0x50, 0x52, "
#elif defined(__aarch64__)
#define MICA_PHASE_NO_OP_ "movk xzr, #0x4d5"
#elif defined(__riscv) && __riscv_xlen == 64
#define MICA_PHASE_NO_OP_ "slti x0, x0, 0x4d"
#endif

#if defined(MICA_PHASE_NO_OP_) && defined(__ELF__)

/* The section is not loaded. It tells `profile` that the program has marks. */
#define MICA_PHASE_MARK_(digit)                                                                                       \
    __asm__ volatile(".pushsection .mica_phase_regions, \"\"\n\t.byte 1\n\t.popsection\n\t" MICA_PHASE_NO_OP_ digit:: \
                         : "memory")
#define MICA_PHASE_START() MICA_PHASE_MARK_("1")
#define MICA_PHASE_STOP() MICA_PHASE_MARK_("2")

#else

#define MICA_PHASE_START() ((void)0)
#define MICA_PHASE_STOP() ((void)0)

#endif
#endif
