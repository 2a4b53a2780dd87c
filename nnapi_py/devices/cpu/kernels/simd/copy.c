/* Data movement. These kernels touch no byte outside their tensors, so they may work in a caller's
 * buffers. */
#include "kernels.h"
#include "loops.h"

SPECIALIZED void copy_bytes(char* to, const char* from, ptrdiff_t count, vbyte flip) {
    ptrdiff_t at = 0;
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES)
        store_bytes(to + at, load_bytes(from + at) ^ flip);
    if (at == count) return;
    if (at)
        store_bytes(to + count - VECTOR_BYTES, load_bytes(from + count - VECTOR_BYTES) ^ flip);
    else
        store_first(to, load_first(from, (int)count) ^ flip, (int)count);
}

SPECIALIZED void fill_bytes(char* to, vbyte pattern, ptrdiff_t count) {
    ptrdiff_t at = 0;
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES)
        store_bytes(to + at, pattern);
    if (at < count) store_first(to + at, pattern, (int)(count - at));
}

/* Items of `piece` bytes or more, but under twice that. Two moves that overlap cover an odd size.
 */
SPECIALIZED void copy_items(const struct copy* copy, char* to, const char* from, int count,
                            int piece) {
    const ptrdiff_t input_step = copy->input_step, output_step = copy->output_step;
    const int rest = copy->item_bytes - piece;
    if (!rest) {
#pragma GCC unroll 4
        for (int item = 0; item < count; item++, to += output_step, from += input_step)
            memcpy(to, from, piece);
        return;
    }
    for (int item = 0; item < count; item++, to += output_step, from += input_step) {
        memcpy(to, from, piece);
        memcpy(to + rest, from + rest, piece);
    }
}

static void copy_run(const void* parameters, const struct run* run) {
    enum { WIDEST_SHIFT = 6 };
    const struct copy* copy = parameters;
    const ptrdiff_t input_step = copy->input_step, output_step = copy->output_step;
    const int size = copy->item_bytes, count = run->count;
    const char* from = run->input + run->first * input_step;
    char* to = run->output + run->first * output_step;
    const vbyte flip = splat_byte(copy->flip);
    if (input_step == size && output_step == size) {
        copy_bytes(to, from, (ptrdiff_t)count * size, flip);
        return;
    }
    if (input_step == 0 && output_step == size && (size == 1 || size == 4)) {
        int32_t word = 0;
        memcpy(&word, from, size);
        vbyte pattern = size == 1 ? splat_byte((uint8_t)word) : (vbyte)splat_int(word);
        fill_bytes(to, pattern ^ flip, (ptrdiff_t)count * size);
        return;
    }
    if (size >= 2 << WIDEST_SHIFT || copy->flip) {
        for (ptrdiff_t item = 0; item < count; item++)
            copy_bytes(to + item * output_step, from + item * input_step, size, flip);
        return;
    }
    /* A branch that left this loop would lie outside it, and so would not be specialised. */
    UNROLLED for (int shift = 0; shift <= WIDEST_SHIFT; shift++) {
        if (size >> shift == 1) copy_items(copy, to, from, count, 1 << shift);
    }
}

void FOR_ISA(copy)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct copy* copy = call->parameters;
    if (call->input == call->output) return; /* an update in place: see updates.py */
    for_each_run(call, &copy->loops, begin, end, copy_run);
}

SPECIALIZED void transpose_tile(const struct transpose* job, char* to, const char* from, int rows,
                                int columns, int size) {
    const ptrdiff_t input_stride = job->input_row_stride, output_stride = job->output_row_stride;
    const int32_t flip = job->flip;
    vint lines[LANES];
    UNROLLED for (int row = 0; row < LANES; row++) {
        vbyte line = {0};
        if (row < rows) line = load_first(from + row * input_stride, columns * size);
        lines[row] = size == 1 ? load_widened(&line) ^ flip : (vint)line;
    }
    transpose_square(lines);
    UNROLLED for (int column = 0; column < LANES; column++) {
        vint line = lines[column];
        if (column < columns)
            store_first(to + column * output_stride,
                        size == 1 ? narrow(line, line, line, line) : (vbyte)line, rows * size);
    }
}

SPECIALIZED void transpose_part(const struct transpose* job, const struct run* run, int size) {
    const bool tall = job->rows >= job->columns;
    const int end_row = tall ? run->first + run->count : job->rows;
    const int end_column = tall ? job->columns : run->first + run->count;
    for (int row = tall ? run->first : 0; row < end_row; row += LANES) {
        for (int column = tall ? 0 : run->first; column < end_column; column += LANES) {
            const char* from = run->input + row * job->input_row_stride + column * size;
            char* to = run->output + column * job->output_row_stride + row * size;
            int rows = min_int(LANES, end_row - row), columns = min_int(LANES, end_column - column);
            if (rows == LANES && columns == LANES)
                transpose_tile(job, to, from, LANES, LANES, size);
            else
                transpose_tile(job, to, from, rows, columns, size);
        }
    }
}

static void transpose_run(const void* parameters, const struct run* run) {
    const struct transpose* job = parameters;
    if (job->element_size == 1)
        transpose_part(job, run, 1);
    else
        transpose_part(job, run, 4);
}

void FOR_ISA(transpose)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct transpose* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, transpose_run);
}

void FOR_ISA(border)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct border job = *(const struct border*)call->parameters;
    const vbyte fill = splat_byte(job.fill), flip = splat_byte(job.flip);
    const int height = job.top + job.rows + job.bottom;
    const ptrdiff_t width = job.left_bytes + job.row_bytes + job.right_bytes;
    for (int group = 0; group < job.groups; group++) {
        ptrdiff_t image = begin / height, row = begin % height - job.top;
        for (int task = begin; task < end; task++) {
            char* to = call->output + group * job.output_group_stride + task * width;
            if (row >= 0 && row < job.rows) {
                const char* from = call->input + group * job.input_group_stride +
                                   (image * job.rows + row) * job.row_bytes;
                fill_bytes(to, fill, job.left_bytes);
                copy_bytes(to + job.left_bytes, from, job.row_bytes, flip);
                fill_bytes(to + job.left_bytes + job.row_bytes, fill, job.right_bytes);
            } else {
                fill_bytes(to, fill, width);
            }
            if (++row == job.rows + job.bottom) {
                row = -job.top;
                image++;
            }
        }
    }
}
