/* The matrix product behind every dense convolution, FULLY_CONNECTED and BATCH_MATMUL.
 *
 *   input    any layout: word k of pixel p is at pixel_offsets[p] + depth_offsets[k]
 *   weights  [panel][depth][block][LANES] words
 *   output   [block][pixel][LANES]
 *
 * A word is 32 bits: one float, or as many quantised values as one multiply instruction takes. The
 * two tables stand in for im2col, and give strides, dilation and batches at no cost.
 *
 * A layer with few output channels may take its words in pairs: see pairs.h.
 */
#include "gemm.h"

#include "kernels.h"
#include "pairs.h"
#include "summation.h"

/* A float tile uses the first. A quantised one adds up in the second, and ends with the third. */
struct sums {
    vfloat real[MAX_VECTORS][TILE_PIXELS];
    dot_sums dots[MAX_VECTORS][TILE_PIXELS]; /* at the first of every DOT_ROWS pixels */
    vint whole[MAX_VECTORS][TILE_PIXELS];
};

struct tile {
    int pixels, blocks; /* with pairs, until they are folded, the blocks are halves */
    bool quantized, paired;
    bool carries;  /* whether its sums are float, and longer than a run; see summation.h */
    bool adjacent; /* whether the words of every four pixels are neighbours */
};

SPECIALIZED struct tile with_pixels(struct tile tile, int pixels) {
    tile.pixels = pixels;
    return tile;
}

/* What one step takes: this many words of this many pixels. */
SPECIALIZED int step_words(struct tile tile) {
    return tile.quantized ? DOT_WORDS : 1;
}
SPECIALIZED int step_pixels(struct tile tile) {
    return tile.quantized ? DOT_ROWS : 1;
}

SPECIALIZED dot_inputs load_words(const char* const* inputs, int pixel, const int32_t* offsets,
                                  struct tile tile) {
#if ADJACENT_TILES
    if (tile.adjacent) return load_adjacent_dot_inputs(inputs[pixel & ~3], offsets, pixel % 4);
#endif
#if DOT_ROWS == 2
    return gather_dot_inputs(inputs[pixel], inputs[min_int(pixel + 1, tile.pixels - 1)], offsets);
#else
#if TILE_HALVES
    if (tile.paired) return load_pair(inputs[pixel] + *offsets);
#endif
    (void)tile;
    return load_dot_inputs(inputs[pixel] + *offsets);
#endif
}

/* One step of `pixel`, added to the sums in `slot`. */
SPECIALIZED void accumulate(struct sums* sums, int slot, const char* const* inputs, int pixel,
                            const int32_t* offsets, const char* weights, struct tile tile) {
    if (tile.quantized) {
        const dot_inputs words = load_words(inputs, pixel, offsets, tile);
        UNROLLED for (int block = 0; block < tile.blocks; block++) {
            dot_sums* sum = &sums->dots[block][slot];
            *sum =
                add_dot_products(*sum, words, load_dot_weights(weights + block * DOT_WEIGHT_BYTES));
        }
        return;
    }
    const char* input = inputs[pixel] + *offsets;
    float value;
    memcpy(&value, input, sizeof value);
    const vfloat values = tile.paired ? (vfloat)load_pair(input) : splat(value);
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        sums->real[block][slot] += values * load_float(weights + block * VECTOR_BYTES);
    }
}

/* One step of every pixel. With two rows to a product, a block's weights take two registers, so
 * there is room to hold all the inputs but not all the weights. */
SPECIALIZED void accumulate_tile(struct sums* sums, const char* const* inputs,
                                 const int32_t* offsets, const char* weights, struct tile tile) {
    if (step_pixels(tile) == 1) {
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            accumulate(sums, pixel, inputs, pixel, offsets, weights, tile);
        }
        return;
    }
    dot_inputs words[TILE_PIXELS];
    UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel += DOT_ROWS) {
        words[pixel] = load_words(inputs, pixel, offsets, tile);
    }
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        const dot_weights loaded = load_dot_weights(weights + block * DOT_WEIGHT_BYTES);
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel += DOT_ROWS) {
            dot_sums* sum = &sums->dots[block][pixel];
            *sum = add_dot_products(*sum, words[pixel], loaded);
        }
    }
}

SPECIALIZED void finish_dots(struct sums* sums, struct tile tile) {
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            const int row = pixel % DOT_ROWS;
            sums->whole[block][pixel] = dot_sums_row(sums->dots[block][pixel - row], row);
        }
    }
}

