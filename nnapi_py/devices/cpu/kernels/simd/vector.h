/* Vectors of the instruction set being compiled for.
 *
 * Every file in this folder is compiled once per instruction set. The kernels are written in the
 * compiler's vector types, and the helpers here use an intrinsic only where those fall short.
 */
#pragma once

#include <math.h>
#include <string.h>

#include "../kernel.h"

#if defined(TARGET_AVX512VNNI)
#include <immintrin.h>
#define LANES 16
#define FOR_ISA(name) name##_avx512vnni
#elif defined(TARGET_AVX2)
#include <immintrin.h>
#define LANES 8
#define FOR_ISA(name) name##_avx2
#else
#define LANES 4
#define FOR_ISA(name) name##_portable
#endif

/* A function whose constant arguments select a specialised copy of it. */
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 49")

enum { VECTOR_BYTES = 4 * LANES };

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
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

/* The first `count` bytes of a vector, 1 or more, touching no others. */
SPECIALIZED vbyte load_first(const void* from, int count) {
#ifdef TARGET_AVX512VNNI
    return (vbyte)_mm512_maskz_loadu_epi8(~0ull >> (64 - count), from);
#else
    vbyte value = {0};
    memcpy(&value, from, count);
    return value;
#endif
}

SPECIALIZED void store_first(void* to, vbyte value, int count) {
#ifdef TARGET_AVX512VNNI
    if (!__builtin_constant_p(count) || count & (count - 1)) {
        _mm512_mask_storeu_epi8(to, ~0ull >> (64 - count), (__m512i)value);
        return;
    }
#endif
    memcpy(to, &value, count);
}

/* Arithmetic. */

SPECIALIZED vfloat splat(float value) {
    return value - (vfloat){0};
}
SPECIALIZED vint splat_int(int32_t value) {
    return value + (vint){0};
}
SPECIALIZED vbyte splat_byte(uint8_t value) {
    return value + (vbyte){0};
}

SPECIALIZED vint lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_int(numbers);
}

SPECIALIZED vint choose_int(vint mask, vint yes, vint no) {
    return (mask & yes) | (~mask & no);
}

SPECIALIZED vfloat choose(vint mask, vfloat yes, vfloat no) {
    return (vfloat)choose_int(mask, (vint)yes, (vint)no);
}

/* These two give `b` when either is NaN. */
SPECIALIZED vfloat maximum(vfloat a, vfloat b) {
#if defined(TARGET_AVX512VNNI)
    return _mm512_max_ps(a, b);
#elif defined(TARGET_AVX2)
    return _mm256_max_ps(a, b);
#else
    return choose(a > b, a, b);
#endif
}

SPECIALIZED vfloat minimum(vfloat a, vfloat b) {
#if defined(TARGET_AVX512VNNI)
    return _mm512_min_ps(a, b);
#elif defined(TARGET_AVX2)
    return _mm256_min_ps(a, b);
#else
    return choose(a < b, a, b);
#endif
}

/* All ones in the lanes that are NaN. As a float, that is itself a NaN. */
SPECIALIZED vint is_nan(vfloat value) {
    return value != value;
}

SPECIALIZED vfloat clamp(vfloat value, struct range range) {
    return minimum(splat(range.high), maximum(splat(range.low), value));
}

SPECIALIZED vfloat apply_affine(vfloat value, struct affine map) {
    return value * map.scale + map.offset;
}

SPECIALIZED vfloat absolute(vfloat value) {
    return (vfloat)((vint)value & INT32_MAX);
}

SPECIALIZED vfloat square_root(vfloat value) {
#if defined(TARGET_AVX512VNNI)
    return _mm512_sqrt_ps(value);
#elif defined(TARGET_AVX2)
    return _mm256_sqrt_ps(value);
#else
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = sqrtf(value[lane]);
    return value;
#endif
}

SPECIALIZED vfloat to_float(vint value) {
    return __builtin_convertvector(value, vfloat);
}

/* To the nearest, ties to even. Beyond a million or so, only the sign and "large" survive. */
SPECIALIZED vint round_to_int(vfloat value) {
#if defined(TARGET_AVX512VNNI)
    return (vint)_mm512_cvtps_epi32(value);
#elif defined(TARGET_AVX2)
    return (vint)_mm256_cvtps_epi32(value);
#else
    const vfloat shifter = splat(0x1.8p23f); /* adding it leaves no bits for a fraction */
    return (vint)((vuint)(maximum(splat(-0x1p22f), value) + shifter) - (vuint)shifter);
#endif
}

/* Interleaving the two halves of a square, log2(LANES) times over, transposes it. */
SPECIALIZED void transpose_square(vint lines[LANES]) {
    const vint lower = (lane_numbers() >> 1) + (lane_numbers() & 1) * LANES;
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vint mixed[LANES];
        UNROLLED for (int line = 0; line < LANES / 2; line++) {
            vint a = lines[line], b = lines[line + LANES / 2];
            mixed[2 * line] = __builtin_shuffle(a, b, lower);
            mixed[2 * line + 1] = __builtin_shuffle(a, b, lower + LANES / 2);
        }
        UNROLLED for (int line = 0; line < LANES; line++) lines[line] = mixed[line];
    }
}

