/* What every kernel shares. The host puts this file in front of the one that it builds.
 *
 * A tensor is a matrix whose columns are its last axis. Each row is padded to whole vectors:
 *
 *     | c0 c1 c2 c3 | c4 c5 ?? ?? |      LANES = 4, 6 columns, a pitch of 8
 *     | c0 c1 c2 c3 | c4 c5 ?? ?? |
 *
 * Padding holds anything, NaN included. A kernel may compute on it and overwrite it, but never
 * lets it reach a real element.
 *
 * Every kernel has a one-dimensional range, rounded up to whole work-groups, and takes the number
 * of real items as its first argument. records.py mirrors the structs.
 *
 * Set by the host:
 *   LANES       elements in a vector: 4, 8 or 16
 *   IN, OUT     the element types of the input and the output
 *   INT_IN      whether IN is an integer type
 *   INT_OUT     the same for OUT
 *   TEAMWORK    whether a whole work-group shares one reduction
 */

#define PASTE(first, second) first##second
#define JOIN(first, second) PASTE(first, second)
#define VECTOR(type) JOIN(type, LANES)
#define CONVERT(type, value) JOIN(convert_, VECTOR(type))(value)
/* Rows start on a vector boundary, so these loads and stores are aligned. */
#define LOAD(type, address) (*(global const VECTOR(type)*)(address))
#define STORE(type, address, value) (*(global VECTOR(type)*)(address) = (value))

typedef VECTOR(float) floatv;
typedef VECTOR(int) intv;

/* real = (stored - zero) * scale */
typedef struct {
    float scale;
    float zero;
} Decoding;

/* stored = zero + clamp(real * inverse_scale, low, high). The bounds include the activation. */
typedef struct {
    float inverse_scale;
    int zero;
    float low;
    float high;
} Encoding;

/* Turns the position of an element, counted in row-major order, into its offset in a buffer.
 * Axis 0 varies fastest. A stride of 0 repeats. */
#define WALK_AXES 5
typedef struct {
    int start;
    int rank;
    int sizes[WALK_AXES];
    int strides[WALK_AXES];
} Walk;

/* One spatial axis of a sliding window. */
typedef struct {
    int in_size;
    int out_size;
    int taps;
    int stride;
    int dilation;
    int padding; /* before the first element */
} Slide;

static inline int locate(Walk walk, uint position) {
    int offset = walk.start;
#pragma unroll
    for (int axis = 0; axis < WALK_AXES; ++axis) {
        if (axis + 1 < walk.rank) {
            offset += (int)(position % (uint)walk.sizes[axis]) * walk.strides[axis];
            position /= (uint)walk.sizes[axis];
        } else if (axis + 1 == walk.rank) {
            offset += (int)position * walk.strides[axis];
        }
    }
    return offset;
}

/* The coordinate in the input that a tap reads for an output. It may lie in the padding. */
static inline int tap_at(Slide slide, int output, int tap) {
    return output * slide.stride - slide.padding + tap * slide.dilation;
}

static inline bool inside(Slide slide, int coordinate) {
    return (uint)coordinate < (uint)slide.in_size;
}

/* The input's distance from its zero point. */
static inline floatv load_steps(global const IN* address, float zero) {
#if INT_IN
    return CONVERT(float, LOAD(IN, address)) - zero;
#else
    return LOAD(float, address);
#endif
}

/* Unlike clamp(), this lets NaN through. Scalars and vectors both use it. */
#define BOUND(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

/* Store a value that is already in steps of the output's scale. Halves round away from zero. */
static inline void store_steps(global OUT* address, floatv steps, Encoding encoding) {
    const floatv bounded = BOUND(steps, (floatv)(encoding.low), (floatv)(encoding.high));
#if INT_OUT
    const floatv nudge = bounded < 0.0f ? (floatv)(-0.5f) : (floatv)(0.5f);
    STORE(OUT, address, CONVERT(OUT, CONVERT(int, bounded + nudge) + encoding.zero));
#else
    STORE(float, address, bounded);
#endif
}

