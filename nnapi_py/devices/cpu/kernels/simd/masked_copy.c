/* The choice between two tensors of any type. It touches no byte outside them. */
#include "loops.h"

#include "../parameters/masked_copy.h"

/* Returns how many it has done. */
static int copy_words(char* to, const char* from, bool advances, const char* mask, int count) {
    int at = 0;
    for (; at + LANES <= count; at += LANES, to += VECTOR_BYTES) {
        const vint fresh = advances ? load_int(from + at * sizeof(int32_t)) : load_splat(from);
        store_bytes(to, (vbyte)choose_int(load_widened(mask + at) != 0, fresh, load_int(to)));
    }
    return at;
}

/* A mask may be noise, which a branch would keep getting wrong. */
SPECIALIZED void copy_elements(const struct masked_copy* job, const struct run* run, int first,
                               size_t size) {
    for (ptrdiff_t at = first, end = run->first + run->count; at < end; at++) {
        char unused[16];
        char* to =
            run->second[at * job->second_step] ? run->output + at * job->output_step : unused;
        memcpy(to, run->input + at * job->input_step, size);
    }
}

static void masked_copy_run(const void* parameters, const struct run* run) {
    const struct masked_copy* job = parameters;
    ptrdiff_t first = run->first;
    const bool words = job->element_bytes == 4 && job->output_step == 4 && job->second_step == 1;
    if (words && (job->input_step == 4 || job->input_step == 0))
        first += copy_words(run->output + 4 * first, run->input + first * job->input_step,
                            job->input_step, run->second + first, run->count);
    UNROLLED for (int shift = 0; shift <= 4; shift++) {
        if (job->element_bytes == 1 << shift) copy_elements(job, run, (int)first, 1u << shift);
    }
}

void FOR_ISA(masked_copy)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct masked_copy* job = call->parameters;
    for_each_run(call, &job->loops, begin, end, masked_copy_run);
}
