/* 3x3 float convolution by Winograd's minimal filtering, F(2x2, 3x3) and F(4x4, 3x3).
 *
 * Each tile of the input is transformed, multiplied position by position with the transformed
 * filters, and transformed back. That takes 2.25 or 4 times fewer multiplications.
 *
 *   weights            [panel][position][input channel][block][LANES]
 *   transformed input  [position][input block][tile][LANES]     in scratch
 *   products           [position][block of a panel][tile][LANES]  in scratch, after it
 *   margins            [tile][LANES]                             in scratch, after those
 *
 * The interpolation points are 0, 1, -1 and infinity for the smaller tile, and 0, NEAR, -NEAR, FAR,
 * -FAR and infinity for the larger one.
 * winograd_outliers.c keeps a huge input from spoiling the rest of its tile.
 */
#include "winograd.h"

#include "kernels.h"

/* The usual 1 and 2 round four times worse. steps/winograd.py transforms the filters to match. */
#define NEAR 0.625f
#define FAR 1.5f
#define NEAR_SQUARED (NEAR * NEAR)
#define FAR_SQUARED (FAR * FAR)

SPECIALIZED void transform_input_line(vfloat* to, const vfloat* d, int tile) {
    if (tile == 2) {
        to[0] = d[2] - d[0];
        to[1] = d[2] + d[1];
        to[2] = d[2] - d[1];
        to[3] = d[3] - d[1];
        return;
    }
    vfloat even_near = d[4] - FAR_SQUARED * d[2], odd_near = d[3] - FAR_SQUARED * d[1];
    vfloat even_far = d[4] - NEAR_SQUARED * d[2], odd_far = d[3] - NEAR_SQUARED * d[1];
    const float product = NEAR_SQUARED * FAR_SQUARED, sum = NEAR_SQUARED + FAR_SQUARED;
    to[0] = product * d[0] + (d[4] - sum * d[2]);
    to[1] = even_near + NEAR * odd_near;
    to[2] = even_near - NEAR * odd_near;
    to[3] = even_far + FAR * odd_far;
    to[4] = even_far - FAR * odd_far;
    to[5] = product * d[1] + (d[5] - sum * d[3]);
}

SPECIALIZED void transform_output_line(vfloat* to, const vfloat* m, int tile) {
    vfloat sum_near = m[1] + m[2], difference_near = m[1] - m[2];
    if (tile == 2) {
        to[0] = m[0] + sum_near;
        to[1] = difference_near + m[3];
        return;
    }
    vfloat sum_far = m[3] + m[4], difference_far = m[3] - m[4];
    to[0] = m[0] + sum_near + sum_far;
    to[1] = NEAR * difference_near + FAR * difference_far;
    to[2] = NEAR_SQUARED * sum_near + FAR_SQUARED * sum_far;
    to[3] = m[5] + NEAR * NEAR_SQUARED * difference_near + FAR * FAR_SQUARED * difference_far;
}

/* Sums of the squares of a tile's input. Its inside falls into patches of 2x2 pixels, and every
 * window holds a whole patch. */
struct squares {
    vfloat patches[2][2], rim[2];
};

SPECIALIZED void add_squares(struct squares* squares, const vfloat* line, int y, int tile) {
    UNROLLED for (int x = 0; x < tile + 2; x++) {
        if (is_inside(y - 1, tile) && is_inside(x - 1, tile))
            squares->patches[(y - 1) / 2][(x - 1) / 2] += line[x] * line[x];
        else
            squares->rim[x % 2] += line[x] * line[x];
    }
}

/* By how much, at least, every window exceeds its least share. It clears nearly all tiles. */
SPECIALIZED vfloat margin_of(const struct squares* squares, const struct planes* planes,
                             struct corner at, int tile) {
    vfloat total = squares->rim[0] + squares->rim[1], weakest = squares->patches[0][0];
    UNROLLED for (int y = 0; y < tile / 2; y++) {
        UNROLLED for (int x = 0; x < tile / 2; x++) {
            total += squares->patches[y][x];
            if ((y || x) && at.row + 2 * y < planes->y.output &&
                at.column + 2 * x < planes->x.output)
                weakest = minimum(weakest, squares->patches[y][x]);
        }
    }
    return weakest - LEAST_SHARE * total;
}

