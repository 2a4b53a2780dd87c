/* Where one batch's matrices begin in the operands. */
struct attention_batch {
    int32_t query, key, value, mask, output;
};

enum mask_kind { MASK_NONE, MASK_ADDED, MASK_KEEPS_TRUE, MASK_KEEPS_FALSE };

/* softmax(scale * query . key, masked) . value, for the queries in the input, the keys in the
 * second operand and the values in the third. The mask, of floats or bytes, is in the place of the
 * bias. A task is one chunk of the queries of one batch. */
struct attention {
    const struct attention_batch* batches;
    int32_t queries, keys, depth, value_depth;
    int32_t chunk, chunks;
    int32_t block_keys;                  /* how many are scored at a time */
    int64_t query_stride, output_stride; /* the elements of their rows are neighbours */
    int64_t key_stride, key_depth_stride, value_stride, value_depth_stride;
    int64_t mask_query_stride, mask_key_stride;
    enum mask_kind mask;
    float scale;
    float fill; /* the score of a key that a mask of bytes does not keep */
};
