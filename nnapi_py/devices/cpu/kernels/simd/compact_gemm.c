/* The quantised GEMM for little flash: a task is one pixel, and a tile is one block of it.
 *
 *   weights  [block][step][LANES][DOT_DEPTH] int8, with their zero point still in them
 *   bias     [block][LANES] int32
 */
#include "gemm.h"

#include "../parameters/compact_gemm.h"

/* Not inlined, so that the sums have the registers to themselves. */
static __attribute__((noinline)) vint add_products(vint start, const struct compact_gemm* gemm,
                                                   const char* input, const char* weights,
                                                   ptrdiff_t weights_step) {
    dot_sums sums = same_dot_sums(start);
    const int32_t *offset = gemm->depth_offsets, *end = offset + gemm->depth;
    for (; offset != end; offset += DOT_WORDS, weights += weights_step) {
#if DOT_ROWS == 2
        const dot_inputs inputs = gather_dot_inputs(input, input, offset);
#else
        const dot_inputs inputs = load_dot_inputs(input + *offset);
#endif
        sums = add_dot_products(sums, inputs, load_dot_weights(weights));
    }
    return dot_sums_row(sums, 0);
}

void FOR_ISA(compact_gemm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct compact_gemm* gemm = call->parameters;
    const ptrdiff_t block_bytes = (ptrdiff_t)gemm->depth / DOT_WORDS * DOT_WEIGHT_BYTES;
    char zero_points[DOT_WEIGHT_BYTES];
    memset(zero_points, gemm->weights_zero_point, sizeof zero_points);
    for (int pixel = begin; pixel < end; pixel++) {
        const char* input = call->input + gemm->pixel_offsets[pixel];
        /* What the weights' zero point adds to each sum of this pixel. */
        vint excess = {0};
        if (gemm->weights_zero_point) excess = add_products(excess, gemm, input, zero_points, 0);
        for (int block = 0; block < gemm->blocks; block++) {
            const vuint bias = (vuint)load_int(call->bias + block * VECTOR_BYTES);
            const vint sums = add_products((vint)(bias - (vuint)excess), gemm, input,
                                           call->weights + block * block_bytes, DOT_WEIGHT_BYTES);
            const vfloat scaled =
                to_float(sums) * load_float(gemm->scales + block * LANES) + gemm->output_offset;
            store_pixel(call->output + block * gemm->output_block_stride + (ptrdiff_t)pixel * LANES,
                        clamp(scaled, gemm->range), true);
        }
    }
}
