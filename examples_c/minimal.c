// The smallest complete NNAPI program: it adds two vectors.
//
//     cc minimal.c $(nnapi-py config --cflags --libs) -o minimal
#include <android/NeuralNetworks.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

static void check(int result, const char* call) {
    if (result != ANEURALNETWORKS_NO_ERROR) {
        fprintf(stderr, "error %d from %s\n", result, call);
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    // 1. Describe the model. Operands are numbered in the order in which they are added.
    enum { A, B, ACTIVATION, SUM };
    const ANeuralNetworksOperandType vector = {
        .type = ANEURALNETWORKS_TENSOR_FLOAT32,
        .dimensionCount = 1,
        .dimensions = (uint32_t[]){4},
    };
    const ANeuralNetworksOperandType integer = {.type = ANEURALNETWORKS_INT32};
    const int32_t none = ANEURALNETWORKS_FUSED_NONE;

    ANeuralNetworksModel* model;
    CHECK(ANeuralNetworksModel_create(&model));
    CHECK(ANeuralNetworksModel_addOperand(model, &vector));   // A
    CHECK(ANeuralNetworksModel_addOperand(model, &vector));   // B
    CHECK(ANeuralNetworksModel_addOperand(model, &integer));  // ACTIVATION
    CHECK(ANeuralNetworksModel_addOperand(model, &vector));   // SUM
    CHECK(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &none, sizeof none));

    const uint32_t arguments[] = {A, B, ACTIVATION}, inputs[] = {A, B}, outputs[] = {SUM};
    CHECK(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, arguments, 1, outputs));
    CHECK(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, inputs, 1, outputs));
    CHECK(ANeuralNetworksModel_finish(model));

    // 2. Compile it, once.
    ANeuralNetworksCompilation* compilation;
    CHECK(ANeuralNetworksCompilation_create(model, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation));

    // 3. Run it. These indices count the model's inputs and outputs, not its operands.
    const float a[4] = {1, 2, 3, 4}, b[4] = {10, 20, 30, 40};
    float sum[4];
    ANeuralNetworksExecution* execution;
    CHECK(ANeuralNetworksExecution_create(compilation, &execution));
    CHECK(ANeuralNetworksExecution_setInput(execution, 0, NULL, a, sizeof a));
    CHECK(ANeuralNetworksExecution_setInput(execution, 1, NULL, b, sizeof b));
    CHECK(ANeuralNetworksExecution_setOutput(execution, 0, NULL, sum, sizeof sum));
    CHECK(ANeuralNetworksExecution_compute(execution));
    for (int i = 0; i < 4; i++) {
        printf("%g + %g = %g\n", a[i], b[i], sum[i]);
    }

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
    return 0;
}
