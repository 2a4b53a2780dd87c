/* Rounds the float input of a hybrid layer to 256 levels, as operations/hybrid.py defines it.
 *
 * An image of one line is measured just before it is rounded. A taller one is measured line by line
 * in a step of its own, whose ranges arrive as the second operand. Neither kernel touches a byte
 * outside its tensors.
 */
#include "reduction.h"

#include "../parameters/linear.h"

enum { GROUP_CHANNELS = 4 * LANES }; /* as many as give one vector of bytes */

/* Up to four blocks of a pixel. Lanes beyond the `count` of channels are 0. */
SPECIALIZED void load_channels(vfloat values[4], const char* from, ptrdiff_t block_stride,
                               int count) {
    UNROLLED for (int block = 0; block < 4; block++, from += block_stride, count -= LANES) {
        if (count >= LANES)
            values[block] = load_float(from);
        else
            values[block] = count > 0 ? (vfloat)load_first(from, 4 * count) : splat(0);
    }
}

struct extremes {
    vfloat low, high;
    vint nans;
};

SPECIALIZED void measure_channels(const struct round_images* job, const char* from, int count,
                                  struct extremes* found) {
    for (int x = 0; x < job->width; x++, from += job->input_pixel_stride) {
        vfloat v[4];
        load_channels(v, from, job->input_block_stride, count);
        found->low = minimum(found->low, minimum(minimum(v[0], v[1]), minimum(v[2], v[3])));
        found->high = maximum(found->high, maximum(maximum(v[0], v[1]), maximum(v[2], v[3])));
        found->nans |= is_nan(v[0] + v[1] + v[2] + v[3]);
    }
}

/* The range holds 0. A NaN in the line makes it infinite. */
static struct range measure_line(const struct round_images* job, const char* line) {
    struct extremes found = {0};
    int left = job->channels;
    for (; left >= GROUP_CHANNELS; left -= GROUP_CHANNELS, line += 4 * job->input_block_stride)
        measure_channels(job, line, GROUP_CHANNELS, &found);
    if (left) measure_channels(job, line, left, &found);
    found.high = choose(found.nans, splat(INFINITY), found.high);
    return (struct range){combine_lanes(found.low, REDUCE_MIN)[0],
                          combine_lanes(found.high, REDUCE_MAX)[0]};
}

static const char* input_line(const struct call* call, int image, int y) {
    const struct round_images* job = call->parameters;
    return call->input + image * job->input_image_stride + y * job->input_line_stride;
}

void FOR_ISA(measure_images)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct round_images* job = call->parameters;
    for (int task = begin; task < end; task++) {
        const char* line = input_line(call, task / job->height, task % job->height);
        ((struct range*)call->output)[task] = measure_line(job, line);
    }
}

static struct range image_range(const struct call* call, int image) {
    const struct round_images* job = call->parameters;
    if (!call->second) return measure_line(job, input_line(call, image, 0));
    const struct range* lines = (const struct range*)call->second + (ptrdiff_t)image * job->height;
    struct range range = {0, 0};
    for (int y = 0; y < job->height; y++) {
        range.low = lines[y].low < range.low ? lines[y].low : range.low;
        range.high = lines[y].high > range.high ? lines[y].high : range.high;
    }
    return range;
}

/* A value becomes the int8 nearest to value * inverse + zero_point. */
struct levels {
    float step, inverse;
    int zero_point;
};

static struct levels levels_of(struct range range, bool symmetric) {
    const float largest = range.high > -range.low ? range.high : -range.low;
    if (!(range.high < INFINITY && range.low > -INFINITY)) return (struct levels){NAN, 0, 0};
    if (largest < 0x1p-118f) return (struct levels){0, 0, 0}; /* the inverse would overflow */
    if (symmetric) return (struct levels){largest / 127, 127 / largest, 0};
    const double step = ((double)range.high - range.low) / 255, zero = -128 - range.low / step;
    return (struct levels){(float)step, 1 / (float)step, (int)(zero + (zero < 0 ? -0.5 : 0.5))};
}

/* Halves go away from zero. The result is within -128..128. */
SPECIALIZED vint level_of(vfloat value, struct levels levels) {
    /* The minimum disarms a NaN, and keeps the product from being fused with the sum. */
    const vfloat exact = minimum(value * levels.inverse, splat(256)) + (float)levels.zero_point;
    const vint almost_half = ((vint)exact & INT32_MIN) | (vint)splat(0x1.fffffep-2f);
    return __builtin_convertvector(exact + (vfloat)almost_half, vint);
}

/* `count` bytes matter. Others may be overwritten, as far as `end`. */
SPECIALIZED void store_some(char* to, vbyte value, int count, const char* end) {
    if (count >= VECTOR_BYTES || end - to >= VECTOR_BYTES)
        store_bytes(to, value);
    else if (count > 0)
        store_first(to, value, count);
}

