/* The products of recurrent layers. Each step needs the one before, so they are one row deep. */
#include "cell_products.h"
#include "dot.h"
#include "summation.h"

enum { GROUP = 4 }; /* blocks at a time, so that no sum waits for its own last addition */

SPECIALIZED void float_blocks(const struct cell_matrix* matrix, const char* weights,
                              const char* row, vfloat* sums, int blocks) {
    const ptrdiff_t stride = matrix->block_stride;
    vfloat totals[GROUP] = {0}, partials[GROUP] = {0};
    for (int first = 0; first < matrix->depth; first += PRODUCTS_PER_RUN) {
        const int end = min_int(first + PRODUCTS_PER_RUN, matrix->depth);
        for (ptrdiff_t term = first; term < end; term++, weights += VECTOR_BYTES) {
            const vfloat input = (vfloat)load_splat(row + term * sizeof(float));
            UNROLLED for (int block = 0; block < blocks; block++) {
                partials[block] += input * load_float(weights + block * stride);
            }
        }
        UNROLLED for (int block = 0; block < blocks; block++) {
            carry(&totals[block], &partials[block]);
        }
    }
    UNROLLED for (int block = 0; block < blocks; block++) {
        sums[block] = totals[block] + partials[block];
    }
}

static void multiply_floats(const struct cell_matrix* matrix, const char* weights, const char* row,
                            vfloat* sums) {
    int block = 0;
    for (; block + GROUP <= matrix->blocks; block += GROUP)
        float_blocks(matrix, weights + block * matrix->block_stride, row, sums + block, GROUP);
    for (; block < matrix->blocks; block++)
        float_blocks(matrix, weights + block * matrix->block_stride, row, sums + block, 1);
}

/* Adds `factor` times the products to the sums. */
SPECIALIZED void byte_blocks(const struct cell_matrix* matrix, const char* weights,
                             const char* inputs, int factor, vint* sums, int blocks) {
    const ptrdiff_t stride = matrix->block_stride;
    dot_sums totals[GROUP];
    UNROLLED for (int block = 0; block < blocks; block++) totals[block] = same_dot_sums((vint){0});
    for (int step = divide_up(matrix->depth, DOT_DEPTH); step; step--) {
        const dot_inputs input = load_dot_inputs(inputs);
        UNROLLED for (int block = 0; block < blocks; block++) {
            const dot_weights each = load_dot_weights(weights + block * stride);
            totals[block] = add_dot_products(totals[block], input, each);
        }
        inputs += DOT_INPUT_BYTES;
        weights += DOT_WEIGHT_BYTES;
    }
    UNROLLED for (int block = 0; block < blocks; block++) {
        sums[block] += dot_sums_row(totals[block], 0) * factor;
    }
}

static void add_byte_sums(const struct cell_matrix* matrix, const char* weights, const char* inputs,
                          int factor, vint* sums) {
    const ptrdiff_t stride = matrix->block_stride;
    int block = 0;
    for (; block + GROUP <= matrix->blocks; block += GROUP)
        byte_blocks(matrix, weights + block * stride, inputs, factor, sums + block, GROUP);
    for (; block < matrix->blocks; block++)
        byte_blocks(matrix, weights + block * stride, inputs, factor, sums + block, 1);
}

/* Sets an element in every row of a step's inputs. */
SPECIALIZED void put_input(char* inputs, ptrdiff_t term, int value) {
    const ptrdiff_t first = term + term / DOT_DEPTH * (DOT_ROWS - 1) * DOT_DEPTH;
    UNROLLED for (int row = 0; row < DOT_ROWS; row++) {
        if (DOT_ELEMENT == ELEMENT_I16)
            ((int16_t*)inputs)[first + row * DOT_DEPTH] = (int16_t)value;
        else
            ((uint8_t*)inputs)[first + row * DOT_DEPTH] = (uint8_t)value;
    }
}

