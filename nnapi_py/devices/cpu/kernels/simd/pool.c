/* Pooling of blocked images. For each output row, the window's rows are reduced into one row of
 * scratch, and then each window's columns of that. Padding takes no part. */
#include "kernels.h"
#include "planes.h"
#include "reduction.h"

struct span {
    int first, count;
};

static inline struct span span_inside(const struct window_axis* axis, int output) {
    int start = window_start(axis, output), first = max_int(start, 0);
    return (struct span){first, min_int(start + axis->size, axis->input) - first};
}

SPECIALIZED void pool_band(const struct pool* pool, const struct band* band, vfloat* columns,
                           enum reduction reduction, bool quantized) {
    const struct window_axis y = pool->planes.y, x = pool->planes.x;
    const struct affine result = pool->result;
    const struct range range = pool->range;
    const ptrdiff_t pixel = pixel_bytes(quantized);
    for (int row = band->first_row; row < band->end_row; row++) {
        const struct span rows = span_inside(&y, row);
        const char* input = band->input + pixel * rows.first * x.input;
        for (int column = 0; column < x.input; column++) {
            vfloat total = neutral_value(reduction);
            for (int index = 0; index < rows.count; index++) {
                vfloat value = load_pixel(input + (index * x.input + column) * pixel, quantized);
                total = combine(total, reduction == REDUCE_L2 ? value * value : value, reduction);
            }
            columns[column] = total;
        }
        char* output = band->output + pixel * row * x.output;
        for (int column = 0; column < x.output; column++) {
            const struct span span = span_inside(&x, column);
            vfloat total = columns[span.first];
            for (int index = 1; index < span.count; index++)
                total = combine(total, columns[span.first + index], reduction);
            if (reduction == REDUCE_MEAN || reduction == REDUCE_L2)
                total *= 1.0f / (float)(rows.count * span.count);
            if (reduction == REDUCE_L2) total = square_root(total);
            if (quantized) total = apply_affine(total, result);
            store_pixel(output + column * pixel, clamp(total, range), quantized);
        }
    }
}

/* Bytes need no widening to be compared, so a vector takes four pixels. It reads past the row. */
static void max_pool_band_of_bytes(const struct pool* pool, const struct band* band,
                                   char* columns) {
    const struct window_axis y = pool->planes.y, x = pool->planes.x;
    const struct byte_range limits = to_byte_range(pool->range);
    const ptrdiff_t row_bytes = (ptrdiff_t)x.input * LANES;
    for (int row = band->first_row; row < band->end_row; row++) {
        const struct span rows = span_inside(&y, row);
        const char* input = band->input + rows.first * row_bytes;
        for (ptrdiff_t at = 0; at < row_bytes; at += VECTOR_BYTES) {
            vbyte most = load_bytes(input + at);
            for (int index = 1; index < rows.count; index++)
                most = maximum_bytes(most, load_bytes(input + index * row_bytes + at));
            store_bytes(columns + at, clamp_bytes(most, limits));
        }
        char* output = band->output + (ptrdiff_t)row * x.output * LANES;
        for (int column = 0; column < x.output; column++) {
            const struct span span = span_inside(&x, column);
            vbyte most = load_bytes(columns + span.first * LANES);
            for (int index = 1; index < span.count; index++)
                most = maximum_bytes(most, load_bytes(columns + (span.first + index) * LANES));
            store_first(output + column * LANES, most, LANES);
        }
    }
}

static void choose_band(const struct call* call, const struct band* band, char* scratch) {
    const struct pool* pool = call->parameters;
    vfloat* columns = (vfloat*)scratch;
    if (pool->planes.quantized && pool->reduction == REDUCE_MAX)
        max_pool_band_of_bytes(pool, band, scratch);
    else if (pool->planes.quantized)
        pool_band(pool, band, columns, REDUCE_MEAN, true);
    else if (pool->reduction == REDUCE_MAX)
        pool_band(pool, band, columns, REDUCE_MAX, false);
    else if (pool->reduction == REDUCE_L2)
        pool_band(pool, band, columns, REDUCE_L2, false);
    else
        pool_band(pool, band, columns, REDUCE_MEAN, false);
}

void FOR_ISA(pool)(const struct call* call, int begin, int end, char* scratch) {
    const struct pool* pool = call->parameters;
    for_each_band(call, &pool->planes, begin, end, scratch, choose_band);
}
