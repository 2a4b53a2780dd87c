/* Keeps an input of a Winograd convolution from affecting outputs whose windows do not hold it.
 *
 * The transforms mix all the inputs of a tile, and count on those outside a window to cancel. They
 * leave a rounding error in proportion to the tile's largest inputs, or a NaN for an infinity. So
 * an output whose window has a tiny share of its tile's energy is computed again, directly, and so
 * is every output of a tile whose energy is not finite.
 */
#include "winograd.h"

/* Copies a tile's input, with its padding, to [block][row][column][LANES], and gives the energy of
 * each pixel. */
static void copy_tile(const struct call* call, struct corner at, vfloat* copy, float* energies) {
    const struct winograd* conv = call->parameters;
    const struct window_axis *y = &conv->planes.y, *x = &conv->planes.x;
    const int side = conv->tile + 2;
    for (int pixel = 0; pixel < side * side; pixel++) {
        const int row = at.row - y->padding + pixel / side;
        const int column = at.column - x->padding + pixel % side;
        const bool present = is_inside(row, y->input) && is_inside(column, x->input);
        ptrdiff_t from =
            (((ptrdiff_t)at.image * y->input + row) * x->input + column) * VECTOR_BYTES;
        vfloat energy = {0};
        for (int block = 0; block < conv->planes.blocks; block++) {
            const vfloat value = present ? load_float(call->input + from) : splat(0);
            copy[block * side * side + pixel] = value;
            energy += energy_of(value * value, load_float(conv->gains + block * LANES));
            from += conv->planes.input_block_stride;
        }
        energies[pixel] = sum_of_lanes(energy);
    }
}

/* Some outputs of one tile. */
struct selection {
    int count;
    int32_t windows[MAX_SIDE * MAX_SIDE];  /* offsets in the copy of its input */
    ptrdiff_t pixels[MAX_SIDE * MAX_SIDE]; /* in a plane of the output */
};

static void select_spoilt(const struct winograd* conv, struct corner at, const float* energies,
                          struct selection* spoilt) {
    const int side = conv->tile + 2, height = conv->planes.y.output, width = conv->planes.x.output;
    float least = 0;
    for (int pixel = 0; pixel < side * side; pixel++)
        least += LEAST_SHARE * energies[pixel];
    spoilt->count = 0;
    for (int y = 0; y < min_int(conv->tile, height - at.row); y++) {
        for (int x = 0; x < min_int(conv->tile, width - at.column); x++) {
            float energy = 0;
            UNROLLED for (int tap = 0; tap < 9; tap++) {
                energy += energies[(y + tap / 3) * side + x + tap % 3];
            }
            if (isfinite(least) && energy >= least) continue;
            spoilt->windows[spoilt->count] = (y * side + x) * VECTOR_BYTES;
            spoilt->pixels[spoilt->count++] =
                ((ptrdiff_t)at.image * height + at.row + y) * width + at.column + x;
        }
    }
}

void FOR_ISA(redo_outliers)(const struct call* call, struct corner at, int first_panel,
                            int end_panel, vfloat* scratch) {
    const struct winograd* conv = call->parameters;
    vfloat* sums = scratch + conv->planes.blocks * (conv->tile + 2) * (conv->tile + 2);
    float energies[MAX_SIDE * MAX_SIDE];
    struct selection spoilt;
    copy_tile(call, at, scratch, energies);
    select_spoilt(conv, at, energies, &spoilt);
    for (int number = first_panel; spoilt.count && number < end_panel; number++) {
        struct panel panel = panel_at(&conv->direct, number);
        panel.pixels = spoilt.count;
        panel.pixel_offsets = spoilt.windows;
        panel.input = (const char*)scratch;
        panel.weights = conv->direct_weights + block_weight_bytes(&conv->direct, panel.first_block);
        panel.bias = (const char*)no_bias;
        panel.output = (char*)sums;
        panel.output_block_stride = spoilt.count * VECTOR_BYTES;
        FOR_ISA(multiply_panel)(&conv->direct, &panel);
        for (int part = 0; part < panel.blocks; part++) {
            const struct destination to = destination_of(call, panel.first_block + part);
            for (int index = 0; index < spoilt.count; index++)
                store_output(&to, spoilt.pixels[index], sums[part * spoilt.count + index],
                             conv->range);
        }
    }
}