SPECIALIZED void fold_pairs(struct sums* sums, struct tile tile) {
    UNROLLED for (int half = 0; half < tile.blocks; half += 2) {
        const int next = min_int(half + 1, tile.blocks - 1);
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            sums->real[half / 2][pixel] =
                fold_real(sums->real[half][pixel], sums->real[next][pixel]);
            sums->whole[half / 2][pixel] =
                fold_whole(sums->whole[half][pixel], sums->whole[next][pixel]);
        }
    }
}

SPECIALIZED void store_quantized(const struct gemm* gemm, const struct panel* panel,
                                 const struct sums* sums, int first, struct tile tile) {
    const vfloat offset = splat(gemm->output_offset);
    const struct byte_range range = {(vbyte)splat_int(gemm->lowest_bytes),
                                     (vbyte)splat_int(gemm->highest_bytes)};
    const float* scales = gemm->scales + panel->first_block * LANES;
    const ptrdiff_t block_stride = panel->output_block_stride;
    char* output = panel->output + (ptrdiff_t)first * LANES;
    UNROLLED for (int block = 0; block < tile.blocks; block++, output += block_stride) {
        const vfloat scale = load_float(scales + block * LANES);
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel += 4) {
            vfloat values[4];
            UNROLLED for (int next = 0; next < 4; next++) {
                int at = min_int(pixel + next, tile.pixels - 1);
                values[next] = to_float(sums->whole[block][at]) * scale + offset;
            }
            store_first(output + pixel * LANES, clamp_bytes(round_to_bytes(values), range),
                        min_int(4, tile.pixels - pixel) * LANES);
        }
    }
}

SPECIALIZED void store_real(const struct gemm* gemm, const struct panel* panel, struct sums* sums,
                            int first, struct tile tile) {
    const struct range range = gemm->range;
    const int addend_channels = panel->addend_channels;
    const ptrdiff_t start = (ptrdiff_t)first * VECTOR_BYTES,
                    block_stride = panel->output_block_stride;
    char* output = panel->output + start;
    UNROLLED for (int block = 0; block < tile.blocks; block++, output += block_stride) {
        vfloat* values = sums->real[block];
        if (block * LANES < addend_channels) {
            vint present = lane_numbers() < addend_channels - block * LANES;
            const char* addend = panel->addend + block * gemm->addend_block_stride + start;
            UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
                values[pixel] += (vfloat)(load_int(addend + pixel * VECTOR_BYTES) & present);
            }
        }
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            store_float(output + pixel * VECTOR_BYTES, clamp(values[pixel], range));
        }
    }
}

SPECIALIZED void start_sums(struct sums* sums, int pixel, const struct panel* panel,
                            struct tile tile) {
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        sums->dots[block][pixel] = same_dot_sums(load_int(panel->bias + block * VECTOR_BYTES));
        sums->real[block][pixel] = load_float(panel->bias + block * VECTOR_BYTES);
    }
}

SPECIALIZED void store_sums(const struct gemm* gemm, const struct panel* panel, struct sums* sums,
                            int first, struct tile tile) {
    if (tile.quantized)
        store_quantized(gemm, panel, sums, first, tile);
    else
        store_real(gemm, panel, sums, first, tile);
}

/* The totals of the runs of a long sum. */
typedef vfloat carried_sums[MAX_VECTORS][TILE_PIXELS];

SPECIALIZED void carry_sums(carried_sums carried, struct sums* sums, bool first_run,
                            struct tile tile) {
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            if (first_run) {
                carried[block][pixel] = sums->real[block][pixel];
                sums->real[block][pixel] = splat(0);
            } else {
                carry(&carried[block][pixel], &sums->real[block][pixel]);
            }
        }
    }
    /* Keeps the totals in memory, since the partial sums need all the registers. */
    __asm__("" : : "r"(carried) : "memory");
}

SPECIALIZED void add_carried(struct sums* sums, carried_sums carried, struct tile tile) {
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
            sums->real[block][pixel] += carried[block][pixel];
        }
    }
}

