#include "compute.h"

#include <stdlib.h>

// The room that outputs of unknown size get at first: each of them, and all together.
enum { FIRST_SIZE = 1 << 24, FIRST_TOTAL = 1 << 28 };

bool is_scalar(const Operand* operand) {
    const int32_t type = operand->type;
    return type == ANEURALNETWORKS_FLOAT32 || type == ANEURALNETWORKS_FLOAT16 ||
           type == ANEURALNETWORKS_INT32 || type == ANEURALNETWORKS_UINT32 ||
           type == ANEURALNETWORKS_BOOL;
}

static size_t element_size(const Operand* operand) {
    switch (operand->type) {
        case ANEURALNETWORKS_FLOAT32:
        case ANEURALNETWORKS_INT32:
        case ANEURALNETWORKS_UINT32:
        case ANEURALNETWORKS_TENSOR_FLOAT32:
        case ANEURALNETWORKS_TENSOR_INT32:
            return 4;
        case ANEURALNETWORKS_FLOAT16:
        case ANEURALNETWORKS_TENSOR_FLOAT16:
        case ANEURALNETWORKS_TENSOR_QUANT16_SYMM:
        case ANEURALNETWORKS_TENSOR_QUANT16_ASYMM:
            return 2;
        default:
            return 1;
    }
}

// 0 if the shape is not fully known, or is empty.
static size_t byte_size(const Operand* operand, Shape shape) {
    uint32_t unknown;
    const size_t elements = known_elements(shape, &unknown);
    const bool known = !unknown && (shape.rank || is_scalar(operand));
    return known ? elements * element_size(operand) : 0;
}

static const Operand* output_operand(const Graph* graph, uint32_t i) {
    return &graph->operands[graph->outputs.items[i]];
}

static size_t declared_size(const Operand* operand) {
    return byte_size(operand, shape_of(operand->dims));
}

static void set_inputs(ANeuralNetworksExecution* execution, const Graph* graph,
                       const Tensor* inputs) {
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        const Operand* operand = &graph->operands[graph->inputs.items[i]];
        const Shape* shape = &inputs[i].shape;
        const ANeuralNetworksOperandType type = {
            .type = operand->type,
            .dimensionCount = shape->rank,
            .dimensions = shape->rank ? shape->dims : NULL,
            .scale = operand->scale,
            .zeroPoint = operand->zero_point,
        };
        const Buffer buffer = inputs[i].buffer;
        NNAPI(Execution_setInput, execution, (int32_t)i, buffer.size ? &type : NULL,
              buffer.size ? buffer.data : NULL, buffer.size);
    }
}

// As far as the execution found it.
static Shape computed_shape(ANeuralNetworksExecution* execution, uint32_t i) {
    Shape shape = {0};
    ANeuralNetworksExecution_getOutputOperandRank(execution, (int32_t)i, &shape.rank);
    if (shape.rank == 0 || shape.rank > MAX_RANK) {
        return (Shape){.rank = 1};
    }
    ANeuralNetworksExecution_getOutputOperandDimensions(execution, (int32_t)i, shape.dims);
    return shape;
}

// Returns false if an output of unknown size needs more room.
static bool try_to_compute(ANeuralNetworksCompilation* compilation, const Graph* graph,
                           const Tensor* inputs, Tensor* outputs) {
    ANeuralNetworksExecution* execution;
    NNAPI(Execution_create, compilation, &execution);
    set_inputs(execution, graph, inputs);
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const Buffer buffer = outputs[i].buffer;
        NNAPI(Execution_setOutput, execution, (int32_t)i, NULL, buffer.data, buffer.size);
    }
    const int result = ANeuralNetworksExecution_compute(execution);
    const bool too_small = result == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    check(too_small ? ANEURALNETWORKS_NO_ERROR : result, "Execution_compute");
    bool any_guessed = false;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const Operand* operand = output_operand(graph, i);
        const bool guessed = !declared_size(operand);
        outputs[i].shape = guessed ? computed_shape(execution, i) : shape_of(operand->dims);
        any_guessed |= guessed;
    }
    check(any_guessed ? ANEURALNETWORKS_NO_ERROR : result, "Execution_compute");
    ANeuralNetworksExecution_free(execution);
    return !too_small;
}

// An output that the execution did not reach gets as much as the largest that was too small.
static void make_room(const Graph* graph, Tensor* outputs) {
    size_t largest = 0;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const size_t needed = byte_size(output_operand(graph, i), outputs[i].shape);
        largest = needed > outputs[i].buffer.size && needed > largest ? needed : largest;
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        Buffer* buffer = &outputs[i].buffer;
        const size_t needed = byte_size(output_operand(graph, i), outputs[i].shape);
        const size_t size = !largest ? 2 * buffer->size : needed ? needed : largest;
        if (size > buffer->size && !declared_size(output_operand(graph, i))) {
            free(buffer->data);
            *buffer = allocate(size);
        }
    }
}

void compute(ANeuralNetworksCompilation* compilation, const Graph* graph, const Tensor* inputs,
             Tensor* outputs) {
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const size_t size = declared_size(output_operand(graph, i));
        const size_t share = FIRST_TOTAL / graph->outputs.count;
        outputs[i].buffer = allocate(size ? size : share < FIRST_SIZE ? share : FIRST_SIZE);
    }
    while (!try_to_compute(compilation, graph, inputs, outputs)) {
        make_room(graph, outputs);
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        outputs[i].buffer.size = byte_size(output_operand(graph, i), outputs[i].shape);
    }
}
