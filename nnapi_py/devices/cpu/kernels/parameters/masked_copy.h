/* Copies the elements of the input where the second operand is true, and leaves the others. */
struct masked_copy {
    struct loops loops;
    int64_t input_step, second_step, output_step; /* from one element of a run to the next */
    int32_t element_bytes;
};
