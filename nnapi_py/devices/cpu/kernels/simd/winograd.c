/* 3x3 float convolution by Winograd's minimal filtering, F(2x2, 3x3) and F(4x4, 3x3).
 *
 * Each tile of the input is transformed, multiplied position by position with the transformed
 * filters, and transformed back. That takes 2.25 or 4 times fewer multiplications.
 *
 *   weights            [panel][position][input channel][block][LANES]
 *   transformed input  [position][input block][tile][LANES]     in scratch
 *   products           [position][block of a panel][tile][LANES]  in scratch, after it
 *
 * The interpolation points are 0, 1, -1 and infinity, and also 2 and -2 for the larger tile.
 */
#include "gemm.h"
#include "kernels.h"
#include "planes.h"

enum { MAX_SIDE = 6 };

SPECIALIZED void transform_input_line(vfloat* to, const vfloat* d, int tile) {
    if (tile == 2) {
        to[0] = d[0] - d[2];
        to[1] = d[1] + d[2];
        to[2] = d[2] - d[1];
        to[3] = d[1] - d[3];
        return;
    }
    vfloat even_one = d[4] - 4 * d[2], odd_one = d[3] - 4 * d[1];
    vfloat even_two = d[4] - d[2], odd_two = d[3] - d[1];
    to[0] = 4 * d[0] - 5 * d[2] + d[4];
    to[1] = even_one + odd_one;
    to[2] = even_one - odd_one;
    to[3] = even_two + 2 * odd_two;
    to[4] = even_two - 2 * odd_two;
    to[5] = 4 * d[1] - 5 * d[3] + d[5];
}

SPECIALIZED void transform_output_line(vfloat* to, const vfloat* m, int tile) {
    vfloat sum_one = m[1] + m[2], difference_one = m[1] - m[2];
    if (tile == 2) {
        to[0] = m[0] + sum_one;
        to[1] = difference_one - m[3];
        return;
    }
    vfloat sum_two = m[3] + m[4], difference_two = m[3] - m[4];
    to[0] = m[0] + sum_one + sum_two;
    to[1] = difference_one + 2 * difference_two;
    to[2] = sum_one + 4 * sum_two;
    to[3] = difference_one + 8 * difference_two + m[5];
}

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

SPECIALIZED void transform_input(const struct winograd* conv, const char* plane, struct corner at,
                                 char* to, int tile) {
    const int side = tile + 2, height = conv->planes.y.input, width = conv->planes.x.input;
    const int top = at.row - conv->planes.y.padding, left = at.column - conv->planes.x.padding;
    const bool whole_rows = left >= 0 && left + side <= width;
    const ptrdiff_t position_stride = conv->position_stride;
    vfloat columns[MAX_SIDE][MAX_SIDE], line[MAX_SIDE], result[MAX_SIDE];
    UNROLLED for (int y = 0; y < side; y++) {
        ptrdiff_t start = ((ptrdiff_t)at.image * height + top + y) * width + left;
        bool inside = is_inside(top + y, height);
        if (inside && whole_rows) {
            UNROLLED for (int x = 0; x < side; x++) {
                line[x] = load_float(plane + (start + x) * VECTOR_BYTES);
            }
        } else {
            UNROLLED for (int x = 0; x < side; x++) {
                bool present = inside && is_inside(left + x, width);
                line[x] = present ? load_float(plane + (start + x) * VECTOR_BYTES) : splat(0);
            }
        }
        transform_input_line(result, line, tile);
        UNROLLED for (int x = 0; x < side; x++) columns[x][y] = result[x];
    }
    UNROLLED for (int x = 0; x < side; x++) {
        transform_input_line(result, columns[x], tile);
        UNROLLED for (int y = 0; y < side; y++, to += position_stride) store_float(to, result[y]);
    }
}

SPECIALIZED void prefetch_tile(const char* plane, int height, int width, struct corner at,
                               int tile) {
    UNROLLED for (int y = 0; y < tile; y++) {
        ptrdiff_t start = ((ptrdiff_t)at.image * height + at.row + y) * width + at.column;
        UNROLLED for (int offset = 0; offset < tile * VECTOR_BYTES; offset += 64) {
            __builtin_prefetch(plane + start * VECTOR_BYTES + offset, 0, 2);
        }
    }
}

/* One block of the output, with what is added to it. */
struct destination {
    char* plane;
    const char* addend;
    vint addend_lanes;
    vfloat bias;
};

