/* The dot products of VNNI, at either width. The includer defines add_byte_products: the sums plus,
 * in each lane, the dot product of four unsigned bytes and four signed ones. */
#pragma once

#include "lane_sums.h"
#include "nibbles.h"

#define DOT_ELEMENT ELEMENT_U8
#define DOT_DEPTH 4
#define DOT_TILE_PIXELS TILE_PIXELS

typedef vint dot_inputs, dot_weights;

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return load_splat(from);
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    return load_int(from);
}

SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
    return add_byte_products(sums, inputs, weights);
}

SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    sums = add_byte_products(sums, weights.low, inputs.low);
    return add_byte_products(sums, weights.high, inputs.high);
}
