/* Layers in exact float arithmetic, with weights of any format. It keeps within its tensors.
 *
 * A single row is bound by memory, so its weights are widened in registers. For more rows a panel
 * is widened once, into scratch. A step is one element of the depth, or two of int4, whose byte has
 * the first in its low half.
 */
#include "linear.h"

SPECIALIZED void multiply_shape(const struct linear* job, struct linear_tile* tile,
                                struct tile_shape shape) {
    const char* rows[TILE_PIXELS];
    find_rows(rows, tile, shape);
    float_sums sums, totals;
    __asm__("" : "=m"(totals)); /* the first run sets them, which GCC cannot see */
    FOR_EACH_SUM(shape) sums[row][block] = splat(0);
    const int per_step = job->format == WEIGHTS_INT4 ? 2 : 1;
    const ptrdiff_t run = 4 * PRODUCTS_PER_RUN,
                    end = (ptrdiff_t)4 * job->runs * job->run_steps * per_step;
    const int step_bytes = shape.blocks * VECTOR_BYTES;
    const char* weights = tile->weights;
    const size_t prefetch_step = tile->prefetch_step;
    uintptr_t ahead = tile->ahead;
    for (ptrdiff_t at = 0;;) {
        const ptrdiff_t stop = end - at > run ? at + run : end;
        do {
            prefetch_weights(weights, step_bytes, &ahead, prefetch_step, shape);
            add_products(sums, rows, at, weights, shape);
            weights += step_bytes;
        } while ((at += 4) != stop);
        if (at == end) break;
        carry_run(totals, sums, at == run, shape);
    }
    if (end > run) FOR_EACH_SUM(shape) sums[row][block] += totals[row][block];
    tile->ahead = ahead;
    store_tile(job, tile, sums, shape);
}

static void multiply_tile(const struct linear* job, struct linear_tile* tile) {
    WITH_SHAPE(tile->rows, tile->blocks, TILE_PIXELS, multiply_shape(job, tile, shape))
}

/* What turns one group of a panel's integers into the numbers that they stand for. */
struct group {
    vfloat scales[TILE_BLOCKS];
    vint zero_points[TILE_BLOCKS];
};

/* Returns where the group's weights begin. */
SPECIALIZED const char* read_group(const struct linear* job, const char* from, struct group* group,
                                   int blocks, enum weight_format format) {
    if (format == WEIGHTS_F32 || format == WEIGHTS_F16) return from;
    UNROLLED for (int block = 0; block < blocks; block++) {
        group->scales[block] = job->half_scales ? load_halves(from) : load_float(from);
        from += job->half_scales ? VECTOR_BYTES / 2 : VECTOR_BYTES;
    }
    UNROLLED for (int block = 0; block < blocks; block++) {
        group->zero_points[block] = job->has_zero_points ? load_int(from) : splat_int(0);
        from += job->has_zero_points ? VECTOR_BYTES : 0;
    }
    return from;
}

SPECIALIZED int terms_per_step(enum weight_format format) {
    return format == WEIGHTS_INT4 ? 2 : 1;
}

SPECIALIZED int vector_bytes(enum weight_format format) {
    return format == WEIGHTS_F32 ? VECTOR_BYTES : format == WEIGHTS_F16 ? 2 * LANES : LANES;
}

/* One block of one term of a step. */
SPECIALIZED vfloat widened(const char* step, int block, int term, const struct group* group,
                           enum weight_format format) {
    const char* from = step + block * vector_bytes(format);
    if (format == WEIGHTS_F32) return load_float(from);
    if (format == WEIGHTS_F16) return load_halves(from);
    vint whole = load_widened_signed(from);
    if (format == WEIGHTS_INT4) whole = term ? whole >> 4 : (vint)((vuint)whole << 28) >> 28;
    return to_float(whole - group->zero_points[block]) * group->scales[block];
}

SPECIALIZED void widen_panel(const struct linear* job, const char* weights, char* to, int blocks,
                             enum weight_format format) {
    for (int run = 0; run < job->runs; run++) {
        struct group group;
        weights = read_group(job, weights, &group, blocks, format);
        for (int step = job->run_steps; step; step--, weights += blocks * vector_bytes(format)) {
            UNROLLED for (int term = 0; term < terms_per_step(format); term++) {
                UNROLLED for (int block = 0; block < blocks; block++, to += VECTOR_BYTES) {
                    store_float(to, widened(weights, block, term, &group, format));
                }
            }
        }
    }
}

