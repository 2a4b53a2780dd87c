/* GELU, and the short exponential that it shares with attention. */
#pragma once

#include "vector.h"

/* For x below 88. Results that would be subnormal are 0, which also spares their slow arithmetic.
 */
SPECIALIZED vfloat quick_exponential(vfloat x) {
    const float shifter = 0x1.8p23f + 127; /* adding it leaves the bits of a float's exponent */
    const vfloat shifted = x * 1.44269504f + shifter, r = x - (shifted - shifter) * 0.693147181f;
    const vfloat power = (vfloat)((vuint)shifted << 23);
    vfloat series = r * 0.00829030601f + 0.0418979754f; /* the best fit, to within 1e-7 */
    series = series * r + 0.166676366f;
    series = series * r + 0.499991492f;
    series = series * r + 0.999999707f;
    return (vfloat)((vint)(series * (r * power) + power) & ~(x < -87.0f));
}

/* The normal distribution is Abramowitz and Stegun's 7.1.26, as in the reference. */
SPECIALIZED vfloat gelu(vfloat x) {
    const vfloat t = 1 / (absolute(x) * (0.3275911f * 0.707106781f) + 1);
    vfloat series = t * (1.061405429f / 2) - 1.453152027f / 2;
    series = series * t + 1.421413741f / 2;
    series = series * t - 0.284496736f / 2;
    series = series * t + 0.254829592f / 2;
    const vfloat tail = series * t * quick_exponential(x * x * -0.5f);
    return x * choose(x < 0, tail, 1 - tail);
}

/* (1 + tanh(u)) / 2 is the logistic function of 2u. */
SPECIALIZED vfloat gelu_by_tanh(vfloat x) {
    const vfloat twice_u = x * (x * x * (0.044715f * 1.59576912f) + 1.59576912f);
    const vfloat tail = quick_exponential(-absolute(twice_u));
    return x * choose(x < 0, tail, splat(1)) / (1 + tail);
}
