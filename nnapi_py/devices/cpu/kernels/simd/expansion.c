/* A convolution followed by a depthwise one, as in an inverted residual block.
 *
 * The image between them is a network's largest. Here only a few rows of one panel of it exist at
 * a time, in scratch: [block][row][column][LANES]. Rows that the next windows need too are moved
 * to the top rather than computed again.
 */
#include "depthwise.h"
#include "gemm.h"
#include "kernels.h"

/* The rows of the image between that the scratch holds. */
struct held {
    int first, end;
};

static struct held rows_needed(const struct window_axis* y, int first_row, int end_row) {
    int end = window_start(y, end_row - 1) + (y->size - 1) * y->dilation + 1;
    return (struct held){max_int(0, window_start(y, first_row)), min_int(end, y->input)};
}

static void expand_band(const struct call* call, struct panel panel, int image, int first_row,
                        int end_row, char* scratch) {
    const struct expansion* job = call->parameters;
    const struct planes* planes = &job->depthwise.planes;
    const struct call second = {
        .parameters = &job->depthwise, .weights = job->weights, .bias = job->bias};
    const ptrdiff_t pixel = pixel_bytes(planes->quantized), row_bytes = pixel * planes->x.input;
    char* output = call->output + pixel * image * planes->y.output * planes->x.output;
    struct held held = {0, 0};
    for (int row = first_row; row < end_row; row += job->rows) {
        struct band band = {.first_row = row, .end_row = min_int(row + job->rows, end_row)};
        const struct held needed = rows_needed(&planes->y, band.first_row, band.end_row);
        const int kept = max_int(0, held.end - needed.first);
        for (int block = 0; kept && block < panel.blocks; block++) {
            char* plane = scratch + block * planes->input_block_stride;
            memmove(plane, plane + (needed.first - held.first) * row_bytes, kept * row_bytes);
        }
        held = needed;
        panel.pixels = (held.end - held.first - kept) * planes->x.input;
        panel.pixel_offsets = job->gemm.pixel_offsets +
                              (image * planes->y.input + held.first + kept) * planes->x.input;
        panel.output = scratch + kept * row_bytes;
        FOR_ISA(multiply_panel)(&job->gemm, &panel);
        for (int block = 0; block < panel.blocks; block++) {
            band.block = panel.first_block + block;
            band.input = scratch + block * planes->input_block_stride - held.first * row_bytes;
            band.output = output + band.block * planes->output_block_stride;
            FOR_ISA(depthwise_band)(&second, &band, NULL);
        }
    }
}

void FOR_ISA(expansion)(const struct call* call, int begin, int end, char* scratch) {
    const struct expansion* job = call->parameters;
    const struct planes* planes = &job->depthwise.planes;
    for (int task = begin; task < end; task++) {
        int strip = task / job->gemm.panels, first_row = strip % planes->bands * planes->band;
        struct panel panel = weighted_panel_at(call, &job->gemm, task % job->gemm.panels);
        panel.input = call->input;
        panel.output_block_stride = planes->input_block_stride;
        expand_band(call, panel, strip / planes->bands, first_row,
                    min_int(first_row + planes->band, planes->y.output), scratch + SCRATCH_GUARD);
    }
}
