/* A copy into a block of a larger tensor. The second operand has its start along each axis, which
 * is moved until the block fits. */
struct moving_block {
    struct copy copy; /* as if the block began at the first element */
    int32_t rank;
    int32_t last_starts[MAX_LOOPS];
    int64_t strides[MAX_LOOPS];
};
