/* A quantised GEMM whose weights are one byte each. Its tables are those of struct gemm. */
struct compact_gemm {
    const int32_t *pixel_offsets, *depth_offsets;
    const float* scales;
    int32_t depth, blocks;
    int32_t weights_zero_point; /* as an int8 */
    int64_t output_block_stride;
    float output_offset;
    struct range range;
};
