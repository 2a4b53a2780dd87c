/* What Winograd's method shares with the direct convolution that stands in for it. */
#pragma once

#include "gemm.h"
#include "planes.h"
#include "reduction.h"

enum { MAX_SIDE = 6 }; /* of a tile's input */

/* The top left output pixel of a tile. */
struct corner {
    int image, row, column;
};

SPECIALIZED struct corner corner_of(const struct planes* planes, int index, int tile) {
    int across = divide_up(planes->x.output, tile), down = divide_up(planes->y.output, tile);
    return (struct corner){index / across / down, index / across % down * tile,
                           index % across * tile};
}

SPECIALIZED void advance(struct corner* corner, const struct planes* planes, int tile) {
    if ((corner->column += tile) < planes->x.output) return;
    corner->column = 0;
    if ((corner->row += tile) < planes->y.output) return;
    corner->row = 0;
    corner->image++;
}

/* One block of the output, with what is added to it. */
struct destination {
    char* plane;
    const char* addend;
    vint addend_lanes;
    vfloat bias;
};

SPECIALIZED struct destination destination_of(const struct call* call, int block) {
    const struct winograd* conv = call->parameters;
    const int addend_channels = conv->gemm.addend_channels - block * LANES;
    struct destination to = {.plane = call->output + block * conv->planes.output_block_stride,
                             .addend_lanes = lane_numbers() < addend_channels,
                             .bias = load_float(call->bias + block * VECTOR_BYTES)};
    if (addend_channels > 0) to.addend = call->second + block * conv->gemm.addend_block_stride;
    return to;
}

SPECIALIZED void store_output(const struct destination* to, ptrdiff_t pixel, vfloat sum,
                              struct range range) {
    vfloat value = sum + to->bias;
    if (to->addend)
        value += (vfloat)(load_int(to->addend + pixel * VECTOR_BYTES) & to->addend_lanes);
    store_float(to->plane + pixel * VECTOR_BYTES, clamp(value, range));
}

/* Some neighbouring positions in a tile, and the distance from one's GEMM to the next one's. */
struct positions {
    int count;
    ptrdiff_t input_stride, output_stride;
};

enum { TILES_AT_ONCE = 4 };

/* The panel is that of the first position, and its pixels are tiles. They are taken TILES_AT_ONCE
 * at a time, or twice as many for a single block, so the scratch must have room for that. */
void FOR_ISA(multiply_positions)(const struct gemm* gemm, const struct panel* panel,
                                 struct positions positions);

/* The bias of the GEMMs: the real one is added as the output is stored. */
static const vfloat no_bias[TILE_BLOCKS + TILE_HALVES];

/* The energy of some inputs is the sum of their squares, each times its channel's gain. This gives
 * one block's share of it, lane by lane. An unused lane may hold anything, NaN included. */
SPECIALIZED vfloat energy_of(vfloat squares, vfloat gains) {
    return choose(gains != 0, squares * gains, splat(0));
}

/* A window with this share of its tile's energy is still within about 1e-4 of its own scale. */
static const float LEAST_SHARE = 0x1p-12f;

/* Overwrites those outputs of a tile, in some panels, that an outlier may have spoilt. */
void FOR_ISA(redo_outliers)(const struct call* call, struct corner at, int first_panel,
                            int end_panel, vfloat* scratch);
