// Runs the model once: run INPUT.raw... OUTPUT.raw...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command_line.h"
#include "model.h"

enum { FIRST_OUTPUT_SIZE = 1 << 24 };

static bool is_scalar(const Operand* operand) {
    const int32_t type = operand->type;
    return type == ANEURALNETWORKS_FLOAT32 || type == ANEURALNETWORKS_FLOAT16 ||
           type == ANEURALNETWORKS_INT32 || type == ANEURALNETWORKS_UINT32 ||
           type == ANEURALNETWORKS_BOOL;
}

static const Operand* input_operand(const Graph* graph, uint32_t i) {
    return &graph->operands[graph->inputs.items[i]];
}

// Returns the graph that suits them. Devices prefer the one whose sizes are fixed.
static Graph* read_inputs(Tensor* inputs) {
    Graph* widest = program.any_size_graph ? program.any_size_graph : program.graph;
    Graph* chosen = program.graph;
    for (uint32_t i = 0; i < widest->inputs.count; i++) {
        const Operand* operand = input_operand(widest, i);
        if (!read_input(&inputs[i], &program.inputs[i], operand->dims, is_scalar(operand))) {
            continue;
        }
        const Shape fixed = shape_of(input_operand(program.graph, i)->dims);
        if (memcmp(&fixed, &inputs[i].shape, sizeof fixed) != 0) {
            chosen = widest;
        }
    }
    return chosen;
}

static void set_inputs(ANeuralNetworksExecution* execution, const Graph* graph, Tensor* inputs) {
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        const Operand* operand = input_operand(graph, i);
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

// The size that is declared, or a first guess where that is unknown.
static size_t first_output_size(const Graph* graph, uint32_t i, bool* guessed) {
    const Operand* operand = &graph->operands[graph->outputs.items[i]];
    uint32_t unknown;
    const size_t elements = known_elements(shape_of(operand->dims), &unknown);
    *guessed = unknown || (operand->dims.count == 0 && !is_scalar(operand));
    return *guessed ? FIRST_OUTPUT_SIZE : elements * operand_element_size(&program.outputs[i]);
}

// The size that an output turned out to need, or 0 if it is empty or was not reached.
static size_t needed_size(ANeuralNetworksExecution* execution, uint32_t i) {
    Shape shape = {0};
    ANeuralNetworksExecution_getOutputOperandRank(execution, (int32_t)i, &shape.rank);
    if (shape.rank == 0 || shape.rank > MAX_RANK) {
        return 0;
    }
    ANeuralNetworksExecution_getOutputOperandDimensions(execution, (int32_t)i, shape.dims);
    uint32_t unknown;
    const size_t elements = known_elements(shape, &unknown);
    return unknown ? 0 : elements * operand_element_size(&program.outputs[i]);
}

// Returns false if an output was too small, and has been made larger for another try.
static bool execute(ANeuralNetworksCompilation* compilation, const Graph* graph, Tensor* tensors) {
    Tensor* outputs = tensors + graph->inputs.count;
    ANeuralNetworksExecution* execution;
    NNAPI(Execution_create, compilation, &execution);
    set_inputs(execution, graph, tensors);
    bool guessed, any_guessed = false;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const size_t size = first_output_size(graph, i, &guessed);
        any_guessed |= guessed;
        Buffer* buffer = &outputs[i].buffer;
        *buffer = buffer->data ? *buffer : allocate(size);
        NNAPI(Execution_setOutput, execution, (int32_t)i, NULL, buffer->data, buffer->size);
    }
    const int result = ANeuralNetworksExecution_compute(execution);
    const bool again = any_guessed && result == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    check(again ? ANEURALNETWORKS_NO_ERROR : result, "Execution_compute");
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        first_output_size(graph, i, &guessed);
        Buffer* buffer = &outputs[i].buffer;
        const size_t needed = guessed ? needed_size(execution, i) : buffer->size;
        if (!again) {
            buffer->size = needed;
        } else if (guessed) {
            free(buffer->data);
            *buffer = allocate(needed > buffer->size ? needed : 2 * buffer->size);
        }
    }
    ANeuralNetworksExecution_free(execution);
    return !again;
}

static ANeuralNetworksCompilation* compile(Graph* graph) {
    ANeuralNetworksCompilation* compilation;
    NNAPI(Compilation_create, build(graph), &compilation);
    NNAPI(Compilation_finish, compilation);
    return compilation;
}

int main(int argc, char** argv) {
    const Ports ports = {program.inputs, program.graph->inputs.count, program.outputs,
                         program.graph->outputs.count};
    answer_help(argc, argv, ports);
    // A model that was refused needs no files to show it.
    ANeuralNetworksCompilation* compilation = program.refusal ? compile(program.graph) : NULL;

    Tensor* tensors = parse_arguments(argv + 1, ports);
    Graph* graph = read_inputs(tensors);
    compilation = compilation ? compilation : compile(graph);
    while (!execute(compilation, graph, tensors)) {
    }
    if (program.refusal) {
        fprintf(stderr, "run: it succeeded, though the capture recorded %s\n", program.refusal);
    }
    save_outputs(tensors + ports.input_count, ports);
    free_tensors(tensors, ports);
    ANeuralNetworksCompilation_free(compilation);
    release(graph);
    return EXIT_SUCCESS;
}
