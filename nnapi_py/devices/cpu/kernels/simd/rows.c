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
    const int last = (job->length - 1) / LANES;
    struct accumulator total = {.partial = load_block(job, row, last, neutral, quantized)};
    for (int block = 0; block < last; block++, row += job->input_block_stride)
        add_term(&total, load_pixel(row, quantized), block, reduction);
    return combine_lanes(total_of(total, reduction), reduction);
}

/* The rows of one task. */
struct group {
    const char* input;
    char* output;
    int count;
};

SPECIALIZED struct group group_at(const struct call* call, const struct rows* job, int task) {
    const int first = task * LANES;
    return (struct group){call->input + first * job->input_row_stride,
                          call->output + first * job->output_row_stride,
                          min_int(LANES, job->count - first)};
}

/* Vector i of `columns` gets element i of every row. That spares all work across lanes. */
SPECIALIZED void load_transposed(const struct rows* job, struct group group, vint* columns,
                                 bool quantized) {
    for (int block = 0; block * LANES < job->length; block++, columns += LANES) {
        const char* row = group.input + block * job->input_block_stride;
        vint lines[LANES];
        UNROLLED for (int index = 0; index < LANES; index++) {
            lines[index] = (vint)load_pixel(row, quantized);
            row += index + 1 < group.count ? job->input_row_stride : 0;
        }
        transpose_square(lines);
        UNROLLED for (int index = 0; index < LANES; index++) columns[index] = lines[index];
    }
}

SPECIALIZED void store_transposed(const struct rows* job, struct group group, const vint* columns,
                                  bool quantized) {
    for (int block = 0; block * LANES < job->length; block++, columns += LANES) {
        char* row = group.output + block * job->output_block_stride;
        vint lines[LANES];
        UNROLLED for (int index = 0; index < LANES; index++) lines[index] = columns[index];
        transpose_square(lines);
        UNROLLED for (int index = 0; index < LANES; index++, row += job->output_row_stride) {
            if (index < group.count) store_pixel(row, (vfloat)lines[index], quantized);
        }
    }
}

/* In place, down the vectors and, if they hold one row, across their lanes too. */
SPECIALIZED void normalize(const struct rows* job, vint* values, int count, bool one_row) {
    vfloat most = neutral_value(REDUCE_MAX);
    for (int index = 0; index < count; index++)
        most = maximum((vfloat)values[index], most); /* a NaN shows in the sum instead */
    most = one_row ? combine_lanes(most, REDUCE_MAX) : most;
    struct accumulator powers = {0};
    for (int index = 0; index < count; index++) {
        vfloat power = exponential(((vfloat)values[index] - most) * job->input_scale);
        values[index] = (vint)power;
        add_term(&powers, power, index, REDUCE_SUM);
    }
    const vfloat total = total_of(powers, REDUCE_SUM);
    vfloat scale = job->result.scale / (one_row ? combine_lanes(total, REDUCE_SUM) : total);
    for (int index = 0; index < count; index++)
        values[index] = (vint)((vfloat)values[index] * scale + job->result.offset);
}

SPECIALIZED void softmax_group(const struct rows* job, struct group group, vint* values,
                               bool quantized) {
    if (job->transposed) {
        load_transposed(job, group, values, quantized);
        normalize(job, values, job->length, false);
        store_transposed(job, group, values, quantized);
        return;
    }
    const int blocks = divide_up(job->length, LANES);
    for (int index = 0; index < group.count; index++) {
        const char* row = group.input + index * job->input_row_stride;
        char* output = group.output + index * job->output_row_stride;
        for (int block = 0; block < blocks; block++)
            values[block] = (vint)load_block(job, row, block, splat(-INFINITY), quantized);
        normalize(job, values, blocks, true);
        for (int block = 0; block < blocks; block++)
            store_pixel(output + block * job->output_block_stride, (vfloat)values[block],
                        quantized);
    }
}

void FOR_ISA(softmax)(const struct call* call, int begin, int end, char* scratch) {
    const struct rows job = *(const struct rows*)call->parameters;
    for (int task = begin; task < end; task++) {
        if (job.quantized)
            softmax_group(&job, group_at(call, &job, task), (vint*)scratch, true);
        else
            softmax_group(&job, group_at(call, &job, task), (vint*)scratch, false);
    }
}

