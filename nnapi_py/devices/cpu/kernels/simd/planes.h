/* Walks the tasks of a kernel that treats each block of a blocked image on its own. */
#pragma once

#include "vector.h"

/* Some output rows of one block of one image. */
struct band {
    int block;
    int first_row, end_row;
    const char* input; /* both at row 0 */
    char* output;
};

typedef void band_function(const struct call* call, const struct band* band, char* scratch);

static inline bool is_inside(int position, int size) {
    return (unsigned)position < (unsigned)size;
}

static inline int window_start(const struct window_axis* axis, int output) {
    return output * axis->stride - axis->padding;
}

/* The first and last rows that a band reads may well be in another core's cache. */
static inline void prefetch_edges(const struct planes* planes, const struct band* band,
                                  const char* plane) {
    enum { CACHE_LINE = 64, MOST_BYTES = 32 * CACHE_LINE };
    const struct window_axis* y = &planes->y;
    const ptrdiff_t row_bytes = (ptrdiff_t)planes->x.input * pixel_bytes(planes->quantized);
    const int edges[] = {window_start(y, band->first_row),
                         window_start(y, band->end_row - 1) + y->size - 1};
    for (int edge = 0; edge < 2; edge++) {
        for (int at = 0; is_inside(edges[edge], y->input) && at < row_bytes && at < MOST_BYTES;
             at += CACHE_LINE)
            __builtin_prefetch(plane + edges[edge] * row_bytes + at);
    }
}

SPECIALIZED void for_each_band(const struct call* call, const struct planes* planes, int begin,
                               int end, char* scratch, band_function* function) {
    const ptrdiff_t pixel = pixel_bytes(planes->quantized);
    for (int task = begin; task < end;) {
        int strip = task / planes->blocks, image = strip / planes->bands;
        const char* input = call->input + pixel * image * planes->y.input * planes->x.input;
        char* output = call->output + pixel * image * planes->y.output * planes->x.output;
        struct band band = {.first_row = strip % planes->bands * planes->band};
        band.end_row = min_int(band.first_row + planes->band, planes->y.output);
        for (band.block = task % planes->blocks; band.block < planes->blocks && task < end;
             band.block++, task++) {
            band.input = input + band.block * planes->input_block_stride;
            band.output = output + band.block * planes->output_block_stride;
            if (planes->bands > 1 && band.block + 1 < planes->blocks)
                prefetch_edges(planes, &band, band.input + planes->input_block_stride);
            function(call, &band, scratch);
        }
    }
}
