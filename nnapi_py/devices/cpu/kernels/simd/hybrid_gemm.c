/* Layers that multiply a rounded input by int8 or int4 weights, in integers, and give floats.
 *
 * The input comes from round_images.c, and the third operand says how it was rounded. A step is
 * that of dot.h. The input's zero point is taken out through the sums of the weights. With a scale
 * for each group, a group's integer sums are scaled and added to float ones.
 */
#include "dot.h"
#include "linear.h"

struct form {
    bool int4, grouped;
};

typedef dot_sums integer_sums[TILE_PIXELS][TILE_BLOCKS]; /* at the first of every DOT_ROWS rows */

SPECIALIZED int tallest_tile(bool int4) {
    return (int4 ? DOT_TILE_PIXELS - 2 : DOT_TILE_PIXELS) / 2 * 2;
}

/* An int16 input has had its zero point subtracted. */
SPECIALIZED bool has_zero_point(struct form form) {
    return form.int4 || DOT_ELEMENT != ELEMENT_I16;
}

SPECIALIZED const struct rounding* rounding_of(const struct linear* job,
                                               const struct linear_tile* tile, int row,
                                               struct tile_shape shape) {
    const int own = own_row(tile, min_int(row, shape.rows - 1), shape);
    return (const struct rounding*)(tile->rounding + own * job->rounding_row_stride);
}

SPECIALIZED void start_sums(integer_sums sums, const struct linear* job,
                            const struct linear_tile* tile, int group, struct tile_shape shape,
                            struct form form) {
    const int32_t* weight_sums = (const int32_t*)job->weight_sums + tile->first_channel;
    FOR_EACH_SUM(shape) {
        if (row % DOT_ROWS) continue;
        vint starts[DOT_ROWS];
        UNROLLED for (int next = 0; next < DOT_ROWS; next++) {
            const struct rounding* rounding = rounding_of(job, tile, row + next, shape);
            starts[next] = splat_int(form.int4 ? ((const int32_t*)(rounding + 1))[group] : 0);
            if (has_zero_point(form) && !form.grouped)
                starts[next] -= rounding->zero_point * load_int(weight_sums + block * LANES);
        }
        sums[row][block] = start_dot_sums(starts);
    }
}

/* A step of DOT_ROWS rows, in `parts` that alternate between the rows. */
SPECIALIZED const char* step_inputs(char* buffer, const char* const* rows, int row, ptrdiff_t at,
                                    int parts, int part_bytes, struct tile_shape shape) {
    if (DOT_ROWS == 1) return rows[row] + at;
    UNROLLED for (int index = 0; index < parts * DOT_ROWS; index++) {
        const char* from = rows[min_int(row + index % DOT_ROWS, shape.rows - 1)] + at;
        memcpy(buffer + index * part_bytes, from + index / DOT_ROWS * part_bytes, part_bytes);
    }
    return buffer;
}

SPECIALIZED void add_int8_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape) {
    dot_weights loaded[TILE_BLOCKS];
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        loaded[block] = load_dot_weights(weights + block * DOT_WEIGHT_BYTES);
    }
    UNROLLED for (int row = 0; row < shape.rows; row += DOT_ROWS) {
        char buffer[DOT_INPUT_BYTES];
        const dot_inputs inputs = load_dot_inputs(
            step_inputs(buffer, rows, row, at, 1, DOT_INPUT_BYTES / DOT_ROWS, shape));
        UNROLLED for (int block = 0; block < shape.blocks; block++) {
            sums[row][block] = add_dot_products(sums[row][block], inputs, loaded[block]);
        }
    }
}

SPECIALIZED void add_int4_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape) {
    int4_weights loaded[TILE_BLOCKS];
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        loaded[block] = load_int4_weights(weights + block * INT4_WEIGHT_BYTES);
    }
    UNROLLED for (int row = 0; row < shape.rows; row += DOT_ROWS) {
        char buffer[INT4_INPUT_BYTES];
        const int4_inputs inputs =
            load_int4_inputs(step_inputs(buffer, rows, row, at, 2, INT4_DEPTH / 2, shape));
        UNROLLED for (int block = 0; block < shape.blocks; block++) {
            sums[row][block] = add_int4_products(sums[row][block], inputs, loaded[block]);
        }
    }
}

