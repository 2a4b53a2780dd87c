/* Arithmetic on two broadcast tensors. An item computes one vector of the output.
 *
 * Set by the host: FORMULA, one of the macros below.
 */

#define ADD(a, b) ((a) + (b))
#define SUB(a, b) ((a) - (b))
#define MUL(a, b) ((a) * (b))
#define PRELU(a, b) ((a) >= 0.0f ? (a) : (a) * (b))

typedef struct {
    Operand first;
    Operand second;
    int vectors; /* in a row of the output */
    Encoding encoding;
} Binary;

kernel void binary(int count, global const IN* first, global const IN* second,
                   global OUT* restrict output, Binary job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int row = item / job.vectors;
    const int column = item % job.vectors * LANES;
    const floatv a = fetch_real(first, job.first, row, column);
    const floatv b = fetch_real(second, job.second, row, column);
    store_real(output + item * LANES, FORMULA(a, b), job.encoding);
}
