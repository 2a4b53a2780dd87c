/* The kernels that read or write at places which other tensors hold. Indices are dense int32. */

/* Each place is a vector of `depth` indices, into axes of these sizes. */
struct places {
    int32_t count, depth;
    int32_t sizes[MAX_LOOPS];
};

/* From [batch][slab][row] to [batch][slab][place], with the places of each batch in the second
 * operand. A task is one row of the output. */
struct gather {
    struct places places;
    int32_t slabs, rows;
    int64_t row_bytes;
};

/* Picks rows of a quantised table, and gives them as floats. */
struct embedding {
    struct places places;
    struct encoding encoding;
    bool nibbles; /* two signed elements to a byte, the first one lowest */
    int32_t width;
    int32_t block_rows, block_width; /* of the elements that share a scale */
    const float* scales;
    const float* zero_points; /* NULL, or one for each scale */
};

/* Combines each row of the input into a row of the output. A task is some columns of them all. */
struct scatter {
    struct places places;
    struct encoding input, output;
    enum function function;
    enum domain domain;
    bool drops_negative;
    int32_t width, task_width;
    int32_t input_bytes, output_bytes; /* of an element */
};

/* For each of the input's keys, its place among the sorted ones of the second operand. The second
 * output tells whether it is there. */
struct key_search {
    int32_t lookups, keys;
};

/* For each length, the steps of a sequence with that many of them reversed. */
struct reversal {
    int32_t steps;
};
