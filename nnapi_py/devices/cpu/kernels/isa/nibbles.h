/* For the instruction sets that take a step of int4 weights as two vectors of bytes. */
#pragma once

#define INT4_DEPTH 8

typedef struct {
    vint low, high;
} int4_inputs, int4_weights;

SPECIALIZED int4_inputs load_int4_inputs(const void* from) {
    return (int4_inputs){load_splat(from), load_splat((const char*)from + 4)};
}

SPECIALIZED int4_weights load_int4_weights(const void* from) {
    const vuint bytes = (vuint)load_int(from);
    return (int4_weights){(vint)(bytes & 0x0f0f0f0f), (vint)(bytes >> 4 & 0x0f0f0f0f)};
}
