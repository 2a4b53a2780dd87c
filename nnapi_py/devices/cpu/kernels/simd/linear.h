/* What the kernels of struct linear share: tasks, tiles, and what becomes of their sums. */
#pragma once

#include "float_tile.h"
#include "kernels.h"

#include "../parameters/linear.h"

/* One tile's part of the operands. */
struct linear_tile {
    int rows, blocks, first_channel;
    const char* input;
    const int32_t* row_offsets;
    const char* rounding;
    const char *weights, *bias, *addend;
    char* output;
    ptrdiff_t output_row_stride, output_block_stride;
    /* The next panel is fetched at a pace that has it in cache when this one ends. */
    uintptr_t ahead;
    size_t prefetch_step;
};

/* How far ahead a tile fetches weights that it uses too briefly to hide their latency. */
enum { STREAMING_DISTANCE = 2048, STREAMING_ROWS = 2 };

SPECIALIZED void prefetch_weights(const char* weights, int step_bytes, uintptr_t* ahead,
                                  size_t prefetch_step, struct tile_shape shape) {
    if (shape.rows > STREAMING_ROWS) {
        __builtin_prefetch((const void*)*ahead, 0, 2);
        /* With wide steps and few tiles to a panel, one line a turn would skip every other. */
        if (step_bytes > 128) __builtin_prefetch((const void*)(*ahead + prefetch_step / 2), 0, 2);
        *ahead += prefetch_step;
        return;
    }
    UNROLLED for (int line = 0; line < step_bytes; line += 64) {
        __builtin_prefetch((const void*)((uintptr_t)weights + STREAMING_DISTANCE + line));
    }
}

/* A shape may have one row more than the tile, and then repeats the last. */
SPECIALIZED int own_row(const struct linear_tile* tile, int row, struct tile_shape shape) {
    return row && row == shape.rows - 1 ? tile->rows - 1 : row;
}

SPECIALIZED void find_rows(const char* rows[TILE_PIXELS], const struct linear_tile* tile,
                           struct tile_shape shape) {
    UNROLLED for (int row = 0; row < shape.rows; row++) {
        rows[row] = tile->input + tile->row_offsets[own_row(tile, row, shape)];
        __asm__("" : "+r"(rows[row])); /* or GCC would redo the sum inside the loop */
    }
}

SPECIALIZED void store_tile(const struct linear* job, const struct linear_tile* tile,
                            float_sums sums, struct tile_shape shape) {
    const struct range range = job->range;
    const ptrdiff_t row_stride = tile->output_row_stride, stride = tile->output_block_stride;
    const ptrdiff_t addend_row_stride = job->addend_row_stride;
    const ptrdiff_t addend_stride = job->addend_block_stride;
    const char *addend = tile->addend, *bias = tile->bias;
    char* output = tile->output;
    const int rows = tile->rows;
    UNROLLED for (int row = 0; row < shape.rows; row++, output += row_stride) {
        if (row && row == shape.rows - 1 && row == rows) break;
        UNROLLED for (int block = 0; block < shape.blocks; block++) {
            vfloat value = sums[row][block] + load_float(bias + block * VECTOR_BYTES);
            if (addend)
                value += load_float(addend + row * addend_row_stride + block * addend_stride);
            store_float(output + block * stride, clamp(value, range));
        }
    }
}

typedef void tile_function(const struct linear* job, struct linear_tile* tile);

static inline void prefetch_tile(const struct linear_tile* tile, const char* first,
                                 ptrdiff_t row_stride, ptrdiff_t block_stride) {
    for (int row = 0; row < tile->rows; row++) {
        for (int block = 0; block < tile->blocks; block++)
            __builtin_prefetch(first + row * row_stride + block * block_stride, 0, 2);
    }
}

