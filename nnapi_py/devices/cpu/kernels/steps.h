/* The parameters of kernels, as the Python compiler fills them in. Every kernel includes this file.
 * Those that only a few need are in parameters/.
 *
 * cffi reads this file at build time, so it holds plain declarations only. Strides and offsets are
 * in bytes. A "blocked" image is [channels / LANES][image][row][column][LANES]: one vector holds
 * one pixel of one block. Quantised values are always unsigned inside the arena.
 */

enum element { ELEMENT_F32, ELEMENT_U8, ELEMENT_I16, ELEMENT_I32, ELEMENT_F16, ELEMENT_I8 };

/* value * scale + offset. */
struct affine {
    float scale, offset;
};

/* The clamp of a result, in the units in which it is stored. */
struct range {
    float low, high;
};

enum { MAX_LOOPS = 8 };

/* The depthwise kernels read up to this far before and after an image in scratch. */
enum { SCRATCH_GUARD = 256 };

/* Nested loops around a run of neighbouring elements, innermost loop first. A long run is cut into
 * pieces, and a task is one piece of one run. */
struct loops {
    int32_t count;
    int32_t run, piece;
    int32_t
        piece_major; /* if not 0, the number of runs, and neighbouring tasks share their piece */
    int32_t extent[MAX_LOOPS];
    int64_t input_stride[MAX_LOOPS], second_stride[MAX_LOOPS], output_stride[MAX_LOOPS];
};

/* A run's elements are items of any size, any distance apart. */
struct copy {
    struct loops loops;
    int32_t item_bytes;
    int64_t input_step, output_step;
    uint8_t flip; /* XORed into every byte: 0x80 turns int8 into uint8 and back */
};

/* Transposes matrices of 1-byte or 4-byte elements. A run is the longer side of one. */
struct transpose {
    struct loops loops;
    int32_t rows, columns, element_size; /* of the input */
    int64_t input_row_stride, output_row_stride;
    uint8_t flip;
};

/* Copies planes into larger ones with a border. A task is one output row of every group. */
struct border {
    int32_t groups; /* each a stack of images with no gap between them */
    int32_t rows, top, bottom;
    int32_t row_bytes, left_bytes, right_bytes;
    int64_t input_group_stride, output_group_stride;
    uint8_t fill, flip;
};

enum unary_function {
    UNARY_CLAMP,
    UNARY_LOGISTIC,
    UNARY_SWISH,
    UNARY_TANH,
    UNARY_HARD_SWISH,
    UNARY_EXP,
    UNARY_LOG,
    UNARY_SQRT,
    UNARY_RSQRT,
    UNARY_ABS,
    UNARY_ROUND_TO_HALF,
    UNARY_GELU,
    UNARY_GELU_BY_TANH,
    UNARY_NEG
};

/* What a convolution does to its results while they are in cache: nothing if both are 0. */
struct epilogue {
    enum unary_function function; /* for floats */
    const uint8_t* table;         /* for bytes */
};

/* The groups of a float convolution that share one GEMM, without the zeros between them. */
struct groups {
    const int32_t* offsets; /* [group][term], like the depth offsets */
    const float* weights;   /* [output channel][term] */
    const float* bias;
    int32_t terms;             /* 0 if there is only one group */
    int32_t outputs, channels; /* of one group, and of all */
};

/* output[pixel][channel] = bias[channel] + the sum over the depth of input times weights. */
struct gemm {
    const int32_t* pixel_offsets; /* where each pixel's window starts in the input */
    const int32_t* depth_offsets; /* where each 32-bit word of a window lies, from its start */
    const float* scales;          /* one per output channel; NULL for a float result */
    int32_t pixels, depth;
    int32_t panels, panel_blocks; /* the output blocks are cut into panels this wide... */
    int32_t wide_panels;          /* ...but for those after this many, which have one fewer */
    int32_t halves;        /* if not 0, the one panel takes words in pairs, in this many vectors */
    int32_t chunk, chunks; /* a task is one panel of one chunk of pixels */
    int32_t panel_major;   /* whether neighbouring tasks share their panel */
    int32_t addend_channels; /* this many channels of the second operand are added */
    int64_t output_block_stride, addend_block_stride;
    int64_t input_batch_stride, weights_batch_stride, output_batch_stride;
    struct range range; /* of a float result */
    float output_offset;
    uint32_t lowest_bytes, highest_bytes; /* the clamp of a quantised one, each four times over */
    struct epilogue epilogue;
    struct groups groups;
};

