/* Comparisons and logic on two broadcast tensors. An item computes one vector of 0s and 1s.
 *
 * Set by the host: FORMULA, one of the macros below, and READING, one of the three before them.
 */

#define AS_REAL 1
#define AS_INTEGER 2 /* A float cannot tell large neighbours apart. */
#define AS_TRUTH 3   /* Any non-zero byte is true. */

#define EQUAL(a, b) ((a) == (b))
#define NOT_EQUAL(a, b) ((a) != (b))
#define LESS(a, b) ((a) < (b))
#define LESS_EQUAL(a, b) ((a) <= (b))
#define GREATER(a, b) ((a) > (b))
#define GREATER_EQUAL(a, b) ((a) >= (b))
#define LOGICAL_AND(a, b) ((a) && (b))
#define LOGICAL_OR(a, b) ((a) || (b))

#if READING == AS_REAL
#define READ(data, operand) fetch_real(data, operand, row, column)
#elif READING == AS_INTEGER
#define READ(data, operand) FETCH(IN, data, operand, row, column)
#else
#define READ(data, operand) min(CONVERT(int, FETCH(IN, data, operand, row, column)), (intv)(1))
#endif

typedef struct {
    Operand first;
    Operand second;
    int vectors; /* in a row of the output */
} Compare;

kernel void compare(int count, global const IN* first, global const IN* second,
                    global uchar* restrict output, Compare job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int row = item / job.vectors;
    const int column = item % job.vectors * LANES;
    const intv holds = FORMULA(READ(first, job.first), READ(second, job.second));
    STORE(uchar, output + item * LANES, CONVERT(uchar, select((intv)(0), (intv)(1), holds)));
}
