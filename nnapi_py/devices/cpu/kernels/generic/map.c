/* Functions of one or two tensors of any type. */
#include "../simd/loops.h"
#include "numbers.h"

/* Its address stands in for the parameters, since a run may have to report a failure. */
struct mapping {
    const struct map* job;
    const struct call* call;
};

static void check_demand(const struct mapping* mapping, const union number* numbers, int count) {
    const struct map* job = mapping->job;
    for (int index = 0; index < count; index++) {
        const union number number = numbers[index];
        const bool zero = job->domain == DOMAIN_REAL ? number.real == 0 : number.bits == 0;
        const bool negative = job->domain == DOMAIN_SIGNED && number.integer < 0;
        if (job->demand == DEMAND_NOT_ZERO ? zero : negative)
            report_failure(mapping->call, zero ? 0 : number.integer);
    }
}

static void map_run(const void* parameters, const struct run* run) {
    const struct mapping* mapping = parameters;
    const struct map* job = mapping->job;
    union number first[CHUNK], second[CHUNK];
    for (int at = run->first, end = at + run->count; at < end; at += CHUNK) {
        const int count = min_int(CHUNK, end - at);
        FOR_ISA(load_numbers)(first, run->input + at * job->input_step, job->input_step, count,
                              job->input, job->domain);
        if (run->second && (job->second_step || at == run->first)) {
            FOR_ISA(load_numbers)(second, run->second + at * job->second_step, job->second_step,
                                  count, job->second, job->domain);
            if (job->demand) check_demand(mapping, second, count);
        }
        FOR_ISA(apply_function)(job->function, job->domain, first, second, count);
        FOR_ISA(store_numbers)(run->output + at * job->output_step, job->output_step, first, count,
                               job->output, job->domain);
    }
}

void FOR_ISA(map)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    const struct mapping mapping = {call->parameters, call};
    struct call wrapped = *call;
    wrapped.parameters = &mapping;
    for_each_run(&wrapped, &mapping.job->loops, begin, end, map_run);
}
