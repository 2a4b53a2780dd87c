// Shorthand for the NNAPI calls that build a model. Each function returns its new operand's index.
#ifndef BUILDER_H
#define BUILDER_H

#include <android/NeuralNetworks.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

static inline void check(int result, const char* call) {
    if (result != ANEURALNETWORKS_NO_ERROR) {
        fprintf(stderr, "error %d from %s\n", result, call);
        exit(EXIT_FAILURE);
    }
}

// Dimensions or operand indices, as in LIST(1, 20, 20, 1).
typedef struct {
    uint32_t count;
    const uint32_t* items;
} List;

#define LIST(...) \
    ((List){sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), (uint32_t[]){__VA_ARGS__}})
#define SCALAR ((List){0, NULL})

typedef struct {
    ANeuralNetworksModel* model;
    uint32_t operand_count;
} Builder;

static inline uint32_t add_operand(Builder* builder, int32_t type, List shape) {
    const ANeuralNetworksOperandType operand = {
        .type = type,
        .dimensionCount = shape.count,
        .dimensions = shape.items,
    };
    CHECK(ANeuralNetworksModel_addOperand(builder->model, &operand));
    return builder->operand_count++;
}

// NNAPI copies a value of up to 128 bytes. A longer one must outlive the model's executions.
static inline uint32_t add_constant(Builder* builder, int32_t type, List shape, const void* value,
                                    size_t size) {
    const uint32_t index = add_operand(builder, type, shape);
    CHECK(ANeuralNetworksModel_setOperandValue(builder->model, (int32_t)index, value, size));
    return index;
}

static inline uint32_t add_integer(Builder* builder, int32_t value) {
    return add_constant(builder, ANEURALNETWORKS_INT32, SCALAR, &value, sizeof value);
}

// Adds an operation and its one output, which has this type and shape.
static inline uint32_t add_operation(Builder* builder, ANeuralNetworksOperationType operation,
                                     List inputs, int32_t type, List shape) {
    const uint32_t output = add_operand(builder, type, shape);
    CHECK(ANeuralNetworksModel_addOperation(builder->model, operation, inputs.count, inputs.items,
                                            1, &output));
    return output;
}

static inline void finish_model(Builder* builder, List inputs, List outputs) {
    CHECK(ANeuralNetworksModel_identifyInputsAndOutputs(builder->model, inputs.count, inputs.items,
                                                        outputs.count, outputs.items));
    CHECK(ANeuralNetworksModel_finish(builder->model));
}

#endif
