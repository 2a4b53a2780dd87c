/* Quantised 3x3 and 5x5 depthwise convolution with the dot product of four bytes.
 *
 * One load takes four neighbouring pixels of a block, and shuffles turn it into a "quad", whose
 * lanes each hold the four pixels of one channel. One instruction then applies a row of a filter:
 *
 *   quad              p0 p1 p2 p3
 *   first output      w0 w1 w2  0
 *   second output      0 w0 w1 w2     (with stride 1)
 *
 *   weights  [block][part][row][shift][word][LANES][4] int8
 *   bias     [block][LANES] int32, with the input's zero point folded in
 *
 * A filter whose values do not fit int8 is the sum of two parts. The kernel walks down strips of
 * four outputs, keeping the quads of the rows that the next window shares.
 */
#include "depthwise.h"

#if HAS_BYTE_DEPTHWISE

/* An instruction set that defines HAS_QUADS has the functions declared here. */

/* Says which pixels of a quad are padding: lane n has the column of pixel n % 4. With `to_signed`,
 * which only a set whose DOT_ELEMENT is int8 is given, the quad's bytes are to be shifted by 128.
 */
static quad_mask mask_quad(vint columns, int width, vbyte padding, bool to_signed);
static vint to_quad(vbyte pixels, quad_mask mask);
static vbyte gather_pixels(const char* row, const int offsets[4]);

#ifndef HAS_SUM_BYTE_PRODUCTS
static vint add_byte_products(vint sums, vint quad, vint weights);

SPECIALIZED vint sum_byte_products(vint bias, const vint* quads, const vint* weights, int count) {
    UNROLLED for (int index = 0; index < count; index++) {
        bias = add_byte_products(bias, quads[index], weights[index]);
    }
    return bias;
}
#endif

enum { SIGNED_QUADS = DOT_ELEMENT == ELEMENT_I8 };
enum { STRIP = 4, MAX_SIZE = 5, MAX_QUADS = 6, MAX_PARTS = 2, MAX_WORDS = 2 };

struct shape {
    int size, stride, parts;
    bool dilated;
    int outputs; /* of a strip: STRIP, or half of that */
};

SPECIALIZED int words_of(struct shape shape) {
    return divide_up(shape.size, 4);
}
SPECIALIZED int shifts_of(struct shape shape) {
    return shape.stride == 1 ? 2 : 1;
}

/* Quads start at every second pixel of a strip's input. */
SPECIALIZED int quads_of(struct shape shape) {
    return shape.outputs / 2 * shape.stride + 2 * (words_of(shape) - 1);
}

struct strip {
    const char* input;              /* at row 0; without dilation, at the first column too */
    int offsets[2 * MAX_QUADS + 2]; /* with dilation, of each pixel */
    quad_mask masks[MAX_QUADS];
    ptrdiff_t row_bytes;
    int rows;
    vbyte padding;
};

/* Finds the input of the strip whose first window starts at column `start`. */
SPECIALIZED void place_strip(struct strip* strip, const struct window_axis* x, int start,
                             struct shape shape) {
    const vint pixel_of_word = lane_numbers() & 3;
    const int dilation = shape.dilated ? x->dilation : 1;
    UNROLLED for (int quad = 0; quad < quads_of(shape); quad++) {
        vint columns = pixel_of_word * dilation + (start + 2 * quad * dilation);
        strip->masks[quad] = mask_quad(columns, x->input, strip->padding, SIGNED_QUADS);
    }
    if (!shape.dilated) {
        strip->input += start * LANES;
        return;
    }
    UNROLLED for (int pixel = 0; pixel < 2 * quads_of(shape) + 2; pixel++) {
        int column = start + pixel * dilation;
        strip->offsets[pixel] = is_inside(column, x->input) ? column * LANES : 0;
    }
}

/* This reads a few pixels past either end of the row, and masks them. */
SPECIALIZED void load_quads(vint* quads, const struct strip* strip, int row, struct shape shape) {
    if (!is_inside(row, strip->rows)) {
        UNROLLED for (int quad = 0; quad < quads_of(shape); quad++) {
            quads[quad] = (vint)(strip->padding ^ splat_byte(SIGNED_QUADS << 7));
        }
        return;
    }
    const char* input = strip->input + row * strip->row_bytes;
    UNROLLED for (int quad = 0; quad < quads_of(shape); quad++) {
        const vbyte pixels = shape.dilated ? gather_pixels(input, strip->offsets + 2 * quad)
                                           : load_bytes(input + 2 * quad * LANES);
        quads[quad] = to_quad(pixels, strip->masks[quad]);
    }
}

SPECIALIZED vint sum_window(vint bias, vint quads[][MAX_QUADS], const vint* weights, int output,
                            struct shape shape) {
    const int first = output * shape.stride / 2, shift = output * shape.stride % 2;
    vint inputs[MAX_PARTS * MAX_SIZE * MAX_WORDS], filter[MAX_PARTS * MAX_SIZE * MAX_WORDS];
    int count = 0;
    UNROLLED for (int row = 0; row < shape.parts * shape.size; row++) {
        UNROLLED for (int word = 0; word < words_of(shape); word++, count++) {
            inputs[count] = quads[row % shape.size][first + 2 * word];
            filter[count] = weights[(row * shifts_of(shape) + shift) * words_of(shape) + word];
        }
    }
    return sum_byte_products(bias, inputs, filter, count);
}