static inline void store_real(global OUT* address, floatv real, Encoding encoding) {
#if INT_OUT
    real = real == real ? real * encoding.inverse_scale : (floatv)(0.0f);
#endif
    store_steps(address, real, encoding);
}

static inline OUT encode(float real, Encoding encoding) {
#if INT_OUT
    const float steps = clamp(real * encoding.inverse_scale, encoding.low, encoding.high);
    return (OUT)((int)round(steps) + encoding.zero);
#else
    return real;
#endif
}

/* An input of an elementwise kernel, broadcast to the shape of the output. */
typedef struct {
    Walk rows;
    int column_stride; /* 0 where one column stands for all */
    Decoding decoding;
} Operand;

#define FETCH(type, data, operand, row, column)                                            \
    ((operand).column_stride ? LOAD(type, (data) + locate((operand).rows, row) + (column)) \
                             : (VECTOR(type))((data)[locate((operand).rows, row)]))

static inline floatv fetch_real(global const IN* data, Operand operand, uint row, int column) {
    const floatv stored = CONVERT(float, FETCH(IN, data, operand, row, column));
#if INT_IN
    return (stored - operand.decoding.zero) * operand.decoding.scale;
#else
    return stored;
#endif
}

/* Convolutions add the bias to a sum of products of steps, and then scale the whole. */
#if INT_IN
typedef int Bias;
#else
typedef float Bias;
#endif

/* The sum is in the two parts that `carry` keeps. */
static inline void store_sum(global OUT* row, int channel, floatv total, floatv partial,
                             global const Bias* biases, global const float* multipliers,
                             Encoding encoding) {
#if INT_IN
    /* A float holds 24 bits, so the bias comes in two parts too, and the large ones meet first. */
    const intv bias = LOAD(int, biases + channel), low = bias % 256;
    const floatv steps = (total + CONVERT(float, bias - low)) + (partial + CONVERT(float, low));
    const floatv sum = steps * LOAD(float, multipliers + channel);
#else
    const floatv sum = total + partial + LOAD(float, biases + channel);
#endif
    store_steps(row + channel, sum, encoding);
}

/* A reduction belongs to a team: a work-group, whose size is a power of two, or a single item.
 * Its kernel's last argument is a local float for each member. An array declared in the kernel
 * will not do: once a function refers to it, PoCL 3 lets all work-groups share one copy. */
#if TEAMWORK
#define TEAM ((int)get_group_id(0))
#define MEMBER ((int)get_local_id(0))
#define MEMBERS ((int)get_local_size(0))
#else
#define TEAM ((int)get_global_id(0))
#define MEMBER 0
#define MEMBERS 1
#endif

/* The sum, or else the largest, of the members' values. Every member must call it. */
static inline float combine(float value, bool add, local float* shared) {
#if TEAMWORK
    shared[MEMBER] = value;
    for (int distance = MEMBERS / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (MEMBER < distance) {
            const float other = shared[MEMBER + distance];
            shared[MEMBER] = add ? shared[MEMBER] + other : fmax(shared[MEMBER], other);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

/* Kahan's summation, whose error does not grow with the number of terms. */
typedef struct {
    float total;
    float excess;
} Sum;

static inline Sum accumulate(Sum sum, float term) {
    const float corrected = term - sum.excess;
    const float total = sum.total + corrected;
    const Sum next = {total, isfinite(total) ? (total - sum.total) - corrected : 0.0f};
    return next;
}

/* The same for the inner loops, at less cost. They add up to RUN_TERMS terms plainly, and then
 * carry that partial sum into a total. The result is the sum of the two. The host sets RUN_TERMS,
 * to 0 if the whole sum is that short. */
static inline void carry(floatv* total, floatv* partial) {
    const floatv sum = *total + *partial;
    *partial = isfinite(sum) ? *partial - (sum - *total) : (floatv)(0.0f);
    *total = sum;
}