struct window_axis {
    int32_t input, output; /* sizes of the images */
    int32_t size, stride, dilation, padding;
};

/* Blocked images. A task is one band of output rows of one block of one image. */
struct planes {
    struct window_axis y, x;
    int32_t blocks, band, bands;
    int32_t quantized;
    int64_t input_block_stride, output_block_stride;
};

/* A 3x3 float convolution. A task is some of the panels of one chunk of output tiles. */
struct winograd {
    struct gemm gemm;     /* of one position in a tile; its pixels are the tiles of a chunk */
    struct gemm direct;   /* of one window in a copy of a tile's input, for tiles with outliers */
    struct planes planes; /* its blocks are those of the input */
    const char* direct_weights;
    const float* gains; /* per input channel, the size of its weights; 0 for an unused lane */
    int32_t tile;       /* 2 or 4 output pixels each way */
    int32_t tiles, splits;
    int32_t prefetch;        /* whether the images are too large to be in cache */
    int64_t position_stride; /* of the transformed input */
    struct range range;
};

struct depthwise {
    struct planes planes;
    const float* scales;
    const void* blank_row; /* an input row of zeros, or of zero points */
    const uint8_t* parts;  /* per block, how many int8 filters add up to its own; NULL for float */
    int64_t weights_block_stride;
    int32_t input_zero_point;
    float output_offset;
    struct range range;
    struct epilogue epilogue;
};

/* A GEMM whose result only a depthwise convolution reads, and which therefore stays in cache.
 * A task is one panel of one band, and the band is made a few rows at a time. The depthwise
 * weights and bias are given here. */
struct expansion {
    struct gemm gemm;
    struct depthwise depthwise;
    const char *weights, *bias;
    int32_t rows; /* of the output, at a time */
};

enum reduction { REDUCE_MEAN, REDUCE_SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_L2 };

struct pool {
    struct planes planes;
    enum reduction reduction;
    float bias; /* added to a mean, to break ties */
    struct range range;
};

/* An output row or column lies `weight` of the way from one input row or column to another. */
struct sample {
    int32_t first, second;
    float weight;
};

struct resize {
    struct planes planes;
    const struct sample *rows, *columns;
};

enum binary_function {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV,
    BINARY_MAX,
    BINARY_MIN,
    BINARY_PRELU,
    BINARY_SQUARED_DIFFERENCE,
    /* These give the floats 0 and 1, and never take bytes. */
    BINARY_LESS,
    BINARY_LESS_EQUAL,
    BINARY_EQUAL,
    BINARY_NOT_EQUAL
};

/* How an operand moves along a run. */
enum motion { MOTION_ADVANCE, MOTION_SAME_VECTOR, MOTION_SAME_ELEMENT };

struct binary {
    struct loops loops;
    enum binary_function function;
    enum motion input_motion, second_motion;
    enum element element; /* int32 can only be added, subtracted and compared */
    struct affine input, second, result;
    struct range range;
};

struct unary {
    struct loops loops;
    enum unary_function function;
    struct range range;
};

/* From bytes or int16: (input - zero_point) * scale. From floats to those: input * scale + offset,
 * saturating. */
struct convert {
    struct loops loops;
    enum element source, target;
    int32_t truncate; /* towards zero; otherwise bytes round to the nearest */
    float zero_point;
    struct affine result;
};

struct lookup {
    struct loops loops;
    const uint8_t* table; /* 256 entries */
};

/* Rows whose vectors need not be neighbours, so that either layout fits. A task is LANES
 * rows. */
struct rows {
    int32_t count, length, quantized;
    int32_t transposed; /* whether each row takes a lane, which suits short ones */
    int64_t input_row_stride, input_block_stride, output_row_stride, output_block_stride;
    enum reduction reduction;
    float input_scale;
    struct affine result;
};
