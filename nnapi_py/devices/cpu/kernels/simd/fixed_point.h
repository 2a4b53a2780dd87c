/* The arithmetic of operations/fixed_point.py and helpers/fixed_functions.py, to the bit. Those
 * explain the formats and the methods. */
#pragma once

#include "cell_products.h"

enum { Q0_ONE = INT16_MAX, Q2_ONE = 1 << 13 };

SPECIALIZED int64_t saturate(int64_t value, int bits) {
    const int64_t limit = (int64_t)1 << (bits - 1);
    return value < -limit ? -limit : value < limit ? value : limit - 1;
}

SPECIALIZED int64_t rounding_shift(int64_t value, int shift) {
    return (value + (((int64_t)1 << shift) >> 1) - ((value < 0) & (shift > 0))) >> shift;
}

SPECIALIZED int64_t high_half(int64_t a, int64_t b) {
    return (a * b + (1 << 30)) >> 31;
}

SPECIALIZED int64_t rescale(int64_t value, struct fixed_multiplier multiplier) {
    const int64_t factor = (int64_t)1 << max_int(multiplier.shift, 0);
    const int64_t raised = saturate(saturate(value, 32) * factor, 32);
    return rounding_shift(high_half(raised, multiplier.mantissa), max_int(-multiplier.shift, 0));
}

static inline struct fixed_multiplier inverse_sqrt(int64_t value) {
    if (value <= 1) return (struct fixed_multiplier){INT32_MAX, 0};
    const int pairs = (29 - (64 - __builtin_clzll((uint64_t)value))) >> 1;
    const int64_t scaled = pairs < 0 ? value >> -2 * pairs : value << 2 * pairs;
    const int64_t half = rounding_shift(scaled >> 1, 1);
    int64_t estimate = 1 << 28;
    for (int round = 0; round < 5; round++) {
        const int64_t cube = saturate(high_half(high_half(estimate, estimate), estimate) * 64, 32);
        estimate = saturate((high_half(3 << 27, estimate) - high_half(half, cube)) * 8, 32);
    }
    const int64_t root_of_half = 1518500250, mantissa = high_half(estimate, root_of_half);
    const int shift = pairs - 11;
    return (struct fixed_multiplier){mantissa << max_int(shift, 0), min_int(shift, 0)};
}

/* 16-bit numbers, one to a lane. */

SPECIALIZED vint limit_lanes(vint value, int lowest, int highest) {
    value = choose_int(value < lowest, splat_int(lowest), value);
    return choose_int(value > highest, splat_int(highest), value);
}

SPECIALIZED vint saturate_lanes(vint value) {
    return limit_lanes(value, INT16_MIN, INT16_MAX);
}

/* The shift is at least 1. */
SPECIALIZED vint shift_lanes(vint value, int shift) {
    return (value + (1 << (shift - 1)) + (value >> 31)) >> shift;
}

/* The factors are never both -1, the one product that would need to saturate. */
SPECIALIZED vint multiply_lanes(vint a, vint b) {
    return (a * b + (1 << 14)) >> 15;
}

SPECIALIZED vint exp_of_last_quarter(vint value) {
    const vint third = splat_int(10923), middle = splat_int(28918); /* exp(-1/8) */
    const vint x = value + (1 << 12), square = multiply_lanes(x, x);
    const vint higher = shift_lanes(multiply_lanes(square, square), 2) + multiply_lanes(square, x);
    const vint series = x + shift_lanes(multiply_lanes(higher, third) + square, 1);
    return saturate_lanes(middle + multiply_lanes(middle, series));
}

SPECIALIZED vint exp_of_negative(vint value, int integer_bits) {
    static const int32_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0}; /* exp(-2^n / 4) */
    const int quarter = 1 << (13 - integer_bits);
    const vint rest = (value & (quarter - 1)) - quarter, quarters = rest - value;
    vint result = exp_of_last_quarter(rest * (1 << integer_bits));
    for (int bit = 0; bit < min_int(integer_bits, 5) + 2; bit++) {
        const vint scaled = multiply_lanes(result, splat_int(factors[bit]));
        result = choose_int((quarters & (quarter << bit)) != 0, scaled, result);
    }
    return choose_int(value == 0, splat_int(Q0_ONE), result & (value >= -128 * quarter));
}

SPECIALIZED vint twice_reciprocal(vint value) {
    const vint divisor = (value + Q0_ONE + 1) >> 1;
    vint estimate = 23130 + multiply_lanes(divisor, splat_int(-15420)); /* 48/17 and -32/17 */
    UNROLLED for (int round = 0; round < 3; round++) {
        const vint error = Q2_ONE - multiply_lanes(divisor, estimate);
        estimate += multiply_lanes(estimate, error) * 4; /* far too small to saturate */
    }
    return estimate;
}

/* The tanh, or else the logistic function, as Q0. */
SPECIALIZED vint squash(vint value, int integer_bits, bool is_tanh) {
    const vint negative = value < 0, falling = choose_int(negative, value, -value);
    const vint twice = twice_reciprocal(exp_of_negative(falling, integer_bits + is_tanh));
    const vint upper = saturate_lanes(is_tanh ? (twice - Q2_ONE) * 4 : twice * 2);
    const vint result = choose_int(negative, (is_tanh ? 0 : Q0_ONE) - upper, upper);
    return choose_int(value == 0, splat_int(is_tanh ? 0 : 1 << 14), result);
}
