/* The kernels that take elements of any type. They widen them to 64 bits, and compute on those. */

enum stored_type {
    STORED_BOOL,
    STORED_UINT8,
    STORED_INT8,
    STORED_UINT16,
    STORED_INT16,
    STORED_UINT32,
    STORED_INT32,
    STORED_UINT64,
    STORED_INT64,
    STORED_FLOAT32,
    STORED_FLOAT64
};

/* An integer element stands for (element - offset), times the scale if that is not 0. */
struct encoding {
    enum stored_type type;
    int32_t offset;
    float scale;
};

/* What the 64 bits are: a double, or an integer that wraps around. */
enum domain { DOMAIN_REAL, DOMAIN_SIGNED, DOMAIN_UNSIGNED };

enum function {
    /* In every domain. The first four can also combine many elements into one. */
    FUNCTION_ADD,
    FUNCTION_MUL,
    FUNCTION_MAX,
    FUNCTION_MIN,
    FUNCTION_SUB,
    FUNCTION_DIV, /* integers round towards 0; all three give 0 for an integer divisor of 0 */
    FUNCTION_FLOOR_DIV,
    FUNCTION_FLOOR_MOD,
    FUNCTION_POW,
    FUNCTION_LESS,
    FUNCTION_LESS_EQUAL,
    FUNCTION_EQUAL,
    FUNCTION_NOT_EQUAL,
    FUNCTION_ABS,
    FUNCTION_NEG,
    FUNCTION_SIGN,
    /* On integers. */
    FUNCTION_AND,
    FUNCTION_XOR,
    FUNCTION_LEFT_SHIFT,
    FUNCTION_RIGHT_SHIFT,
    /* On reals. */
    FUNCTION_PRELU,
    FUNCTION_ELU, /* the second operand is alpha */
    FUNCTION_ATAN2,
    FUNCTION_HYPOT,
    FUNCTION_FLOOR,
    FUNCTION_CEIL,
    FUNCTION_ROUND,
    FUNCTION_ROUND_AWAY, /* halves away from 0 */
    FUNCTION_ROUND_TO_BFLOAT16,
    FUNCTION_NAN_TO_INFINITY,
    FUNCTION_EXP,
    FUNCTION_LOG,
    FUNCTION_SQRT,
    FUNCTION_RSQRT,
    FUNCTION_SIN,
    FUNCTION_COS,
    FUNCTION_TANH,
    FUNCTION_LOGISTIC,
    FUNCTION_HARD_SWISH,
    FUNCTION_IDENTITY
};

/* What the second operand must be for the step not to fail. */
enum demand { DEMAND_NOTHING, DEMAND_NOT_ZERO, DEMAND_NOT_NEGATIVE };

/* A function of one or two tensors, element by element. */
struct map {
    struct loops loops;
    int64_t input_step, second_step, output_step; /* from one element of a run to the next */
    enum function function;
    enum domain domain;
    enum demand demand;
    struct encoding input, second, output;
};

/* A matrix. The kernels that take one have a task for each row. */
struct table {
    struct encoding encoding;
    int64_t row_stride, step;
};

/* Combines the elements of each row, and gives the last result or every one on the way. */
struct scan {
    struct table input, output;
    int32_t length;
    enum function function;
    enum domain domain;
    bool running;
};

/* The places of the k best elements of each row go to the output, best first. A NaN is the best. */
struct ranking {
    struct table input;
    int32_t length, k;
    enum domain domain;
    bool smallest_is_best, last_wins_ties;
};

enum normalizer {
    NORMALIZER_SOFTMAX,
    NORMALIZER_LOG_SOFTMAX,
    NORMALIZER_L2,
    NORMALIZER_LOCAL_RESPONSE,
    NORMALIZER_INSTANCE
};

/* The numbers have the names that the operations give them. */
struct row_normalization {
    struct table input, output;
    int32_t length;
    enum normalizer normalizer;
    int32_t radius;
    double alpha, beta, gamma, bias, epsilon;
};