/* For a tile that has a function applied, or whose last block is not whole. */
static inline void multiply_aside(const struct linear* job, struct linear_tile* tile,
                                  tile_function* multiply) {
    vfloat results[TILE_PIXELS * TILE_BLOCKS];
    struct linear_tile aside = *tile;
    aside.output = (char*)results;
    aside.output_row_stride = tile->blocks * VECTOR_BYTES;
    aside.output_block_stride = VECTOR_BYTES;
    /* These stores come all at once, with no arithmetic left to hide their misses behind. */
    prefetch_tile(tile, tile->output, tile->output_row_stride, tile->output_block_stride);
    multiply(job, &aside);
    tile->ahead = aside.ahead;
    if (has_work(&job->epilogue))
        FOR_ISA(finish_pixels)(&job->epilogue, aside.output, tile->rows * tile->blocks);
    for (int block = 0; block < aside.blocks; block++) {
        const int left = job->channels - aside.first_channel - block * LANES;
        char* to = tile->output + block * tile->output_block_stride;
        for (int row = 0; row < aside.rows; row++, to += tile->output_row_stride) {
            if (left >= LANES)
                store_float(to, results[row * aside.blocks + block]);
            else
                store_first(to, (vbyte)results[row * aside.blocks + block], 4 * left);
        }
    }
}

/* A task's first tile, with all of the task's rows. */
static inline struct linear_tile task_at(const struct call* call, int task) {
    const struct linear* job = call->parameters;
    const int tasks = job->panels * job->chunks, batch = task / tasks, rest = task % tasks;
    const int first = rest / job->panels * job->chunk, panel = rest % job->panels;
    const int block = panel * job->panel_blocks - max_int(0, panel - job->wide_panels);
    struct linear_tile tile = {.rows = min_int(job->chunk, job->rows - first),
                               .blocks = job->panel_blocks - (panel >= job->wide_panels),
                               .first_channel = block * LANES,
                               .input = call->input + batch * job->input_batch_stride,
                               .row_offsets = job->row_offsets + first,
                               .weights = call->weights + block * job->block_bytes,
                               .bias = call->bias + (ptrdiff_t)block * VECTOR_BYTES,
                               .output = call->output + batch * job->output_batch_stride +
                                         first * job->output_row_stride +
                                         block * job->output_block_stride,
                               .output_row_stride = job->output_row_stride,
                               .output_block_stride = job->output_block_stride};
    if (call->second)
        tile.addend = call->second + batch * job->addend_batch_stride +
                      first * job->addend_row_stride + block * job->addend_block_stride;
    if (call->third)
        tile.rounding = call->third + (ptrdiff_t)batch * job->rounding_batch_stride +
                        (ptrdiff_t)first * job->rounding_row_stride;
    tile.ahead = (uintptr_t)tile.weights + tile.blocks * job->block_bytes;
    return tile;
}

/* `steps` counts the turns of a tile's inner loop. */
static inline void multiply_rows(const struct linear* job, struct linear_tile tile, int tallest,
                                 int steps, tile_function* multiply) {
    const bool ragged = tile.first_channel + tile.blocks * LANES > job->channels;
    const bool aside = ragged || has_work(&job->epilogue);
    const size_t turns = (size_t)steps * divide_up(tile.rows, tallest);
    tile.prefetch_step = (tile.blocks * job->block_bytes + turns - 1) / turns;
    for (int left = tile.rows; left > 0; left -= tile.rows) {
        tile.rows = tile_height(left, tallest);
        if (tile.addend)
            prefetch_tile(&tile, tile.addend, job->addend_row_stride, job->addend_block_stride);
        if (aside)
            multiply_aside(job, &tile, multiply);
        else
            multiply(job, &tile);
        tile.row_offsets += tile.rows;
        tile.output += tile.rows * job->output_row_stride;
        if (tile.addend) tile.addend += tile.rows * job->addend_row_stride;
        if (tile.rounding) tile.rounding += tile.rows * job->rounding_row_stride;
    }
}