SPECIALIZED void multiply_tile(const struct gemm* gemm, const struct panel* panel, int first,
                               uintptr_t* ahead, struct tile tile) {
    const char* inputs[TILE_PIXELS];
    const int32_t* pixel_offsets = panel->pixel_offsets + first;
    struct sums sums;
    UNROLLED for (int pixel = 0; pixel < tile.pixels; pixel++) {
        inputs[pixel] = panel->input + pixel_offsets[pixel];
        /* Hides the sum, or GCC would redo it inside the loop. */
        __asm__("" : "+r"(inputs[pixel]));
        start_sums(&sums, pixel, panel, tile);
    }

    const char* weights = panel->weights;
    const int32_t *offset = gemm->depth_offsets, *end = offset + gemm->depth;
    carried_sums carried;
    if (tile.carries) __asm__("" : "=m"(carried)); /* the first run sets it, which GCC cannot see */
    for (const int32_t* stop = tile.carries ? offset + PRODUCTS_PER_RUN : end;;) {
        do {
            if (!tile.paired && tile.blocks > 1) {
                __builtin_prefetch((const void*)*ahead, 0, 2);
                *ahead += step_words(tile) * panel->prefetch_step;
            }
            accumulate_tile(&sums, inputs, offset, weights, tile);
            weights += step_words(tile) * tile.blocks * weight_vector_bytes(tile.quantized);
        } while ((offset += step_words(tile)) != stop);
        if (!tile.carries || offset == end) break;
        if (offset == gemm->depth_offsets + PRODUCTS_PER_RUN)
            carry_sums(carried, &sums, true, tile);
        else
            carry_sums(carried, &sums, false, tile);
        stop = end - offset > PRODUCTS_PER_RUN ? offset + PRODUCTS_PER_RUN : end;
    }
    if (tile.carries) add_carried(&sums, carried, tile);

    finish_dots(&sums, tile);
    if (tile.paired) {
        fold_pairs(&sums, tile);
        tile.blocks = divide_up(tile.blocks, 2);
    }
    store_sums(gemm, panel, &sums, first, tile);
}

/* The product of a single pixel has too few sums to keep the multipliers busy, so it keeps several
 * for each block. Only a whole product may do that: it changes the order of the additions. */
SPECIALIZED void multiply_vector(const struct gemm* gemm, const struct panel* panel,
                                 struct tile tile) {
    enum { CHAINS = 4 };
    const struct tile chains = with_pixels(tile, CHAINS);
    const char *input = panel->input + panel->pixel_offsets[0], *weights = panel->weights;
    const int32_t *offset = gemm->depth_offsets, *end = offset + gemm->depth;
    const int words = step_words(tile);
    const int step_bytes = words * tile.blocks * weight_vector_bytes(tile.quantized);
    struct sums sums = {0};
    start_sums(&sums, 0, panel, tile);
    carried_sums carried = {0};
    for (int turn = 1; end - offset >= CHAINS * words; turn++) {
        UNROLLED for (int chain = 0; chain < CHAINS;
                      chain++, offset += words, weights += step_bytes) {
            accumulate(&sums, chain, &input, 0, offset, weights, tile);
        }
        if (tile.carries && turn % TERMS_PER_RUN == 0) carry_sums(carried, &sums, false, chains);
    }
    if (tile.carries) add_carried(&sums, carried, chains);
    for (; offset < end; offset += words, weights += step_bytes)
        accumulate(&sums, 0, &input, 0, offset, weights, tile);
    finish_dots(&sums, tile);
    UNROLLED for (int block = 0; block < tile.blocks; block++) {
        UNROLLED for (int chain = 1; chain < CHAINS; chain++) {
            sums.real[block][0] += sums.real[block][chain];
            sums.whole[block][0] =
                add_wrapping(sums.whole[block][0], dot_sums_row(sums.dots[block][chain], 0));
        }
    }
    store_sums(gemm, panel, &sums, 0, tile);
}

SPECIALIZED bool are_adjacent(const int32_t* pixel_offsets, int pixels) {
    bool adjacent = true;
    UNROLLED for (int pixel = 0; pixel < pixels; pixel++) {
        adjacent &= pixel_offsets[pixel] == pixel_offsets[pixel & ~3] + pixel % 4 * 4;
    }
    return adjacent;
}

