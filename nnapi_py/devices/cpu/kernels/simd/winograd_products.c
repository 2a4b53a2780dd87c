/* The products of a Winograd convolution: one small GEMM for each position in a tile.
 *
 * Their sums are stored as they are, and the tiles of the image lie a fixed distance apart. So
 * this does far less for each sum than gemm.c. It keeps few sums at a time, so that a core can
 * store some while it begins the next.
 */
#include "float_tile.h"
#include "pairs.h"
#include "winograd.h"

struct shape {
    int tiles, vectors; /* with pairs, a vector is half a block */
    bool shorts;        /* whether a word is two int16, or else a float */
    bool paired;        /* whether floats are taken in pairs */
};

struct sums {
    vfloat real[MAX_VECTORS][2 * TILES_AT_ONCE];
    vint whole[MAX_VECTORS][2 * TILES_AT_ONCE];
};

SPECIALIZED void add_word(struct sums* sums, const char* words, const char* weights,
                          struct shape shape) {
    UNROLLED for (int tile = 0; tile < shape.tiles; tile++) {
        const char* from = words + tile * (VECTOR_BYTES >> shape.shorts);
        UNROLLED for (int vector = 0; vector < shape.vectors; vector++) {
            const char* factors = weights + vector * VECTOR_BYTES;
#if HAS_SHORT_PRODUCTS
            vint* whole = &sums->whole[vector][tile];
            if (shape.shorts)
                *whole = add_short_products(*whole, load_splat(from), load_int(factors));
#endif
            const vfloat values = shape.paired ? (vfloat)load_pair(from) : splat(load_scalar(from));
            if (!shape.shorts) sums->real[vector][tile] += values * load_float(factors);
        }
    }
}

SPECIALIZED void store_sums(char* to, ptrdiff_t block_stride, const struct sums* sums,
                            struct shape shape) {
    UNROLLED for (int vector = 0; vector < shape.vectors; vector += 1 + shape.paired) {
        UNROLLED for (int tile = 0; tile < shape.tiles; tile++) {
            const vfloat a = sums->real[vector][tile];
            const vfloat b = sums->real[min_int(vector + 1, shape.vectors - 1)][tile];
            if (shape.shorts)
                ((vint*)to)[tile] = sums->whole[vector][tile];
            else
                ((vfloat*)to)[tile] = shape.paired ? fold_real(a, b) : a;
        }
        to += block_stride;
    }
}

SPECIALIZED void multiply_shape(const struct gemm* gemm, const struct panel* shared,
                                struct positions positions, struct shape shape) {
    struct panel panel = *shared;
    const int input_bytes = VECTOR_BYTES >> shape.shorts, step_bytes = shape.vectors * VECTOR_BYTES;
    const int32_t *offsets = gemm->depth_offsets, *end = offsets + gemm->depth;
    const ptrdiff_t filter_bytes = (end - offsets) * step_bytes;
    const size_t prefetch_step = step_bytes / divide_up(panel.pixels, shape.tiles);
    for (int position = 0; position < positions.count; position++) {
        uintptr_t ahead = (uintptr_t)panel.weights + filter_bytes;
        for (ptrdiff_t first = 0; first < panel.pixels; first += shape.tiles) {
            struct sums sums;
            UNROLLED for (int vector = 0; vector < shape.vectors; vector++) {
                UNROLLED for (int tile = 0; tile < shape.tiles; tile++) {
                    sums.real[vector][tile] = splat(0);
                    sums.whole[vector][tile] = splat_int(0);
                }
            }

            const char *input = panel.input + first * input_bytes, *weights = panel.weights;
            const int32_t* offset = offsets;
            do {
                const char* words = input + *offset;
                __asm__("" : "+r"(words)); /* or GCC would keep an address for each tile */
                if (shape.vectors > 1) __builtin_prefetch((const void*)ahead, 0, 2);
                ahead += prefetch_step;
                add_word(&sums, words, weights, shape);
                weights += step_bytes;
            } while (++offset != end);
            store_sums(panel.output + first * VECTOR_BYTES, panel.output_block_stride, &sums,
                       shape);
        }
        panel.weights += filter_bytes;
        panel.input += positions.input_stride;
        panel.output += positions.output_stride;
    }
}

/* A single vector needs more tiles to keep the multipliers busy. */
SPECIALIZED void multiply_vectors(const struct gemm* gemm, const struct panel* panel,
                                  struct positions positions, struct shape shape) {
    if (shape.vectors == 1 && panel->pixels > TILES_AT_ONCE) {
        shape.tiles = 2 * TILES_AT_ONCE;
        multiply_shape(gemm, panel, positions, shape);
    } else {
        multiply_shape(gemm, panel, positions, shape);
    }
}

void FOR_ISA(multiply_positions)(const struct gemm* gemm, const struct panel* panel,
                                 struct positions positions) {
    /* Pairs gain only where they save lanes, so the number of halves is odd. */
    UNROLLED for (int halves = 1; halves <= TILE_HALVES; halves += 2) {
        if (halves == gemm->halves)
            multiply_vectors(gemm, panel, positions,
                             (struct shape){TILES_AT_ONCE, halves, false, true});
    }
    UNROLLED for (int blocks = 1; blocks <= TILE_BLOCKS; blocks++) {
        if (blocks != panel->blocks || gemm->halves) continue;
        if (HAS_SHORT_PRODUCTS && gemm->scales)
            multiply_vectors(gemm, panel, positions,
                             (struct shape){TILES_AT_ONCE, blocks, true, false});
        else
            multiply_vectors(gemm, panel, positions,
                             (struct shape){TILES_AT_ONCE, blocks, false, false});
    }
}
