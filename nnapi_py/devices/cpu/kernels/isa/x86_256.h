/* What the x86 instruction sets with sixteen 256-bit registers share. */
#pragma once

#include <immintrin.h>

#define LANES 8
#define TILE_PIXELS 6
#define TILE_BLOCKS 2

#include "types.h"

#define HAS_MAXIMUM
SPECIALIZED vfloat maximum(vfloat a, vfloat b) {
    return _mm256_max_ps(a, b);
}
SPECIALIZED vfloat minimum(vfloat a, vfloat b) {
    return _mm256_min_ps(a, b);
}

#define HAS_SQUARE_ROOT
SPECIALIZED vfloat square_root(vfloat value) {
    return _mm256_sqrt_ps(value);
}

#define HAS_ROUND_TO_INT
SPECIALIZED vint round_to_int(vfloat value) {
    return (vint)_mm256_cvtps_epi32(value);
}

#define HAS_LOAD_WIDENED
SPECIALIZED vint load_widened(const void* from) {
    return (vint)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}
SPECIALIZED vint load_widened_signed(const void* from) {
    return (vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

SPECIALIZED vshort load_as_shorts(const void* first, const void* second) {
    const __m128i bytes = _mm_unpacklo_epi64(_mm_loadl_epi64(first), _mm_loadl_epi64(second));
    return (vshort)_mm256_cvtepu8_epi16(bytes);
}

#define HAS_LOAD_HALVES
SPECIALIZED vfloat load_halves(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

#define HAS_NARROW
SPECIALIZED vbyte narrow(vint a, vint b, vint c, vint d) {
    const vint order = {0, 4, 1, 5, 2, 6, 3, 7};
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
                                        _mm256_packs_epi32((__m256i)c, (__m256i)d));
    return (vbyte)_mm256_permutevar8x32_epi32(bytes, (__m256i)order);
}

#define HAS_MAXIMUM_BYTES
SPECIALIZED vbyte maximum_bytes(vbyte a, vbyte b) {
    return (vbyte)_mm256_max_epu8((__m256i)a, (__m256i)b);
}
SPECIALIZED vbyte minimum_bytes(vbyte a, vbyte b) {
    return (vbyte)_mm256_min_epu8((__m256i)a, (__m256i)b);
}
