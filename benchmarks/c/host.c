// Runs an exported model of one input and one output in a new process, and prints JSON.
//
//     host first|reused|fresh INPUT.raw OUTPUT.raw OUTPUT_SIZE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "files.h"
#include "model.h"

enum { BATCHES = 51, CALLS = 500 };

static ANeuralNetworksCompilation* compilation;
static ANeuralNetworksExecution* reusable;
static Buffer input, output;

// getrusage would include the memory of the process that started this one.
static long peak_kilobytes(void) {
    long peak = 0;
    char line[256];
    FILE* status = fopen("/proc/self/status", "r");
    if (!status) fail("cannot read /proc/self/status");
    while (fgets(line, sizeof line, status)) {
        sscanf(line, "VmHWM: %ld", &peak);
    }
    fclose(status);
    return peak;
}

static ANeuralNetworksExecution* bound_execution(void) {
    ANeuralNetworksExecution* execution;
    NNAPI(Execution_create, compilation, &execution);
    NNAPI(Execution_setInput, execution, 0, NULL, input.data, input.size);
    NNAPI(Execution_setOutput, execution, 0, NULL, output.data, output.size);
    return execution;
}

static void compute_afresh(void) {
    ANeuralNetworksExecution* execution = bound_execution();
    NNAPI(Execution_compute, execution);
    ANeuralNetworksExecution_free(execution);
}

static void compute_again(void) {
    NNAPI(Execution_compute, reusable);
}

static int ascending(const void* a, const void* b) {
    const double x = *(const double*)a, y = *(const double*)b;
    return (x > y) - (x < y);
}

static double median_seconds(void (*call)(void)) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = now();
        for (int i = 0; i < CALLS; i++) {
            call();
        }
        times[batch] = (now() - start) / CALLS;
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    return times[BATCHES / 2];
}

int main(int argc, char** argv) {
    if (argc != 5) fail("usage: host first|reused|fresh INPUT.raw OUTPUT.raw OUTPUT_SIZE");
    input = read_file(argv[2]);
    output = allocate(strtoul(argv[4], NULL, 10));
    ANeuralNetworksModel* model = build(program.graph);

    const double built = now();
    NNAPI(Compilation_create, model, &compilation);
    NNAPI(Compilation_finish, compilation);
    const double compiled = now();
    compute_afresh();
    printf("{\"first_result_at\": %.6f, \"compile\": %g", now(), compiled - built);

    if (strcmp(argv[1], "first") != 0) {
        reusable = bound_execution();
        NNAPI(Execution_setReusable, reusable, true);
        memset(output.data, 0xFF, output.size);
        const bool reused = strcmp(argv[1], "reused") == 0;
        printf(", \"call\": %g", median_seconds(reused ? compute_again : compute_afresh));
        ANeuralNetworksExecution_free(reusable);
    }
    printf(", \"peak_kilobytes\": %ld}\n", peak_kilobytes());
    FILE* file = fopen(argv[3], "wb");
    if (!file || fwrite(output.data, output.size, 1, file) != 1 || fclose(file)) {
        fail("cannot write %s", argv[3]);
    }
    ANeuralNetworksCompilation_free(compilation);
    release(program.graph);
    return 0;
}
