/* Arithmetic on two tensors, element by element, with broadcasting. Quantised values go through
 * float. It touches no byte outside its tensors. */
#include "kernels.h"
#include "loops.h"

SPECIALIZED vfloat compare(vint less, vint equal, enum binary_function function) {
    vint holds = function == BINARY_LESS         ? less
                 : function == BINARY_LESS_EQUAL ? less | equal
                 : function == BINARY_EQUAL      ? equal
                                                 : ~equal;
    return choose(holds, splat(1), splat(0));
}

SPECIALIZED vfloat evaluate(vfloat a, vfloat b, enum binary_function function) {
    switch (function) {
        case BINARY_ADD:
            return a + b;
        case BINARY_SUB:
            return a - b;
        case BINARY_MUL:
            return a * b;
        case BINARY_DIV:
            return a / b;
        case BINARY_MAX:
            return choose(a == a, maximum(a, b), a);
        case BINARY_MIN:
            return choose(a == a, minimum(a, b), a);
        case BINARY_PRELU:
            return choose(a < 0, a * b, a);
        case BINARY_SQUARED_DIFFERENCE:
            return (a - b) * (a - b);
        default:
            return compare(a < b, a == b, function);
    }
}

SPECIALIZED vbyte evaluate_integers(vint a, vint b, enum binary_function function) {
    if (function == BINARY_ADD) return (vbyte)((vuint)a + (vuint)b);
    if (function == BINARY_SUB) return (vbyte)((vuint)a - (vuint)b);
    return (vbyte)compare(a < b, a == b, function);
}

/* An operand as a stream of whole vectors. One that stands still is read from `held`. */
struct stream {
    const char* next;
    ptrdiff_t step;
};

SPECIALIZED struct stream open_stream(const char* start, ptrdiff_t skip, enum motion motion,
                                      vbyte* held, bool quantized) {
    if (motion == MOTION_ADVANCE) return (struct stream){start + skip, VECTOR_BYTES};
    if (motion == MOTION_SAME_VECTOR) {
        UNROLLED for (int at = 0; at < VECTOR_BYTES; at += pixel_bytes(quantized)) {
            memcpy((char*)held + at, start, pixel_bytes(quantized));
        }
    } else if (quantized) {
        *held = splat_byte((uint8_t)*start);
    } else {
        int32_t word;
        memcpy(&word, start, sizeof word);
        *held = (vbyte)splat_int(word);
    }
    return (struct stream){(const char*)held, 0};
}

/* The parameters, copied out so that stores cannot alias them. */
struct scaling {
    struct affine input, second, result;
    struct range range;
};

SPECIALIZED vbyte evaluate_vector(const char* a, const char* b, const struct scaling* scaling,
                                  enum binary_function function, enum element element) {
    if (element == ELEMENT_I32) return evaluate_integers(load_int(a), load_int(b), function);
    if (element == ELEMENT_F32)
        return (vbyte)clamp(evaluate(load_float(a), load_float(b), function), scaling->range);
    vfloat values[4];
    UNROLLED for (int part = 0; part < 4; part++) {
        vfloat x = load_pixel(a + part * LANES, true), y = load_pixel(b + part * LANES, true);
        if (function == BINARY_ADD) { /* the compiler folds everything into the operands' maps */
            values[part] = apply_affine(x, scaling->input) + y * scaling->second.scale;
        } else {
            x = apply_affine(x, scaling->input), y = apply_affine(y, scaling->second);
            values[part] = apply_affine(evaluate(x, y, function), scaling->result);
        }
        values[part] = minimum(values[part], splat(255)); /* larger would overflow int32 */
    }
    return clamp_bytes(round_to_bytes(values), to_byte_range(scaling->range));
}

SPECIALIZED void evaluate_run(const struct binary* job, const struct run* run,
                              enum binary_function function, enum element element) {
    const bool quantized = element == ELEMENT_U8;
    const struct scaling scaling = {job->input, job->second, job->result, job->range};
    const ptrdiff_t size = quantized ? 1 : 4, skip = run->first * size;
    vbyte held_a, held_b;
    struct stream a = open_stream(run->input, skip, job->input_motion, &held_a, quantized);
    struct stream b = open_stream(run->second, skip, job->second_motion, &held_b, quantized);
    char* output = run->output + skip;
    ptrdiff_t left = run->count * size;
    for (; left >= VECTOR_BYTES; left -= VECTOR_BYTES, output += VECTOR_BYTES) {
        store_bytes(output, evaluate_vector(a.next, b.next, &scaling, function, element));
        a.next += a.step;
        b.next += b.step;
    }
    if (left) {
        vbyte last_a = load_first(a.next, (int)left), last_b = load_first(b.next, (int)left);
        vbyte last = evaluate_vector((char*)&last_a, (char*)&last_b, &scaling, function, element);
        store_first(output, last, (int)left);
    }
}

static void binary_run(const void* parameters, const struct run* run) {
    const struct binary* job = parameters;
    UNROLLED for (enum binary_function function = 0; function <= BINARY_NOT_EQUAL; function++) {
        if (function != job->function) continue;
        if (job->element == ELEMENT_U8 && function < BINARY_LESS)
            evaluate_run(job, run, function, ELEMENT_U8);
        else if (job->element == ELEMENT_I32 && (function <= BINARY_SUB || function >= BINARY_LESS))
            evaluate_run(job, run, function, ELEMENT_I32);
        else
            evaluate_run(job, run, function, ELEMENT_F32);
    }
}

void FOR_ISA(binary)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct binary* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, binary_run);
}
