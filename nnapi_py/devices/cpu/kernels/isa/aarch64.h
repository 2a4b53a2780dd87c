/* What the aarch64 instruction sets share: NEON, with thirty-two 128-bit registers. */
#pragma once

#include <arm_neon.h>

#define LANES 4
#define TILE_PIXELS 8
#define TILE_BLOCKS 3

#include "types.h"

/* FMAX and FMIN give NaN when either is, which suits a clamp but not `maximum`. */
#define HAS_CLAMP
SPECIALIZED vfloat clamp(vfloat value, struct range range) {
    return vminq_f32(splat(range.high), vmaxq_f32(splat(range.low), value));
}

#define HAS_SQUARE_ROOT
SPECIALIZED vfloat square_root(vfloat value) {
    return vsqrtq_f32(value);
}

#define HAS_ROUND_TO_INT
SPECIALIZED vint round_to_int(vfloat value) {
    return vcvtnq_s32_f32(value);
}

/* Four bytes in the first lane of a register, and zeros in the rest. As a float they take one plain
 * load, where a load into a lane or into all of them would occupy an arithmetic unit too. */
SPECIALIZED int8x16_t load_word(const void* from) {
    float word;
    int8x16_t bytes;
    memcpy(&word, from, sizeof word);
#ifdef __clang__
    bytes = (int8x16_t)(vfloat){word};
#else
    __asm__("" : "=w"(bytes) : "0"(word));
#endif
    return bytes;
}

#define HAS_LOAD_WIDENED
SPECIALIZED vint load_widened(const void* from) {
    return (vint)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((vbyte)load_word(from)))));
}
SPECIALIZED vint load_widened_signed(const void* from) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(load_word(from)))));
}

#define HAS_LOAD_HALVES
SPECIALIZED vfloat load_halves(const void* from) {
    return vcvt_f32_f16((float16x4_t)vld1_u8(from));
}

#define HAS_NARROW
SPECIALIZED vbyte narrow(vint a, vint b, vint c, vint d) {
    return vqmovun_high_s16(vqmovun_s16(vqmovn_high_s32(vqmovn_s32(a), b)),
                            vqmovn_high_s32(vqmovn_s32(c), d));
}

#define HAS_MAXIMUM_BYTES
SPECIALIZED vbyte maximum_bytes(vbyte a, vbyte b) {
    return vmaxq_u8(a, b);
}
SPECIALIZED vbyte minimum_bytes(vbyte a, vbyte b) {
    return vminq_u8(a, b);
}

#define HAS_LOOK_UP
struct byte_table {
    uint8x16x4_t quarters[4];
};

/* TBX leaves a byte as it is where the index is past its quarter. */
SPECIALIZED vbyte look_up(const struct byte_table* table, vbyte indices) {
    vbyte found = vqtbl4q_u8(table->quarters[0], indices);
    found = vqtbx4q_u8(found, table->quarters[1], indices - 64);
    found = vqtbx4q_u8(found, table->quarters[2], indices - 128);
    return vqtbx4q_u8(found, table->quarters[3], indices - 192);
}

#define HAS_QUADS
typedef struct {
    vbyte order; /* out of range for the padding, so that TBL gives zero */
    vbyte fill;  /* XORed in: the padding, and the sign bits if the dot product takes int8 */
} quad_mask;

SPECIALIZED quad_mask mask_quad(vint columns, int width, vbyte padding, bool to_signed) {
    const vbyte transposed = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const vbyte outside = vqtbl1q_u8((vbyte)((vuint)columns >= (unsigned)width), transposed);
    return (quad_mask){transposed | outside, (padding & outside) ^ splat_byte(to_signed << 7)};
}

SPECIALIZED vint to_quad(vbyte pixels, quad_mask mask) {
    return (vint)(vqtbl1q_u8(pixels, mask.order) ^ mask.fill);
}

SPECIALIZED vbyte gather_pixels(const char* row, const int offsets[4]) {
    vint pixels = {0};
    UNROLLED for (int pixel = 0; pixel < 4; pixel++) {
        pixels[pixel] = load_splat(row + offsets[pixel])[0];
    }
    return (vbyte)pixels;
}