/* A tile of very few pixels would wait on its own sums, so the last two share what is left. */
SPECIALIZED void multiply_tiles(const struct gemm* gemm, const struct panel* panel, int first,
                                struct tile tile) {
    const int tallest = tile.quantized ? DOT_TILE_PIXELS : TILE_PIXELS;
    const int most = tile.blocks > TILE_BLOCKS ? tallest / 2 : tallest, fewest = most / 2;
    uintptr_t ahead = (uintptr_t)panel->weights + weight_bytes(gemm, panel);
    int left = panel->pixels - first;
    for (; left == most || left >= most + fewest; first += most, left -= most) {
        struct tile full = with_pixels(tile, most);
        if (ADJACENT_TILES && tile.quantized && are_adjacent(panel->pixel_offsets + first, most)) {
            full.adjacent = true;
            multiply_tile(gemm, panel, first, &ahead, full);
        } else {
            multiply_tile(gemm, panel, first, &ahead, full);
        }
    }
    if (!left) return;
    UNROLLED for (int pixels = most - 1; pixels > 0; pixels--) {
        if (pixels == (left > most ? left - fewest : left)) {
            multiply_tile(gemm, panel, first, &ahead, with_pixels(tile, pixels));
            first += pixels;
            left -= pixels;
        }
    }
}

SPECIALIZED void choose_tile(const struct gemm* gemm, const struct panel* panel, int first,
                             bool quantized, bool carries) {
    UNROLLED for (int halves = 1; halves <= TILE_HALVES; halves++) {
        if (halves == gemm->halves && PAIRED_TILES >> halves & 1)
            multiply_tiles(gemm, panel, first,
                           (struct tile){1, halves, quantized, true, carries, false});
    }
    UNROLLED for (int blocks = 1; blocks <= TILE_BLOCKS; blocks++) {
        if (blocks != panel->blocks || gemm->halves) continue;
        const struct tile tile = {1, blocks, quantized, false, carries, false};
        if (gemm->pixels == 1 && panel->pixels == 1)
            multiply_vector(gemm, panel, tile);
        else
            multiply_tiles(gemm, panel, first, tile);
    }
}

/* A function of its own, so that short sums pay nothing for its registers and its stack. */
static __attribute__((noinline)) void multiply_long(const struct gemm* gemm,
                                                    const struct panel* panel) {
    choose_tile(gemm, panel, 0, false, true);
}

void FOR_ISA(multiply_panel)(const struct gemm* gemm, const struct panel* panel) {
    const int first = gemm->depth <= SHALLOW_DEPTH ? FOR_ISA(multiply_shallow)(gemm, panel) : 0;
    if (gemm->depth > PRODUCTS_PER_RUN && !gemm->scales)
        multiply_long(gemm, panel);
    else if (gemm->scales)
        choose_tile(gemm, panel, first, true, false);
    else
        choose_tile(gemm, panel, first, false, false);
    if (gemm->groups.terms) FOR_ISA(separate_groups)(gemm, panel);
    for (int block = 0; has_work(&gemm->epilogue) && block < panel->blocks; block++) {
        char* pixels = panel->output + block * panel->output_block_stride;
        FOR_ISA(finish_pixels)(&gemm->epilogue, pixels, panel->pixels);
    }
}

void FOR_ISA(gemm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct gemm* gemm = call->parameters;
    const int tasks_per_batch = gemm->panels * gemm->chunks;
    for (int task = begin; task < end; task++) {
        int batch = task / tasks_per_batch, rest = task % tasks_per_batch;
        int chunk = gemm->panel_major ? rest % gemm->chunks : rest / gemm->panels;
        int index = gemm->panel_major ? rest / gemm->chunks : rest % gemm->panels;
        int first = chunk * gemm->chunk;
        ptrdiff_t start = (ptrdiff_t)first * pixel_bytes(gemm->scales);

        struct panel panel = weighted_panel_at(call, gemm, index);
        ptrdiff_t block = panel.first_block;
        panel.pixels = min_int(gemm->chunk, gemm->pixels - first);
        panel.pixel_offsets = gemm->pixel_offsets + first;
        panel.input = call->input + batch * gemm->input_batch_stride;
        panel.weights += batch * gemm->weights_batch_stride;
        panel.prefetch_step = chunk == 0 || task == begin ? prefetch_step(gemm, &panel) : 0;
        panel.addend_channels = gemm->addend_channels - panel.first_block * LANES;
        if (panel.addend_channels > 0)
            panel.addend = call->second + block * gemm->addend_block_stride + start;
        panel.output = call->output + batch * gemm->output_batch_stride +
                       block * gemm->output_block_stride + start;
        panel.output_block_stride = gemm->output_block_stride;
        FOR_ISA(multiply_panel)(gemm, &panel);
    }
}
