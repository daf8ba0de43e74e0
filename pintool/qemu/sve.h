/* The addresses of the active lanes of SVE's loads and stores, for hidden_accesses.c. */
#ifndef MICA_PHASE_QEMU_SVE_H
#define MICA_PHASE_QEMU_SVE_H

#include <stdbool.h>
#include <stdint.h>

enum { SVE_LONGEST_VECTOR = 256 }; /* bytes */

typedef enum {
    SVE_PLUS_VECTORS,   /* contiguous, from a base register plus `immediate` times the whole length of the access */
    SVE_PLUS_REGISTER,  /* contiguous, from a base register plus an index register */
    SVE_PLUS_UNSIGNED,  /* a base register plus each lane's low 32 bits */
    SVE_PLUS_SIGNED,    /* the same, with a sign */
    SVE_PLUS_LANE,      /* a base register plus each whole lane */
    SVE_LANE_PLUS_SIZES /* each lane plus `immediate` elements */
} SveAddressing;

typedef struct {
    SveAddressing addressing;
    bool is_store;
    bool may_give_up;                  /* a first-faulting or non-faulting load */
    bool base_may_be_zero;             /* register 31 is XZR, not SP */
    unsigned lane_shift, memory_shift; /* the logarithms of an element's bytes, in the register and in memory */
    unsigned offset_shift;
    unsigned registers;     /* of a structure */
    unsigned segment_bytes; /* if only so much of the vector is loaded, and then replicated */
    unsigned predicate, base, index, vector;
    int immediate;
} SveAccess;

/* The registers' values before the instruction. */
typedef struct {
    unsigned char predicate[SVE_LONGEST_VECTOR / 8];
    unsigned char offsets[SVE_LONGEST_VECTOR];
} SveVectors;

/* Says whether the encoding is a predicated load or store other than a broadcast of one element, which QEMU reports. */
bool sve_decode(uint32_t code, SveAccess* access);
void sve_note_lanes(const SveAccess* access, const SveVectors* vectors, const uint64_t* general, unsigned vector_bytes,
                    unsigned instruction);

#endif