/* The inputs after the last are left as they are, since their weights are zeros. */
void FOR_ISA(weigh_bytes)(const struct cell_matrix* matrix, const char* weights, const uint8_t* row,
                          int zero_point, vint* sums, char* restrict spare) {
    const int depth = matrix->depth;
    const int shift = DOT_ELEMENT == ELEMENT_I16 ? zero_point : DOT_ELEMENT == ELEMENT_I8 ? 128 : 0;
    const int excess = zero_point - shift;
    weights += matrix->offset;
    for (int block = 0; block < matrix->blocks; block++)
        sums[block] = matrix->sums ? load_int(matrix->sums + block * LANES) * -excess : (vint){0};
    for (int term = 0; term < depth; term++)
        put_input(spare, term, row[term] - shift);
    add_byte_sums(matrix, weights, spare, 1, sums);
    if (excess && !matrix->sums) {
        for (int term = 0; term < depth; term++)
            put_input(spare, term, 1);
        add_byte_sums(matrix, weights, spare, -excess, sums);
    }
}

/* Halves go away from zero, as in the reference. */
SPECIALIZED vint round_to_step(vfloat value) {
    value = minimum(maximum(value, splat(-128)), splat(127));
    const vint whole = __builtin_convertvector(value, vint);
    return whole + __builtin_convertvector((value - to_float(whole)) * 2, vint);
}

struct row_scaling {
    float factor, scale; /* to steps and back; the scale is NaN if the row is not finite */
    int zero_point;
};

static struct row_scaling choose_scaling(const vfloat* row, int vectors,
                                         enum row_rounding rounding) {
    vfloat lows = {0}, highs = {0}, poison = {0};
    for (int index = 0; index < vectors; index++) {
        lows = minimum(row[index], lows);
        highs = maximum(row[index], highs);
        poison += row[index] * 0;
    }
    float low = 0, high = 0, nan_or_zero = 0;
    for (int lane = 0; lane < LANES; lane++) {
        low = lows[lane] < low ? lows[lane] : low;
        high = highs[lane] > high ? highs[lane] : high;
        nan_or_zero += poison[lane];
    }
    const float largest = high > -low ? high : -low;
    if (largest < 0x1p-118f || isnan(nan_or_zero)) return (struct row_scaling){0, nan_or_zero, 0};
    if (rounding == ROW_ROUNDING_SYMMETRIC)
        return (struct row_scaling){127 / largest, largest / 127, 0};
    const double step = ((double)high - low) / 255, zero_point = -128 - low / step;
    return (struct row_scaling){1 / (float)step, (float)step,
                                (int)(zero_point + (zero_point < 0 ? -0.5 : 0.5))};
}

void FOR_ISA(weigh_floats)(const struct cell_matrix* matrix, const char* weights, const char* row,
                           enum row_rounding rounding, vfloat* sums, char* spare) {
    if (!rounding) {
        multiply_floats(matrix, weights + matrix->offset, row, sums);
        return;
    }
    const int vectors = divide_up(matrix->depth, LANES);
    vfloat* values = (vfloat*)spare;
    uint8_t* bytes = (uint8_t*)(values + vectors);
    values[vectors - 1] = (vfloat){0};
    memcpy(values, row, matrix->depth * sizeof(float));
    const struct row_scaling scaling = choose_scaling(values, vectors, rounding);
    for (int index = 0; index < vectors; index++) {
        const vint steps =
            round_to_step(values[index] * scaling.factor + (float)scaling.zero_point);
        store_pixel(bytes + index * LANES, to_float(steps + 128), true);
        values[index] = to_float(steps - scaling.zero_point) * scaling.scale;
    }
    if (!matrix->scales) {
        multiply_floats(matrix, weights + matrix->offset, spare, sums);
        return;
    }
    FOR_ISA(weigh_bytes)(matrix, weights, bytes, scaling.zero_point + 128, (vint*)sums, spare);
    for (int block = 0; block < matrix->blocks; block++) {
        const vfloat scales = load_float(matrix->scales + block * LANES) * scaling.scale;
        store_float(sums + block, to_float(load_int(sums + block)) * scales);
    }
}
