/* aarch64 with the matrix product of bytes: Neoverse V1 and N2, Cortex-A510, Cortex-A710 and later.
 *
 * One USMMLA multiplies two rows of eight bytes by two channels of eight, into a 2x2 square of
 * sums.
 */
#pragma once

#include "aarch64.h"

#define DOT_ELEMENT ELEMENT_U8
#define DOT_DEPTH 8
#define INT4_DEPTH 16
#define DOT_ROWS 2
#define DOT_TILE_PIXELS TILE_PIXELS

/* Sums and weights are in two pairs of channels. */
typedef struct {
    vint first, second;
} dot_sums;
typedef struct {
    int8x16_t first, second;
} dot_weights;
typedef uint8x16_t dot_inputs;
typedef struct {
    int8x16_t low, high;
} int4_inputs;
typedef struct {
    dot_weights low, high;
} int4_weights;

SPECIALIZED vint lower_halves(vint a, vint b) {
    return (vint)vzip1q_s64((int64x2_t)a, (int64x2_t)b);
}
SPECIALIZED vint upper_halves(vint a, vint b) {
    return (vint)vzip2q_s64((int64x2_t)a, (int64x2_t)b);
}

SPECIALIZED dot_sums start_dot_sums(const vint rows[DOT_ROWS]) {
    return (dot_sums){lower_halves(rows[0], rows[1]), upper_halves(rows[0], rows[1])};
}

SPECIALIZED vint dot_sums_row(dot_sums sums, int row) {
    return row ? upper_halves(sums.first, sums.second) : lower_halves(sums.first, sums.second);
}

SPECIALIZED dot_inputs load_dot_inputs(const void* from) {
    return vld1q_u8(from);
}

SPECIALIZED dot_inputs load_dot_rows(const char* first, const char* second) {
    return vcombine_u8(vld1_u8((const uint8_t*)first), vld1_u8((const uint8_t*)second));
}

SPECIALIZED dot_inputs gather_dot_inputs(const char* first_row, const char* second_row,
                                         const int32_t offsets[2]) {
    const vint first = vzip1q_s32((vint)load_word(first_row + offsets[0]),
                                  (vint)load_word(first_row + offsets[1]));
    const vint second = vzip1q_s32((vint)load_word(second_row + offsets[0]),
                                   (vint)load_word(second_row + offsets[1]));
    return (dot_inputs)lower_halves(first, second);
}

#define ADJACENT_TILES 1
SPECIALIZED dot_inputs load_adjacent_dot_inputs(const char* rows, const int32_t* offsets, int row) {
    const vint a = load_int(rows + offsets[0]), b = load_int(rows + offsets[1]);
    return (dot_inputs)(row ? vzip2q_s32(a, b) : vzip1q_s32(a, b));
}

SPECIALIZED dot_weights load_dot_weights(const void* from) {
    return (dot_weights){vld1q_s8(from), vld1q_s8((const int8_t*)from + VECTOR_BYTES)};
}

SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights) {
    return (dot_sums){vusmmlaq_s32(sums.first, inputs, weights.first),
                      vusmmlaq_s32(sums.second, inputs, weights.second)};
}

SPECIALIZED int4_inputs load_int4_rows(const char* first, const char* second) {
    const vint a = load_int(first), b = load_int(second);
    return (int4_inputs){(int8x16_t)lower_halves(a, b), (int8x16_t)upper_halves(a, b)};
}

SPECIALIZED int4_weights load_unpacked_int4_weights(const char* from) {
    return (int4_weights){load_dot_weights(from), load_dot_weights(from + sizeof(dot_weights))};
}

SPECIALIZED int4_weights load_int4_weights(const void* from) {
    const vbyte first = load_bytes(from), second = load_bytes((const char*)from + VECTOR_BYTES);
    return (int4_weights){{(int8x16_t)(first & 15), (int8x16_t)(second & 15)},
                          {(int8x16_t)(first >> 4), (int8x16_t)(second >> 4)}};
}

SPECIALIZED dot_sums add_signed_products(dot_sums sums, int8x16_t inputs, dot_weights weights) {
    return (dot_sums){vmmlaq_s32(sums.first, inputs, weights.first),
                      vmmlaq_s32(sums.second, inputs, weights.second)};
}

SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights) {
    sums = add_signed_products(sums, inputs.low, weights.low);
    return add_signed_products(sums, inputs.high, weights.high);
}

SPECIALIZED vint add_byte_products(vint sums, vint quad, vint weights) {
    return vusdotq_s32(sums, (uint8x16_t)quad, (int8x16_t)weights);
}
