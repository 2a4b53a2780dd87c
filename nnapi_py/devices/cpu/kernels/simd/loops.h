/* Walks the tasks of a kernel that is described by nested loops. */
#pragma once

#include "vector.h"

/* The addresses of one run, and the part of it to do. */
struct run {
    const char *input, *second;
    char* output;
    int first, count;
};

typedef void run_function(const void* parameters, const struct run* run);

/* Neighbouring pieces of a run are handed over as one. */
SPECIALIZED void for_each_run(const struct call* call, const struct loops* loops, int begin,
                              int end, run_function* function) {
    if (!loops->count) { /* the divisions below would be much of a short step */
        const int first = begin * loops->piece, last = min_int(end * loops->piece, loops->run);
        function(call->parameters,
                 &(struct run){call->input, call->second, call->output, first, last - first});
        return;
    }
    const int pieces = divide_up(loops->run, loops->piece);
    const int runs = loops->piece_major;
    int counters[MAX_LOOPS], piece = runs ? begin / runs : begin % pieces;
    int64_t input = 0, second = 0, output = 0;
    for (int loop = 0, rest = runs ? begin % runs : begin / pieces; loop < loops->count; loop++) {
        counters[loop] = rest % loops->extent[loop];
        rest /= loops->extent[loop];
        input += counters[loop] * loops->input_stride[loop];
        second += counters[loop] * loops->second_stride[loop];
        output += counters[loop] * loops->output_stride[loop];
    }
    for (int task = begin; task < end; piece = runs ? task / runs : 0) {
        int taken = runs ? 1 : min_int(pieces - piece, end - task), first = piece * loops->piece;
        struct run run = {.input = call->input + input,
                          .second = call->second ? call->second + second : NULL,
                          .output = call->output + output,
                          .first = first,
                          .count = min_int(taken * loops->piece, loops->run - first)};
        function(call->parameters, &run);
        task += taken;
        for (int loop = 0; loop < loops->count; loop++) {
            int64_t turns = ++counters[loop] < loops->extent[loop] ? 1 : 1 - loops->extent[loop];
            input += turns * loops->input_stride[loop];
            second += turns * loops->second_stride[loop];
            output += turns * loops->output_stride[loop];
            if (turns == 1) break;
            counters[loop] = 0;
        }
    }
}