/* Returns the tile's margin, before the gains. `inner` says that the tile holds no padding. */
SPECIALIZED vfloat transform_input(const struct winograd* conv, const char* plane, struct corner at,
                                   char* to, int tile, bool inner) {
    static const vfloat blank_row[MAX_SIDE];
    const int side = tile + 2, height = conv->planes.y.input, width = conv->planes.x.input;
    const int top = at.row - conv->planes.y.padding, left = at.column - conv->planes.x.padding;
    /* A column of padding is loaded from a real one and then masked, which needs no branch. */
    const int first = inner ? left : max_int(0, min_int(left, width - 1));
    int offsets[MAX_SIDE];
    vint masks[MAX_SIDE];
    UNROLLED for (int x = 0; x < side; x++) {
        const int present = -(inner || is_inside(left + x, width));
        offsets[x] = (left + x - first) & present;
        masks[x] = splat_int(present);
    }
    const ptrdiff_t position_stride = conv->position_stride;
    vfloat columns[MAX_SIDE][MAX_SIDE], line[MAX_SIDE], result[MAX_SIDE];
    struct squares squares = {0};
    UNROLLED for (int y = 0; y < side; y++) {
        const ptrdiff_t start = ((ptrdiff_t)at.image * height + top + y) * width + first;
        const char* row = inner || is_inside(top + y, height) ? plane + start * VECTOR_BYTES
                                                              : (const char*)blank_row;
        __asm__("" : "+r"(row)); /* or GCC would make a copy of what follows for blank rows */
        UNROLLED for (int x = 0; x < side; x++) {
            line[x] = (vfloat)(load_int(row + (ptrdiff_t)offsets[x] * VECTOR_BYTES) & masks[x]);
        }
        add_squares(&squares, line, y, tile);
        transform_input_line(result, line, tile);
        UNROLLED for (int x = 0; x < side; x++) columns[x][y] = result[x];
    }
    const vfloat margin = margin_of(&squares, &conv->planes, at, tile);
    UNROLLED for (int x = 0; x < side; x++) {
        transform_input_line(result, columns[x], tile);
        UNROLLED for (int y = 0; y < side; y++, to += position_stride) store_float(to, result[y]);
    }
    return margin;
}

