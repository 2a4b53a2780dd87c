/* Layer or RMS normalisation of rows whose elements are neighbours. The gains are the weights, and
 * both they and the bias are as long as a row. A task is one row. */
struct row_norm {
    int32_t length;
    bool centered; /* whether the mean is subtracted first, and the bias added last */
    float epsilon;
    int64_t input_stride;
};
