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
    bool unpacked; /* whether int4 weights come from unpack_panel */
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

SPECIALIZED int step_weight_bytes(struct form form) {
    return form.unpacked ? sizeof(int4_weights) : form.int4 ? INT4_WEIGHT_BYTES : DOT_WEIGHT_BYTES;
}

SPECIALIZED int4_weights int4_weights_of(const char* step, int block, struct form form) {
    const char* from = step + block * step_weight_bytes(form);
#if DOT_ROWS == 2
    if (form.unpacked) return load_unpacked_int4_weights(from);
#endif
    return load_int4_weights(from);
}

#if DOT_ROWS == 1
SPECIALIZED void add_int8_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape) {
    dot_weights loaded[TILE_BLOCKS];
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        loaded[block] = load_dot_weights(weights + block * DOT_WEIGHT_BYTES);
    }
    UNROLLED for (int row = 0; row < shape.rows; row++) {
        const dot_inputs inputs = load_dot_inputs(rows[row] + at);
        UNROLLED for (int block = 0; block < shape.blocks; block++) {
            sums[row][block] = add_dot_products(sums[row][block], inputs, loaded[block]);
        }
    }
}

SPECIALIZED void add_int4_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape, struct form form) {
    int4_weights loaded[TILE_BLOCKS];
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        loaded[block] = int4_weights_of(weights, block, form);
    }
    UNROLLED for (int row = 0; row < shape.rows; row++) {
        const int4_inputs inputs = load_int4_inputs(rows[row] + at);
        UNROLLED for (int block = 0; block < shape.blocks; block++) {
            sums[row][block] = add_int4_products(sums[row][block], inputs, loaded[block]);
        }
    }
}
#else
/* With two rows to a product, there is room to hold all the inputs but not all the weights. */
SPECIALIZED void add_int8_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape) {
    dot_inputs inputs[TILE_PIXELS];
    UNROLLED for (int row = 0; row < shape.rows; row += 2) {
        inputs[row] = load_dot_rows(rows[row] + at, rows[min_int(row + 1, shape.rows - 1)] + at);
    }
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        const dot_weights loaded = load_dot_weights(weights + block * DOT_WEIGHT_BYTES);
        UNROLLED for (int row = 0; row < shape.rows; row += 2) {
            sums[row][block] = add_dot_products(sums[row][block], inputs[row], loaded);
        }
    }
}

SPECIALIZED void add_int4_step(integer_sums sums, const char* const* rows, ptrdiff_t at,
                               const char* weights, struct tile_shape shape, struct form form) {
    int4_inputs inputs[TILE_PIXELS];
    UNROLLED for (int row = 0; row < shape.rows; row += 2) {
        inputs[row] = load_int4_rows(rows[row] + at, rows[min_int(row + 1, shape.rows - 1)] + at);
    }
    UNROLLED for (int block = 0; block < shape.blocks; block++) {
        const int4_weights loaded = int4_weights_of(weights, block, form);
        UNROLLED for (int row = 0; row < shape.rows; row += 2) {
            sums[row][block] = add_int4_products(sums[row][block], inputs[row], loaded);
        }
    }
}
#endif

SPECIALIZED vfloat scaled_sum(integer_sums sums, int row, int block, const char* scales,
                              bool half_scales) {
    const vint whole = dot_sums_row(sums[row - row % DOT_ROWS][block], row % DOT_ROWS);
    return to_float(whole) * (half_scales ? load_halves(scales + block * VECTOR_BYTES / 2)
                                          : load_float(scales + block * VECTOR_BYTES));
}

SPECIALIZED void multiply_shape(const struct linear* job, struct linear_tile* tile,
                                struct tile_shape shape, struct form form) {
    const int input_step = form.int4 ? INT4_DEPTH : DOT_INPUT_BYTES / DOT_ROWS;
    const int weight_step = shape.blocks * step_weight_bytes(form);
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
#ifdef __aarch64__
            /* Where registers are too few for both, GCC would rather spill the integer sums. */
            if (2 * shape.rows * shape.blocks > TILE_PIXELS * TILE_BLOCKS)
                __asm__("" : "+m"(reals));
#endif
            start_sums(sums, job, tile, run, shape, form);
            scales = weights;
            weights += shape.blocks * (half_scales ? VECTOR_BYTES / 2 : VECTOR_BYTES);
        }
        ptrdiff_t at = job->run_offsets[run];
        const ptrdiff_t end = at + (ptrdiff_t)job->run_steps * input_step;
        do {
            prefetch_weights(weights, weight_step, &ahead, prefetch_step, shape);
            if (form.int4)
                add_int4_step(sums, rows, at, weights, shape, form);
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

#define TILE_FUNCTION(name, int4, grouped, unpacked)                                         \
    static void name(const struct linear* job, struct linear_tile* tile) {                   \
        WITH_SHAPE(tile->rows, tile->blocks, tallest_tile(int4 || grouped),                  \
                   multiply_shape(job, tile, shape, (struct form){int4, grouped, unpacked})) \
    }
TILE_FUNCTION(multiply_int8, false, false, false)
TILE_FUNCTION(multiply_int4, true, false, false)
TILE_FUNCTION(multiply_int8_groups, false, true, false)
TILE_FUNCTION(multiply_int4_groups, true, true, false)

#if DOT_ROWS == 2
TILE_FUNCTION(multiply_unpacked_int4, true, false, true)
TILE_FUNCTION(multiply_unpacked_int4_groups, true, true, true)

/* Products of two rows are so quick that splitting bytes into nibbles takes a fifth of a tile's
 * time. For many tiles it is done once, into scratch of twice the panel's size. */
static void unpack_panel(const struct linear* job, const char* from, char* to, int blocks) {
    const int scale_bytes = blocks * VECTOR_BYTES / (job->grouped && job->half_scales ? 2 : 1);
    for (int run = 0; run < job->runs; run++) {
        memcpy(to, from, scale_bytes);
        from += scale_bytes, to += scale_bytes;
        for (int left = job->run_steps * blocks; left; left--) {
            const int4_weights unpacked = load_int4_weights(from);
            memcpy(to, &unpacked, sizeof unpacked);
            from += INT4_WEIGHT_BYTES, to += sizeof unpacked;
        }
    }
}
#endif

void FOR_ISA(hybrid_gemm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct linear* job = call->parameters;
    const bool int4 = job->format == WEIGHTS_INT4;
    const int tallest = tallest_tile(int4 || job->grouped);
    for (int task = begin; task < end; task++) {
        struct linear_tile tile = task_at(call, task);
        tile_function* multiply = job->grouped
                                      ? (int4 ? multiply_int4_groups : multiply_int8_groups)
                                      : (int4 ? multiply_int4 : multiply_int8);
#if DOT_ROWS == 2
        if (int4 && tile.rows > 2 * tallest) {
            unpack_panel(job, tile.weights, scratch, tile.blocks);
            tile.weights = scratch;
            multiply = job->grouped ? multiply_unpacked_int4_groups : multiply_unpacked_int4;
        }
#endif
        multiply_rows(job, tile, tallest, job->runs * job->run_steps, multiply);
    }
}