/* Bytes: one to a lane, or four vectors' worth in one. */

SPECIALIZED vint load_widened(const void* from) {
#if defined(TARGET_AVX512VNNI)
    return (vint)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
#elif defined(TARGET_AVX2)
    return (vint)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
#else
    const uint8_t* bytes = from;
    return (vint){bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

/* The lanes of a, b, c and d in order, each limited to 0..255. */
SPECIALIZED vbyte narrow(vint a, vint b, vint c, vint d) {
#if defined(TARGET_AVX512VNNI)
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b),
                                        _mm512_packs_epi32((__m512i)c, (__m512i)d));
    vint order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vbyte)_mm512_permutexvar_epi32((__m512i)order, bytes);
#elif defined(TARGET_AVX2)
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
                                        _mm256_packs_epi32((__m256i)c, (__m256i)d));
    return (vbyte)_mm256_permutevar8x32_epi32(bytes, (__m256i)(vint){0, 4, 1, 5, 2, 6, 3, 7});
#else
    vint parts[4] = {a, b, c, d};
    int32_t lanes[VECTOR_BYTES];
    UNROLLED for (int part = 0; part < 4; part++) {
        vint limited = ((parts[part] > 255) | parts[part]) & (parts[part] > 0);
        memcpy(lanes + part * LANES, &limited, sizeof limited);
    }
    vbyte bytes;
    for (int index = 0; index < VECTOR_BYTES; index++)
        bytes[index] = (uint8_t)lanes[index];
    return bytes;
#endif
}

SPECIALIZED vbyte maximum_bytes(vbyte a, vbyte b) {
#if defined(TARGET_AVX512VNNI)
    return (vbyte)_mm512_max_epu8((__m512i)a, (__m512i)b);
#elif defined(TARGET_AVX2)
    return (vbyte)_mm256_max_epu8((__m256i)a, (__m256i)b);
#else
    return b ^ ((a ^ b) & (vbyte)(a > b));
#endif
}

SPECIALIZED vbyte minimum_bytes(vbyte a, vbyte b) {
#if defined(TARGET_AVX512VNNI)
    return (vbyte)_mm512_min_epu8((__m512i)a, (__m512i)b);
#elif defined(TARGET_AVX2)
    return (vbyte)_mm256_min_epu8((__m256i)a, (__m256i)b);
#else
    return b ^ ((a ^ b) & (vbyte)(a < b));
#endif
}

struct byte_range {
    vbyte low, high;
};

SPECIALIZED struct byte_range to_byte_range(struct range range) {
    return (struct byte_range){splat_byte((uint8_t)range.low), splat_byte((uint8_t)range.high)};
}

SPECIALIZED vbyte clamp_bytes(vbyte value, struct byte_range range) {
    return minimum_bytes(range.high, maximum_bytes(range.low, value));
}

SPECIALIZED vbyte round_to_bytes(const vfloat values[4]) {
    return narrow(round_to_int(values[0]), round_to_int(values[1]), round_to_int(values[2]),
                  round_to_int(values[3]));
}

/* One pixel of a block, float or quantised, as floats. */

SPECIALIZED int pixel_bytes(bool quantized) {
    return quantized ? LANES : VECTOR_BYTES;
}

SPECIALIZED vfloat load_pixel(const void* from, bool quantized) {
    return quantized ? to_float(load_widened(from)) : load_float(from);
}

SPECIALIZED void store_pixel(void* to, vfloat value, bool quantized) {
    if (quantized) {
        vint rounded = round_to_int(value);
        store_first(to, narrow(rounded, rounded, rounded, rounded), LANES);
    } else {
        store_float(to, value);
    }
}

/* sums + the dot products of the 32-bit words of `inputs` and `weights`. A word is four bytes with
 * VNNI and two int16 with AVX2, whose byte product would saturate. Both store weights as int8. */
#if defined(TARGET_AVX512VNNI)
#define PRODUCT_ELEMENT ELEMENT_U8
SPECIALIZED vint load_whole_weights(const void* from) {
    return load_int(from);
}
SPECIALIZED vint add_dot_products(vint sums, vint inputs, vint weights) {
    /* With the intrinsic, GCC copies every accumulator on every turn of a loop. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "vm"(weights));
    return sums;
}
#elif defined(TARGET_AVX2)
#define PRODUCT_ELEMENT ELEMENT_I16
SPECIALIZED vint load_whole_weights(const void* from) {
    return (vint)_mm256_cvtepi8_epi16(_mm_loadu_si128(from));
}
SPECIALIZED vint add_dot_products(vint sums, vint inputs, vint weights) {
    return (vint)((vuint)sums + (vuint)_mm256_madd_epi16((__m256i)inputs, (__m256i)weights));
}
#else
#define PRODUCT_ELEMENT ELEMENT_F32
#define PRODUCTS_ARE_FLOAT
#endif
