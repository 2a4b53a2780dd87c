/* For tests: the kernels as they are shaped for avx512vnni, on any CPU. It has the same lanes,
 * tiles and packed weights, but plain C stands in for all of that header's intrinsics. */
#pragma once

#include "avx512_tiles.h"
#include "types.h"

#include "emulated_vnni.h"
#include "vnni.h"

SPECIALIZED vshort load_as_shorts(const void* first, const void* second) {
    vshort lanes = {0};
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = ((const uint8_t*)first)[lane],
        lanes[LANES + lane] = ((const uint8_t*)second)[lane];
    return lanes;
}

#define HAS_QUADS
typedef struct {
    vint inside;
    vbyte padding;
} quad_mask;

SPECIALIZED quad_mask mask_quad(vint columns, int width, vbyte padding, bool to_signed) {
    (void)to_signed;
    return (quad_mask){(vuint)columns < (unsigned)width, padding};
}

static __attribute__((noinline, unused)) vint to_quad(vbyte pixels, quad_mask mask) {
    vbyte quad = mask.padding;
    for (int index = 0; index < VECTOR_BYTES; index++) {
        if (mask.inside[index % 4]) quad[index] = pixels[index % 4 * LANES + index / 4];
    }
    return (vint)quad;
}

SPECIALIZED vbyte gather_pixels(const char* row, const int offsets[4]) {
    char pixels[4][LANES];
    for (int pixel = 0; pixel < 4; pixel++)
        memcpy(pixels[pixel], row + offsets[pixel], LANES);
    return load_bytes(pixels);
}
