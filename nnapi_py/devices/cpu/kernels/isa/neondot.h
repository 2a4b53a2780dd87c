/* aarch64 with the dot product of bytes, SDOT: Cortex-A55, Cortex-A76, Neoverse N1 and later. */
#pragma once

#include "aarch64.h"

#include "lane_sums.h"

#define DOT_ELEMENT ELEMENT_I8
#define DOT_DEPTH 4
#define INT4_DEPTH 8
#define DOT_TILE_PIXELS TILE_PIXELS

/* SDOT picks a word of its input itself, so none is ever copied to all the lanes. */
typedef struct {
    int8x16_t words;
    int lane; /* a constant */
} dot_inputs;
typedef int8x8_t int4_inputs;
typedef int8x16_t dot_weights;
typedef struct {
    int8x16_t low, high;
} int4_weights;

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return (dot_inputs){load_word(from), 0};
}

#define ADJACENT_TILES 1
SPECIALIZED dot_inputs load_adjacent_dot_inputs(const char* rows, const int32_t* offsets, int row) {
    return (dot_inputs){(int8x16_t)load_bytes(rows + *offsets), row};
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    return vld1q_s8(from);
}

SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
    if (inputs.lane == 0) return vdotq_laneq_s32(sums, weights, inputs.words, 0);
    if (inputs.lane == 1) return vdotq_laneq_s32(sums, weights, inputs.words, 1);
    if (inputs.lane == 2) return vdotq_laneq_s32(sums, weights, inputs.words, 2);
    return vdotq_laneq_s32(sums, weights, inputs.words, 3);
}

SPECIALIZED int4_inputs load_int4_inputs(const void* from) {
    return vld1_s8(from);
}

SPECIALIZED int4_weights load_int4_weights(const void* from) {
    const vbyte bytes = load_bytes(from);
    return (int4_weights){(int8x16_t)(bytes & 15), (int8x16_t)(bytes >> 4)};
}

SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    return vdotq_lane_s32(vdotq_lane_s32(sums, weights.low, inputs, 0), weights.high, inputs, 1);
}

SPECIALIZED vint add_byte_products(vint sums, vint quad, vint weights) {
    return vdotq_s32(sums, (int8x16_t)quad, (int8x16_t)weights);
}