SPECIALIZED void transform_output(const struct winograd* conv, const char* from,
                                  ptrdiff_t position_stride, struct corner at,
                                  const struct destination* to, int tile) {
    const int side = tile + 2, height = conv->planes.y.output, width = conv->planes.x.output;
    const struct range range = conv->range;
    vfloat rows[MAX_SIDE][MAX_SIDE], line[MAX_SIDE], result[MAX_SIDE];
    UNROLLED for (int x = 0; x < side; x++) {
        UNROLLED for (int y = 0; y < side; y++, from += position_stride) line[y] = load_float(from);
        transform_output_line(result, line, tile);
        UNROLLED for (int y = 0; y < tile; y++) rows[y][x] = result[y];
    }
    UNROLLED for (int y = 0; y < tile; y++) {
        if (at.row + y >= height) break;
        transform_output_line(result, rows[y], tile);
        ptrdiff_t start = ((ptrdiff_t)at.image * height + at.row + y) * width + at.column;
        UNROLLED for (int x = 0; x < tile; x++) {
            if (at.column + x >= width) break;
            vfloat value = result[x] + to->bias;
            if (to->addend)
                value +=
                    (vfloat)(load_int(to->addend + (start + x) * VECTOR_BYTES) & to->addend_lanes);
            store_float(to->plane + (start + x) * VECTOR_BYTES, clamp(value, range));
        }
    }
}

SPECIALIZED void convolve_chunk(const struct call* call, int task, char* scratch, int tile) {
    static const vfloat no_bias[TILE_BLOCKS + TILE_HALVES];
    const struct winograd* conv = call->parameters;
    const struct gemm* gemm = &conv->product;
    const struct planes* planes = &conv->planes;
    const int positions = (tile + 2) * (tile + 2);
    const int first = task / conv->splits * gemm->chunk, split = task % conv->splits;
    const int count = min_int(gemm->chunk, conv->tiles - first);
    const struct corner start = corner_of(planes, first, tile);
    const ptrdiff_t block_stride = (ptrdiff_t)gemm->chunk * VECTOR_BYTES;
    /* The extra vector keeps the positions out of each other's cache sets. */
    const ptrdiff_t product_stride = gemm->panel_blocks * block_stride + VECTOR_BYTES;
    char* products = scratch + positions * conv->position_stride;

    for (int block = 0; block < planes->blocks; block++) {
        struct corner at = start;
        for (int index = 0; index < count; index++, advance(&at, planes, tile))
            transform_input(conv, call->input + block * planes->input_block_stride, at,
                            scratch + block * block_stride + index * VECTOR_BYTES, tile);
    }

    const int end_panel = (split + 1) * gemm->panels / conv->splits;
    for (int number = split * gemm->panels / conv->splits; number < end_panel; number++) {
        struct panel panel = panel_at(gemm, number);
        const ptrdiff_t filter_bytes = (ptrdiff_t)gemm->depth * VECTOR_BYTES;
        panel.pixels = count;
        panel.pixel_offsets = gemm->pixel_offsets;
        panel.bias = (const char*)no_bias;
        panel.weights = call->weights + panel.first_block * positions * filter_bytes;
        panel.output_block_stride = block_stride;
        panel.prefetch_step = prefetch_step(gemm, &panel);
        for (int position = 0; position < positions; position++) {
            panel.input = scratch + position * conv->position_stride;
            panel.output = products + position * product_stride;
            FOR_ISA(multiply_panel)(gemm, &panel);
            panel.weights += weight_bytes(gemm, &panel);
            if (!conv->prefetch) continue;
            /* Spread over the products: this panel's output, and a share of the next input. */
            for (int item = position; item < count * panel.blocks; item += positions) {
                int block = panel.first_block + item / count;
                prefetch_tile(call->output + block * planes->output_block_stride, planes->y.output,
                              planes->x.output, corner_of(planes, first + item % count, tile),
                              tile);
            }
            for (int item = number * positions + position; item < count * planes->blocks;
                 item += gemm->panels * positions) {
                struct corner at = corner_of(planes, first + count + item % count, tile);
                at.row += 2 - planes->y.padding; /* the rows above it have been read already */
                prefetch_tile(call->input + item / count * planes->input_block_stride,
                              planes->y.input, planes->x.input, at, tile);
            }
        }
        for (int part = 0; part < panel.blocks; part++) {
            int block = panel.first_block + part;
            struct destination to = {.plane = call->output + block * planes->output_block_stride,
                                     .bias = load_float(call->bias + block * VECTOR_BYTES)};
            to.addend_lanes = lane_numbers() < gemm->addend_channels - block * LANES;
            if (block * LANES < gemm->addend_channels)
                to.addend = call->second + block * gemm->addend_block_stride;
            struct corner at = start;
            for (int index = 0; index < count; index++, advance(&at, planes, tile))
                transform_output(conv, products + part * block_stride + index * VECTOR_BYTES,
                                 product_stride, at, &to, tile);
        }
    }
}

void FOR_ISA(winograd)(const struct call* call, int begin, int end, char* scratch) {
    const struct winograd* conv = call->parameters;
    for (int task = begin; task < end; task++) {
        if (conv->tile == 2)
            convolve_chunk(call, task, scratch, 2);
        else
            convolve_chunk(call, task, scratch, 4);
    }
}
