/* Integer dot products: the contract that lets one GEMM serve every instruction set.
 *
 * A *step* multiplies DOT_ROWS rows of input by one block of LANES channels of weights, over a few
 * elements of the depth, and adds the products to the sums. Sums are exact, and wrap around at 32
 * bits. Inputs, weights and sums live in registers, in types that only these functions look into.
 *
 *                 DOT_ELEMENT  DOT_DEPTH  INT4_DEPTH  DOT_ROWS  instruction
 *   VNNI          uint8        4          8           1         vpdpbusd
 *   avx2          int16        2          8           1         vpmaddwd, vpmaddubsw
 *   neoni8mm      uint8        8          16          2         usmmla, smmla
 *   neondot       int8         4          8           1         sdot
 *   neon          int8         4          8           1         smull, sadalp
 *   portable      int16        2          8           1
 *
 * The sums of DOT_TILE_PIXELS rows and TILE_BLOCKS blocks fit the registers beside a step's int8
 * operands. int4 operands take twice the registers, so their tile should have two rows fewer. A
 * tile of `rows` has divide_up(rows, DOT_ROWS) groups, and one step of it is
 *
 *   for each block:  weights[block] = load_dot_weights(w + block * DOT_WEIGHT_BYTES)
 *   for each group:  inputs = load_dot_inputs(x + group * DOT_INPUT_BYTES)
 *       for each block:  sum = add_dot_products(sum, inputs, weights[block])
 */
#pragma once

#include "vector.h"

enum {
    DOT_ELEMENT_BYTES = DOT_ELEMENT == ELEMENT_I16 ? 2 : 1,
    DOT_INPUT_BYTES = DOT_ROWS * DOT_DEPTH * DOT_ELEMENT_BYTES,
    DOT_WEIGHT_BYTES = LANES * DOT_DEPTH,
    INT4_WEIGHT_BYTES = LANES * INT4_DEPTH / 2,
};

/* From and to one vector for each row, with a channel in each lane. `row` must be a constant. */
SPECIALIZED dot_sums start_dot_sums(const vint rows[DOT_ROWS]);
SPECIALIZED vint dot_sums_row(dot_sums sums, int row);

SPECIALIZED dot_sums same_dot_sums(vint each_row) {
    vint rows[DOT_ROWS];
    UNROLLED for (int row = 0; row < DOT_ROWS; row++) rows[row] = each_row;
    return start_dot_sums(rows);
}

/* int8 weights, of any value.
 *
 *   inputs   [DOT_ROWS][DOT_DEPTH] of DOT_ELEMENT; an int16 must be within -255..255
 *   weights  [LANES][DOT_DEPTH] int8
 */
SPECIALIZED dot_inputs load_dot_inputs(const void* from);
SPECIALIZED dot_weights load_dot_weights(const void* from);
SPECIALIZED dot_sums add_dot_products(dot_sums sums, dot_inputs inputs, dot_weights weights);

/* int4 weights, stored unsigned: 0..15 stands for -8..7. The caller makes up for that by starting
 * each row's sums at -8 times the sum of its inputs. With H for INT4_DEPTH / 2:
 *
 *   inputs   [INT4_DEPTH] int8 for each row, on every instruction set
 *   weights  [LANES][H] bytes; byte k has element k in its low nibble, and H + k in its high one
 */
SPECIALIZED int4_weights load_int4_weights(const void* from);
SPECIALIZED dot_sums add_int4_products(dot_sums sums, int4_inputs inputs, int4_weights weights);

#if DOT_ROWS == 1
SPECIALIZED int4_inputs load_int4_inputs(const void* from);
#else
/* The inputs of two rows that lie apart. */
SPECIALIZED dot_inputs load_dot_rows(const char* first, const char* second);
SPECIALIZED int4_inputs load_int4_rows(const char* first, const char* second);
/* The same where a row of a step is two 32-bit words, each at an offset. */
SPECIALIZED dot_inputs gather_dot_inputs(const char* first_row, const char* second_row,
                                         const int32_t offsets[2]);
/* What load_int4_weights gave, from memory. */
SPECIALIZED int4_weights load_unpacked_int4_weights(const char* from);
#endif

#ifndef ADJACENT_TILES
#define ADJACENT_TILES 0
#else
/* The inputs from `row`, a constant, of four rows whose words are neighbours and load as one. */
SPECIALIZED dot_inputs load_adjacent_dot_inputs(const char* rows, const int32_t* offsets, int row);
#endif
