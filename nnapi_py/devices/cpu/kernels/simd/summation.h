/* Sums whose error does not grow with their length.
 *
 * Each addition to a float32 may be off by 2^-24 of the sum, so a plain sum of n terms can lose
 * n * 2^-24. A long sum is therefore added up in short runs, and after each run `carry` moves the
 * partial sum into a second accumulator, losing nothing. The result is the sum of the two.
 */
#pragma once

#include "vector.h"

/* The terms in a run. The longer is the most that keeps within 1e-5, for loops that are bound by
 * arithmetic. The shorter leaves room for sums of sums. */
enum { TERMS_PER_RUN = 64 };
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
enum { PRODUCTS_PER_RUN = 160 };
#else /* Each term is rounded twice: as a product, and in the sum. */
enum { PRODUCTS_PER_RUN = 80 };
#endif

/* What rounding keeps out of the total stays in the partial sum, as in Kahan's summation. */
SPECIALIZED void carry(vfloat* total, vfloat* partial) {
    const vfloat sum = *total + *partial, rest = *partial - (sum - *total);
    /* Beside an infinite total the rest is NaN or infinite, and any finite number will do. */
    *partial = minimum(maximum(rest, splat(-0x1p104f)), splat(0x1p104f));
    *total = sum;
}
