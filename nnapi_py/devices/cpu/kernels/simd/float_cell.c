/* The recurrence of an LSTM or a basic RNN on floats, with float or int8 weights. */
#include "cell_products.h"
#include "kernels.h"

/* One batch. All its vectors are in scratch. */
struct memory {
    const struct float_cell* job;
    const char* weights;
    int blocks; /* of one gate */
    vfloat *sums, *cell, *hidden, *state;
    char* spare;
};

static void activate(enum unary_function function, struct range range, vfloat* values, int count) {
    if (function != UNARY_CLAMP) {
        FOR_ISA(finish_pixels)(&(struct epilogue){.function = function}, (char*)values, count);
        return;
    }
    for (int index = 0; index < count; index++)
        values[index] = clamp(values[index], range);
}

static vfloat vector_at(const struct memory* memory, int64_t offset, int gate, int block) {
    const ptrdiff_t index = (ptrdiff_t)gate * memory->blocks + block;
    return load_float(memory->weights + offset + index * VECTOR_BYTES);
}

/* Four sums side by side, since each addition takes that many cycles. */
static float mean_of(const vfloat* vectors, int count, bool squares) {
    double sums[4] = {0};
    for (int index = 0; index < count; index++) {
        const double value = ((const float*)vectors)[index];
        sums[index % 4] += squares ? value * value : value;
    }
    return (float)((sums[0] + sums[1] + sums[2] + sums[3]) / count);
}

static void normalize(const struct memory* memory, vfloat* sums, int gate) {
    const struct cell_layout* layout = &memory->job->layout;
    const float mean = mean_of(sums, layout->units, false);
    for (int block = 0; block < memory->blocks; block++)
        sums[block] -= mean;
    const float factor = 1 / sqrtf(mean_of(sums, layout->units, true) + 1e-8f);
    for (int block = 0; block < memory->blocks; block++)
        sums[block] *= factor * vector_at(memory, layout->norms, gate, block);
}

/* Turns a gate's sums into its values. */
static const vfloat* open_gate(const struct memory* memory, int gate) {
    const struct float_cell* job = memory->job;
    const struct cell_layout* layout = &job->layout;
    const int blocks = memory->blocks;
    vfloat* sums = memory->sums + gate * blocks;
    for (int block = 0; layout->peepholes && gate != GATE_CELL && block < blocks; block++)
        sums[block] += vector_at(memory, layout->peepholes, gate, block) * memory->cell[block];
    if (layout->norms) normalize(memory, sums, gate);
    for (int block = 0; block < blocks; block++)
        sums[block] += vector_at(memory, layout->biases, gate, block);
    const bool is_candidate = gate == GATE_CELL || layout->gates == 1;
    activate(is_candidate ? job->activation : UNARY_LOGISTIC, job->activation_range, sums, blocks);
    return sums;
}

static void project(const struct memory* memory) {
    const struct float_cell* job = memory->job;
    const struct cell_layout* layout = &job->layout;
    FOR_ISA(weigh_floats)(&layout->projection, memory->weights, (const char*)memory->hidden,
                          job->rounding, memory->state, memory->spare);
    for (int block = 0; block < layout->projection.blocks; block++) {
        vfloat sum = memory->state[block];
        if (layout->projection_bias) sum += vector_at(memory, layout->projection_bias, 0, block);
        memory->state[block] = clamp(sum, job->projection_range);
    }
}

/* These two give the new output state. */
static const vfloat* lstm_step(const struct memory* memory) {
    const struct float_cell* job = memory->job;
    const vfloat *forget = open_gate(memory, GATE_FORGET), *news = open_gate(memory, GATE_CELL);
    const vfloat* admit = job->layout.gates > GATE_INPUT ? open_gate(memory, GATE_INPUT) : NULL;
    vfloat *cell = memory->cell, *hidden = memory->hidden;
    for (int block = 0; block < memory->blocks; block++) {
        const vfloat admitted = (admit ? admit[block] : 1 - forget[block]) * news[block];
        hidden[block] = cell[block] =
            clamp(forget[block] * cell[block] + admitted, job->cell_range);
    }
    activate(job->activation, job->activation_range, hidden, memory->blocks);
    const vfloat* output = open_gate(memory, GATE_OUTPUT);
    for (int block = 0; block < memory->blocks; block++)
        hidden[block] *= output[block];
    if (!job->layout.projection.offset) return hidden;
    project(memory);
    return memory->state;
}

static const vfloat* rnn_step(const struct memory* memory) {
    return open_gate(memory, 0);
}

void FOR_ISA(float_cell)(const struct call* call, int begin, int end, char* scratch) {
    const struct float_cell* job = call->parameters;
    const struct cell_layout* layout = &job->layout;
    const size_t cell_bytes = layout->units * sizeof(float);
    const bool is_lstm = layout->gates > 1;
    struct memory memory = {job, call->weights, divide_up(layout->units, LANES),
                            .sums = (vfloat*)scratch};
    memory.cell = memory.sums + layout->recurrent.blocks;
    memory.hidden = memory.cell + memory.blocks;
    memory.state = memory.hidden + memory.blocks;
    memory.spare = (char*)(memory.state + layout->projection.blocks);
    for (ptrdiff_t batch = begin; batch < end; batch++) {
        memory.cell[memory.blocks - 1] = (vfloat){0};
        if (is_lstm) memcpy(memory.cell, call->third + batch * cell_bytes, cell_bytes);
        const char* state = call->second + batch * layout->state_batch_stride;
        for (int step = 0; step < layout->steps; step++) {
            const char* input =
                call->input + batch * layout->input.batch + step * layout->input.step;
            char* output = call->output + batch * layout->output.batch + step * layout->output.step;
            FOR_ISA(weigh_floats)(&layout->recurrent, call->weights, state, job->rounding,
                                  memory.sums, memory.spare);
            for (int block = 0; block < layout->recurrent.blocks; block++)
                memory.sums[block] += load_float(input + block * job->input_block_stride);
            memcpy(output, (is_lstm ? lstm_step : rnn_step)(&memory),
                   layout->outputs * sizeof(float));
            state = output;
        }
        if (is_lstm) memcpy(call->second_output + batch * cell_bytes, memory.cell, cell_bytes);
    }
}
