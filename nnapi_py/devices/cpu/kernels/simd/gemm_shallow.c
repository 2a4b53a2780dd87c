/* The GEMM of a layer with few input channels.
 *
 * Its sums are short, so rescaling and storing them takes about as long as adding them up. The two
 * use different units of a core, but a whole tile of gemm.c is more than a core can look past. So
 * these tiles are half the size, and each is stored a few pixels at a time during the next one.
 * The sums are the same as those of gemm.c, to the last bit.
 */
#include "float_tile.h"
#include "gemm.h"
#include "pairs.h"

#if SHALLOW_DEPTH

enum { PIECE = 4, MAX_PIXELS = 2 * PIECE }; /* a piece is this many pixels of one block */

struct shape {
    int pixels, vectors; /* with pairs, a vector is half a block */
    bool quantized, paired;
};

struct sums {
    vfloat real[TILE_BLOCKS][MAX_PIXELS];
    vint whole[TILE_BLOCKS][MAX_PIXELS];
};

SPECIALIZED int pieces_of(struct shape shape) {
    return divide_up(shape.vectors, 1 + shape.paired) * (shape.pixels / PIECE);
}

SPECIALIZED void add_word(struct sums* sums, const char* const* inputs, ptrdiff_t offset,
                          const char* weights, struct shape shape) {
    UNROLLED for (int pixel = 0; pixel < shape.pixels; pixel++) {
        const char* input = inputs[pixel] + offset;
        const vint words = shape.paired ? load_pair(input) : load_splat(input);
        const vfloat values = shape.paired ? (vfloat)words : splat(load_scalar(input));
        UNROLLED for (int vector = 0; vector < shape.vectors; vector++) {
            const char* factors = weights + vector * VECTOR_BYTES;
            vint* whole = &sums->whole[vector][pixel];
            if (shape.quantized)
                *whole = add_dot_products(*whole, words, load_dot_weights(factors));
            else
                sums->real[vector][pixel] += values * load_float(factors);
        }
    }
}

SPECIALIZED vfloat sum_of(const struct sums* sums, int block, int pixel, struct shape shape) {
    if (!shape.paired)
        return shape.quantized ? to_float(sums->whole[block][pixel]) : sums->real[block][pixel];
    const int half = 2 * block, next = min_int(half + 1, shape.vectors - 1);
    return shape.quantized
               ? to_float(fold_whole(sums->whole[half][pixel], sums->whole[next][pixel]))
               : fold_real(sums->real[half][pixel], sums->real[next][pixel]);
}

/* `start` is the offset of the tile in a block of the output. */
SPECIALIZED void store_piece(const struct gemm* gemm, const struct panel* panel,
                             const struct sums* sums, ptrdiff_t start, int piece,
                             struct shape shape) {
    const int block = piece * PIECE / shape.pixels, first = piece * PIECE % shape.pixels;
    start += first * pixel_bytes(shape.quantized);
    char* output = panel->output + block * panel->output_block_stride + start;
    vfloat values[PIECE];
    if (shape.quantized) {
        const vfloat scale = load_float(gemm->scales + (panel->first_block + block) * LANES);
        const struct byte_range range = {(vbyte)splat_int(gemm->lowest_bytes),
                                         (vbyte)splat_int(gemm->highest_bytes)};
        UNROLLED for (int pixel = 0; pixel < PIECE; pixel++) {
            values[pixel] = sum_of(sums, block, first + pixel, shape) * scale + gemm->output_offset;
        }
        store_bytes(output, clamp_bytes(round_to_bytes(values), range));
        return;
    }
    UNROLLED for (int pixel = 0; pixel < PIECE; pixel++) {
        values[pixel] = sum_of(sums, block, first + pixel, shape);
    }
    if (block * LANES < panel->addend_channels) {
        const vint present = lane_numbers() < panel->addend_channels - block * LANES;
        const char* addend = panel->addend + block * gemm->addend_block_stride + start;
        UNROLLED for (int pixel = 0; pixel < PIECE; pixel++) {
            values[pixel] += (vfloat)(load_int(addend + pixel * VECTOR_BYTES) & present);
        }
    }
    UNROLLED for (int pixel = 0; pixel < PIECE; pixel++) {
        store_float(output + pixel * VECTOR_BYTES, clamp(values[pixel], gemm->range));
    }
}

