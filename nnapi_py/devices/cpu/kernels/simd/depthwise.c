/* Depthwise convolution in float arithmetic, of float or quantised images.
 *
 *   weights  [block][row][column][LANES] floats, less their zero point
 *   bias     [block][LANES] floats
 *
 * Square filters of the usual sizes sweep along a row, so that each input is loaded once for all
 * the windows that hold it. Any other filter takes its windows one by one.
 */
#include "depthwise.h"

#include "kernels.h"
#include "summation.h"

enum { MAX_SIZE = 7, MAX_ROWS = 2, MAX_INPUT_ROWS = 7, SIDE_BY_SIDE = 4 };

/* What one block needs, copied out so that stores cannot alias it. */
struct filter {
    const char* weights;
    vfloat bias, scales;
    int32_t input_zero_point;
    float output_offset;
    struct range range;
};

SPECIALIZED struct filter filter_of(const struct call* call, int block, bool quantized) {
    const struct depthwise* conv = call->parameters;
    return (struct filter){
        .weights = call->weights + block * conv->weights_block_stride,
        .bias = load_float(call->bias + block * VECTOR_BYTES),
        .scales = quantized ? load_float(conv->scales + block * LANES) : splat(1),
        .input_zero_point = conv->input_zero_point,
        .output_offset = conv->output_offset,
        .range = conv->range,
    };
}

SPECIALIZED vfloat load_input(const struct filter* filter, const char* from, bool quantized) {
    return quantized ? to_float(load_widened(from) - filter->input_zero_point) : load_float(from);
}

SPECIALIZED void store_sum(const struct filter* filter, char* to, vfloat sum, bool quantized) {
    vfloat value = quantized ? sum * filter->scales + filter->output_offset : sum;
    store_pixel(to, clamp(value, filter->range), quantized);
}

/* Output rows `row` to `row + rows`. sums[r][i] belongs to the i-th window still open. With
 * dilation, every d-th output forms a sweep of its own over every d-th input. */
SPECIALIZED void sweep(const struct depthwise* conv, const struct filter* filter,
                       const struct band* band, const vfloat* weights, int row, int rows, int size,
                       int stride, bool quantized) {
    const struct window_axis y = conv->planes.y, x = conv->planes.x;
    const ptrdiff_t pixel = pixel_bytes(quantized);
    const int open = divide_up(size, stride), input_rows = size + (rows - 1) * stride;
    const char* inputs[MAX_INPUT_ROWS];
    UNROLLED for (int index = 0; index < input_rows; index++) {
        int at = window_start(&y, row) + index * y.dilation;
        inputs[index] = is_inside(at, y.input) ? band->input + pixel * at * x.input
                                               : (const char*)conv->blank_row;
    }
    char* output = band->output + pixel * row * x.output;

    for (int phase = 0; phase < x.dilation; phase++) {
        vfloat sums[MAX_ROWS][MAX_SIZE];
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int window = 0; window < open; window++) sums[r][window] = filter->bias;
        }
        int column = phase - x.padding;
        for (int done = phase - (open - 1) * x.dilation; done < x.output; done += x.dilation) {
            UNROLLED for (int part = 0; part < stride; part++, column += x.dilation) {
                if (!is_inside(column, x.input)) continue;
                UNROLLED for (int index = 0; index < input_rows; index++) {
                    vfloat value = load_input(filter, inputs[index] + column * pixel, quantized);
                    UNROLLED for (int r = 0; r < rows; r++) {
                        UNROLLED for (int window = 0; window < open; window++) {
                            int tap_y = index - r * stride;
                            int tap_x = (open - 1 - window) * stride + part;
                            if (is_inside(tap_y, size) && tap_x < size)
                                sums[r][window] += value * weights[tap_y * size + tap_x];
                        }
                    }
                }
            }
            UNROLLED for (int r = 0; r < rows; r++) {
                if (done >= 0)
                    store_sum(filter, output + (r * x.output + done) * pixel, sums[r][0],
                              quantized);
                UNROLLED for (int window = 1; window < open; window++) {
                    sums[r][window - 1] = sums[r][window];
                }
                sums[r][open - 1] = filter->bias;
            }
        }
    }
}

SPECIALIZED void sweep_band(const struct call* call, const struct band* band, int size, int stride,
                            bool quantized) {
    const struct depthwise* conv = call->parameters;
    const struct filter filter = filter_of(call, band->block, quantized);
    vfloat weights[MAX_SIZE * MAX_SIZE];
    UNROLLED for (int tap = 0; tap < size * size; tap++) {
        weights[tap] = load_float(filter.weights + tap * VECTOR_BYTES);
    }
    int row = band->first_row;
    if (size == 3 && conv->planes.y.dilation == 1) {
        for (; row + MAX_ROWS <= band->end_row; row += MAX_ROWS)
            sweep(conv, &filter, band, weights, row, MAX_ROWS, size, stride, quantized);
    }
    for (; row < band->end_row; row++)
        sweep(conv, &filter, band, weights, row, 1, size, stride, quantized);
}