/* In each lane, the best value so far and the vector that held it. The first of equals wins, and a
 * NaN beats any number. */
struct leader {
    vfloat value;
    vint position;
};

SPECIALIZED struct leader challenge(struct leader leader, vfloat value, int position,
                                    enum reduction reduction) {
    vint no_better = reduction == REDUCE_MAX ? value <= leader.value : value >= leader.value;
    vint stays = no_better | is_nan(leader.value);
    return (struct leader){combine(leader.value, value, reduction),
                           choose_int(stays, leader.position, splat_int(position))};
}

/* Positions are compared as floats, which the compiler keeps exact. */
SPECIALIZED int32_t find_extreme(const struct rows* job, const char* row, enum reduction reduction,
                                 bool quantized) {
    const vfloat neutral = neutral_value(reduction);
    struct leader leader = {.value = neutral};
    const int last = (job->length - 1) / LANES;
    for (int block = 0; block < last; block++) {
        vfloat value = load_pixel(row + block * job->input_block_stride, quantized);
        leader = challenge(leader, value, block, reduction);
    }
    leader = challenge(leader, load_block(job, row, last, neutral, quantized), last, reduction);
    vint best = (leader.value == combine_lanes(leader.value, reduction)) | is_nan(leader.value);
    vfloat positions = to_float(leader.position * LANES + lane_numbers());
    return (int32_t)combine_lanes(choose(best, positions, splat(0x1p24f)), REDUCE_MIN)[0];
}

SPECIALIZED void arg_extreme_group(const struct rows* job, struct group group, vint* columns,
                                   enum reduction reduction, bool quantized) {
    struct leader leader = {.value = neutral_value(reduction)};
    if (job->transposed) {
        load_transposed(job, group, columns, quantized);
        for (int index = 0; index < job->length; index++)
            leader = challenge(leader, (vfloat)columns[index], index, reduction);
    } else {
        for (int index = 0; index < group.count; index++) {
            const char* row = group.input + index * job->input_row_stride;
            leader.position[index] = find_extreme(job, row, reduction, quantized);
        }
    }
    store_first(group.output, (vbyte)leader.position, group.count * (int)sizeof(int32_t));
}

SPECIALIZED void reduce_group(const struct rows* job, struct group group, enum reduction reduction,
                              bool quantized) {
    vfloat totals = {0};
    for (int index = 0; index < group.count; index++) {
        vfloat total =
            reduce_row(job, group.input + index * job->input_row_stride, reduction, quantized);
        totals = choose(lane_numbers() == index, total, totals);
    }
    char stored[VECTOR_BYTES];
    store_pixel(stored, apply_affine(totals, job->result), quantized);
    memcpy(group.output, stored, group.count * job->output_row_stride);
}

void FOR_ISA(arg_extreme)(const struct call* call, int begin, int end, char* scratch) {
    const struct rows job = *(const struct rows*)call->parameters;
    for (int task = begin; task < end; task++) {
        UNROLLED for (enum reduction reduction = REDUCE_MAX; reduction <= REDUCE_MIN; reduction++) {
            if (reduction == job.reduction && job.quantized)
                arg_extreme_group(&job, group_at(call, &job, task), (vint*)scratch, reduction,
                                  true);
            else if (reduction == job.reduction)
                arg_extreme_group(&job, group_at(call, &job, task), (vint*)scratch, reduction,
                                  false);
        }
    }
}

void FOR_ISA(reduce_rows)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct rows job = *(const struct rows*)call->parameters;
    for (int task = begin; task < end; task++) {
        UNROLLED for (enum reduction reduction = REDUCE_SUM; reduction <= REDUCE_MIN; reduction++) {
            if (reduction == job.reduction && job.quantized)
                reduce_group(&job, group_at(call, &job, task), reduction, true);
            else if (reduction == job.reduction)
                reduce_group(&job, group_at(call, &job, task), reduction, false);
        }
    }
}
