/* A function of one tensor, vector by vector. IDENTITY only decodes, bounds and encodes, which is
 * all that the RELUs, QUANTIZE and DEQUANTIZE need.
 *
 * Set by the host: FORMULA, one of the macros below.
 */

#define IDENTITY(x) (x)
#define LOGISTIC(x) (1.0f / (1.0f + exp(-(x))))
/* Some drivers overflow on large arguments. From 10 on, the result is 1 as a float. */
#define TANH(x) tanh(BOUND(x, (floatv)(-10.0f), (floatv)(10.0f)))
#define LOGICAL_NOT(x) ((x) == 0.0f ? (floatv)(1.0f) : (floatv)(0.0f))

typedef struct {
    Decoding decoding;
    Encoding encoding;
} Unary;

kernel void unary(int count, global const IN* restrict input, global OUT* restrict output,
                  Unary job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const floatv x = load_steps(input + item * LANES, job.decoding.zero) * job.decoding.scale;
    store_real(output + item * LANES, FORMULA(x), job.encoding);
}