/* `count` neighbouring windows. If there are several, none reaches past either side. */
SPECIALIZED void sum_windows(const struct planes* planes, const struct filter* filter,
                             const struct band* band, int row, int column, int count,
                             bool quantized, bool carries) {
    const struct window_axis *y = &planes->y, *x = &planes->x;
    const ptrdiff_t pixel = pixel_bytes(quantized);
    vfloat sums[SIDE_BY_SIDE], carried[SIDE_BY_SIDE] = {0};
    int terms = 0;
    UNROLLED for (int index = 0; index < count; index++) sums[index] = filter->bias;
    for (int tap_y = 0; tap_y < y->size; tap_y++) {
        int at_y = window_start(y, row) + tap_y * y->dilation;
        if (!is_inside(at_y, y->input)) continue;
        for (int tap_x = 0; tap_x < x->size; tap_x++) {
            int at_x = window_start(x, column) + tap_x * x->dilation;
            if (count == 1 && !is_inside(at_x, x->input)) continue;
            const char* input = band->input + (at_y * x->input + at_x) * pixel;
            vfloat weight = load_float(filter->weights + (tap_y * x->size + tap_x) * VECTOR_BYTES);
            UNROLLED for (int index = 0; index < count; index++) {
                sums[index] +=
                    load_input(filter, input + index * pixel * x->stride, quantized) * weight;
            }
            if (carries && ++terms % PRODUCTS_PER_RUN == 0) {
                UNROLLED for (int index = 0; index < count; index++) {
                    carry(&carried[index], &sums[index]);
                }
            }
        }
    }
    char* output = band->output + (row * x->output + column) * pixel;
    UNROLLED for (int index = 0; index < count; index++) {
        if (carries) sums[index] += carried[index];
        store_sum(filter, output + index * pixel, sums[index], quantized);
    }
}

SPECIALIZED void any_band(const struct call* call, const struct band* band, bool quantized,
                          bool carries) {
    const struct planes* planes = &((const struct depthwise*)call->parameters)->planes;
    const struct window_axis* x = &planes->x;
    const struct filter filter = filter_of(call, band->block, quantized);
    const int64_t reach = (SIDE_BY_SIDE - 1) * (int64_t)x->stride + (x->size - 1) * x->dilation;
    for (int row = band->first_row; row < band->end_row; row++) {
        for (int column = 0; column < x->output;) {
            int start = window_start(x, column);
            if (column + SIDE_BY_SIDE <= x->output && start >= 0 && start + reach < x->input) {
                sum_windows(planes, &filter, band, row, column, SIDE_BY_SIDE, quantized, carries);
                column += SIDE_BY_SIDE;
            } else {
                sum_windows(planes, &filter, band, row, column++, 1, quantized, carries);
            }
        }
    }
}

SPECIALIZED void choose_band(const struct call* call, const struct band* band, bool quantized) {
    const struct planes* planes = &((const struct depthwise*)call->parameters)->planes;
    const struct window_axis *y = &planes->y, *x = &planes->x;
    bool square = y->size == x->size && y->stride == x->stride;
    bool unit_stride = square && x->stride == 1;
    bool halving = square && x->stride == 2 && x->dilation == 1;
    if (x->size == 3 && unit_stride)
        sweep_band(call, band, 3, 1, quantized);
    else if (x->size == 3 && halving)
        sweep_band(call, band, 3, 2, quantized);
    else if (x->size == 5 && unit_stride)
        sweep_band(call, band, 5, 1, quantized);
    else if (x->size == 5 && halving)
        sweep_band(call, band, 5, 2, quantized);
    else if (x->size == 7 && unit_stride)
        sweep_band(call, band, 7, 1, quantized);
    else if (y->size * x->size <= PRODUCTS_PER_RUN)
        any_band(call, band, quantized, false);
    else
        any_band(call, band, quantized, true);
}

static void convolve_band(const struct call* call, const struct band* band) {
    const struct depthwise* conv = call->parameters;
#if HAS_BYTE_DEPTHWISE
    if (conv->parts) {
        FOR_ISA(depthwise_band_of_bytes)(call, band);
        return;
    }
#endif
    if (conv->planes.quantized)
        choose_band(call, band, true);
    else
        choose_band(call, band, false);
}

void FOR_ISA(depthwise_band)(const struct call* call, const struct band* band, char* scratch) {
    (void)scratch;
    const struct depthwise* conv = call->parameters;
    convolve_band(call, band);
    if (has_work(&conv->epilogue)) {
        const int width = conv->planes.x.output;
        ptrdiff_t start = (ptrdiff_t)band->first_row * width * pixel_bytes(conv->planes.quantized);
        FOR_ISA(finish_pixels)(&conv->epilogue, band->output + start,
                               (band->end_row - band->first_row) * width);
    }
}

void FOR_ISA(depthwise)(const struct call* call, int begin, int end, char* scratch) {
    const struct depthwise* conv = call->parameters;
    for_each_band(call, &conv->planes, begin, end, scratch, FOR_ISA(depthwise_band));
}