SPECIALIZED vfloat scaled_sum(integer_sums sums, int row, int block, const char* scales,
                              bool half_scales) {
    const vint whole = dot_sums_row(sums[row - row % DOT_ROWS][block], row % DOT_ROWS);
    return to_float(whole) * (half_scales ? load_halves(scales + block * VECTOR_BYTES / 2)
                                          : load_float(scales + block * VECTOR_BYTES));
}

SPECIALIZED void multiply_shape(const struct linear* job, struct linear_tile* tile,
                                struct tile_shape shape, struct form form) {
    const int input_step = form.int4 ? INT4_DEPTH : DOT_INPUT_BYTES / DOT_ROWS;
    const int weight_step = shape.blocks * (form.int4 ? INT4_WEIGHT_BYTES : DOT_WEIGHT_BYTES);
    const bool half_scales = form.grouped && job->half_scales;
    const char *rows[TILE_PIXELS], *weights = tile->weights, *scales = weights;
    const size_t prefetch_step = tile->prefetch_step;
    uintptr_t ahead = tile->ahead;
    find_rows(rows, tile, shape);
    integer_sums sums;
    float_sums reals, totals;
    if (form.grouped) {
        FOR_EACH_SUM(shape) reals[row][block] = totals[row][block] = splat(0);
    } else {
        start_sums(sums, job, tile, 0, shape, form);
        weights += shape.blocks * VECTOR_BYTES;
    }
    int run = 0;
    do {
        if (form.grouped) {
            start_sums(sums, job, tile, run, shape, form);
            scales = weights;
            weights += shape.blocks * (half_scales ? VECTOR_BYTES / 2 : VECTOR_BYTES);
        }
        ptrdiff_t at = job->run_offsets[run];
        const ptrdiff_t end = at + (ptrdiff_t)job->run_steps * input_step;
        do {
            prefetch_weights(weights, weight_step, &ahead, prefetch_step, shape);
            if (form.int4)
                add_int4_step(sums, rows, at, weights, shape);
            else
                add_int8_step(sums, rows, at, weights, shape);
            weights += weight_step;
        } while ((at += input_step) != end);
        if (!form.grouped) continue;
        FOR_EACH_SUM(shape) reals[row][block] += scaled_sum(sums, row, block, scales, half_scales);
        if (__builtin_expect((run + 1) % TERMS_PER_RUN == 0, false))
            carry_run(totals, reals, false, shape);
    } while (++run < job->runs);
    tile->ahead = ahead;

    const float* weight_sums = (const float*)job->weight_sums + tile->first_channel;
    FOR_EACH_SUM(shape) {
        const struct rounding* rounding = rounding_of(job, tile, row, shape);
        vfloat sum = form.grouped ? reals[row][block] + totals[row][block]
                                  : scaled_sum(sums, row, block, scales, false);
        if (form.grouped && has_zero_point(form))
            sum -= (float)rounding->zero_point * load_float(weight_sums + block * LANES);
        reals[row][block] = sum * rounding->scale;
    }
    store_tile(job, tile, reals, shape);
}

#define TILE_FUNCTION(name, int4, grouped)                                         \
    static void name(const struct linear* job, struct linear_tile* tile) {         \
        WITH_SHAPE(tile->rows, tile->blocks, tallest_tile(int4 || grouped),        \
                   multiply_shape(job, tile, shape, (struct form){int4, grouped})) \
    }
TILE_FUNCTION(multiply_int8, false, false)
TILE_FUNCTION(multiply_int4, true, false)
TILE_FUNCTION(multiply_int8_groups, false, true)
TILE_FUNCTION(multiply_int4_groups, true, true)

void FOR_ISA(hybrid_gemm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct linear* job = call->parameters;
    const bool int4 = job->format == WEIGHTS_INT4;
    tile_function* multiply = job->grouped ? (int4 ? multiply_int4_groups : multiply_int8_groups)
                                           : (int4 ? multiply_int4 : multiply_int8);
    for (int task = begin; task < end; task++)
        multiply_rows(job, task_at(call, task), tallest_tile(int4 || job->grouped),
                      job->runs * job->run_steps, multiply);
}
