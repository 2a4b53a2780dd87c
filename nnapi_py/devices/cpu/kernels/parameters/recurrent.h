/* Recurrent layers. All of a layer's weights lie in its `weights` operand, at the offsets given
 * here. An offset of 0 means that it has none of that kind. */

/* [block][depth / n][LANES][n]: floats with an n of 1, or int8 with an n of DOT_DEPTH. */
struct cell_matrix {
    int64_t offset, block_stride;
    int32_t blocks, depth;
    const float* scales; /* of each row, for int8 weights under float inputs */
    const int32_t* sums; /* of each row of int8; NULL if they are not constant */
};

/* How a hybrid layer rounds each row of floats to int8 before it multiplies it. */
enum row_rounding { ROW_ROUNDING_NONE, ROW_ROUNDING_SYMMETRIC, ROW_ROUNDING_ASYMMETRIC };

/* In matrices and vectors, each gate takes whole blocks. The last is missing if it is coupled. */
enum gate { GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_INPUT, MOST_GATES };

struct sequence_strides {
    int64_t batch, step;
};

/* Some steps of a layer. A task is one batch.
 *
 *   second, third   the output state and the cell state before the first step
 *   output          the output state after each step
 *   second_output   the cell state after the last
 */
struct cell_layout {
    int32_t steps, gates, units, outputs;
    struct sequence_strides input, output;
    int64_t state_batch_stride;
    struct cell_matrix recurrent, projection;
    int64_t biases, peepholes, norms, projection_bias;
};

/* An LSTM, or with one gate a basic RNN. Its input has been weighed already. */
struct float_cell {
    struct cell_layout layout;
    int64_t input_block_stride;
    enum row_rounding rounding;
    enum unary_function activation;
    struct range activation_range, cell_range, projection_range;
};

/* The real number mantissa / 2^31 * 2^shift. */
struct fixed_multiplier {
    int64_t mantissa;
    int32_t shift;
};

struct integer_gate {
    struct fixed_multiplier input, recurrent, peephole, norm;
    int32_t variance_for_none; /* stands in for a variance below 1 */
};

/* An LSTM on unsigned bytes, with an int16 cell. The vectors among its weights are int32.
 *
 * The `basic` one is QUANTIZED_16BIT_LSTM. Its one matrix, `input`, takes the input and the output
 * state in a row. */
struct integer_cell {
    struct cell_layout layout;
    struct cell_matrix input;
    bool basic;
    int32_t batches, cell_bits;
    int32_t input_zero_point, state_zero_point;
    int32_t weights_zero_point, hidden_zero_point; /* these two as int8 */
    int32_t cell_limit, projection_limit;          /* 0 for none */
    struct integer_gate gates[MOST_GATES];
    struct fixed_multiplier hidden, projection;
};