SPECIALIZED bool covers(const struct window_axis* axis, int first_output, int tile) {
    const int start = first_output - axis->padding;
    return start >= 0 && start + tile + 2 <= axis->input;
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

/* `whole` says that the tile lies within the output. */
SPECIALIZED void transform_output(const struct winograd* conv, const char* from,
                                  ptrdiff_t position_stride, struct corner at,
                                  const struct destination* to, int tile, bool whole) {
    const int side = tile + 2, height = conv->planes.y.output, width = conv->planes.x.output;
    const struct range range = conv->range;
    vfloat rows[MAX_SIDE][MAX_SIDE], line[MAX_SIDE], result[MAX_SIDE];
    UNROLLED for (int x = 0; x < side; x++) {
        UNROLLED for (int y = 0; y < side; y++, from += position_stride) line[y] = load_float(from);
        transform_output_line(result, line, tile);
        UNROLLED for (int y = 0; y < tile; y++) rows[y][x] = result[y];
    }
    UNROLLED for (int y = 0; y < tile; y++) {
        if (!whole && at.row + y >= height) break;
        transform_output_line(result, rows[y], tile);
        ptrdiff_t start = ((ptrdiff_t)at.image * height + at.row + y) * width + at.column;
        UNROLLED for (int x = 0; x < tile; x++) {
            if (!whole && at.column + x >= width) break;
            store_output(to, start + x, result[x], range);
        }
    }
}

SPECIALIZED void convolve_chunk(const struct call* call, int task, char* scratch, int tile) {
    const struct winograd* conv = call->parameters;
    const struct gemm* gemm = &conv->gemm;
    const struct planes* planes = &conv->planes;
    const int positions = (tile + 2) * (tile + 2);
    const int first = task / conv->splits * gemm->chunk, split = task % conv->splits;
    const int count = min_int(gemm->chunk, conv->tiles - first);
    const struct corner start = corner_of(planes, first, tile);
    const ptrdiff_t block_stride = (ptrdiff_t)gemm->chunk * VECTOR_BYTES;
    /* The extra vector keeps the positions out of each other's cache sets. */
    const ptrdiff_t product_stride = gemm->panel_blocks * block_stride + VECTOR_BYTES;
    char* products = scratch + positions * conv->position_stride;
    vfloat* margins = (vfloat*)(products + positions * product_stride);

    for (int block = 0; block < planes->blocks; block++) {
        const char* plane = call->input + block * planes->input_block_stride;
        const vfloat gains = load_float(conv->gains + block * LANES);
        struct corner at = start;
        for (int index = 0; index < count; index++, advance(&at, planes, tile)) {
            char* to = scratch + block * block_stride + index * VECTOR_BYTES;
            const bool inner =
                covers(&planes->y, at.row, tile) && covers(&planes->x, at.column, tile);
            const vfloat margin = inner ? transform_input(conv, plane, at, to, tile, true)
                                        : transform_input(conv, plane, at, to, tile, false);
            margins[index] = energy_of(margin, gains) + (block ? margins[index] : splat(0));
        }
        /* A few more tiles may be multiplied. Stale bytes could be denormal, which is slow. */
        for (int index = count; index % (2 * TILES_AT_ONCE) && index < gemm->chunk; index++) {
            char* to = scratch + block * block_stride + index * VECTOR_BYTES;
            for (int position = 0; position < positions; position++)
                store_float(to + position * conv->position_stride, splat(0));
        }
    }

    const int first_panel = split * gemm->panels / conv->splits;
    const int end_panel = (split + 1) * gemm->panels / conv->splits;
    for (int number = first_panel; number < end_panel; number++) {
        struct panel panel = panel_at(gemm, number);
        const ptrdiff_t filter_bytes = (ptrdiff_t)gemm->depth * VECTOR_BYTES;
        panel.pixels = count;
        panel.pixel_offsets = gemm->pixel_offsets;
        panel.bias = (const char*)no_bias;
        panel.weights = call->weights + panel.first_block * positions * filter_bytes;
        panel.output_block_stride = block_stride;
        panel.prefetch_step = prefetch_step(gemm, &panel);
        const bool carries = gemm->depth > PRODUCTS_PER_RUN;
        const struct positions together = {conv->prefetch || carries ? 1 : positions,
                                           conv->position_stride, product_stride};
        for (int position = 0; position < positions; position += together.count) {
            panel.input = scratch + position * conv->position_stride;
            panel.output = products + position * product_stride;
            if (carries)
                FOR_ISA(multiply_panel)(gemm, &panel);
            else
                FOR_ISA(multiply_positions)(gemm, &panel, together);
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
            const struct destination to = destination_of(call, panel.first_block + part);
            struct corner at = start;
            for (int index = 0; index < count; index++, advance(&at, planes, tile)) {
                const char* from = products + part * block_stride + index * VECTOR_BYTES;
                if (at.row + tile <= planes->y.output && at.column + tile <= planes->x.output)
                    transform_output(conv, from, product_stride, at, &to, tile, true);
                else
                    transform_output(conv, from, product_stride, at, &to, tile, false);
            }
        }
    }
    for (int index = 0; index < count; index++) {
        if (sum_of_lanes(margins[index]) >= 0) continue;
        FOR_ISA(redo_outliers)(call, corner_of(planes, first + index, tile), first_panel, end_panel,
                               (vfloat*)scratch);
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
