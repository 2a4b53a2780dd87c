/* Max pooling that tells where each maximum was, and the unpooling that puts it back there. */
#include "vector.h"

#include "../parameters/indexed_pool.h"

/* Where a task's rows begin in each tensor. */
struct pooled_row {
    int block, first_image_row;
    ptrdiff_t image, pooled, indices;
};

static struct pooled_row row_of(const struct indexed_pool* job, int task) {
    const int rows = job->images * job->y.output, block = task / rows, row = task % rows;
    const ptrdiff_t image = (ptrdiff_t)(row / job->y.output) * job->y.input * job->x.input;
    const ptrdiff_t pooled = (ptrdiff_t)row * job->x.output * VECTOR_BYTES;
    return (struct pooled_row){
        .block = block,
        .first_image_row = row % job->y.output * job->y.size - job->y.padding,
        .image = block * job->image_block_stride + image * VECTOR_BYTES,
        .pooled = block * job->pooled_block_stride + pooled,
        .indices = block * job->indices_block_stride + pooled};
}

void FOR_ISA(pool_with_indices)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct indexed_pool job = *(const struct indexed_pool*)call->parameters;
    for (int task = begin; task < end; task++) {
        const struct pooled_row row = row_of(&job, task);
        const int top = row.first_image_row, bottom = min_int(top + job.y.size, job.y.input);
        for (ptrdiff_t column = 0; column < job.x.output; column++) {
            const int left = (int)column * job.x.size - job.x.padding;
            const int right = min_int(left + job.x.size, job.x.input);
            vfloat best = splat(-INFINITY);
            vint place = {0};
            for (int y = max_int(top, 0); y < bottom; y++) {
                for (int x = max_int(left, 0); x < right; x++) {
                    const ptrdiff_t pixel = (ptrdiff_t)y * job.x.input + x;
                    const vfloat value = load_float(call->input + row.image + pixel * VECTOR_BYTES);
                    const vint better = value > best;
                    best = choose(better, value, best);
                    place = choose_int(better, splat_int((y - top) * job.x.size + x - left), place);
                }
            }
            store_float(call->output + row.pooled + column * VECTOR_BYTES, best);
            store_bytes(call->second_output + row.indices + column * VECTOR_BYTES, (vbyte)place);
        }
    }
}

void FOR_ISA(unpool)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct indexed_pool job = *(const struct indexed_pool*)call->parameters;
    for (int task = begin; task < end; task++) {
        const struct pooled_row row = row_of(&job, task);
        vint wrong = {
            0}; /* In each lane, the last index that was out of range, which is never 0. */
        for (ptrdiff_t column = 0; column < job.x.output; column++) {
            const vint value = load_int(call->input + row.pooled + column * VECTOR_BYTES);
            const vint place = load_int(call->second + row.indices + column * VECTOR_BYTES);
            wrong = choose_int((place < 0) | (place >= job.y.size * job.x.size), place, wrong);
            for (int y = 0; y < job.y.size; y++) {
                const ptrdiff_t line = (ptrdiff_t)(row.first_image_row + y) * job.x.input;
                char* to = call->output + row.image + (line + column * job.x.size) * VECTOR_BYTES;
                for (int x = 0; x < job.x.size; x++, to += VECTOR_BYTES)
                    store_bytes(to, (vbyte)(value & (place == y * job.x.size + x)));
            }
        }
        for (int lane = 0; lane < min_int(LANES, job.channels - row.block * LANES); lane++) {
            if (wrong[lane]) report_failure(call, wrong[lane]);
        }
    }
}
