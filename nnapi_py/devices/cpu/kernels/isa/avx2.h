/* AVX2 with FMA and F16C. Its product of bytes saturates, so int8 weights are widened to int16. */
#pragma once

#include "x86_256.h"

#include "lane_sums.h"
#include "nibbles.h"

#define DOT_ELEMENT ELEMENT_I16
#define DOT_DEPTH 2
#define DOT_TILE_PIXELS TILE_PIXELS

typedef __m256i dot_inputs, dot_weights;

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return (__m256i)load_splat(from);
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(from));
}

#define HAS_SHORT_PRODUCTS 1
SPECIALIZED vint add_short_products(vint sums, vint a, vint b) {
    return add_wrapping(sums, (vint)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
    return add_short_products(sums, (vint)inputs, (vint)weights);
}

/* Four products of a byte and a nibble do fit int16. */
SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    __m256i low = _mm256_maddubs_epi16((__m256i)weights.low, (__m256i)inputs.low);
    __m256i high = _mm256_maddubs_epi16((__m256i)weights.high, (__m256i)inputs.high);
    return add_dot_products(sums, _mm256_add_epi16(low, high), _mm256_set1_epi16(1));
}
