/* A tile of float sums in registers: some rows of scalars, times some blocks of vectors. */
#pragma once

#include "summation.h"

struct tile_shape {
    int rows, blocks;
};

typedef vfloat float_sums[TILE_PIXELS][TILE_BLOCKS];

/* The rows of the next tile. One of very few would wait on its own sums, so the last two share. */
static inline int tile_height(int left, int tallest) {
    if (left <= tallest) return left;
    return left >= 2 * tallest - 2 ? tallest : (left + 2) / 4 * 2;
}

/* Runs the statement with `shape` a constant. There are shapes of one row and of any even number.
 */
#define WITH_SHAPE(wanted_rows, wanted_blocks, tallest, statement)                  \
    UNROLLED for (int pairs_ = 0; pairs_ <= (tallest) / 2; pairs_++) {              \
        if (pairs_ != ((wanted_rows) == 1 ? 0 : ((wanted_rows) + 1) / 2)) continue; \
        UNROLLED for (int blocks_ = 1; blocks_ <= TILE_BLOCKS; blocks_++) {         \
            const struct tile_shape shape = {pairs_ ? 2 * pairs_ : 1, blocks_};     \
            if (blocks_ == (wanted_blocks)) statement;                              \
        }                                                                           \
    }

#define FOR_EACH_SUM(shape)                               \
    UNROLLED for (int row = 0; row < (shape).rows; row++) \
        UNROLLED for (int block = 0; block < (shape).blocks; block++)

SPECIALIZED float load_scalar(const char* from) {
    float value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* One term of each sum: the scalar at `at` in its row, times its block's vector. */
SPECIALIZED void add_products(float_sums sums, const char* const* rows, ptrdiff_t at,
                              const char* vectors, struct tile_shape shape) {
    FOR_EACH_SUM(shape) {
        sums[row][block] +=
            load_scalar(rows[row] + at) * load_float(vectors + block * VECTOR_BYTES);
    }
}

/* Ends a run of a long sum. The totals stay in memory, since the sums need all the registers. */
SPECIALIZED void carry_run(float_sums totals, float_sums sums, bool first,
                           struct tile_shape shape) {
    if (first) {
        FOR_EACH_SUM(shape) {
            totals[row][block] = sums[row][block];
            sums[row][block] = splat(0);
        }
    } else {
        FOR_EACH_SUM(shape) carry(&totals[row][block], &sums[row][block]);
    }
    __asm__("" : : "r"(totals) : "memory");
}