/* One row has too few sums to keep the multipliers busy, so each block keeps several. */
SPECIALIZED void multiply_row(const struct linear* job, const struct linear_tile* tile, int blocks,
                              enum weight_format format) {
    enum { CHAINS = 4 };
    const struct tile_shape chains = {CHAINS, blocks}, shape = {1, blocks};
    const int terms = terms_per_step(format), steps = CHAINS / terms;
    const int step_bytes = blocks * vector_bytes(format);
    const char *input = tile->input + tile->row_offsets[0], *weights = tile->weights;
    float_sums sums, totals;
    FOR_EACH_SUM(chains) sums[row][block] = totals[row][block] = splat(0);
    for (int run = 0, turns = 0; run < job->runs; run++) {
        struct group group;
        weights = read_group(job, weights, &group, blocks, format);
        for (int left = job->run_steps; left > 0; left -= steps) {
            /* Floats need nothing but loads, which prefetches would only hold up. */
            if (format != WEIGHTS_F32)
                prefetch_weights(weights, steps * step_bytes, NULL, 0, shape);
            UNROLLED for (int step = 0; step < steps; step++, weights += step_bytes) {
                if (step == left) break;
                UNROLLED for (int term = 0; term < terms; term++, input += 4) {
                    UNROLLED for (int block = 0; block < blocks; block++) {
                        sums[step * terms + term][block] +=
                            load_scalar(input) * widened(weights, block, term, &group, format);
                    }
                }
            }
            if (__builtin_expect(++turns % TERMS_PER_RUN == 0, false))
                carry_run(totals, sums, false, chains);
        }
    }
    FOR_EACH_SUM(chains) {
        sums[row][block] += totals[row][block];
        if (row) sums[0][block] += sums[row][block];
    }
    store_tile(job, tile, sums, shape);
}

/* Here the cases are spelt out. GCC unrolls a loop over them too late to keep the sums in
 * registers. */
SPECIALIZED void multiply_row_of(const struct linear* job, const struct linear_tile* tile,
                                 enum weight_format format) {
    _Static_assert(TILE_BLOCKS <= 3, "a case is missing");
    if (TILE_BLOCKS >= 3 && tile->blocks == 3)
        multiply_row(job, tile, 3, format);
    else if (TILE_BLOCKS >= 2 && tile->blocks == 2)
        multiply_row(job, tile, 2, format);
    else
        multiply_row(job, tile, 1, format);
}

static void multiply_only_row(const struct linear* job, struct linear_tile* tile) {
    switch (job->format) {
        case WEIGHTS_F32:
            multiply_row_of(job, tile, WEIGHTS_F32);
            break;
        case WEIGHTS_F16:
            multiply_row_of(job, tile, WEIGHTS_F16);
            break;
        case WEIGHTS_INT8:
            multiply_row_of(job, tile, WEIGHTS_INT8);
            break;
        case WEIGHTS_INT4:
            multiply_row_of(job, tile, WEIGHTS_INT4);
            break;
    }
}

static void widen(const struct linear* job, const struct linear_tile* tile, char* to) {
    UNROLLED for (enum weight_format format = WEIGHTS_F16; format <= WEIGHTS_INT4; format++) {
        UNROLLED for (int blocks = 1; blocks <= TILE_BLOCKS; blocks++) {
            if (format == job->format && blocks == tile->blocks)
                widen_panel(job, tile->weights, to, blocks, format);
        }
    }
}

void FOR_ISA(linear)(const struct call* call, int begin, int end, char* scratch) {
    const struct linear* job = call->parameters;
    const int depth = job->runs * job->run_steps * terms_per_step(job->format);
    for (int task = begin; task < end; task++) {
        struct linear_tile tile = task_at(call, task);
        if (job->rows > 1 && job->format != WEIGHTS_F32) {
            widen(job, &tile, scratch);
            tile.weights = scratch;
        }
        multiply_rows(job, tile, TILE_PIXELS, depth,
                      job->rows == 1 ? multiply_only_row : multiply_tile);
    }
}
