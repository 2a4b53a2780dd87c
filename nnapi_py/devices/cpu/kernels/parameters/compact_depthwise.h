/* A quantised depthwise convolution whose weights are one byte each. */
struct compact_depthwise {
    struct planes planes;
    const float* scales;
    int32_t input_zero_point, weights_zero_point;
    float output_offset;
    struct range range;
};