SPECIALIZED void store_strip(char* output, vbyte bytes, int count, int dilation, bool dilated) {
#ifdef HAS_LOAD_FIRST
    const bool at_once = !dilated;
#else
    const bool at_once = !dilated && count == STRIP;
#endif
    if (at_once) {
        store_first(output, bytes, count * LANES);
        return;
    }
    UNROLLED for (int pixel = 0; pixel < STRIP; pixel++) {
        if (pixel < count)
            memcpy(output + pixel * dilation * LANES, (char*)&bytes + pixel * LANES, LANES);
    }
}

/* What one block needs, copied out so that stores cannot alias it. */
struct filter {
    vint weights[MAX_PARTS * MAX_SIZE * 2 * MAX_WORDS], bias;
    vfloat scales, offset;
    struct byte_range range;
    vbyte padding;
    struct window_axis y, x;
};

/* With dilation, every d-th column and every d-th row form an image of their own. */
SPECIALIZED void convolve_strip(const struct filter* filter, struct band band, int column,
                                struct shape shape) {
    const struct window_axis y = filter->y, x = filter->x;
    const int step_x = shape.dilated ? x.dilation : 1, step_y = shape.dilated ? y.dilation : 1;
    const int kept = shape.size - shape.stride;
    struct strip strip = {.input = band.input,
                          .row_bytes = (ptrdiff_t)x.input * LANES,
                          .rows = y.input,
                          .padding = filter->padding};
    place_strip(&strip, &x, column * shape.stride - x.padding, shape);
    const int count = min_int(shape.outputs, divide_up(x.output - column, step_x));
    for (int top = band.first_row; top < min_int(band.first_row + step_y, band.end_row); top++) {
        vint quads[MAX_SIZE][MAX_QUADS];
        int next = top * shape.stride - y.padding;
        UNROLLED for (int index = 0; index < kept; index++, next += step_y) {
            load_quads(quads[index + shape.stride], &strip, next, shape);
        }
        char* output = band.output + ((ptrdiff_t)top * x.output + column) * LANES;
        for (int row = top; row < band.end_row; row += step_y) {
            UNROLLED for (int index = 0; index < kept; index++) {
                UNROLLED for (int quad = 0; quad < quads_of(shape); quad++) {
                    quads[index][quad] = quads[index + shape.stride][quad];
                }
            }
            UNROLLED for (int index = kept; index < shape.size; index++, next += step_y) {
                load_quads(quads[index], &strip, next, shape);
            }
            vfloat values[STRIP];
            UNROLLED for (int index = 0; index < shape.outputs; index++) {
                const vint sums = sum_window(filter->bias, quads, filter->weights, index, shape);
                values[index] = to_float(sums) * filter->scales + filter->offset;
            }
            UNROLLED for (int index = shape.outputs; index < STRIP; index++) {
                values[index] = values[index - shape.outputs];
            }
            store_strip(output, clamp_bytes(round_to_bytes(values), filter->range), count, step_x,
                        shape.dilated);
            output += (ptrdiff_t)step_y * x.output * LANES;
        }
    }
}

SPECIALIZED void convolve_band(const struct call* call, const struct band* shared,
                               struct shape shape) {
    const struct depthwise* conv = call->parameters;
    const struct band band = *shared;
    struct filter filter;
    filter.bias = load_int(call->bias + band.block * VECTOR_BYTES);
    filter.scales = load_float(conv->scales + band.block * LANES);
    filter.offset = splat(conv->output_offset);
    filter.range = to_byte_range(conv->range);
    filter.padding = splat_byte((uint8_t)conv->input_zero_point);
    filter.y = conv->planes.y, filter.x = conv->planes.x;
    const char* packed = call->weights + band.block * conv->weights_block_stride;
    const int vectors = shape.parts * shape.size * shifts_of(shape) * words_of(shape);
    UNROLLED for (int index = 0; index < vectors; index++) {
        filter.weights[index] = load_int(packed + index * VECTOR_BYTES);
    }

    /* The images of a network's last layers are so narrow that half a strip is a large share. */
    const int width = filter.x.output, step = shape.dilated ? filter.x.dilation : 1;
    const int whole = shape.dilated ? width : width - STRIP / 2;
    for (int phase = 0; phase < step; phase++) {
        int column = phase;
        for (; column < whole; column += STRIP * step)
            convolve_strip(&filter, band, column, shape);
        if (!shape.dilated && column < width) {
            struct shape half = shape;
            half.outputs = STRIP / 2;
            convolve_strip(&filter, band, column, half);
        }
    }
}

SPECIALIZED void choose_shape(const struct call* call, const struct band* band, int size,
                              int parts) {
    const struct planes* planes = &((const struct depthwise*)call->parameters)->planes;
    if (planes->x.stride == 2)
        convolve_band(call, band, (struct shape){size, 2, parts, false, STRIP});
    else if (planes->x.dilation == 1 && planes->y.dilation == 1)
        convolve_band(call, band, (struct shape){size, 1, parts, false, STRIP});
    else
        convolve_band(call, band, (struct shape){size, 1, parts, true, STRIP});
}

void FOR_ISA(depthwise_band_of_bytes)(const struct call* call, const struct band* band) {
    const struct depthwise* conv = call->parameters;
    bool small = conv->planes.x.size == 3, whole = conv->parts[band->block] == 1;
    if (small && whole)
        choose_shape(call, band, 3, 1);
    else if (small)
        choose_shape(call, band, 3, 2);
    else if (whole)
        choose_shape(call, band, 5, 1);
    else
        choose_shape(call, band, 5, 2);
}

#endif