SPECIALIZED void round_channels(const char* from, ptrdiff_t block_stride, int count, char* to,
                                const char* end, struct levels levels, enum element element) {
    vfloat values[4];
    vint rounded[4];
    load_channels(values, from, block_stride, count);
    UNROLLED for (int block = 0; block < 4; block++) {
        rounded[block] = level_of(values[block], levels) + 128;
    }
    const vbyte bytes = narrow(rounded[0], rounded[1], rounded[2], rounded[3]);
    if (element == ELEMENT_I16) {
        int16_t centered[GROUP_CHANNELS];
        for (int index = 0; index < GROUP_CHANNELS; index++)
            centered[index] = (int16_t)(bytes[index] - 128 - levels.zero_point);
        store_some(to, load_bytes(centered), 2 * count, end);
        store_some(to + VECTOR_BYTES, load_bytes(centered + 2 * LANES), 2 * count - VECTOR_BYTES,
                   end);
    } else {
        store_some(to, element == ELEMENT_U8 ? bytes : bytes ^ 0x80, count, end);
    }
}

/* To integers, which lie side by side. */
SPECIALIZED void round_line(const struct round_images* job, const char* from, char* to,
                            struct levels levels, enum element element) {
    const ptrdiff_t stride = job->input_block_stride, pixel_stride = job->input_pixel_stride;
    const int channels = job->channels, size = element == ELEMENT_I16 ? 2 : 1;
    const char* end = to + (ptrdiff_t)job->width * channels * size;
    for (; to < end; from += pixel_stride, to += (ptrdiff_t)channels * size) {
        const char* source = from;
        int at = 0;
        for (; at + GROUP_CHANNELS <= channels; at += GROUP_CHANNELS, source += 4 * stride)
            round_channels(source, stride, GROUP_CHANNELS, to + at * size, end, levels, element);
        if (at < channels)
            round_channels(source, stride, channels - at, to + at * size, end, levels, element);
    }
}

static void round_line_to_floats(const struct round_images* job, const char* from, char* to,
                                 struct levels levels) {
    for (int left = job->channels; left > 0; left -= LANES) {
        const int bytes = 4 * min_int(left, LANES);
        for (int x = 0; x < job->width; x++) {
            const char* source = from + x * job->input_pixel_stride;
            char* target = to + x * job->output_pixel_stride;
            const vfloat value =
                (vfloat)(left >= LANES ? load_bytes(source) : load_first(source, bytes));
            const vfloat level = minimum(to_float(level_of(value, levels)), splat(127));
            store_some(target, (vbyte)((level - (float)levels.zero_point) * levels.step), bytes,
                       target);
        }
        from += job->input_block_stride;
        to += job->output_block_stride;
    }
}

static void add_up_groups(const struct round_images* job, const int8_t* row, int32_t* offsets) {
    for (int group = 0; group < job->groups; group++, row += job->group_size) {
        int32_t sum = 0;
        for (int index = 0; index < job->group_size; index++)
            sum += row[index];
        offsets[group] = -8 * sum;
    }
}

void FOR_ISA(round_images)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct round_images* job = call->parameters;
    const int lines = job->top + job->height + job->bottom;
    struct levels levels = {0};
    for (int task = begin; task < end; task++) {
        const int image = task / lines, y = task % lines - job->top;
        if (task == begin || y == -job->top)
            levels = levels_of(image_range(call, image), job->symmetric);
        char* line = call->output + task * job->output_line_stride;
        if (job->element == ELEMENT_F32) {
            round_line_to_floats(job, input_line(call, image, y), line, levels);
            continue;
        }
        const int shift = job->element == ELEMENT_U8 ? 128 : 0;
        const int zero = job->element == ELEMENT_I16 ? 0 : levels.zero_point + shift;
        if (y < 0 || y >= job->height) {
            memset(line, zero, job->output_line_stride);
            continue;
        }
        const char* from = input_line(call, image, y);
        if (job->element == ELEMENT_I16)
            round_line(job, from, line + job->left_bytes, levels, ELEMENT_I16);
        else if (job->element == ELEMENT_U8)
            round_line(job, from, line + job->left_bytes, levels, ELEMENT_U8);
        else
            round_line(job, from, line + job->left_bytes, levels, ELEMENT_I8);
        if (job->left_bytes) memset(line, zero, job->left_bytes);
        if (job->right_bytes)
            memset(line + job->output_line_stride - job->right_bytes, zero, job->right_bytes);
        if (y == 0) {
            const ptrdiff_t size = sizeof(struct rounding) + sizeof(int32_t) * job->groups;
            struct rounding* rounding = (struct rounding*)(call->second_output + image * size);
            *rounding = (struct rounding){levels.step, zero};
            add_up_groups(job, (const int8_t*)line, (int32_t*)(rounding + 1));
        }
    }
}
