/* The three pools. An item computes one vector of channels of one output pixel, from the part of
 * its window that lies inside the image.
 *
 * Set by the host: RUN_TERMS, and FORMULA, the name of the operation.
 */

#define AVERAGE_POOL_2D 1
#define L2_POOL_2D 2
#define MAX_POOL_2D 3

typedef struct {
    Slide y;
    Slide x;
    int pitch;
    Decoding decoding;
    Encoding encoding;
} Pool;

static inline floatv merge(floatv first, floatv second) {
#if FORMULA == MAX_POOL_2D
    return first > second || first != first ? first : second;
#else
    return first + second;
#endif
}

kernel void pool(int count, global const IN* restrict input, global OUT* restrict output,
                 Pool job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int vectors = job.pitch / LANES;
    const int channel = item % vectors * LANES;
    const int out_row = item / vectors / job.x.out_size;
    const int image_row = out_row / job.y.out_size * job.y.in_size;
    const int top = tap_at(job.y, out_row % job.y.out_size, 0);
    const int left = tap_at(job.x, item / vectors % job.x.out_size, 0);
    const int first_y = max(top, 0), end_y = min(top + job.y.taps, job.y.in_size);
    const int first_x = max(left, 0), end_x = min(left + job.x.taps, job.x.in_size);

    floatv result = FORMULA == MAX_POOL_2D ? -INFINITY : 0.0f, carried = 0.0f;
    int run = 0; /* terms since the last carry */
    for (int y = first_y; y < end_y; ++y) {
        global const IN* line = input + (image_row + y) * job.x.in_size * job.pitch + channel;
        for (int x = first_x; x < end_x; ++x) {
            const floatv steps = load_steps(line + x * job.pitch, job.decoding.zero);
            result = merge(result, FORMULA == L2_POOL_2D ? steps * steps : steps);
            if (FORMULA != MAX_POOL_2D && RUN_TERMS && ++run == RUN_TERMS) {
                carry(&carried, &result);
                run = 0;
            }
        }
    }
#if FORMULA != MAX_POOL_2D
    result = (carried + result) / (float)((end_x - first_x) * (end_y - first_y));
#endif
#if FORMULA == L2_POOL_2D
    result = sqrt(result);
#endif
    store_real(output + item * LANES, result * job.decoding.scale, job.encoding);
}
