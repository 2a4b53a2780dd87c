/* Kernels that work along rows: softmax, arg-max and reductions. They read whole vectors, and
 * softmax writes them, so a row's last vector must have room. */
#include "functions.h"
#include "kernels.h"
#include "reduction.h"

/* Vector `block` of a row, with `filler` in the lanes past the row's end. */
SPECIALIZED vfloat load_block(const struct rows* job, const char* row, int block, vfloat filler,
                              bool quantized) {
    vfloat value = load_pixel(row + block * job->input_block_stride, quantized);
    return choose(lane_numbers() < job->length - block * LANES, value, filler);
}

SPECIALIZED vfloat reduce_row(const struct rows* job, const char* row, enum reduction reduction,
                              bool quantized) {
    const vfloat neutral = neutral_value(reduction);
    vfloat total = neutral;
    for (int block = 0; block * LANES < job->length; block++)
        total = combine(total, load_block(job, row, block, neutral, quantized), reduction);
    return combine_lanes(total, reduction);
}

SPECIALIZED void softmax_rows(const struct call* call, int begin, int end, vfloat* powers,
                              bool quantized) {
    const struct rows job = *(const struct rows*)call->parameters;
    const int blocks = divide_up(job.length, LANES);
    for (int index = begin; index < end; index++) {
        const char* row = call->input + index * job.input_row_stride;
        char* output = call->output + index * job.output_row_stride;
        vfloat most = reduce_row(&job, row, REDUCE_MAX, quantized), total = splat(0);
        for (int block = 0; block < blocks; block++) {
            vfloat value = load_block(&job, row, block, splat(-INFINITY), quantized);
            total += powers[block] = exponential((value - most) * job.input_scale);
        }
        vfloat scale = job.result.scale / combine_lanes(total, REDUCE_SUM);
        for (int block = 0; block < blocks; block++)
            store_pixel(output + block * job.output_block_stride,
                        powers[block] * scale + job.result.offset, quantized);
    }
}

void FOR_ISA(softmax)(const struct call* call, int begin, int end, char* scratch) {
    if (((const struct rows*)call->parameters)->quantized)
        softmax_rows(call, begin, end, (vfloat*)scratch, true);
    else
        softmax_rows(call, begin, end, (vfloat*)scratch, false);
}

/* The first of equal extremes wins. Positions are floats, which the compiler keeps exact. */
SPECIALIZED int32_t find_extreme(const struct rows* job, const char* row, enum reduction reduction,
                                 bool quantized) {
    const vfloat neutral = neutral_value(reduction), lanes = to_float(lane_numbers());
    vfloat best = load_block(job, row, 0, neutral, quantized), where = lanes;
    for (int block = 1; block * LANES < job->length; block++) {
        vfloat value = load_block(job, row, block, neutral, quantized);
        vint better = reduction == REDUCE_MAX ? value > best : value < best;
        best = choose(better, value, best);
        where = choose(better, lanes + (float)(block * LANES), where);
    }
    vint beaten = reduction == REDUCE_MAX ? best < combine_lanes(best, reduction)
                                          : best > combine_lanes(best, reduction);
    return (int32_t)combine_lanes(choose(beaten, splat(0x1p24f), where), REDUCE_MIN)[0];
}

SPECIALIZED void arg_extreme_rows(const struct call* call, int begin, int end,
                                  enum reduction reduction, bool quantized) {
    const struct rows job = *(const struct rows*)call->parameters;
    for (int index = begin; index < end; index++) {
        const char* row = call->input + index * job.input_row_stride;
        int32_t position = find_extreme(&job, row, reduction, quantized);
        memcpy(call->output + index * job.output_row_stride, &position, sizeof position);
    }
}

void FOR_ISA(arg_extreme)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct rows* job = call->parameters;
    if (job->quantized && job->reduction == REDUCE_MAX)
        arg_extreme_rows(call, begin, end, REDUCE_MAX, true);
    else if (job->quantized)
        arg_extreme_rows(call, begin, end, REDUCE_MIN, true);
    else if (job->reduction == REDUCE_MAX)
        arg_extreme_rows(call, begin, end, REDUCE_MAX, false);
    else
        arg_extreme_rows(call, begin, end, REDUCE_MIN, false);
}

SPECIALIZED void reduce_rows(const struct call* call, int begin, int end, enum reduction reduction,
                             bool quantized) {
    const struct rows job = *(const struct rows*)call->parameters;
    for (int index = begin; index < end; index++) {
        const char* row = call->input + index * job.input_row_stride;
        vfloat total = apply_affine(reduce_row(&job, row, reduction, quantized), job.result);
        char stored[VECTOR_BYTES];
        store_pixel(stored, total, quantized);
        memcpy(call->output + index * job.output_row_stride, stored, quantized ? 1 : 4);
    }
}

void FOR_ISA(reduce_rows)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct rows* job = call->parameters;
    UNROLLED for (enum reduction reduction = REDUCE_SUM; reduction <= REDUCE_MIN; reduction++) {
        if (reduction != job->reduction) continue;
        if (job->quantized)
            reduce_rows(call, begin, end, reduction, true);
        else
            reduce_rows(call, begin, end, reduction, false);
    }
}
