/* The reductions that pools and row kernels share. */
#pragma once

#include "vector.h"

SPECIALIZED vfloat neutral_value(enum reduction reduction) {
    return splat(reduction == REDUCE_MAX ? -INFINITY : reduction == REDUCE_MIN ? INFINITY : 0);
}

SPECIALIZED vfloat combine(vfloat a, vfloat b, enum reduction reduction) {
    if (reduction == REDUCE_MAX) return maximum(b, a);
    return reduction == REDUCE_MIN ? minimum(b, a) : a + b;
}

/* Every lane of the result holds the reduction of all the lanes. */
SPECIALIZED vfloat combine_lanes(vfloat value, enum reduction reduction) {
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) {
        value = combine(value, __builtin_shuffle(value, lane_numbers() ^ distance), reduction);
    }
    return value;
}
