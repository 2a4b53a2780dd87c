// Times a standalone export that has one input and one output: exported INPUT.raw RUNS
// Prints the seconds that each run took.
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "model.h"

int main(int argc, char** argv) {
    static _Alignas(64) char input[MODEL_INPUT_0_BYTES], output[MODEL_OUTPUT_0_BYTES];
    FILE* file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!file || fread(input, sizeof input, 1, file) != 1) return 2;
    const int runs = atoi(argv[2]);
    double* ends = calloc((size_t)runs + 1, sizeof *ends);
    model_instance* model = model_create();
    for (int run = 0; run <= runs; run++) {
        if (model_run(model, (void*)input, (void*)output)) return 1;
        ends[run] = now();
    }
    for (int run = 0; run < runs; run++) {
        printf("%g\n", ends[run + 1] - ends[run]);
    }
}
