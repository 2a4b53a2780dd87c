/* Pooling in windows that do not overlap, with the place of each maximum in its window, and the
 * inverse. All three tensors are blocked. A task is one pooled row of one block. */
struct indexed_pool {
    struct window_axis y, x;
    int32_t images, channels;
    int64_t image_block_stride, pooled_block_stride, indices_block_stride;
};
