/* Functions of one tensor: computed for floats, looked up for bytes. They touch no byte outside
 * their tensors. */
#include "functions.h"
#include "gelu.h"
#include "kernels.h"
#include "loops.h"

SPECIALIZED vfloat evaluate(vfloat x, enum unary_function function, struct range range) {
    switch (function) {
        case UNARY_CLAMP:
            return clamp(x, range);
        case UNARY_LOGISTIC:
            return logistic(x);
        case UNARY_SWISH:
            return x / (1 + exponential(-x));
        case UNARY_TANH:
            return hyperbolic_tangent(x);
        case UNARY_HARD_SWISH:
            return hard_swish(x);
        case UNARY_EXP:
            return exponential(x);
        case UNARY_LOG:
            return logarithm(x);
        case UNARY_SQRT:
            return square_root(x);
        case UNARY_RSQRT:
            return 1 / square_root(x);
        case UNARY_ABS:
            return absolute(x);
        case UNARY_ROUND_TO_HALF:
            return round_to_half(x);
        case UNARY_GELU:
            return gelu(x);
        case UNARY_GELU_BY_TANH:
            return gelu_by_tanh(x);
        default:
            return -x;
    }
}

SPECIALIZED void evaluate_run(const struct run* run, enum unary_function function,
                              struct range range) {
    const char* input = run->input;
    char* output = run->output;
    ptrdiff_t at = run->first * sizeof(float), end = at + run->count * sizeof(float);
    for (; at + VECTOR_BYTES <= end; at += VECTOR_BYTES)
        store_float(output + at, evaluate(load_float(input + at), function, range));
    if (at < end) {
        vfloat last = (vfloat)load_first(input + at, (int)(end - at));
        store_first(output + at, (vbyte)evaluate(last, function, range), (int)(end - at));
    }
}

static void evaluate_any(const struct run* run, enum unary_function wanted, struct range range) {
    UNROLLED for (enum unary_function function = 0; function <= UNARY_NEG; function++) {
        if (function == wanted) evaluate_run(run, function, range);
    }
}

static void unary_run(const void* parameters, const struct run* run) {
    const struct unary* job = parameters;
    evaluate_any(run, job->function, job->range);
}

void FOR_ISA(unary)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct unary* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, unary_run);
}

static void look_up_run(const uint8_t* table, const struct run* run) {
    const uint8_t* input = (const uint8_t*)run->input;
    uint8_t* output = (uint8_t*)run->output;
    const int end = run->first + run->count;
#ifdef HAS_LOOK_UP
    struct byte_table held; /* in registers */
    memcpy(&held, table, sizeof held);
    int at = run->first;
    for (; at + VECTOR_BYTES <= end; at += VECTOR_BYTES)
        store_bytes(output + at, look_up(&held, load_bytes(input + at)));
    if (at < end)
        store_first(output + at, look_up(&held, load_first(input + at, end - at)), end - at);
#else
    for (int at = run->first; at < end; at++)
        output[at] = table[input[at]];
#endif
}

static void lookup_run(const void* parameters, const struct run* run) {
    look_up_run(((const struct lookup*)parameters)->table, run);
}

void FOR_ISA(lookup)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct lookup* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, lookup_run);
}

void FOR_ISA(finish_pixels)(const struct epilogue* epilogue, char* pixels, int count) {
    const struct run run = {.input = pixels, .output = pixels, .count = count * LANES};
    if (epilogue->table)
        look_up_run(epilogue->table, &run);
    else
        evaluate_any(&run, epilogue->function, (struct range){-INFINITY, INFINITY});
}
