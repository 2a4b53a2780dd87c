/* Vectors of the instruction set being compiled for.
 *
 * Every file in this folder is compiled once per instruction set, with ISA as its name. Kernels are
 * written in the compiler's vector types and the functions here. Intrinsics belong in
 * ../isa/NAME.h, which defines
 *
 *   LANES                     the 32-bit lanes of a vector, which are the channels of a block
 *   TILE_PIXELS, TILE_BLOCKS  the GEMM tile whose sums, weights and one input fill the registers
 *   the dot products          of dot.h
 *   HAS_NAME                  for each function below of which it has a faster version
 */
#pragma once

#ifndef ISA
#define ISA portable
#endif

#define QUOTED(text) #text
#define JOINED(name, isa) name##_##isa
#define EXPANDED(macro, ...) macro(__VA_ARGS__)
#define FOR_ISA(name) EXPANDED(JOINED, name, ISA)

/* clang-format off */
#include EXPANDED(QUOTED, ../isa/ISA.h)
/* clang-format on */

/* Only wide vectors have enough unused lanes for a GEMM to take its words in pairs. Bit n of
 * PAIRED_TILES stands for a tile of n half blocks, and TILE_HALVES is the largest. */
#ifndef TILE_HALVES
#define TILE_HALVES 0
#define PAIRED_TILES 0
#endif

/* The greatest depth, in words, that gemm_shallow.c takes. It needs thirty-two registers. */
#ifndef SHALLOW_DEPTH
#define SHALLOW_DEPTH 0
#endif

/* A set that multiplies int16 at least half as fast as bytes defines this as 1, and these:
 *
 *   vint add_short_products(vint sums, vint a, vint b)  adds two products of int16 to each lane
 *   vshort load_as_shorts(first, second)                LANES unsigned bytes from each address
 */
#ifndef HAS_SHORT_PRODUCTS
#define HAS_SHORT_PRODUCTS 0
#endif

#ifndef HAS_LOAD_FIRST
/* The first `count` bytes of a vector, 1 or more, touching no others. */
SPECIALIZED vbyte load_first(const void* from, int count) {
    vbyte value = {0};
    memcpy(&value, from, count);
    return value;
}
SPECIALIZED void store_first(void* to, vbyte value, int count) {
    memcpy(to, &value, count);
}
#endif

/* Arithmetic. */

SPECIALIZED vint lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_int(numbers);
}

SPECIALIZED vint choose_int(vint mask, vint yes, vint no) {
    return (mask & yes) | (~mask & no);
}

SPECIALIZED vfloat choose(vint mask, vfloat yes, vfloat no) {
    return (vfloat)choose_int(mask, (vint)yes, (vint)no);
}

#ifndef HAS_MAXIMUM
/* These two give `b` when either is NaN. */
SPECIALIZED vfloat maximum(vfloat a, vfloat b) {
    return choose(a > b, a, b);
}
SPECIALIZED vfloat minimum(vfloat a, vfloat b) {
    return choose(a < b, a, b);
}
#endif

/* All ones in the lanes that are NaN. As a float, that is itself a NaN. */
SPECIALIZED vint is_nan(vfloat value) {
    return value != value;
}

#ifndef HAS_CLAMP
/* A NaN stays. */
SPECIALIZED vfloat clamp(vfloat value, struct range range) {
    return minimum(splat(range.high), maximum(splat(range.low), value));
}
#endif

SPECIALIZED vfloat apply_affine(vfloat value, struct affine map) {
    return value * map.scale + map.offset;
}

SPECIALIZED vfloat absolute(vfloat value) {
    return (vfloat)((vint)value & INT32_MAX);
}

#ifndef HAS_SQUARE_ROOT
SPECIALIZED vfloat square_root(vfloat value) {
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = sqrtf(value[lane]);
    return value;
}
#endif

SPECIALIZED vfloat to_float(vint value) {
    return __builtin_convertvector(value, vfloat);
}

#ifndef HAS_ROUND_TO_INT
/* To the nearest, ties to even. Beyond a million or so, only the sign and "large" survive. */
SPECIALIZED vint round_to_int(vfloat value) {
    const vfloat shifter = splat(0x1.8p23f); /* adding it leaves no bits for a fraction */
    return (vint)((vuint)(maximum(splat(-0x1p22f), value) + shifter) - (vuint)shifter);
}
#endif

#ifndef HAS_TIMES_POWER_OF_TWO
/* The exponent is within -252..254. */
SPECIALIZED vfloat times_power_of_two(vfloat value, vint exponent) {
    const vuint half = (vuint)(exponent >> 1); /* the power itself may not be a float */
    return value * (vfloat)((half + 127) << 23) * (vfloat)(((vuint)exponent - half + 127) << 23);
}
#endif

#ifndef HAS_LOAD_HALVES
/* LANES float16. Their exponents and fractions, moved into a float's places, are 2^112 too small.
 */
SPECIALIZED vfloat load_halves(const void* from) {
    vshort_lanes stored;
    memcpy(&stored, from, sizeof stored);
    const vint half = __builtin_convertvector(stored, vint), magnitude = (half & 0x7fff) << 13;
    const vint finite = (vint)((vfloat)magnitude * 0x1p112f);
    const vint bits = choose_int(magnitude >= 0x7c00 << 13, magnitude | 0x7f800000, finite);
    return (vfloat)((vuint)bits | (vuint)(half & 0x8000) << 16);
}
#endif

/* Moving lanes. */

#define FOUR_LANES(index, n) index(n), index(n + 1), index(n + 2), index(n + 3)
#if LANES == 4
#define EACH_LANE(index) FOUR_LANES(index, 0)
#elif LANES == 8
#define EACH_LANE(index) FOUR_LANES(index, 0), FOUR_LANES(index, 4)
#else
#define EACH_LANE(index) \
    FOUR_LANES(index, 0), FOUR_LANES(index, 4), FOUR_LANES(index, 8), FOUR_LANES(index, 12)
