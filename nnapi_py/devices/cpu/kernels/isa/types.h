/* The vector types, which an instruction set's header includes once it has defined LANES. */
#pragma once

#include <math.h>
#include <string.h>

#include "../kernel.h"

/* A function whose constant arguments select a specialised copy of it. */
#define SPECIALIZED static inline __attribute__((always_inline))

#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define REGISTER_OR_MEMORY(kind) kind /* given the choice, Clang always takes memory */
#else
#define UNROLLED _Pragma("GCC unroll 49")
#define REGISTER_OR_MEMORY(kind) kind "m"
#endif

enum { VECTOR_BYTES = 4 * LANES };

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort_lanes __attribute__((vector_size(2 * LANES)));
typedef uint8_t vbyte_lanes __attribute__((vector_size(LANES)));

/* Loads and stores. No address need be aligned. */

SPECIALIZED vbyte load_bytes(const void* from) {
    vbyte value;
    memcpy(&value, from, sizeof value);
    return value;
}

SPECIALIZED vfloat load_float(const void* from) {
    vfloat value;
    memcpy(&value, from, sizeof value);
    return value;
}

SPECIALIZED vint load_int(const void* from) {
    vint value;
    memcpy(&value, from, sizeof value);
    return value;
}

SPECIALIZED void store_bytes(void* to, vbyte value) {
    memcpy(to, &value, sizeof value);
}
SPECIALIZED void store_float(void* to, vfloat value) {
    memcpy(to, &value, sizeof value);
}

SPECIALIZED vfloat splat(float value) {
    return value - (vfloat){0};
}
SPECIALIZED vint splat_int(int32_t value) {
    return value + (vint){0};
}
SPECIALIZED vbyte splat_byte(uint8_t value) {
    return value + (vbyte){0};
}

/* The same 32 bits in every lane. */
SPECIALIZED vint load_splat(const void* from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return splat_int(word);
}

SPECIALIZED vint add_wrapping(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}
