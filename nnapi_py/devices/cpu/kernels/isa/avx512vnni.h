/* AVX-512 F, BW, DQ, VL and VNNI: thirty-two 512-bit registers, and masks. */
#pragma once

#include <immintrin.h>

#include "avx512_tiles.h"
#include "types.h"

#define HAS_MAXIMUM
SPECIALIZED vfloat maximum(vfloat a, vfloat b) {
    return _mm512_max_ps(a, b);
}
SPECIALIZED vfloat minimum(vfloat a, vfloat b) {
    return _mm512_min_ps(a, b);
}

#define HAS_SQUARE_ROOT
SPECIALIZED vfloat square_root(vfloat value) {
    return _mm512_sqrt_ps(value);
}

#define HAS_ROUND_TO_INT
SPECIALIZED vint round_to_int(vfloat value) {
    return (vint)_mm512_cvtps_epi32(value);
}

#define HAS_LOAD_WIDENED
SPECIALIZED vint load_widened(const void* from) {
    return (vint)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}
SPECIALIZED vint load_widened_signed(const void* from) {
    return (vint)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

#define HAS_LOAD_HALVES
SPECIALIZED vfloat load_halves(const void* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

#define HAS_NARROW
SPECIALIZED vbyte narrow(vint a, vint b, vint c, vint d) {
    const vint order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b),
                                        _mm512_packs_epi32((__m512i)c, (__m512i)d));
    return (vbyte)_mm512_permutexvar_epi32((__m512i)order, bytes);
}

#define HAS_MAXIMUM_BYTES
SPECIALIZED vbyte maximum_bytes(vbyte a, vbyte b) {
    return (vbyte)_mm512_max_epu8((__m512i)a, (__m512i)b);
}
SPECIALIZED vbyte minimum_bytes(vbyte a, vbyte b) {
    return (vbyte)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

#define HAS_LOAD_FIRST
SPECIALIZED vbyte load_first(const void* from, int count) {
    return (vbyte)_mm512_maskz_loadu_epi8(~0ull >> (64 - count), from);
}
SPECIALIZED void store_first(void* to, vbyte value, int count) {
    if (__builtin_constant_p(count) && !(count & (count - 1)))
        memcpy(to, &value, count);
    else
        _mm512_mask_storeu_epi8(to, ~0ull >> (64 - count), (__m512i)value);
}

#define HAS_TIMES_POWER_OF_TWO
SPECIALIZED vfloat times_power_of_two(vfloat value, vint exponent) {
    return _mm512_scalef_ps(value, __builtin_convertvector(exponent, vfloat));
}

#define HAS_LOOK_UP
struct byte_table {
    __m512i quarters[4];
};

/* The table as 128 pairs of entries: the pair at bits 1 to 7 of each 16-bit lane of `indices`. */
SPECIALIZED __m512i look_up_pairs(const __m512i table[4], __m512i indices) {
    __m512i pair = _mm512_srli_epi16(indices, 1);
    __m512i lower = _mm512_permutex2var_epi16(table[0], pair, table[1]);
    __m512i upper = _mm512_permutex2var_epi16(table[2], pair, table[3]);
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(pair, _mm512_set1_epi16(64)), lower,
                                   upper);
}

/* Byte permutes would be shorter, but the first CPUs with VNNI lack them. */
SPECIALIZED vbyte look_up(const struct byte_table* bytes, vbyte indices) {
    const __m512i* table = bytes->quarters;
    const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaa;
    __m512i even = look_up_pairs(table, (__m512i)indices);
    __m512i odd = look_up_pairs(table, _mm512_srli_epi16((__m512i)indices, 8));
    __m512i firsts = _mm512_mask_blend_epi8(odd_bytes, even, _mm512_slli_epi16(odd, 8));
    __m512i seconds = _mm512_mask_blend_epi8(odd_bytes, _mm512_srli_epi16(even, 8), odd);
    __mmask64 wants_second = _mm512_test_epi8_mask((__m512i)indices, _mm512_set1_epi8(1));
    return (vbyte)_mm512_mask_blend_epi8(wants_second, firsts, seconds);
}

SPECIALIZED vint add_byte_products(vint sums, vint unsigned_bytes, vint signed_bytes) {
    /* With the intrinsic, GCC copies every accumulator on every turn of a loop. */
    __asm__("vpdpbusd %2, %1, %0"
            : "+v"(sums)
            : "v"(unsigned_bytes), REGISTER_OR_MEMORY("v")(signed_bytes));
    return sums;
}

#include "vnni.h"

#define HAS_SHORT_PRODUCTS 1
SPECIALIZED vint add_short_products(vint sums, vint a, vint b) {
    return (vint)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

SPECIALIZED vshort load_as_shorts(const void* first, const void* second) {
    return (vshort)_mm512_cvtepu8_epi16(_mm256_loadu2_m128i(second, first));
}

#define HAS_QUADS
typedef struct {
    __mmask16 inside;
    vbyte padding;
} quad_mask;

SPECIALIZED quad_mask mask_quad(vint columns, int width, vbyte padding, bool to_signed) {
    (void)to_signed;
    return (quad_mask){_mm512_cmplt_epu32_mask((__m512i)columns, _mm512_set1_epi32(width)),
                       padding};
}

SPECIALIZED vint to_quad(vbyte pixels, quad_mask mask) {
    const __m512i word_order =
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i byte_order = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    const __m512i words = _mm512_mask_permutexvar_epi32((__m512i)mask.padding, mask.inside,
                                                        word_order, (__m512i)pixels);
    return (vint)_mm512_shuffle_epi8(words, byte_order);
}

SPECIALIZED vbyte gather_pixels(const char* row, const int offsets[4]) {
    __m512i pixels = _mm512_castsi128_si512(_mm_loadu_si128((const void*)(row + offsets[0])));
    pixels = _mm512_inserti32x4(pixels, _mm_loadu_si128((const void*)(row + offsets[1])), 1);
    pixels = _mm512_inserti32x4(pixels, _mm_loadu_si128((const void*)(row + offsets[2])), 2);
    return (vbyte)_mm512_inserti32x4(pixels, _mm_loadu_si128((const void*)(row + offsets[3])), 3);
}
