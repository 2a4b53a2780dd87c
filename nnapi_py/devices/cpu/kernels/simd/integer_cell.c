/* The LSTMs in integers, equal in every bit to operations/families/quantized_lstm.py. */
#include "fixed_point.h"

enum { GATE_BITS = 3, BYTE_SHIFT = 128 };

/* One batch. All its arrays are in scratch, in whole vectors. */
struct memory {
    const struct integer_cell* job;
    const char* weights;
    ptrdiff_t batch;
    int width; /* of one gate */
    int32_t *sums, *recurrent_sums, *cell, *hidden;
    uint8_t* bytes;
    char* spare;
};

static const int32_t* vector_at(const struct memory* memory, int64_t offset, int gate) {
    return (const int32_t*)(memory->weights + offset) + (ptrdiff_t)gate * memory->width;
}

static void squash_all(int32_t* to, const int32_t* from, int count, int bits, bool is_tanh) {
    for (int at = 0; at < count; at += LANES)
        store_bytes(to + at, (vbyte)squash(load_int(from + at), bits, is_tanh));
}

/* The totals become the rescaled sums, or with `adds` grow by them. A NULL bias is none. */
static void rescale_all(int32_t* totals, const int32_t* sums, const int32_t* bias, int count,
                        struct fixed_multiplier multiplier, bool adds) {
    for (int at = 0; at < count; at++) {
        const int64_t term = rescale((int64_t)sums[at] + (bias ? bias[at] : 0), multiplier);
        totals[at] = (int32_t)saturate(term + (adds ? totals[at] : 0), 16);
    }
}

/* TFLite steps through the cell states of all batches in rows as long as the output's. */
static void add_peepholes(const struct memory* memory, int32_t* totals, int gate) {
    const struct integer_cell* job = memory->job;
    const int units = job->layout.units, period = min_int(units, job->layout.outputs);
    const int32_t* weights = vector_at(memory, job->layout.peepholes, gate);
    const int64_t first = memory->batch * units, end = (int64_t)job->batches * period;
    for (int unit = 0, at = (int)(first % period); unit < units; unit++) {
        memory->hidden[unit] = first + unit < end ? weights[at] * memory->cell[unit] : 0;
        at = at + 1 < period ? at + 1 : 0;
    }
    rescale_all(totals, memory->hidden, NULL, units, job->gates[gate].peephole, true);
}

static void normalize(const struct memory* memory, int32_t* values, int gate) {
    const struct cell_layout* layout = &memory->job->layout;
    const struct integer_gate settings = memory->job->gates[gate];
    const int32_t* weights = vector_at(memory, layout->norms, gate);
    const int32_t* bias = vector_at(memory, layout->biases, gate);
    const int units = layout->units;
    int64_t total = 0, squares = 0;
    for (int unit = 0; unit < units; unit++) {
        total += values[unit];
        squares += values[unit] * values[unit];
    }
    const int64_t mean = total * 1024 / units;
    const int64_t variance = (squares * ((1 << 20) / units) - mean * mean) >> 20;
    const struct fixed_multiplier to_normal =
        inverse_sqrt(variance < 1 ? settings.variance_for_none : variance);
    for (int unit = 0; unit < units; unit++) {
        const int64_t normal = rescale(values[unit] * 1024 - mean, to_normal);
        const int64_t weighed = rounding_shift(normal * weights[unit] + bias[unit], 10);
        values[unit] = (int32_t)saturate(rescale(weighed, settings.norm), 16);
    }
}

/* Turns a gate's sums into its values. */
static const int32_t* open_gate(const struct memory* memory, int gate) {
    const struct integer_cell* job = memory->job;
    const struct cell_layout* layout = &job->layout;
    const int width = memory->width;
    const int32_t* bias = layout->norms ? NULL : vector_at(memory, layout->biases, gate);
    int32_t* totals = memory->sums + gate * width;
    rescale_all(totals, totals, bias, width, job->gates[gate].input, false);
    if (!job->basic)
        rescale_all(totals, memory->recurrent_sums + gate * width, NULL, width,
                    job->gates[gate].recurrent, true);
    if (layout->peepholes && gate != GATE_CELL) add_peepholes(memory, totals, gate);
    if (layout->norms) normalize(memory, totals, gate);
    squash_all(totals, totals, width, GATE_BITS, gate == GATE_CELL);
    return totals;
}

static void basic_step(const struct memory* memory, const char* input, const char* state,
                       uint8_t* output) {
    const struct integer_cell* job = memory->job;
    const int depth = job->input.depth, units = job->layout.units;
    memcpy(memory->bytes, input, depth - units);
    memcpy(memory->bytes + depth - units, state, units);
    FOR_ISA(weigh_bytes)(&job->input, memory->weights, memory->bytes, BYTE_SHIFT,
                         (vint*)memory->sums, memory->spare);
    int32_t total = 0;
    for (int at = 0; at < depth; at++)
        total += memory->bytes[at] - BYTE_SHIFT;
    for (int at = 0; at < MOST_GATES * memory->width; at++)
        memory->sums[at] -= total * job->weights_zero_point;
    const int32_t *forget = open_gate(memory, GATE_FORGET), *news = open_gate(memory, GATE_CELL);
    const int32_t *admit = open_gate(memory, GATE_INPUT), *show = open_gate(memory, GATE_OUTPUT);
    for (int at = 0; at < units; at += LANES) {
        const vint admitted = multiply_lanes(load_int(admit + at), load_int(news + at));
        const vint kept = multiply_lanes(load_int(memory->cell + at), load_int(forget + at));
        const vint cell = saturate_lanes(shift_lanes(admitted, job->cell_bits) + kept);
        store_bytes(memory->cell + at, (vbyte)cell);
        store_bytes(memory->hidden + at,
                    (vbyte)saturate_lanes(cell * (1 << (job->cell_bits - GATE_BITS))));
    }
    squash_all(memory->hidden, memory->hidden, units, GATE_BITS, true);
    for (int unit = 0; unit < units; unit++) {
        const int32_t shown = (show[unit] * memory->hidden[unit] + (1 << 14)) >> 15;
        output[unit] = (uint8_t)(saturate(rounding_shift(shown, 8), 8) + BYTE_SHIFT);
    }
}

