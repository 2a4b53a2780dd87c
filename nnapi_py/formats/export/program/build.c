// The NNAPI calls that build a model from its tables.
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

// Linking the weights in lets the program run from any directory.
__asm__(
    ".pushsection .rodata\n"
    ".balign 64\n"
    ".globl weights\n"
    ".hidden weights\n"
    "weights: .incbin \"weights.bin\"\n"
    ".popsection");

static const char* const result_names[] = {
    "NO_ERROR",
    "OUT_OF_MEMORY",
    "INCOMPLETE",
    "UNEXPECTED_NULL",
    "BAD_DATA",
    "OP_FAILED",
    "BAD_STATE",
    "UNMAPPABLE",
    "OUTPUT_INSUFFICIENT_SIZE",
    "UNAVAILABLE_DEVICE",
    "MISSED_DEADLINE_TRANSIENT",
    "MISSED_DEADLINE_PERSISTENT",
    "RESOURCE_EXHAUSTED_TRANSIENT",
    "RESOURCE_EXHAUSTED_PERSISTENT",
    "DEAD_OBJECT",
};

void check(int result, const char* call) {
    if (result == ANEURALNETWORKS_NO_ERROR) {
        return;
    }
    const char* name = (size_t)result < COUNT(result_names) ? result_names[result] : "unknown";
    fprintf(stderr, "run: ANeuralNetworks%s returned %d (%s)\n", call, result, name);
    if (program.refusal) {
        fprintf(stderr, "run: the capture recorded %s\n", program.refusal);
    }
    exit(EXIT_FAILURE);
}

static void add_operand(ANeuralNetworksModel* model, int32_t index, const Operand* operand) {
    const ANeuralNetworksOperandType type = {
        .type = operand->type,
        .dimensionCount = operand->dims.count,
        .dimensions = operand->dims.items,
        .scale = operand->scale,
        .zeroPoint = operand->zero_point,
    };
    NNAPI(Model_addOperand, model, &type);
    if (operand->channel_scales.start) {
        const ANeuralNetworksSymmPerChannelQuantParams params = {
            .channelDim = operand->channel_dim,
            .scaleCount = (uint32_t)(operand->channel_scales.size / sizeof(float)),
            .scales = operand->channel_scales.start,
        };
        NNAPI(Model_setOperandSymmPerChannelQuantParams, model, index, &params);
    }
    if (operand->model) {
        NNAPI(Model_setOperandValueFromModel, model, index, build(operand->model));
    } else if (operand->value.start || operand->omitted) {
        NNAPI(Model_setOperandValue, model, index, operand->value.start, operand->value.size);
    }
}

ANeuralNetworksModel* build(Graph* graph) {
    if (graph->built) {
        return graph->built;
    }
    ANeuralNetworksModel* model;
    NNAPI(Model_create, &model);
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        add_operand(model, (int32_t)i, &graph->operands[i]);
    }
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const Operation* operation = &graph->operations[i];
        NNAPI(Model_addOperation, model, operation->type, operation->inputs.count,
              operation->inputs.items, operation->outputs.count, operation->outputs.items);
    }
    // The client of a refused model may never have named them.
    if (graph->inputs.count || graph->outputs.count) {
        NNAPI(Model_identifyInputsAndOutputs, model, graph->inputs.count, graph->inputs.items,
              graph->outputs.count, graph->outputs.items);
    }
    if (graph->relaxed) {
        NNAPI(Model_relaxComputationFloat32toFloat16, model, true);
    }
    NNAPI(Model_finish, model);
    return graph->built = model;
}

void release(Graph* graph) {
    if (!graph->built) {
        return;
    }
    ANeuralNetworksModel_free(graph->built);
    graph->built = NULL;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        if (graph->operands[i].model) {
            release(graph->operands[i].model);
        }
    }
}
