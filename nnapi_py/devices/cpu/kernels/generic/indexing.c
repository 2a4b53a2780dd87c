/* Reading and writing rows by index. An index that is out of range fails the step. */
#include "numbers.h"

#include "../parameters/indexing.h"

/* The row that a vector of the second operand means, or -1 after a report. */
SPECIALIZED ptrdiff_t row_at(const struct call* call, const struct places* places,
                             ptrdiff_t place) {
    ptrdiff_t row = 0;
    for (int axis = 0; axis < places->depth; axis++) {
        const int32_t index = read_int32(call->second, place * places->depth + axis);
        if (index < 0 || index >= places->sizes[axis]) {
            report_failure(call, index);
            return -1;
        }
        row = row * places->sizes[axis] + index;
    }
    return row;
}

SPECIALIZED void gather_rows(const struct call* call, int begin, int end, ptrdiff_t row_bytes) {
    const struct gather job = *(const struct gather*)call->parameters;
    const int count = job.places.count;
    for (int task = begin; task < end;) {
        const ptrdiff_t slab = task / count, first_place = slab / job.slabs * count;
        const char* rows = call->input + slab * job.rows * row_bytes;
        for (int place = task % count; place < count && task < end; place++, task++) {
            const ptrdiff_t row = row_at(call, &job.places, first_place + place);
            if (row < 0) return;
            memcpy(call->output + task * row_bytes, rows + row * row_bytes, (size_t)row_bytes);
        }
    }
}

void FOR_ISA(gather)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct gather* job = call->parameters;
    if (job->row_bytes == 1)
        gather_rows(call, begin, end, 1);
    else if (job->row_bytes == 4)
        gather_rows(call, begin, end, 4);
    else
        gather_rows(call, begin, end, job->row_bytes);
}

static void load_steps(const struct embedding* job, const char* table, ptrdiff_t first, int count,
                       union number* steps) {
    if (!job->nibbles) {
        const int size = job->encoding.type == STORED_INT16 ? 2 : 1;
        FOR_ISA(load_numbers)(steps, table + first * size, size, count, job->encoding,
                              DOMAIN_SIGNED);
        return;
    }
    for (ptrdiff_t index = 0, at = first; index < count; index++, at++)
        steps[index].integer = (((uint8_t)table[at >> 1] >> (at & 1) * 4 & 15) ^ 8) - 8;
}

void FOR_ISA(embedding)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct embedding job = *(const struct embedding*)call->parameters;
    union number steps[CHUNK];
    for (ptrdiff_t place = begin; place < end; place++) {
        const ptrdiff_t row = row_at(call, &job.places, place);
        if (row < 0) return;
        char* output = call->output + place * job.width * sizeof(float);
        for (int column = 0, count; column < job.width; column += count) {
            count = min_int(CHUNK, job.block_width - column % job.block_width);
            const ptrdiff_t block = (row / job.block_rows * job.width + column) / job.block_width;
            const float scale = job.scales[block];
            const float zero_point = job.zero_points ? job.zero_points[block] : 0;
            load_steps(&job, call->input, row * job.width + column, count, steps);
            for (ptrdiff_t index = 0; index < count; index++) {
                const float step = (float)(int32_t)steps[index].integer;
                write_float(output, column + index, (step - zero_point) * scale);
            }
        }
    }
}

static void scatter_columns(const struct call* call, const struct scatter* job, int first,
                            int count) {
    union number results[CHUNK], updates[CHUNK];
    for (ptrdiff_t place = 0; place < job->places.count; place++) {
        if (job->drops_negative && read_int32(call->second, place) < 0) continue;
        const ptrdiff_t row = row_at(call, &job->places, place);
        if (row < 0) return;
        const char* from = call->input + (place * job->width + first) * job->input_bytes;
        char* to = call->output + (row * job->width + first) * job->output_bytes;
        FOR_ISA(load_numbers)(updates, from, job->input_bytes, count, job->input, job->domain);
        FOR_ISA(load_numbers)(results, to, job->output_bytes, count, job->output, job->domain);
        FOR_ISA(apply_function)(job->function, job->domain, results, updates, count);
        FOR_ISA(store_numbers)(to, job->output_bytes, results, count, job->output, job->domain);
    }
}

void FOR_ISA(scatter)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct scatter* job = call->parameters;
    const int end_column = min_int(end * job->task_width, job->width);
    for (int first = begin * job->task_width; first < end_column; first += CHUNK)
        scatter_columns(call, job, first, min_int(CHUNK, end_column - first));
}

void FOR_ISA(key_search)(const struct call* call, int begin, int end, char* scratch) {
    (void)begin, (void)end, (void)scratch;
    const struct key_search* job = call->parameters;
    for (int at = 1; at < job->keys; at++) {
        const int32_t key = read_int32(call->second, at);
        if (key < read_int32(call->second, at - 1)) report_failure(call, key);
    }
    for (int lookup = 0; lookup < job->lookups; lookup++) {
        const int32_t wanted = read_int32(call->input, lookup);
        int low = 0;
        for (int high = job->keys - 1; low < high;) {
            const int middle = (low + high) / 2;
            if (read_int32(call->second, middle) < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        write_int32(call->output, lookup, low);
        call->second_output[lookup] = read_int32(call->second, low) == wanted;
    }
}

void FOR_ISA(reversal)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const int steps = ((const struct reversal*)call->parameters)->steps;
    for (ptrdiff_t batch = begin; batch < end; batch++) {
        const int32_t length = read_int32(call->input, batch);
        if (length < 0 || length > steps) report_failure(call, length);
        for (int step = 0; step < steps; step++)
            write_int32(call->output, batch * steps + step,
                        step < length ? length - 1 - step : step);
    }
}
