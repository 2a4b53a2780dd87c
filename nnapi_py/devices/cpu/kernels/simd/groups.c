/* Keeps the groups of a float convolution apart.
 *
 * Small groups share one GEMM, with weights of zero for each other's inputs. That is exact for
 * finite inputs, but zero times an infinity or a NaN is NaN. So each NaN among the results is
 * computed again, from the inputs of its own group.
 */
#include "gemm.h"
#include "reduction.h"

/* A sum is the quickest test. Opposite infinities raise a false alarm, which does no harm. */
static bool may_have_nan(const char* pixels, int count) {
    enum { CHAINS = 4 };
    vfloat sums[CHAINS] = {0};
    for (; count >= CHAINS; count -= CHAINS) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++, pixels += VECTOR_BYTES) {
            sums[chain] += load_float(pixels);
        }
    }
    for (; count > 0; count--, pixels += VECTOR_BYTES)
        sums[0] += load_float(pixels);
    return isnan(sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])));
}

static float sum_own_group(const struct groups* groups, const char* window, int channel) {
    const int32_t* offsets = groups->offsets + (ptrdiff_t)channel / groups->outputs * groups->terms;
    const float* weights = groups->weights + (ptrdiff_t)channel * groups->terms;
    double sum = groups->bias[channel];
    for (int term = 0; term < groups->terms && !isnan(sum); term++) {
        float value;
        memcpy(&value, window + offsets[term], sizeof value);
        sum += (double)value * weights[term];
    }
    return (float)sum;
}

void FOR_ISA(separate_groups)(const struct gemm* gemm, const struct panel* panel) {
    for (int block = 0; block < panel->blocks; block++) {
        char* output = panel->output + block * panel->output_block_stride;
        if (!may_have_nan(output, panel->pixels)) continue;
        const int first = (panel->first_block + block) * LANES;
        const int lanes = min_int(LANES, gemm->groups.channels - first);
        for (int pixel = 0; pixel < panel->pixels; pixel++, output += VECTOR_BYTES) {
            const char* window = panel->input + panel->pixel_offsets[pixel];
            vfloat values = load_float(output);
            for (int lane = 0; lane < lanes; lane++) {
                if (isnan(values[lane]))
                    values[lane] = sum_own_group(&gemm->groups, window, first + lane);
            }
            store_float(output, clamp(values, gemm->range));
        }
    }
}
