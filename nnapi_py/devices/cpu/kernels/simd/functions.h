/* Transcendental functions, to within a few units in the last place. */
#pragma once

#include "vector.h"

/* e^x = 2^n e^r with |r| <= ln(2) / 2, where the Taylor series needs eight terms. */
SPECIALIZED vfloat exponential(vfloat x) {
    x = clamp(x, (struct range){-105, 89}); /* past these the result is 0 and infinity */
    vint n = round_to_int(x * 1.44269504f);
    vfloat r = x - to_float(n) * 0.693359375f + to_float(n) * 2.12194440e-4f;
    vfloat series = r * (1.0f / 5040) + 1.0f / 720;
    series = series * r + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 0.5f;
    series = series * r + 1;
    series = series * r + 1;
    return times_power_of_two(series, n);
}

/* x = 2^n m with m within a factor of sqrt(2) from 1, and ln(m) = 2 artanh((m - 1) / (m + 1)). */
SPECIALIZED vfloat logarithm(vfloat x) {
    const vint tiny = x < 0x1p-126f, root_of_half = (vint)splat(0.70710678f);
    const vint above = (vint)absolute(choose(tiny, x * 0x1p23f, x)) - root_of_half;
    const vfloat n = to_float((above >> 23) - (tiny & 23));
    const vfloat m = (vfloat)((above & 0x7fffff) + root_of_half);
    const vfloat ratio = (m - 1) / (m + 1), square = ratio * ratio;
    vfloat series = square * (2.0f / 9) + 2.0f / 7;
    series = series * square + 2.0f / 5;
    series = series * square + 2.0f / 3;
    const vfloat result = n * 0.693359375f + (ratio * (series * square + 2) - n * 2.12194440e-4f);
    const vfloat special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), result, special);
}

SPECIALIZED vfloat logistic(vfloat x) {
    return 1 / (1 + exponential(-x));
}

/* Near zero the closed form cancels, so the Taylor series takes over. */
SPECIALIZED vfloat hyperbolic_tangent(vfloat x) {
    vfloat square = x * x;
    vfloat series = square * (62.0f / 2835) - 17.0f / 315;
    series = series * square + 2.0f / 15;
    series = series * square - 1.0f / 3;
    return choose(square < 0.09f, x + x * square * series, 1 - 2 / (exponential(2 * x) + 1));
}

SPECIALIZED vfloat hard_swish(vfloat x) {
    return x * (1.0f / 6) * clamp(x + 3, (struct range){0, 6});
}

/* The nearest float16, as a float. */
SPECIALIZED vfloat round_to_half(vfloat x) {
    /* Adding 2^13 times its power of two leaves a number the 11 bits that a float16 has. */
    const vfloat power = clamp((vfloat)((vint)x & 0x7f800000), (struct range){0x1p-14f, 0x1p15f});
    const vfloat shifter = power * 0x1p13f, rounded = (absolute(x) + shifter) - shifter;
    const vfloat limited = rounded * 0x1p112f * 0x1p-112f; /* from 2^16 on, it overflows */
    return (vfloat)((vint)limited | ((vint)x & INT32_MIN));
}
