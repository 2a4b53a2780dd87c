/* AVX2 with VNNI's dot product of bytes: Intel's Alder Lake and later, without AVX-512. */
#pragma once

#include "x86_256.h"

#ifndef ENCODING
#define ENCODING "%{vex%}"
#endif

#ifdef EMULATED
#include "emulated_vnni.h"
#else
SPECIALIZED vint add_byte_products(vint sums, vint unsigned_bytes, vint signed_bytes) {
    /* With the intrinsic, GCC copies every accumulator on every turn of a loop. */
    __asm__(ENCODING " vpdpbusd %2, %1, %0"
            : "+x"(sums)
            : "x"(unsigned_bytes), REGISTER_OR_MEMORY("x")(signed_bytes));
    return sums;
}

#define HAS_SHORT_PRODUCTS 1
SPECIALIZED vint add_short_products(vint sums, vint a, vint b) {
    __asm__(ENCODING " vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), REGISTER_OR_MEMORY("x")(b));
    return sums;
}
#endif

#include "vnni.h"

#define HAS_QUADS
typedef struct {
    vbyte order; /* negative for the padding, so that the shuffle gives zero */
    vbyte fill;
} quad_mask;

SPECIALIZED vbyte shuffle_bytes(vbyte bytes, vbyte order) {
    return (vbyte)_mm256_shuffle_epi8((__m256i)bytes, (__m256i)order);
}

SPECIALIZED quad_mask mask_quad(vint columns, int width, vbyte padding, bool to_signed) {
    (void)to_signed;
    const vbyte transposed = (vbyte)(0x0c080400 + 0x01010101 * (vint){0, 1, 2, 3, 0, 1, 2, 3});
    const vbyte outside = shuffle_bytes((vbyte)((vuint)columns >= (unsigned)width), transposed);
    return (quad_mask){transposed | outside, padding & outside};
}

SPECIALIZED vint to_quad(vbyte pixels, quad_mask mask) {
    const vint order = {0, 2, 4, 6, 1, 3, 5, 7};
    const vbyte words = (vbyte)_mm256_permutevar8x32_epi32((__m256i)pixels, (__m256i)order);
    return (vint)(shuffle_bytes(words, mask.order) | mask.fill);
}

SPECIALIZED vbyte gather_pixels(const char* row, const int offsets[4]) {
    long long pixels[4];
    UNROLLED for (int pixel = 0; pixel < 4; pixel++)
        memcpy(&pixels[pixel], row + offsets[pixel], LANES);
    return (vbyte)(__m256i){pixels[0], pixels[1], pixels[2], pixels[3]};
}
