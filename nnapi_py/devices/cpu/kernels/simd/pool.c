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

struct method {
    enum reduction reduction;
    bool quantized;
    bool carries; /* whether a side of the window is longer than a run; see summation.h */
};

/* Reduces up to three rows into `columns`, or starts them. */
SPECIALIZED void reduce_rows(vfloat* columns, const char* input, int width, int rows, bool start,
                             struct method method) {
    const ptrdiff_t pixel = pixel_bytes(method.quantized);
    for (int column = 0; column < width; column++, input += pixel) {
        vfloat total = start ? splat(0) : columns[column];
        UNROLLED for (int row = 0; row < rows; row++) {
            vfloat value = load_pixel(input + row * pixel * width, method.quantized);
            if (method.reduction == REDUCE_L2) value *= value;
            total = start && row == 0 ? value : combine(total, value, method.reduction);
        }
        columns[column] = total;
    }
}

/* Reduces any number of rows into `columns`. A long sum also uses as much scratch after them. */
SPECIALIZED void reduce_columns(vfloat* columns, const char* input, int width, int rows,
                                struct method method) {
    const ptrdiff_t row_bytes = (ptrdiff_t)pixel_bytes(method.quantized) * width;
    const bool carries = method.carries && rows > TERMS_PER_RUN;
    vfloat* carried = columns + width;
    if (carries) memset(carried, 0, width * sizeof *carried);
    const int odd = (rows - 1) % 3 + 1;
    UNROLLED for (int count = 1; count <= 3; count++) {
        if (count == odd) reduce_rows(columns, input, width, count, true, method);
    }
    for (int done = odd; done < rows; done += 3) {
        reduce_rows(columns, input + done * row_bytes, width, 3, false, method);
        for (int column = 0; carries && done % TERMS_PER_RUN < 3 && column < width; column++)
            carry(&carried[column], &columns[column]);
    }
    for (int column = 0; carries && column < width; column++)
        columns[column] += carried[column];
}

SPECIALIZED void reduce_window(const struct pool* pool, char* output, const vfloat* columns,
                               int count, float share, struct method method) {
    struct accumulator window = {.partial = columns[0]};
    for (int index = 1; index < count; index++) {
        if (method.carries)
            add_term(&window, columns[index], index, method.reduction);
        else
            window.partial = combine(window.partial, columns[index], method.reduction);
    }
    vfloat total = method.carries ? total_of(window, method.reduction) : window.partial;
    if (method.reduction != REDUCE_MAX) total = total * share + pool->bias;
    if (method.reduction == REDUCE_L2) total = square_root(total);
    store_pixel(output, clamp(total, pool->range), method.quantized);
}

/* `size` is the window's width, which for the usual ones is a constant. */
SPECIALIZED void reduce_windows(const struct pool* pool, char* output, const vfloat* columns,
                                int rows, int size, struct method method) {
    const struct window_axis* x = &pool->planes.x;
    const float share = 1.0f / ((float)rows * (float)size);
    for (int column = 0; column < x->output; column++, output += pixel_bytes(method.quantized)) {
        const int start = window_start(x, column);
        if (start >= 0 && size <= x->input - start) {
            reduce_window(pool, output, columns + start, size, share, method);
        } else {
            const struct span span = span_inside(x, column);
            reduce_window(pool, output, columns + span.first, span.count,
                          1.0f / (float)(rows * span.count), method);
        }
    }
}

SPECIALIZED void pool_band(const struct pool* parameters, const struct band* band, vfloat* columns,
                           struct method method) {
    const struct pool pool = *parameters; /* so that stores cannot alias it */
    const struct window_axis* x = &pool.planes.x;
    const ptrdiff_t pixel = pixel_bytes(method.quantized), row_bytes = pixel * x->input;
    for (int row = band->first_row; row < band->end_row; row++) {
        const struct span rows = span_inside(&pool.planes.y, row);
        reduce_columns(columns, band->input + rows.first * row_bytes, x->input, rows.count, method);
        char* output = band->output + pixel * row * x->output;
        if (x->size == 2)
            reduce_windows(&pool, output, columns, rows.count, 2, method);
        else if (x->size == 3)
            reduce_windows(&pool, output, columns, rows.count, 3, method);
        else
            reduce_windows(&pool, output, columns, rows.count, x->size, method);
    }
}

SPECIALIZED void sum_band(const struct pool* pool, const struct band* band, vfloat* columns,
                          enum reduction reduction, bool quantized) {
    if (max_int(pool->planes.y.size, pool->planes.x.size) > TERMS_PER_RUN)
        pool_band(pool, band, columns, (struct method){reduction, quantized, true});
    else
        pool_band(pool, band, columns, (struct method){reduction, quantized, false});
}

/* Bytes need no widening to be compared, so a vector takes four pixels. It reads past the row. */
static void max_pool_band_of_bytes(const struct pool* pool, const struct band* band,
                                   char* columns) {
    const struct window_axis y = pool->planes.y, x = pool->planes.x;
    const struct byte_range range = to_byte_range(pool->range);
    const ptrdiff_t row_bytes = (ptrdiff_t)x.input * LANES;
    for (int row = band->first_row; row < band->end_row; row++) {
        const struct span rows = span_inside(&y, row);
        const char* input = band->input + rows.first * row_bytes;
        for (ptrdiff_t at = 0; at < row_bytes; at += VECTOR_BYTES) {
            vbyte most = load_bytes(input + at);
            for (int index = 1; index < rows.count; index++)
                most = maximum_bytes(most, load_bytes(input + index * row_bytes + at));
            store_bytes(columns + at, clamp_bytes(most, range));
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
        sum_band(pool, band, columns, REDUCE_MEAN, true);
    else if (pool->reduction == REDUCE_MAX)
        pool_band(pool, band, columns, (struct method){REDUCE_MAX, false, false});
    else if (pool->reduction == REDUCE_L2)
        sum_band(pool, band, columns, REDUCE_L2, false);
    else
        sum_band(pool, band, columns, REDUCE_MEAN, false);
}

void FOR_ISA(pool)(const struct call* call, int begin, int end, char* scratch) {
    const struct pool* pool = call->parameters;
    for_each_band(call, &pool->planes, begin, end, scratch, choose_band);
}
