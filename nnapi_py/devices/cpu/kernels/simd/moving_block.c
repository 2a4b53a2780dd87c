/* An update whose size is fixed, but whose place is data. */
#include "vector.h"

#include "../parameters/moving_block.h"

kernel_function FOR_ISA(copy);

void FOR_ISA(moving_block)(const struct call* call, int begin, int end, char* scratch) {
    const struct moving_block* job = call->parameters;
    struct call moved = {.parameters = &job->copy, .input = call->input, .output = call->output};
    for (int axis = 0; axis < job->rank; axis++) {
        int32_t start;
        memcpy(&start, call->second + axis * sizeof start, sizeof start);
        moved.output += min_int(max_int(start, 0), job->last_starts[axis]) * job->strides[axis];
    }
    FOR_ISA(copy)(&moved, begin, end, scratch);
}