#endif

/* Lane n is lane `index(n)` of `a` followed by `b`. `index` is a macro, as Clang needs constants.
 */
#ifdef __clang__
#define SHUFFLE(a, b, index) __builtin_shufflevector(a, b, EACH_LANE(index))
#else
#define SHUFFLE(a, b, index) __builtin_shuffle(a, b, (vint){EACH_LANE(index)})
#endif

#define EVEN_LANES(n) (2 * (n))
#define ODD_LANES(n) (2 * (n) + 1)
#define LOWER_HALVES_INTERLEAVED(n) ((n) / 2 + (n) % 2 * LANES)
#define UPPER_HALVES_INTERLEAVED(n) (LOWER_HALVES_INTERLEAVED(n) + LANES / 2)

/* The same for indices that are not constants. With Clang it moves one lane at a time. */
SPECIALIZED vint shuffle_int(vint a, vint b, vint indices) {
#ifdef __clang__
    vint picked = a;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        picked[lane] = (indices[lane] & LANES ? b : a)[indices[lane] & (LANES - 1)];
    }
    return picked;
#else
    return __builtin_shuffle(a, b, indices);
#endif
}

SPECIALIZED vfloat shuffle(vfloat a, vfloat b, vint indices) {
#ifdef __clang__
    return (vfloat)shuffle_int((vint)a, (vint)b, indices);
#else
    return __builtin_shuffle(a, b, indices);
#endif
}

/* Lane n changes places with lane n ^ distance, for a constant power of two. */
SPECIALIZED vfloat swap_lanes(vfloat value, int distance) {
#define ACROSS_1(n) ((n) ^ 1)
#define ACROSS_2(n) ((n) ^ 2)
#define ACROSS_4(n) (((n) ^ 4) % LANES)
#define ACROSS_8(n) (((n) ^ 8) % LANES)
    if (distance == 1) return SHUFFLE(value, value, ACROSS_1);
    if (distance == 2) return SHUFFLE(value, value, ACROSS_2);
    return distance == 4 ? SHUFFLE(value, value, ACROSS_4) : SHUFFLE(value, value, ACROSS_8);
}

/* Interleaving the two halves of a square, log2(LANES) times over, transposes it. */
SPECIALIZED void transpose_square(vint lines[LANES]) {
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vint mixed[LANES];
        UNROLLED for (int line = 0; line < LANES / 2; line++) {
            vint a = lines[line], b = lines[line + LANES / 2];
            mixed[2 * line] = SHUFFLE(a, b, LOWER_HALVES_INTERLEAVED);
            mixed[2 * line + 1] = SHUFFLE(a, b, UPPER_HALVES_INTERLEAVED);
        }
        UNROLLED for (int line = 0; line < LANES; line++) lines[line] = mixed[line];
    }
}

/* Bytes: one to a lane, or four vectors' worth in one. */

#ifndef HAS_LOAD_WIDENED
SPECIALIZED vint load_widened(const void* from) {
    vint lanes = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = ((const uint8_t*)from)[lane];
    return lanes;
}
SPECIALIZED vint load_widened_signed(const void* from) {
    return (load_widened(from) ^ 0x80) - 0x80;
}
#endif

#ifndef HAS_NARROW
/* The lanes of a, b, c and d in order, each limited to 0..255. */
SPECIALIZED vbyte narrow(vint a, vint b, vint c, vint d) {
    vint parts[4] = {a, b, c, d};
    int32_t lanes[VECTOR_BYTES];
    UNROLLED for (int part = 0; part < 4; part++) {
        vint limited = ((parts[part] > 255) | parts[part]) & (parts[part] > 0);
        memcpy(lanes + part * LANES, &limited, sizeof limited);
    }
    vbyte bytes;
    for (int index = 0; index < VECTOR_BYTES; index++)
        bytes[index] = (uint8_t)lanes[index];
    return bytes;
}
#endif

#ifndef HAS_MAXIMUM_BYTES
SPECIALIZED vbyte maximum_bytes(vbyte a, vbyte b) {
    return b ^ ((a ^ b) & (vbyte)(a > b));
}
SPECIALIZED vbyte minimum_bytes(vbyte a, vbyte b) {
    return b ^ ((a ^ b) & (vbyte)(a < b));
}
#endif

struct byte_range {
    vbyte low, high;
};

SPECIALIZED struct byte_range to_byte_range(struct range range) {
    return (struct byte_range){splat_byte((uint8_t)range.low), splat_byte((uint8_t)range.high)};
}

SPECIALIZED vbyte clamp_bytes(vbyte value, struct byte_range range) {
    return minimum_bytes(range.high, maximum_bytes(range.low, value));
}

SPECIALIZED vbyte round_to_bytes(const vfloat values[4]) {
    return narrow(round_to_int(values[0]), round_to_int(values[1]), round_to_int(values[2]),
                  round_to_int(values[3]));
}

/* One pixel of a block, float or quantised, as floats. */

SPECIALIZED int pixel_bytes(bool quantized) {
    return quantized ? LANES : VECTOR_BYTES;
}

SPECIALIZED vfloat load_pixel(const void* from, bool quantized) {
    return quantized ? to_float(load_widened(from)) : load_float(from);
}

SPECIALIZED void store_pixel(void* to, vfloat value, bool quantized) {
    if (quantized) {
        vint rounded = round_to_int(value);
        store_first(to, narrow(rounded, rounded, rounded, rounded), LANES);
    } else {
        store_float(to, value);
    }
}
