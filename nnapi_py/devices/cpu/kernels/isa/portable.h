/* Any CPU: plain C with the vector extensions of GCC and Clang. */
#pragma once

#define LANES 4
#define TILE_PIXELS 6
#define TILE_BLOCKS 2

#include "types.h"

#include "lane_sums.h"
#include "nibbles.h"

#define DOT_ELEMENT ELEMENT_I16
#define DOT_DEPTH 2
#define DOT_TILE_PIXELS TILE_PIXELS

typedef vshort dot_inputs, dot_weights;

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return (vshort)load_splat(from);
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    int8_t __attribute__((vector_size(2 * LANES))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, vshort);
}

/* Each product fits int16. */
SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
#ifdef __SSE2__ /* compilers do not see that the two lines below are one instruction */
    return add_wrapping(sums, __builtin_ia32_pmaddwd128(inputs, weights));
#else
    const vint products = (vint)(inputs * weights);
    return add_wrapping(sums, ((vint)((vuint)products << 16) >> 16) + (products >> 16));
#endif
}

SPECIALIZED dot_sums add_nibble_products(dot_sums sums, vint inputs, vint weights) {
    const vshort even_inputs = (vshort)((vuint)inputs << 8) >> 8, odd_inputs = (vshort)inputs >> 8;
    sums = add_dot_products(sums, even_inputs, (vshort)weights & 0xff);
    return add_dot_products(sums, odd_inputs, (vshort)weights >> 8);
}

SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    sums = add_nibble_products(sums, inputs.low, weights.low);
    return add_nibble_products(sums, inputs.high, weights.high);
}
