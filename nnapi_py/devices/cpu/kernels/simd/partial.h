/* The end of a row of floats, which may be less than a vector. */
#pragma once

#include "vector.h"

/* At most a vector of the `count` floats that are left, which is 1 or more. The rest are 0. */
SPECIALIZED vfloat load_floats(const void* from, int count) {
    return count >= LANES ? load_float(from) : (vfloat)load_first(from, 4 * count);
}

SPECIALIZED void store_floats(void* to, vfloat value, int count) {
    if (count >= LANES)
        store_float(to, value);
    else
        store_first(to, (vbyte)value, 4 * count);
}