static void to_bytes(uint8_t* restrict to, const int32_t* from, int count, int zero_point,
                     int limit) {
    const int lowest = limit ? -limit : INT8_MIN, highest = limit ? limit : INT8_MAX;
    for (int at = 0; at < count; at++)
        to[at] = (uint8_t)(min_int(max_int(from[at] + zero_point, lowest), highest) + BYTE_SHIFT);
}

/* On its way to a projection, TFLite stores the hidden state with its zero point negated. */
static void project(const struct memory* memory, uint8_t* output) {
    const struct integer_cell* job = memory->job;
    const struct cell_layout* layout = &job->layout;
    int32_t* sums = memory->recurrent_sums;
    to_bytes(memory->bytes, memory->hidden, layout->units, -job->hidden_zero_point, 0);
    FOR_ISA(weigh_bytes)(&layout->projection, memory->weights, memory->bytes,
                         BYTE_SHIFT - job->hidden_zero_point, (vint*)sums, memory->spare);
    const int32_t* bias =
        layout->projection_bias ? vector_at(memory, layout->projection_bias, 0) : NULL;
    rescale_all(sums, sums, bias, layout->outputs, job->projection, false);
    to_bytes(output, sums, layout->outputs, job->state_zero_point - BYTE_SHIFT,
             job->projection_limit);
}

static void full_step(const struct memory* memory, const char* input, const char* state,
                      uint8_t* output) {
    const struct integer_cell* job = memory->job;
    const struct cell_layout* layout = &job->layout;
    const int units = layout->units, limit = job->cell_limit;
    FOR_ISA(weigh_bytes)(&job->input, memory->weights, (const uint8_t*)input, job->input_zero_point,
                         (vint*)memory->sums, memory->spare);
    FOR_ISA(weigh_bytes)(&layout->recurrent, memory->weights, (const uint8_t*)state,
                         job->state_zero_point, (vint*)memory->recurrent_sums, memory->spare);
    const int32_t *forget = open_gate(memory, GATE_FORGET), *news = open_gate(memory, GATE_CELL);
    const int32_t* admit = layout->gates > GATE_INPUT ? open_gate(memory, GATE_INPUT) : NULL;
    for (int at = 0; at < units; at += LANES) {
        const vint share = admit ? load_int(admit + at) : Q0_ONE - load_int(forget + at);
        const vint admitted = shift_lanes(share * load_int(news + at), 15 + job->cell_bits);
        const vint kept = shift_lanes(load_int(forget + at) * load_int(memory->cell + at), 15);
        const vint cell = saturate_lanes(kept + admitted);
        store_bytes(memory->cell + at, (vbyte)(limit ? limit_lanes(cell, -limit, limit) : cell));
    }
    const int32_t* show = open_gate(memory, GATE_OUTPUT);
    int32_t* hidden = memory->hidden;
    squash_all(hidden, memory->cell, units, job->cell_bits, true);
    for (int unit = 0; unit < units; unit++)
        hidden[unit] *= show[unit];
    rescale_all(hidden, hidden, NULL, units, job->hidden, false);
    if (layout->projection.offset)
        project(memory, output);
    else
        to_bytes(output, hidden, units, job->hidden_zero_point, 0);
}

void FOR_ISA(integer_cell)(const struct call* call, int begin, int end, char* scratch) {
    const struct integer_cell* job = call->parameters;
    const struct cell_layout* layout = &job->layout;
    const int units = layout->units, width = divide_up(units, LANES) * LANES;
    struct memory memory = {job, call->weights, .width = width, .sums = (int32_t*)scratch};
    memory.cell = memory.sums + layout->gates * width;
    memory.hidden = memory.cell + width;
    memory.recurrent_sums = memory.hidden + width;
    memory.bytes = (uint8_t*)(memory.recurrent_sums +
                              max_int(job->input.blocks, layout->projection.blocks) * LANES);
    const int bytes = max_int(job->input.depth, units);
    memory.spare = (char*)memory.bytes + divide_up(bytes, VECTOR_BYTES) * VECTOR_BYTES;
    for (ptrdiff_t batch = begin; batch < end; batch++) {
        memory.batch = batch;
        for (int unit = 0; unit < width; unit++) {
            int16_t value = 0;
            if (unit < units) memcpy(&value, call->third + 2 * (batch * units + unit), 2);
            memory.cell[unit] = value;
        }
        const char* state = call->second + batch * layout->state_batch_stride;
        for (int step = 0; step < layout->steps; step++) {
            const char* input =
                call->input + batch * layout->input.batch + step * layout->input.step;
            char* output = call->output + batch * layout->output.batch + step * layout->output.step;
            (job->basic ? basic_step : full_step)(&memory, input, state, (uint8_t*)output);
            state = output;
        }
        for (int unit = 0; unit < units; unit++) {
            const int16_t value = (int16_t)memory.cell[unit];
            memcpy(call->second_output + 2 * (batch * units + unit), &value, 2);
        }
    }
}
