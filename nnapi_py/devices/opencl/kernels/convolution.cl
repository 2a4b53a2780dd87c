/* CONV_2D and FULLY_CONNECTED as one matrix product, with no im2col.
 *
 * An item keeps a tile of PIXELS output pixels by VECTORS vectors of channels in registers. Pixels
 * are counted across rows and batches, so that only the very last tile is partial. Neighbouring
 * items share their pixels and write neighbouring channels.
 *
 * Quantised tensors are multiplied as floats, which is what GPUs do fastest. The products are
 * exact, and so are the runs in which they are added up.
 *
 * Set by the host: PIXELS, VECTORS, RUN_TERMS, and WEIGHT, the type that pack_filter.cl wrote.
 */

typedef struct {
    Slide y;
    Slide x;
    int pixels; /* of the output, in all batches */
    int depth;  /* channels of the input */
    int in_pitch;
    int out_pitch;
    int panels;       /* tiles across the output's channels */
    int panel_stride; /* between the weights of neighbouring panels */
    int term_stride;  /* between the weights of successive terms of the sum */
    float in_zero;
    Encoding encoding;
} Convolution;

static inline void add_term(floatv sums[PIXELS][VECTORS], float values[PIXELS][LANES], int lane,
                            global const WEIGHT* weights) {
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const floatv weight = CONVERT(float, LOAD(WEIGHT, weights + v * LANES));
#pragma unroll
        for (int p = 0; p < PIXELS; ++p) {
            sums[p][v] += weight * values[p][lane];
        }
    }
}

static inline void carry_tile(floatv carried[PIXELS][VECTORS], floatv sums[PIXELS][VECTORS]) {
#pragma unroll
    for (int p = 0; p < PIXELS; ++p) {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            carry(&carried[p][v], &sums[p][v]);
        }
    }
}

kernel void convolution(int count, global const IN* restrict input,
                        global const WEIGHT* restrict weights, global const Bias* restrict biases,
                        global const float* restrict multipliers, global OUT* restrict output,
                        Convolution job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int panel = item % job.panels;
    const int first_pixel = item / job.panels * PIXELS;

    floatv sums[PIXELS][VECTORS], carried[PIXELS][VECTORS];
    int image_row[PIXELS], out_y[PIXELS], out_x[PIXELS];
    int x = first_pixel % job.x.out_size;
    int y = first_pixel / job.x.out_size % job.y.out_size;
    int image = first_pixel / job.x.out_size / job.y.out_size;
#pragma unroll
    for (int p = 0; p < PIXELS; ++p) {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            sums[p][v] = carried[p][v] = 0.0f;
        }
        image_row[p] = image * job.y.in_size;
        out_y[p] = y;
        out_x[p] = x;
        /* A partial tile repeats its last pixel. */
        if (first_pixel + p + 1 < job.pixels && ++x == job.x.out_size) {
            x = 0;
            if (++y == job.y.out_size) {
                y = 0;
                ++image;
            }
        }
    }

    global const WEIGHT* term = weights + panel * job.panel_stride;
    int run = 0; /* terms since the last carry */
    for (int tap_y = 0; tap_y < job.y.taps; ++tap_y) {
        for (int tap_x = 0; tap_x < job.x.taps; ++tap_x) {
            int source[PIXELS]; /* -1 in the padding */
#pragma unroll
            for (int p = 0; p < PIXELS; ++p) {
                const int in_y = tap_at(job.y, out_y[p], tap_y);
                const int in_x = tap_at(job.x, out_x[p], tap_x);
                source[p] = inside(job.y, in_y) && inside(job.x, in_x)
                                ? ((image_row[p] + in_y) * job.x.in_size + in_x) * job.in_pitch
                                : -1;
            }
            for (int channel = 0; channel < job.depth; channel += LANES) {
                if (RUN_TERMS && run > RUN_TERMS - LANES) {
                    carry_tile(carried, sums);
                    run = 0;
                }
                float values[PIXELS][LANES];
#pragma unroll
                for (int p = 0; p < PIXELS; ++p) {
                    const floatv steps = source[p] < 0
                                             ? (floatv)(0.0f)
                                             : load_steps(input + source[p] + channel, job.in_zero);
                    VECTOR(vstore)(steps, 0, values[p]);
                }
                const int lanes = min(LANES, job.depth - channel);
#if LANES == 4
                /* Only with constant indices does `values` stay in a GPU's registers. */
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) {
                    if (lane < lanes) add_term(sums, values, lane, term + lane * job.term_stride);
                }
#else
                /* A CPU broadcasts from memory at no cost, but not from a register. */
#pragma unroll 1
                for (int lane = 0; lane < lanes; ++lane) {
                    add_term(sums, values, lane, term + lane * job.term_stride);
                }
#endif
                term += lanes * job.term_stride;
                run += lanes;
            }
        }
    }

#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const int channel = (panel * VECTORS + v) * LANES;
#pragma unroll
        for (int p = 0; p < PIXELS; ++p) {
            if (channel < job.out_pitch && first_pixel + p < job.pixels) {
                store_sum(output + (first_pixel + p) * job.out_pitch, channel, carried[p][v],
                          sums[p][v], biases, multipliers, job.encoding);
            }
        }
    }
}
