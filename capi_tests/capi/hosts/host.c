#include "host.h"

#include <string.h>
#include <time.h>

enum { SIDE = 384, MATRIX_BYTES = SIDE * SIDE * sizeof(float) };

static float zeros[SIDE * SIDE];

static void add_operand(ANeuralNetworksModel* model, int32_t code, uint32_t rank, uint32_t side) {
    const uint32_t dimensions[] = {side, side};
    const ANeuralNetworksOperandType type = {code, rank, rank ? dimensions : NULL, 0, 0};
    OK(ANeuralNetworksModel_addOperand(model, &type));
}

static void add_no_activation(ANeuralNetworksModel* model, int32_t index) {
    const int32_t none = ANEURALNETWORKS_FUSED_NONE;
    add_operand(model, ANEURALNETWORKS_INT32, 0, 0);
    OK(ANeuralNetworksModel_setOperandValue(model, index, &none, sizeof none));
}

/* Operands 0 and 1 are the inputs, and one operation writes operand 2, the output. */
static void finish(ANeuralNetworksModel* model, int32_t operation, uint32_t count,
                   const uint32_t* operands) {
    const uint32_t inputs[] = {0, 1}, output = 2;
    OK(ANeuralNetworksModel_addOperation(model, operation, count, operands, 1, &output));
    OK(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, inputs, 1, &output));
    OK(ANeuralNetworksModel_finish(model));
}

const ANeuralNetworksDevice* find_device(const char* wanted) {
    for (uint32_t i = 0;; i++) {
        ANeuralNetworksDevice* device;
        const char* name;
        OK(ANeuralNetworks_getDevice(i, &device));
        OK(ANeuralNetworksDevice_getName(device, &name));
        if (strcmp(name, wanted) == 0) return device;
    }
}

static ANeuralNetworksCompilation* compile(ANeuralNetworksModel* model, const char* device_name) {
    ANeuralNetworksCompilation* compilation;
    if (device_name) {
        const ANeuralNetworksDevice* device = find_device(device_name);
        OK(ANeuralNetworksCompilation_createForDevices(model, &device, 1, &compilation));
    } else {
        OK(ANeuralNetworksCompilation_create(model, &compilation));
    }
    OK(ANeuralNetworksCompilation_finish(compilation));
    ANeuralNetworksModel_free(model);
    return compilation;
}

ANeuralNetworksModel* build_sum(void) {
    ANeuralNetworksModel* model;
    OK(ANeuralNetworksModel_create(&model));
    for (int i = 0; i < 3; i++) {
        add_operand(model, ANEURALNETWORKS_TENSOR_FLOAT32, 1, LENGTH);
    }
    add_no_activation(model, 3);
    finish(model, ANEURALNETWORKS_ADD, 3, (uint32_t[]){0, 1, 3});
    return model;
}

ANeuralNetworksCompilation* compile_sum(const char* device) {
    return compile(build_sum(), device);
}

ANeuralNetworksExecution* bind_sum(ANeuralNetworksCompilation* compilation, const float* a,
                                   const float* b, float* sum) {
    ANeuralNetworksExecution* execution;
    OK(ANeuralNetworksExecution_create(compilation, &execution));
    OK(ANeuralNetworksExecution_setReusable(execution, true));
    OK(ANeuralNetworksExecution_setInput(execution, 0, NULL, a, LENGTH * sizeof *a));
    OK(ANeuralNetworksExecution_setInput(execution, 1, NULL, b, LENGTH * sizeof *b));
    OK(ANeuralNetworksExecution_setOutput(execution, 0, NULL, sum, LENGTH * sizeof *sum));
    return execution;
}

void check_sum(ANeuralNetworksCompilation* compilation, int seed) {
    float a[LENGTH] = {1, 2, 3, seed}, b[LENGTH] = {10, 20, 30, 40}, sum[LENGTH] = {0};
    ANeuralNetworksExecution* execution = bind_sum(compilation, a, b, sum);
    OK(ANeuralNetworksExecution_compute(execution));
    CHECK(sum[0] == 11 && sum[1] == 22 && sum[2] == 33 && sum[3] == seed + 40);

    ANeuralNetworksEvent* event;
    a[0] = -seed;
    OK(ANeuralNetworksExecution_startCompute(execution, &event));
    OK(ANeuralNetworksEvent_wait(event));
    CHECK(sum[0] == 10 - seed);
    ANeuralNetworksEvent_free(event);
    ANeuralNetworksExecution_free(execution);
}

void check_new_sum(int seed) {
    ANeuralNetworksCompilation* compilation = compile_sum(seed % 2 ? "nnapi-reference" : NULL);
    check_sum(compilation, seed);
    ANeuralNetworksCompilation_free(compilation);
}

