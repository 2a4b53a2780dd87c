/* One panel of a matrix product, for the kernels that are built on it. */
#pragma once

#include "vector.h"

/* The accumulators of a tile, a row of weights and one input fill the vector registers. */
#if defined(TARGET_AVX512VNNI) || defined(__aarch64__)
enum { TILE_PIXELS = 8, TILE_BLOCKS = 3 };
#else
enum { TILE_PIXELS = 6, TILE_BLOCKS = 2 };
#endif

/* Only wide vectors have enough unused lanes to be worth pairs of words. Bit n of
 * PAIRED_TILES stands for a tile of n half blocks. Four would be no better than two blocks. */
#if LANES == 16
enum { TILE_HALVES = 5, PAIRED_TILES = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 5 };
#else
enum { TILE_HALVES = 0, PAIRED_TILES = 0 };
#endif

/* Some neighbouring pixels of some neighbouring output blocks. */
struct panel {
    int first_block, blocks;
    int pixels;
    const int32_t* pixel_offsets;
    const char* input;
    const char *weights, *bias; /* this panel's own */
    const char* addend;         /* at the first pixel and block, like the output */
    int addend_channels;
    char* output;
    int64_t output_block_stride;
    size_t prefetch_step; /* bytes of the next panel to fetch for each word of each tile */
};

static inline struct panel panel_at(const struct gemm* gemm, int index) {
    int narrow_before = max_int(0, index - gemm->wide_panels);
    return (struct panel){.first_block = index * gemm->panel_blocks - narrow_before,
                          .blocks = gemm->panel_blocks - (index >= gemm->wide_panels)};
}

/* The size in memory of what becomes one vector of weights. */
SPECIALIZED int weight_vector_bytes(bool quantized) {
    return quantized && PRODUCT_ELEMENT == ELEMENT_I16 ? VECTOR_BYTES / 2 : VECTOR_BYTES;
}

/* The size of the weights of some blocks. */
static inline ptrdiff_t block_weight_bytes(const struct gemm* gemm, int blocks) {
    return (ptrdiff_t)gemm->depth * blocks * weight_vector_bytes(gemm->scales);
}

static inline ptrdiff_t weight_bytes(const struct gemm* gemm, const struct panel* panel) {
    return block_weight_bytes(gemm, gemm->halves ? gemm->halves : panel->blocks);
}

/* With its own part of the call's weights and bias. */
static inline struct panel weighted_panel_at(const struct call* call, const struct gemm* gemm,
                                             int index) {
    struct panel panel = panel_at(gemm, index);
    panel.weights = call->weights + block_weight_bytes(gemm, panel.first_block);
    panel.bias = call->bias + (ptrdiff_t)panel.first_block * VECTOR_BYTES;
    return panel;
}

/* The pace at which the next panel's weights, if they are as many, arrive as this one ends. */
static inline size_t prefetch_step(const struct gemm* gemm, const struct panel* panel) {
    const int tiles = divide_up(panel->pixels, TILE_PIXELS);
    return (size_t)(panel->blocks * weight_vector_bytes(gemm->scales) / tiles);
}

void FOR_ISA(multiply_panel)(const struct gemm* gemm, const struct panel* panel);

/* Recomputes each NaN among a panel's results from the inputs of its own group. */
void FOR_ISA(separate_groups)(const struct gemm* gemm, const struct panel* panel);
