/* Conversion between element types, by way of float. It touches no byte outside its tensors. */
#include "kernels.h"
#include "loops.h"

enum { GROUP = 4 * LANES }; /* elements at a time: one vector of the smallest */

SPECIALIZED int size_of(enum element element) {
    return element == ELEMENT_U8 ? 1 : element == ELEMENT_I16 || element == ELEMENT_F16 ? 2 : 4;
}

SPECIALIZED vint to_half(vfloat value) {
    vfloat magnitude = minimum(absolute(value), splat(65536)); /* which becomes infinity */
    vint bits = (vint)magnitude;
    vint normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    vint subnormal = (vint)(magnitude + 0.5f) - (vint)splat(0.5f);
    vint half = choose_int(magnitude < 0x1p-14f, subnormal, normal);
    return choose_int(value == value, half, splat_int(0x7e00)) | ((vint)value >> 16 & 0x8000);
}

SPECIALIZED vfloat load_element(const char* from, enum element element) {
    if (element == ELEMENT_F16) return load_halves(from);
    if (element == ELEMENT_I16) {
        vshort_lanes shorts;
        memcpy(&shorts, from, sizeof shorts);
        return to_float(__builtin_convertvector(shorts, vint));
    }
    return element == ELEMENT_I32 ? to_float(load_int(from))
                                  : load_pixel(from, element == ELEMENT_U8);
}

SPECIALIZED vint truncate_to_int(vfloat value) {
    const vfloat limit = splat(0x1p31f);
    vint fits = absolute(value) < limit;
    vint saturated = choose_int(value < 0, splat_int(INT32_MIN), (value > 0) & INT32_MAX);
    return choose_int(fits, __builtin_convertvector(choose(fits, value, splat(0)), vint),
                      saturated);
}

SPECIALIZED void convert_group(const struct convert* job, char* to, const char* from,
                               enum element source, enum element target) {
    if (source == ELEMENT_U8 && target == ELEMENT_I16) { /* less their zero point, and no more */
        const int16_t zero_point = (int16_t)job->zero_point;
        int16_t values[GROUP];
        for (int index = 0; index < GROUP; index++)
            values[index] = (int16_t)((uint8_t)from[index] - zero_point);
        memcpy(to, values, sizeof values);
        return;
    }
    vfloat values[4];
    UNROLLED for (int part = 0; part < 4; part++) {
        vfloat value = load_element(from + part * LANES * size_of(source), source);
        if (source == ELEMENT_U8 || source == ELEMENT_I16)
            value = (value - job->zero_point) * job->result.scale;
        else if (target == ELEMENT_U8 || target == ELEMENT_I16) /* NaN counts as zero */
            value = apply_affine(choose(is_nan(value), splat(0), value), job->result);
        char* output = to + part * LANES * size_of(target);
        if (target == ELEMENT_U8) {
            value = minimum(maximum(value, splat(0)), splat(255));
            values[part] = job->truncate ? to_float(__builtin_convertvector(value, vint)) : value;
        } else if (target == ELEMENT_F16 || target == ELEMENT_I16) {
            const struct range int16 = {INT16_MIN, INT16_MAX};
            const vint bits =
                target == ELEMENT_F16 ? to_half(value) : round_to_int(clamp(value, int16));
            const vshort_lanes shorts = __builtin_convertvector(bits, vshort_lanes);
            memcpy(output, &shorts, sizeof shorts);
        } else {
            store_float(output, target == ELEMENT_I32 ? (vfloat)truncate_to_int(value) : value);
        }
    }
    if (target == ELEMENT_U8) store_bytes(to, round_to_bytes(values));
}

SPECIALIZED void convert_elements(const struct convert* parameters, const struct run* run,
                                  enum element source, enum element target) {
    const struct convert job = {.truncate = parameters->truncate,
                                .zero_point = parameters->zero_point,
                                .result = parameters->result};
    const char* from = run->input + (ptrdiff_t)run->first * size_of(source);
    char* to = run->output + (ptrdiff_t)run->first * size_of(target);
    int left = run->count;
    for (; left >= GROUP; left -= GROUP) {
        convert_group(&job, to, from, source, target);
        from += GROUP * size_of(source);
        to += GROUP * size_of(target);
    }
    if (left) {
        char input[4 * GROUP] = {0}, output[4 * GROUP];
        memcpy(input, from, left * size_of(source));
        convert_group(&job, output, input, source, target);
        memcpy(to, output, left * size_of(target));
    }
}

/* One side is float32, except when bytes are widened for a matrix product. */
static void convert_run(const void* parameters, const struct run* run) {
    const struct convert* job = parameters;
    if (job->source == ELEMENT_U8 && job->target == ELEMENT_I16)
        convert_elements(job, run, ELEMENT_U8, ELEMENT_I16);
    else if (job->source == ELEMENT_I16)
        convert_elements(job, run, ELEMENT_I16, ELEMENT_F32);
    else if (job->target == ELEMENT_I16)
        convert_elements(job, run, ELEMENT_F32, ELEMENT_I16);
    else if (job->source == ELEMENT_U8)
        convert_elements(job, run, ELEMENT_U8, ELEMENT_F32);
    else if (job->source == ELEMENT_I32)
        convert_elements(job, run, ELEMENT_I32, ELEMENT_F32);
    else if (job->source == ELEMENT_F16)
        convert_elements(job, run, ELEMENT_F16, ELEMENT_F32);
    else if (job->target == ELEMENT_U8)
        convert_elements(job, run, ELEMENT_F32, ELEMENT_U8);
    else if (job->target == ELEMENT_I32)
        convert_elements(job, run, ELEMENT_F32, ELEMENT_I32);
    else
        convert_elements(job, run, ELEMENT_F32, ELEMENT_F16);
}

void FOR_ISA(convert)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct convert* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, convert_run);
}
