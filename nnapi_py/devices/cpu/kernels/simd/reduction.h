/* The reductions that pools and row kernels share. */
#pragma once

#include "summation.h"

SPECIALIZED vfloat neutral_value(enum reduction reduction) {
    return splat(reduction == REDUCE_MAX ? -INFINITY : reduction == REDUCE_MIN ? INFINITY : 0);
}

SPECIALIZED bool is_sum(enum reduction reduction) {
    return reduction != REDUCE_MAX && reduction != REDUCE_MIN;
}

/* The result is NaN if either is. */
SPECIALIZED vfloat combine(vfloat a, vfloat b, enum reduction reduction) {
    if (is_sum(reduction)) return a + b;
    return (vfloat)((vint)(reduction == REDUCE_MAX ? maximum(b, a) : minimum(b, a)) | is_nan(b));
}

/* A reduction of any number of vectors. */
struct accumulator {
    vfloat partial, carried;
};

/* `index` counts the terms. */
SPECIALIZED void add_term(struct accumulator* accumulator, vfloat term, int index,
                          enum reduction reduction) {
    accumulator->partial = combine(accumulator->partial, term, reduction);
    if (is_sum(reduction) && __builtin_expect((index + 1) % TERMS_PER_RUN == 0, false))
        carry(&accumulator->carried, &accumulator->partial);
}

SPECIALIZED vfloat total_of(struct accumulator accumulator, enum reduction reduction) {
    return is_sum(reduction) ? accumulator.partial + accumulator.carried : accumulator.partial;
}

/* Every lane of the result holds the reduction of all the lanes. */
SPECIALIZED vfloat combine_lanes(vfloat value, enum reduction reduction) {
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) {
        value = combine(value, swap_lanes(value, distance), reduction);
    }
    return value;
}

SPECIALIZED float sum_of_lanes(vfloat value) {
    return combine_lanes(value, REDUCE_SUM)[0];
}
