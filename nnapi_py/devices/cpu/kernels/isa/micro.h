/* A microcontroller, which has no vectors: the compiler takes their lanes one by one.
 *
 * Only an export is built for it. Tiles are small, to suit few registers and little flash, and a
 * GEMM reads bytes as they are, so that no wider copy of an image takes RAM.
 */
#pragma once

#define LANES 4
#define TILE_PIXELS 4
#define TILE_BLOCKS 1

#include "types.h"

#ifdef __ARM_FEATURE_SIMD32
#include <arm_acle.h>

/* Cortex-M4 and later multiply two pairs of int16 at once. */
SPECIALIZED int32_t add_word_products(int32_t sum, uint32_t inputs, uint32_t weights) {
    sum = __smlad((int32_t)__uxtb16(inputs), __sxtb16((int32_t)weights), sum);
    /* The intrinsics lack the rotation, which is free. */
    __asm__("uxtb16 %0, %1, ror #8" : "=r"(inputs) : "r"(inputs));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(weights) : "r"(weights));
    return __smlad((int32_t)inputs, (int32_t)weights, sum);
}
#else
SPECIALIZED int32_t add_word_products(int32_t sum, uint32_t inputs, uint32_t weights) {
    int32_t products = 0;
    UNROLLED for (int shift = 0; shift < 32; shift += 8) {
        products += (uint8_t)(inputs >> shift) * (int8_t)(weights >> shift);
    }
    return (int32_t)((uint32_t)sum + (uint32_t)products);
}
#endif

SPECIALIZED vint add_byte_products(vint sums, vint inputs, vint weights) {
#define LANE_SUM(lane) add_word_products(sums[lane], inputs[lane], weights[lane])
    return (vint){LANE_SUM(0), LANE_SUM(1), LANE_SUM(2), LANE_SUM(3)};
#undef LANE_SUM
}

#include "vnni.h"

#undef DOT_TILE_PIXELS
#define DOT_TILE_PIXELS 4
