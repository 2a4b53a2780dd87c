/* Quantised 3x3 convolution by Winograd's F(4x4, 3x3), in exact integer arithmetic.
 *
 * It takes a quarter of the multiplications, though of int16 rather than bytes. The points are 0,
 * 1, -1, 2, -2 and infinity. The filters are scaled to make them whole, so the transformed products
 * are 576 times the true sums, modulo 2^32. Of that factor, 9 has an inverse, and 64 costs six
 * bits. steps/integer_winograd.py sees to it that the sums fit the rest, so the results are those
 * of gemm.c, to the last bit.
 *
 *   weights            [panel][position][pair of input channels][block][LANES][2] int16
 *   bias               [block][2][LANES] int32: what centres the sums, times 576; then the rest
 *   transformed input  [position][input block][tile][LANES] int16         in scratch
 *   products           [position][block of a panel][tile][LANES] int32    in scratch, after it
 */
#include "winograd.h"

#include "../parameters/integer_winograd.h"

#if HAS_SHORT_PRODUCTS

enum { TILE = 4, SIDE = TILE + 2, POSITIONS = SIDE * SIDE, PIXEL_BYTES = 2 * LANES };
static const uint32_t INVERSE_OF_9 = 0x38e38e39;

SPECIALIZED void transform_input_line(vshort* to, const vshort* d) {
    const vshort even_near = d[4] - 4 * d[2], odd_near = d[3] - 4 * d[1];
    const vshort even_far = d[4] - d[2], odd_far = d[3] - d[1];
    to[0] = even_far + 4 * (d[0] - d[2]);
    to[1] = even_near + odd_near;
    to[2] = even_near - odd_near;
    to[3] = even_far + 2 * odd_far;
    to[4] = even_far - 2 * odd_far;
    to[5] = d[5] - d[3] - 4 * odd_far;
}

/* The filters have only a quarter of their last position, or it would not fit int16. */
SPECIALIZED void transform_output_line(vuint* to, const vuint* m) {
    const vuint sum_near = m[1] + m[2], difference_near = m[1] - m[2];
    const vuint sum_far = m[3] + m[4], twice_difference_far = 2 * (m[3] - m[4]);
    to[0] = m[0] + sum_near + sum_far;
    to[1] = difference_near + twice_difference_far;
    to[2] = sum_near + 4 * sum_far;
    to[3] = difference_near + 4 * (twice_difference_far + m[5]);
}

/* A vector holds one block of two tiles. */
SPECIALIZED void transform_inputs(const char* first, const char* second, ptrdiff_t row_bytes,
                                  char* to, ptrdiff_t position_stride) {
    vshort columns[SIDE][SIDE], line[SIDE], result[SIDE];
    UNROLLED for (int y = 0; y < SIDE; y++, first += row_bytes, second += row_bytes) {
        UNROLLED for (int x = 0; x < SIDE; x++) {
            line[x] = load_as_shorts(first + x * LANES, second + x * LANES);
        }
        transform_input_line(result, line);
        UNROLLED for (int x = 0; x < SIDE; x++) columns[x][y] = result[x];
    }
    UNROLLED for (int x = 0; x < SIDE; x++) {
        transform_input_line(result, columns[x]);
        UNROLLED for (int y = 0; y < SIDE; y++, to += position_stride) {
            __asm__("" : "+r"(to)); /* or GCC would keep every multiple of the stride */
            store_bytes(to, (vbyte)result[y]);
        }
    }
}

static ptrdiff_t pixel_at(struct corner at, int height, int width) {
    return ((ptrdiff_t)at.image * height + at.row) * width + at.column;
}

static __attribute__((noinline)) void transform_chunk(const struct call* call, struct corner at,
                                                      int count, char* scratch) {
    const struct integer_winograd* conv = call->parameters;
    const struct planes planes = conv->planes;
    const ptrdiff_t block_stride = (ptrdiff_t)conv->gemm.chunk * PIXEL_BYTES;
    const ptrdiff_t position_stride = conv->position_stride;
    for (int index = 0; index < count; index += 2) {
        const char* first = call->input + LANES * pixel_at(at, planes.y.input, planes.x.input);
        if (index + 1 < count) advance(&at, &planes, TILE);
        const char* second = call->input + LANES * pixel_at(at, planes.y.input, planes.x.input);
        advance(&at, &planes, TILE);
        for (int block = 0; block < planes.blocks; block++) {
            const ptrdiff_t plane = block * planes.input_block_stride;
            transform_inputs(first + plane, second + plane, (ptrdiff_t)planes.x.input * LANES,
                             scratch + block * block_stride + index * PIXEL_BYTES, position_stride);
        }
    }
}

