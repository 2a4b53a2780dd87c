/* The recurrence of an LSTM layer. Its input has been through the input weights already.
 *
 *   input   [gate][block][batch][step][LANES], the gates being input, forget, cell and output
 *   output  [block][batch][2 + step][LANES]
 *
 * The first two rows of a batch's output arrive holding its cell state, which is updated in place,
 * and its output state. So every step finds the last output in the row before its own.
 */
#include "functions.h"
#include "gemm.h"
#include "kernels.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES };

static void weigh_state(const struct call* call, const struct gemm* gemm, const char* state,
                        char* sums) {
    for (int index = 0; index < gemm->panels; index++) {
        struct panel panel = weighted_panel_at(call, gemm, index);
        panel.pixels = 1;
        panel.pixel_offsets = gemm->pixel_offsets;
        panel.input = state;
        panel.output = sums + panel.first_block * VECTOR_BYTES;
        panel.output_block_stride = VECTOR_BYTES;
        FOR_ISA(multiply_panel)(gemm, &panel);
    }
}

static void apply_gates(const struct lstm* layer, const char* input, const char* sums, char* cell,
                        char* output) {
    for (int block = 0; block < layer->blocks; block++) {
        vfloat gates[GATES];
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            const ptrdiff_t at = (ptrdiff_t)gate * layer->blocks + block;
            vfloat sum = load_float(input + at * layer->input_block_stride) +
                         load_float(sums + at * VECTOR_BYTES);
            gates[gate] = gate == CELL_GATE ? hyperbolic_tangent(sum) : logistic(sum);
        }
        const ptrdiff_t at = block * layer->output_block_stride;
        vfloat kept = gates[FORGET_GATE] * load_float(cell + at);
        vfloat state = clamp(kept + gates[INPUT_GATE] * gates[CELL_GATE], layer->cell_range);
        store_float(cell + at, state);
        store_float(output + at, gates[OUTPUT_GATE] * hyperbolic_tangent(state));
    }
}

void FOR_ISA(lstm)(const struct call* call, int begin, int end, char* scratch) {
    const struct lstm* layer = call->parameters;
    for (ptrdiff_t batch = begin; batch < end; batch++) {
        const char* input = call->input + batch * layer->steps * VECTOR_BYTES;
        char* cell = call->output + batch * (2 + layer->steps) * VECTOR_BYTES;
        char* state = cell + VECTOR_BYTES;
        for (int step = 0; step < layer->steps; step++) {
            weigh_state(call, &layer->gemm, state, scratch);
            state += VECTOR_BYTES;
            apply_gates(layer, input, scratch, cell, state);
            input += VECTOR_BYTES;
        }
    }
}
