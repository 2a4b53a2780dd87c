/* Layers with float inputs and results, whose weights stay as narrow as they are stored. */

enum weight_format { WEIGHTS_F32, WEIGHTS_F16, WEIGHTS_INT8, WEIGHTS_INT4 };

/* output[row][channel] = bias[channel] + the sum over the depth of input times weights.
 *
 * The depth is some runs of neighbouring input elements. The weights are [panel][group], and a
 * group is its channels' scales, their zero points if there are any, and [step][block] of weights.
 * Float weights have no scales. A task is one panel of one chunk of rows of one batch. */
struct linear {
    const int32_t* row_offsets; /* where each row starts in the input */
    const int32_t* run_offsets; /* where each run starts in a row */
    const void* weight_sums;    /* per channel: int32, or if grouped float, with scales applied */
    enum weight_format format;
    bool grouped; /* whether each run is a group; otherwise all are one */
    bool half_scales, has_zero_points;
    int32_t rows, channels, runs, run_steps;
    int32_t panels, panel_blocks, wide_panels; /* as in struct gemm */
    int32_t chunk, chunks;
    int32_t rounding_row_stride, rounding_batch_stride; /* of the third operand */
    int64_t block_bytes;                                /* of the weights of one block */
    int64_t input_batch_stride, output_batch_stride, addend_batch_stride;
    int64_t output_row_stride, output_block_stride;
    int64_t addend_row_stride, addend_block_stride; /* of the second operand, if there is one */
    struct range range;
    struct epilogue epilogue;
};

/* An element q of a rounded input stands for (q - zero_point) * scale. For int4 weights an int32
 * follows for each group: -8 times the sum of its elements. */
struct rounding {
    float scale;
    int32_t zero_point;
};

/* Rounds each float image to 256 levels, and gives it a border of zeros. A row of a matrix is an
 * image of one pixel. A task is one line of the result, or of the input when that is measured. */
struct round_images {
    enum element element; /* floats are the numbers that the levels stand for */
    bool symmetric;
    int32_t height, width, channels;
    int32_t top, bottom, left_bytes, right_bytes;
    int32_t groups, group_size; /* for int4 weights; otherwise 0 */
    int64_t input_image_stride, input_line_stride, input_pixel_stride, input_block_stride;
    int64_t output_line_stride, output_pixel_stride, output_block_stride;
};