SPECIALIZED int multiply_tiles(const struct gemm* shared_gemm, const struct panel* shared_panel,
                               struct shape shape) {
    /* The stores cannot alias these copies. */
    const struct gemm gemm = *shared_gemm;
    const struct panel panel = *shared_panel;
    if (gemm.depth < pieces_of(shape)) return 0;
    /* The caller's last tile would wait on its own sums if it had very few pixels. */
    const int rest = panel.pixels % shape.pixels;
    const int pixels = panel.pixels - rest - (rest && rest < PIECE ? shape.pixels : 0);
    const int32_t* end = gemm.depth_offsets + gemm.depth;
    uintptr_t ahead = (uintptr_t)panel.weights + weight_bytes(&gemm, &panel);
    struct sums finished = {0}; /* these zeros go where the first tile then overwrites them */
    ptrdiff_t start = 0;
    for (int first = 0; first < pixels; first += shape.pixels) {
        const char* inputs[MAX_PIXELS];
        struct sums sums;
        UNROLLED for (int pixel = 0; pixel < shape.pixels; pixel++) {
            const char* input = panel.input + panel.pixel_offsets[first + pixel];
            __asm__("" : "+r"(input)); /* hides the sum, or GCC would redo it inside the loop */
            inputs[pixel] = input;
            UNROLLED for (int vector = 0; vector < shape.vectors; vector++) {
                sums.whole[vector][pixel] = load_int(panel.bias + vector * VECTOR_BYTES);
                sums.real[vector][pixel] = load_float(panel.bias + vector * VECTOR_BYTES);
            }
        }
        const char* weights = panel.weights;
        const int32_t* offset = gemm.depth_offsets;
        UNROLLED for (int piece = 0; piece < pieces_of(shape); piece++) {
            add_word(&sums, inputs, *offset++, weights, shape);
            weights += shape.vectors * VECTOR_BYTES;
            store_piece(&gemm, &panel, &finished, start, piece, shape);
            __asm__ volatile("" ::: "memory"); /* keeps the pieces apart */
        }
        for (; offset != end; offset++) {
            if (!shape.paired && shape.vectors > 1) {
                __builtin_prefetch((const void*)ahead, 0, 2);
                ahead += panel.prefetch_step / 2;
            }
            add_word(&sums, inputs, *offset, weights, shape);
            weights += shape.vectors * VECTOR_BYTES;
        }
        UNROLLED for (int vector = 0; vector < shape.vectors; vector++) {
            UNROLLED for (int pixel = 0; pixel < shape.pixels; pixel++) {
                finished.whole[vector][pixel] = sums.whole[vector][pixel];
                finished.real[vector][pixel] = sums.real[vector][pixel];
            }
        }
        start = (ptrdiff_t)first * pixel_bytes(shape.quantized);
    }
    UNROLLED for (int piece = 0; piece < pieces_of(shape); piece++) {
        store_piece(&gemm, &panel, &finished, start, piece, shape);
    }
    return pixels;
}

SPECIALIZED int choose_shape(const struct gemm* gemm, const struct panel* panel, int vectors,
                             bool quantized, bool paired) {
    if (vectors == 1)
        return multiply_tiles(gemm, panel, (struct shape){MAX_PIXELS, 1, quantized, paired});
    if (vectors == 2)
        return multiply_tiles(gemm, panel, (struct shape){PIECE, 2, quantized, paired});
    if (vectors == 3)
        return multiply_tiles(gemm, panel, (struct shape){PIECE, 3, quantized, paired});
    return 0;
}

#endif

int FOR_ISA(multiply_shallow)(const struct gemm* gemm, const struct panel* panel) {
#if SHALLOW_DEPTH
    enum { FEWEST_PIXELS = 24 }; /* the stores of one tile more must be worth it */
    if (panel->pixels < FEWEST_PIXELS) return 0;
    if (gemm->halves)
        return gemm->scales ? choose_shape(gemm, panel, gemm->halves, true, true)
                            : choose_shape(gemm, panel, gemm->halves, false, true);
    return gemm->scales ? choose_shape(gemm, panel, panel->blocks, true, false)
                        : choose_shape(gemm, panel, panel->blocks, false, false);
#else
    (void)gemm, (void)panel;
    return 0;
#endif
}
