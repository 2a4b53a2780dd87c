/* Every aarch64 CPU. Bytes are multiplied into int16, and neighbouring products are added into
 * int32.
 *
 * That is two instructions for eight products, which most cores run side by side on two units.
 * Adding two products in int16 first would save a quarter of them, but overflows on -128 times -128
 * twice.
 */
#pragma once

#include "aarch64.h"

#include "nibbles.h"

#define DOT_ELEMENT ELEMENT_I8
#define DOT_DEPTH 4
#define DOT_ROWS 1
#define DOT_TILE_PIXELS 4

typedef int8x16_t dot_inputs, dot_weights;

/* Each channel's sum is spread over two neighbouring lanes. */
typedef struct {
    vint low, high;
} dot_sums;

SPECIALIZED dot_sums start_dot_sums(const vint rows[DOT_ROWS]) {
    return (dot_sums){vzip1q_s32(rows[0], (vint){0}), vzip2q_s32(rows[0], (vint){0})};
}

SPECIALIZED vint dot_sums_row(dot_sums sums, int row) {
    (void)row;
    return vpaddq_s32(sums.low, sums.high);
}

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return (dot_inputs)load_splat(from);
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    return vld1q_s8(from);
}

SPECIALIZED int16x8_t low_products(int8x16_t a, int8x16_t b) {
    return vmull_s8(vget_low_s8(a), vget_low_s8(b));
}

/* With intrinsics, compilers either spill the sums or put each addition right behind its product,
 * where a core that runs in order must wait. */
SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
    int16x8_t low, high;
    __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(low) : "w"(inputs), "w"(weights));
    __asm__ volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(high) : "w"(inputs), "w"(weights));
    __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sums.low) : "w"(low));
    __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sums.high) : "w"(high));
    return sums;
}

/* Two products of a byte and a nibble do fit int16. */
SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    const int8x16_t a = (int8x16_t)inputs.low, b = (int8x16_t)weights.low;
    const int8x16_t c = (int8x16_t)inputs.high, d = (int8x16_t)weights.high;
    return (dot_sums){
        vpadalq_s16(sums.low, vmlal_s8(low_products(a, b), vget_low_s8(c), vget_low_s8(d))),
        vpadalq_s16(sums.high, vmlal_high_s8(vmull_high_s8(a, b), c, d))};
}

#define HAS_SUM_BYTE_PRODUCTS
SPECIALIZED vint sum_byte_products(vint bias, const vint* quads, const vint* weights, int count) {
    const int8x16_t a = (int8x16_t)quads[0], b = (int8x16_t)weights[0];
    dot_sums sums = {vpaddlq_s16(low_products(a, b)), vpaddlq_s16(vmull_high_s8(a, b))};
    UNROLLED for (int index = 1; index < count; index++) {
        sums = add_dot_products(sums, (dot_inputs)quads[index], (dot_weights)weights[index]);
    }
    return add_wrapping(bias, dot_sums_row(sums, 0));
}