static __attribute__((noinline)) void store_block(const struct call* call, int block,
                                                  const char* products, ptrdiff_t product_stride,
                                                  struct corner at, int count) {
    const struct integer_winograd* conv = call->parameters;
    const struct planes planes = conv->planes;
    const int height = planes.y.output, width = planes.x.output;
    const vuint shift = (vuint)load_int(call->bias + 2 * block * VECTOR_BYTES);
    const vint bias = load_int(call->bias + (2 * block + 1) * VECTOR_BYTES);
    const vfloat scale = load_float(conv->gemm.scales + block * LANES);
    const vfloat offset = splat(conv->gemm.output_offset);
    const struct byte_range range = to_byte_range(conv->gemm.range);
    char* plane = call->output + block * planes.output_block_stride;
    for (int index = 0; index < count; index++, advance(&at, &planes, TILE)) {
        const char* from = products + index * VECTOR_BYTES;
        vuint rows[TILE][SIDE], line[SIDE], result[TILE];
        UNROLLED for (int x = 0; x < SIDE; x++) {
            UNROLLED for (int y = 0; y < SIDE; y++, from += product_stride) {
                __asm__("" : "+r"(from));
                line[y] = (vuint)load_int(from);
            }
            if (x == 1) line[1] += shift; /* this position goes into every output once */
            transform_output_line(result, line);
            UNROLLED for (int y = 0; y < TILE; y++) rows[y][x] = result[y];
        }
        char* to = plane + LANES * pixel_at(at, height, width);
        UNROLLED for (int y = 0; y < TILE; y++, to += (ptrdiff_t)width * LANES) {
            if (at.row + y >= height) break;
            transform_output_line(result, rows[y]);
            vfloat values[TILE];
            UNROLLED for (int x = 0; x < TILE; x++) {
                const vint sum = (vint)(result[x] * INVERSE_OF_9) >> 6;
                values[x] = to_float(add_wrapping(sum, bias)) * scale + offset;
            }
            const vbyte bytes = clamp_bytes(round_to_bytes(values), range);
            if (at.column + TILE <= width)
                store_bytes(to, bytes);
            else
                store_first(to, bytes, (width - at.column) * LANES);
        }
    }
}

static void convolve_chunk(const struct call* call, int task, char* scratch) {
    const struct integer_winograd* conv = call->parameters;
    const struct gemm* gemm = &conv->gemm;
    const int first = task / conv->splits * gemm->chunk, split = task % conv->splits;
    const int count = min_int(gemm->chunk, gemm->pixels - first);
    const struct corner start = corner_of(&conv->planes, first, TILE);
    const ptrdiff_t block_stride = (ptrdiff_t)gemm->chunk * VECTOR_BYTES;
    /* The extra vector keeps the positions out of each other's cache sets. */
    const ptrdiff_t product_stride = gemm->panel_blocks * block_stride + VECTOR_BYTES;
    char* products = scratch + POSITIONS * conv->position_stride;
    transform_chunk(call, start, count, scratch);
    const int end_panel = (split + 1) * gemm->panels / conv->splits;
    for (int number = split * gemm->panels / conv->splits; number < end_panel; number++) {
        struct panel panel = panel_at(gemm, number);
        panel.pixels = count;
        panel.input = scratch;
        panel.weights =
            call->weights + (ptrdiff_t)panel.first_block * POSITIONS * gemm->depth * VECTOR_BYTES;
        panel.output = products;
        panel.output_block_stride = block_stride;
        FOR_ISA(multiply_positions)(
            gemm, &panel, (struct positions){POSITIONS, conv->position_stride, product_stride});
        for (int part = 0; part < panel.blocks; part++) {
            store_block(call, panel.first_block + part, products + part * block_stride,
                        product_stride, start, count);
        }
    }
}

#endif

/* Without products of int16, the compiler emits no such step. */
void FOR_ISA(integer_winograd)(const struct call* call, int begin, int end, char* scratch) {
#if HAS_SHORT_PRODUCTS
    for (int task = begin; task < end; task++)
        convolve_chunk(call, task, scratch);
#else
    (void)call, (void)begin, (void)end, (void)scratch;
#endif
}
