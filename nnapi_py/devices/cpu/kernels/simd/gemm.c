/* The matrix product behind every dense convolution, FULLY_CONNECTED and BATCH_MATMUL.
 *
 *   input    any layout: word k of pixel p is at pixel_offsets[p] + depth_offsets[k]
 *   weights  [panel][depth][block][LANES] words
 *   output   [block][pixel][LANES]
 *
 * A word is 32 bits: one float, or as many quantised values as one multiply instruction takes. The
 * two tables stand in for im2col, and give strides, dilation and batches at no cost.
 */
#include "gemm.h"

#include "kernels.h"

/* Quantised sums are integers, except where the products are float too. */
union sums {
    vfloat real;
    vint whole;
};

SPECIALIZED union sums accumulate(union sums sums, const char* input, const char* weights,
                                  bool quantized) {
#ifndef PRODUCTS_ARE_FLOAT
    if (quantized) {
        int32_t word;
        memcpy(&word, input, sizeof word);
        sums.whole = add_dot_products(sums.whole, splat_int(word), load_int(weights));
        return sums;
    }
#endif
    (void)quantized;
    float value;
    memcpy(&value, input, sizeof value);
    sums.real += splat(value) * load_float(weights);
    return sums;
}

SPECIALIZED vfloat quantized_sums(union sums sums) {
#ifdef PRODUCTS_ARE_FLOAT
    return sums.real;
#else
    return to_float(sums.whole);
#endif
}

SPECIALIZED void multiply_tile(const struct gemm* gemm, const struct panel* panel, int first,
                               struct byte_range limits, int pixels, int blocks, bool quantized) {
    const char* inputs[TILE_PIXELS];
    union sums sums[TILE_BLOCKS][TILE_PIXELS];
    UNROLLED for (int pixel = 0; pixel < pixels; pixel++) {
        inputs[pixel] = panel->input + panel->pixel_offsets[first + pixel];
        /* Hides the sum, or GCC would redo it inside the loop. */
        __asm__("" : "+r"(inputs[pixel]));
        UNROLLED for (int block = 0; block < blocks; block++) {
            if (quantized && PRODUCT_ELEMENT != ELEMENT_F32)
                sums[block][pixel].whole = load_int(panel->bias + block * VECTOR_BYTES);
            else
                sums[block][pixel].real = load_float(panel->bias + block * VECTOR_BYTES);
        }
    }

    const char* weights = panel->weights;
    const int32_t *offset = gemm->depth_offsets, *end = offset + gemm->depth;
    do {
        UNROLLED for (int pixel = 0; pixel < pixels; pixel++) {
            UNROLLED for (int block = 0; block < blocks; block++) {
                sums[block][pixel] = accumulate(sums[block][pixel], inputs[pixel] + *offset,
                                                weights + block * VECTOR_BYTES, quantized);
            }
        }
        weights += blocks * VECTOR_BYTES;
    } while (++offset < end);

    const struct range range = gemm->range;
    const float zero_point = gemm->zero_point;
    const ptrdiff_t start = (ptrdiff_t)first * pixel_bytes(quantized);
    UNROLLED for (int block = 0; block < blocks; block++) {
        char* output = panel->output + block * panel->output_block_stride + start;
        if (quantized) {
            vfloat scales = load_float(gemm->scales + (panel->first_block + block) * LANES);
            UNROLLED for (int pixel = 0; pixel < pixels; pixel += 4) {
                vfloat values[4];
                UNROLLED for (int next = 0; next < 4; next++) {
                    union sums sum = sums[block][min_int(pixel + next, pixels - 1)];
                    values[next] = quantized_sums(sum) * scales + zero_point;
                }
                store_first(output + pixel * LANES, clamp_bytes(round_to_bytes(values), limits),
                            min_int(4, pixels - pixel) * LANES);
            }
            continue;
        }
        if (block * LANES < panel->addend_channels) {
            vint present = lane_numbers() < panel->addend_channels - block * LANES;
            const char* addend = panel->addend + block * gemm->addend_block_stride + start;
            UNROLLED for (int pixel = 0; pixel < pixels; pixel++) {
                sums[block][pixel].real +=
                    (vfloat)(load_int(addend + pixel * VECTOR_BYTES) & present);
            }
        }
        UNROLLED for (int pixel = 0; pixel < pixels; pixel++) {
            store_float(output + pixel * VECTOR_BYTES, clamp(sums[block][pixel].real, range));
        }
    }
}

SPECIALIZED void multiply_tiles(const struct gemm* gemm, const struct panel* panel, int blocks,
                                bool quantized) {
    struct byte_range limits = to_byte_range(quantized ? gemm->range : (struct range){0, 0});
    int first = 0;
    for (; first + TILE_PIXELS <= panel->pixels; first += TILE_PIXELS)
        multiply_tile(gemm, panel, first, limits, TILE_PIXELS, blocks, quantized);
    UNROLLED for (int pixels = 1; pixels < TILE_PIXELS; pixels++) {
        if (pixels == panel->pixels - first)
            multiply_tile(gemm, panel, first, limits, pixels, blocks, quantized);
    }
}

void FOR_ISA(multiply_panel)(const struct gemm* gemm, const struct panel* panel) {
    UNROLLED for (int blocks = 1; blocks <= TILE_BLOCKS; blocks++) {
        if (blocks != panel->blocks) continue;
        if (gemm->scales)
            multiply_tiles(gemm, panel, blocks, true);
        else
            multiply_tiles(gemm, panel, blocks, false);
    }
}

void FOR_ISA(gemm)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct gemm* gemm = call->parameters;
    const int tasks_per_batch = gemm->panels * gemm->chunks;
    for (int task = begin; task < end; task++) {
        int batch = task / tasks_per_batch, rest = task % tasks_per_batch;
        int chunk = gemm->panel_major ? rest % gemm->chunks : rest / gemm->panels;
        int index = gemm->panel_major ? rest / gemm->chunks : rest % gemm->panels;
        int first = chunk * gemm->chunk;
        ptrdiff_t start = (ptrdiff_t)first * pixel_bytes(gemm->scales);

        struct panel panel = panel_at(gemm, index);
        ptrdiff_t block = panel.first_block;
        panel.pixels = min_int(gemm->chunk, gemm->pixels - first);
        panel.pixel_offsets = gemm->pixel_offsets + first;
        panel.input = call->input + batch * gemm->input_batch_stride;
        panel.weights =
            call->weights + batch * gemm->weights_batch_stride + block * gemm->depth * VECTOR_BYTES;
        panel.bias = call->bias + block * VECTOR_BYTES;
        panel.addend_channels = gemm->addend_channels - panel.first_block * LANES;
        if (panel.addend_channels > 0)
            panel.addend = call->second + block * gemm->addend_block_stride + start;
        panel.output = call->output + batch * gemm->output_batch_stride +
                       block * gemm->output_block_stride + start;
        panel.output_block_stride = gemm->output_block_stride;
        FOR_ISA(multiply_panel)(gemm, &panel);
    }
}
