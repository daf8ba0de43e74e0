/* The bit numbers are those of the encodings in Arm's architecture manual. */
#include "sve.h"

#include <string.h>

#include "plugin.h"

/* Bits 31 to 25. */
enum { GATHER_32 = 0x42, CONTIGUOUS_LOAD = 0x52, GATHER_64 = 0x62, STORE = 0x72 };
enum { ZERO_REGISTER = 31 };

static unsigned bits(uint32_t code, unsigned high, unsigned low) { return code >> low & ((2u << (high - low)) - 1); }

/* The address is a vector of bases plus a general register. */
static bool from_vector_of_bases(SveAccess* access, uint32_t code) {
    access->addressing = SVE_PLUS_LANE;
    access->vector = bits(code, 9, 5);
    access->base = bits(code, 20, 16);
    access->base_may_be_zero = true;
    return true;
}

static bool from_vector_plus_immediate(SveAccess* access, uint32_t code) {
    access->addressing = SVE_LANE_PLUS_SIZES;
    access->vector = bits(code, 9, 5);
    access->immediate = bits(code, 20, 16);
    return true;
}

static bool decode_gather(uint32_t code, SveAccess* access) {
    const bool is_wide = bits(code, 31, 25) == GATHER_64, is_scaled = bits(code, 21, 21);
    access->lane_shift = is_wide ? 3 : 2;
    if (access->memory_shift > access->lane_shift) return false; /* a whole register, a broadcast or a prefetch */
    const bool has_short_offsets = !bits(code, 15, 15);
    if (has_short_offsets || (is_wide && bits(code, 22, 22))) {
        if (is_scaled && access->memory_shift == 0) return false; /* a prefetch */
        access->addressing = !has_short_offsets   ? SVE_PLUS_LANE
                             : bits(code, 22, 22) ? SVE_PLUS_SIGNED
                                                  : SVE_PLUS_UNSIGNED;
        access->offset_shift = is_scaled ? access->memory_shift : 0;
        access->may_give_up = bits(code, 13, 13);
        return true;
    }
    if (bits(code, 22, 22)) return false; /* a broadcast */
    if (is_scaled) {
        access->may_give_up = bits(code, 13, 13);
        return from_vector_plus_immediate(access, code);
    }
    const bool is_prefetch = is_wide ? bits(code, 13, 13) : bits(code, 14, 14);
    return !is_prefetch && from_vector_of_bases(access, code);
}

static bool decode_contiguous_load(uint32_t code, SveAccess* access) {
    const unsigned operation = bits(code, 15, 13), size = bits(code, 24, 23), rest = bits(code, 22, 21);
    const bool has_immediate = operation == 1 || operation == 5 || operation == 7;
    access->addressing = has_immediate ? SVE_PLUS_VECTORS : SVE_PLUS_REGISTER;
    if (operation <= 1) {
        access->segment_bytes = 16 << (rest & 1);
    } else if (operation >= 6) {
        access->registers = rest + 1;
    } else {
        /* A load that extends the sign has both sizes inverted. */
        access->memory_shift = rest < size ? 3 - size : size;
        access->lane_shift = rest < size ? 3 - rest : rest;
        access->may_give_up = operation == 3 || (operation == 5 && bits(code, 20, 20));
    }
    return operation != 4;
}

static bool decode_store(uint32_t code, SveAccess* access) {
    const unsigned operation = bits(code, 15, 13), rest = bits(code, 22, 21);
    access->is_store = true;
    switch (operation) {
    case 1: access->lane_shift = rest & 2 ? 2 : 3; return from_vector_of_bases(access, code);
    case 2:
        access->addressing = SVE_PLUS_REGISTER;
        access->lane_shift = rest;
        return rest >= access->memory_shift && bits(code, 24, 22) != 6; /* or else it is a whole register */
    case 3:
        access->addressing = SVE_PLUS_REGISTER;
        access->registers = rest + 1;
        return true;
    case 4:
    case 6:
        access->addressing = operation == 6 ? SVE_PLUS_SIGNED : SVE_PLUS_UNSIGNED;
        access->lane_shift = rest & 2 ? 2 : 3;
        access->offset_shift = rest & 1 ? access->memory_shift : 0;
        return true;
    case 5:
        access->lane_shift = rest == 3 ? 2 : 3;
        if (rest & 2) return from_vector_plus_immediate(access, code);
        access->addressing = SVE_PLUS_LANE;
        access->offset_shift = rest & 1 ? access->memory_shift : 0;
        return true;
    case 7:
        access->addressing = SVE_PLUS_VECTORS;
        if (bits(code, 20, 20)) access->registers = rest + 1;
        else access->lane_shift = rest;
        return true;
    default: return false;
    }
}

bool sve_decode(uint32_t code, SveAccess* access) {
    const unsigned immediate = bits(code, 19, 16);
    *access = (SveAccess){
        .lane_shift = bits(code, 24, 23),
        .memory_shift = bits(code, 24, 23),
        .registers = 1,
        .predicate = bits(code, 12, 10),
        .base = bits(code, 9, 5),
        .index = bits(code, 20, 16),
        .vector = bits(code, 20, 16),
        .immediate = immediate < 8 ? (int)immediate : (int)immediate - 16,
    };
    switch (bits(code, 31, 25)) {
    case GATHER_32:
    case GATHER_64: return decode_gather(code, access);
    case CONTIGUOUS_LOAD: return decode_contiguous_load(code, access);
    case STORE: return decode_store(code, access);
    default: return false;
    }
}

static uint64_t lane_address(const SveAccess* access, const SveVectors* vectors, const uint64_t* general,
                             unsigned lanes, unsigned lane) {
    const uint64_t size = access->registers << access->memory_shift;
    const uint64_t base = access->base_may_be_zero && access->base == ZERO_REGISTER ? 0 : general[access->base];
    const uint64_t index = access->index == ZERO_REGISTER ? 0 : general[access->index];
    uint64_t value = 0;
    memcpy(&value, vectors->offsets + (lane << access->lane_shift), 1u << access->lane_shift);
    switch (access->addressing) {
    case SVE_PLUS_VECTORS: return base + ((int64_t)access->immediate * lanes + lane) * size;
    case SVE_PLUS_REGISTER: return base + (index << access->memory_shift) + lane * size;
    case SVE_PLUS_UNSIGNED: return base + ((uint64_t)(uint32_t)value << access->offset_shift);
    case SVE_PLUS_SIGNED: return base + ((uint64_t)(int32_t)value << access->offset_shift);
    case SVE_PLUS_LANE: return base + (value << access->offset_shift);
    default: return value + access->immediate * size;
    }
}

void sve_note_lanes(const SveAccess* access, const SveVectors* vectors, const uint64_t* general, unsigned vector_bytes,
                    unsigned instruction) {
    const unsigned lanes = (access->segment_bytes ? access->segment_bytes : vector_bytes) >> access->lane_shift;
    for (unsigned lane = 0; lane < lanes; lane++) {
        const unsigned bit = lane << access->lane_shift; /* a predicate has a bit for each byte */
        if (vectors->predicate[bit / 8] >> bit % 8 & 1)
            note_access(lane_address(access, vectors, general, lanes, lane), access->is_store, instruction,
                        access->registers << access->memory_shift);
    }
}
