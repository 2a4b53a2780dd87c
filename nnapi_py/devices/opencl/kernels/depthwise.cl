/* DEPTHWISE_CONV_2D with a multiplier of 1. An item computes PIXELS neighbours in a row of the
 * output, for one vector of channels. The filter [tap][channel] needs no packing.
 *
 * Set by the host: PIXELS, RUN_TERMS, and WEIGHT, the filter's type.
 */

typedef struct {
    Slide y;
    Slide x;
    int pitch; /* of the input, the filter and the output alike */
    float in_zero;
    float filter_zero;
    Encoding encoding;
} Depthwise;

kernel void depthwise(int count, global const IN* restrict input,
                      global const WEIGHT* restrict filter, global const Bias* restrict biases,
                      global const float* restrict multipliers, global OUT* restrict output,
                      Depthwise job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int vectors = job.pitch / LANES;
    const int tiles_in_row = (job.x.out_size + PIXELS - 1) / PIXELS;
    const int channel = item % vectors * LANES;
    const int first_x = item / vectors % tiles_in_row * PIXELS;
    const int out_row = item / vectors / tiles_in_row;
    const int image_row = out_row / job.y.out_size * job.y.in_size;

    floatv sums[PIXELS], carried[PIXELS];
    int run = 0; /* terms since the last carry */
#pragma unroll
    for (int p = 0; p < PIXELS; ++p) {
        sums[p] = carried[p] = 0.0f;
    }
    for (int tap_y = 0; tap_y < job.y.taps; ++tap_y) {
        const int in_y = tap_at(job.y, out_row % job.y.out_size, tap_y);
        if (!inside(job.y, in_y)) continue;
        global const IN* line = input + (image_row + in_y) * job.x.in_size * job.pitch + channel;
        for (int tap_x = 0; tap_x < job.x.taps; ++tap_x) {
            const int tap = (tap_y * job.x.taps + tap_x) * job.pitch + channel;
            const floatv weight = CONVERT(float, LOAD(WEIGHT, filter + tap)) - job.filter_zero;
#pragma unroll
            for (int p = 0; p < PIXELS; ++p) {
                const int in_x = tap_at(job.x, first_x + p, tap_x);
                if (inside(job.x, in_x)) {
                    sums[p] += weight * load_steps(line + in_x * job.pitch, job.in_zero);
                }
            }
            if (RUN_TERMS && ++run == RUN_TERMS) {
                run = 0;
#pragma unroll
                for (int p = 0; p < PIXELS; ++p) {
                    carry(&carried[p], &sums[p]);
                }
            }
        }
    }
#pragma unroll
    for (int p = 0; p < PIXELS; ++p) {
        if (first_x + p < job.x.out_size) {
            store_sum(output + (out_row * job.x.out_size + first_x + p) * job.pitch, channel,
                      carried[p], sums[p], biases, multipliers, job.encoding);
        }
    }
}
