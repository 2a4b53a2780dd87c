/* Quantised depthwise convolution for little memory: one loop for every filter, in integers.
 *
 *   weights  [block][row][column][LANES] uint8
 *   bias     [block][LANES] int32
 */
#include "planes.h"

#include "../parameters/compact_depthwise.h"

SPECIALIZED vint sum_window(const struct compact_depthwise* conv, const char* input,
                            const char* weights, vint sums, int row, int column) {
    const struct window_axis *y = &conv->planes.y, *x = &conv->planes.x;
    for (int tap_y = 0; tap_y < y->size; tap_y++) {
        const int at_y = window_start(y, row) + tap_y * y->dilation;
        if (!is_inside(at_y, y->input)) continue;
        for (int tap_x = 0; tap_x < x->size; tap_x++) {
            const int at_x = window_start(x, column) + tap_x * x->dilation;
            if (!is_inside(at_x, x->input)) continue;
            const vint values = load_widened(input + (at_y * x->input + at_x) * LANES);
            const vint factors = load_widened(weights + (tap_y * x->size + tap_x) * LANES);
            sums = add_wrapping(
                sums, (values - conv->input_zero_point) * (factors - conv->weights_zero_point));
        }
    }
    return sums;
}

static void convolve_band(const struct call* call, const struct band* band, char* scratch) {
    (void)scratch;
    const struct compact_depthwise* conv = call->parameters;
    const struct window_axis *y = &conv->planes.y, *x = &conv->planes.x;
    const char* weights = call->weights + (ptrdiff_t)band->block * y->size * x->size * LANES;
    const vint bias = load_int(call->bias + band->block * VECTOR_BYTES);
    const vfloat scales = load_float(conv->scales + band->block * LANES);
    for (int row = band->first_row; row < band->end_row; row++) {
        for (int column = 0; column < x->output; column++) {
            const vint sums = sum_window(conv, band->input, weights, bias, row, column);
            store_pixel(band->output + (row * x->output + column) * LANES,
                        clamp(to_float(sums) * scales + conv->output_offset, conv->range), true);
        }
    }
}

void FOR_ISA(compact_depthwise)(const struct call* call, int begin, int end, char* scratch) {
    const struct compact_depthwise* conv = call->parameters;
    for_each_band(call, &conv->planes, begin, end, scratch, convolve_band);
}
