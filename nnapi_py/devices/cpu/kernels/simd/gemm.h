/* One panel of a matrix product, for the kernels that are built on it. */
#pragma once

#include "dot.h"

/* The 32-bit words of each pixel that one step of a quantised GEMM takes. */
enum { DOT_WORDS = DOT_DEPTH * DOT_ELEMENT_BYTES / 4 };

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

/* The size in memory of the weights of one block for one word. */
SPECIALIZED int weight_vector_bytes(bool quantized) {
    return quantized ? DOT_WEIGHT_BYTES / DOT_WORDS : VECTOR_BYTES;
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

/* Takes the first pixels of a panel whose depth is SHALLOW_DEPTH at most, and says how many. */
int FOR_ISA(multiply_shallow)(const struct gemm* gemm, const struct panel* panel);

/* Recomputes each NaN among a panel's results from the inputs of its own group. */
void FOR_ISA(separate_groups)(const struct gemm* gemm, const struct panel* panel);