/* The models below all take a matrix and a flag. */
static ANeuralNetworksModel* begin_matrix_model(int32_t output_code, uint32_t rank, uint32_t side) {
    ANeuralNetworksModel* model;
    OK(ANeuralNetworksModel_create(&model));
    add_operand(model, ANEURALNETWORKS_TENSOR_FLOAT32, 2, SIDE);
    add_operand(model, ANEURALNETWORKS_TENSOR_BOOL8, 1, 1);
    add_operand(model, output_code, rank, side);
    return model;
}

static ANeuralNetworksExecution* bind_matrix(ANeuralNetworksCompilation* compilation,
                                             const float* matrix, float* result) {
    static const uint8_t yes = 1;
    ANeuralNetworksExecution* execution;
    OK(ANeuralNetworksExecution_create(compilation, &execution));
    OK(ANeuralNetworksExecution_setInput(execution, 0, NULL, matrix, MATRIX_BYTES));
    OK(ANeuralNetworksExecution_setInput(execution, 1, NULL, &yes, sizeof yes));
    OK(ANeuralNetworksExecution_setOutput(execution, 0, NULL, result, MATRIX_BYTES));
    ANeuralNetworksCompilation_free(compilation);
    return execution;
}

static ANeuralNetworksModel* build_product(const float* weights) {
    ANeuralNetworksModel* model = begin_matrix_model(ANEURALNETWORKS_TENSOR_FLOAT32, 2, SIDE);
    add_operand(model, ANEURALNETWORKS_TENSOR_FLOAT32, 2, SIDE);
    add_operand(model, ANEURALNETWORKS_TENSOR_FLOAT32, 1, SIDE);
    OK(ANeuralNetworksModel_setOperandValue(model, 3, weights, MATRIX_BYTES));
    OK(ANeuralNetworksModel_setOperandValue(model, 4, zeros, SIDE * sizeof *zeros));
    add_no_activation(model, 5);
    finish(model, ANEURALNETWORKS_FULLY_CONNECTED, 4, (uint32_t[]){0, 3, 4, 5});
    return model;
}

void check_new_product(void) {
    float *ones = malloc(MATRIX_BYTES), *product = calloc(1, MATRIX_BYTES);
    for (int i = 0; i < SIDE * SIDE; i++) {
        ones[i] = 1;
    }
    ANeuralNetworksExecution* execution =
        bind_matrix(compile(build_product(ones), NULL), ones, product);
    OK(ANeuralNetworksExecution_compute(execution));
    for (int i = 0; i < SIDE * SIDE; i++) {
        CHECK(product[i] == SIDE);
    }
    ANeuralNetworksExecution_free(execution);
    free(ones);
    free(product);
}

ANeuralNetworksExecution* bind_product(void) {
    static float result[SIDE * SIDE];
    ANeuralNetworksExecution* execution =
        bind_matrix(compile(build_product(zeros), "nnapi-cpu"), zeros, result);
    OK(ANeuralNetworksExecution_setReusable(execution, true));
    return execution;
}

ANeuralNetworksExecution* bind_endless_loop(uint64_t nanoseconds) {
    static float result[SIDE * SIDE];
    ANeuralNetworksModel* condition = begin_matrix_model(ANEURALNETWORKS_TENSOR_BOOL8, 1, 1);
    finish(condition, ANEURALNETWORKS_LOGICAL_OR, 2, (uint32_t[]){1, 1});

    ANeuralNetworksModel* loop = begin_matrix_model(ANEURALNETWORKS_TENSOR_FLOAT32, 2, SIDE);
    add_operand(loop, ANEURALNETWORKS_MODEL, 0, 0);
    add_operand(loop, ANEURALNETWORKS_MODEL, 0, 0);
    OK(ANeuralNetworksModel_setOperandValueFromModel(loop, 3, condition));
    OK(ANeuralNetworksModel_setOperandValueFromModel(loop, 4, build_product(zeros)));
    finish(loop, ANEURALNETWORKS_WHILE, 4, (uint32_t[]){3, 4, 0, 1});

    ANeuralNetworksExecution* execution =
        bind_matrix(compile(loop, "nnapi-reference"), zeros, result);
    OK(ANeuralNetworksExecution_setLoopTimeout(execution, nanoseconds));
    return execution;
}

ANeuralNetworksEvent* create_fence(int* trigger) {
    int ends[2];
    ANeuralNetworksEvent* event;
    CHECK(pipe(ends) == 0);
    OK(ANeuralNetworksEvent_createFromSyncFenceFd(ends[0], &event));
    close(ends[0]);
    *trigger = ends[1];
    return event;
}

pthread_t spawn(void* (*body)(void*), void* argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

void sleep_milliseconds(int milliseconds) {
    usleep(milliseconds * 1000);
}

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
    CHECK(argc == 2);
    const struct scenario* scenario = scenarios;
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0) {
        scenario++;
    }
    CHECK(scenario->run);
    scenario->run();
    return 0;
}
