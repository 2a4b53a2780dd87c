/* LAYER_NORM and RMS_NORM. It keeps within its tensors, and may work in place. */
#include "partial.h"
#include "reduction.h"

#include "../parameters/row_norm.h"

/* The mean in two parts, the first being a guess at it. A row that lies far from zero, or is
 * constant, then loses nothing to the rounding of its mean. */
struct center {
    float first, rest;
};

SPECIALIZED vfloat deviations(const char* from, int count, struct center center) {
    const vfloat all = load_floats(from, count) - center.first - center.rest;
    return count >= LANES ? all : (vfloat)((vint)all & (lane_numbers() < count));
}

SPECIALIZED float mean_deviation(const char* row, int length, struct center center, bool squared) {
    struct accumulator sum = {0};
    int at = 0, terms = 0;
    for (; at + 4 * LANES <= length; at += 4 * LANES) {
        vfloat v[4];
        UNROLLED for (int part = 0; part < 4; part++) {
            v[part] = deviations(row + 4 * at + part * VECTOR_BYTES, LANES, center);
            if (squared) v[part] *= v[part];
        }
        add_term(&sum, (v[0] + v[1]) + (v[2] + v[3]), terms++, REDUCE_SUM);
    }
    for (; at < length; at += LANES) {
        const vfloat v = deviations(row + 4 * at, length - at, center);
        add_term(&sum, squared ? v * v : v, terms++, REDUCE_SUM);
    }
    return sum_of_lanes(total_of(sum, REDUCE_SUM)) / (float)length;
}

/* The first element is the guess. If it is an outlier, subtracting it rounds away the others' last
 * digits, so the mean that it led to becomes a second guess. */
SPECIALIZED float variance_and_center(const char* row, int length, struct center* center) {
    enum { FARTHEST_GUESS = 4 }; /* in standard deviations */
    memcpy(&center->first, row, sizeof center->first);
    for (bool again = false;; again = true) {
        center->rest = mean_deviation(row, length, (struct center){center->first, 0}, false);
        const float variance = mean_deviation(row, length, *center, true);
        const bool far = center->rest * center->rest > FARTHEST_GUESS * FARTHEST_GUESS * variance;
        if (again || !far) return variance;
        center->first += center->rest;
    }
}

SPECIALIZED void normalize_vector(const struct call* call, const char* row, char* output, int at,
                                  int count, struct center center, float factor, bool centered) {
    vfloat value = deviations(row + 4 * at, count, center) * factor;
    value *= load_floats(call->weights + 4 * at, count);
    if (centered) value += load_floats(call->bias + 4 * at, count);
    store_floats(output + 4 * at, value, count);
}

SPECIALIZED void normalize_rows(struct call call, int begin, int end, bool centered) {
    const struct row_norm job = *(const struct row_norm*)call.parameters;
    for (int task = begin; task < end; task++) {
        const char* row = call.input + task * job.input_stride;
        char* output = call.output + (ptrdiff_t)task * job.length * 4;
        struct center center = {0, 0};
        const float mean_square = centered ? variance_and_center(row, job.length, &center)
                                           : mean_deviation(row, job.length, center, true);
        const float factor = 1 / sqrtf(mean_square + job.epsilon);
        int at = 0;
        for (; at + LANES <= job.length; at += LANES)
            normalize_vector(&call, row, output, at, LANES, center, factor, centered);
        if (at < job.length)
            normalize_vector(&call, row, output, at, job.length - at, center, factor, centered);
    }
}

void FOR_ISA(row_norm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    if (((const struct row_norm*)call->parameters)->centered)
        normalize_rows(*call, begin, end, true);
    else
        normalize_rows(*call, begin, end, false);
}
