/* Tells from a file's first bytes whether a front end can follow an exec of it. */
#ifndef MICA_PHASE_HOST_ELF_HEADER_H
#define MICA_PHASE_HOST_ELF_HEADER_H

enum { MP_ELF_HEADER_BYTES = 20 }; /* those that are looked at */

static inline int mp_is_elf(const char* header) {
    return header[0] == 0x7f && header[1] == 'E' && header[2] == 'L' && header[3] == 'F';
}

enum { MP_ELF_X86_64 = 62, MP_ELF_AARCH64 = 183, MP_ELF_RISCV = 243 };

/* A 32-bit program cannot load a front end. */
static inline int mp_is_program_for(const char* header, unsigned char machine) {
    const unsigned class_at = 4, machine_at = 18;
    const char class_64_bit = 2;
    return mp_is_elf(header) && header[class_at] == class_64_bit && (unsigned char)header[machine_at] == machine;
}

static inline int mp_is_host_program(const char* header) { return mp_is_program_for(header, MP_ELF_X86_64); }

#endif
