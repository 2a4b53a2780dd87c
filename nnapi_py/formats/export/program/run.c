// Runs the model once: run INPUT.raw... OUTPUT.raw...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "outputs.h"

enum { MAX_RANK = 16, USAGE_ERROR = 2, FIRST_OUTPUT_SIZE = 1 << 24 };
static const char SHAPE_OPTION[] = "--shape=";

typedef struct {
    uint32_t rank;
    uint32_t dims[MAX_RANK];
} Shape;

// An input or an output.
typedef struct {
    const char* path;
    const char* shape_option;
    Shape shape;
    Buffer buffer;
} Tensor;

static _Noreturn void usage(FILE* stream, int status) {
    fprintf(stream, "usage: run INPUT.raw... OUTPUT.raw...\n");
    for (uint32_t i = 0; i < program.graph->inputs.count; i++) {
        fprintf(stream, "  %s\n", program.inputs[i].description);
    }
    for (uint32_t i = 0; i < program.graph->outputs.count; i++) {
        fprintf(stream, "  %s\n", program.outputs[i].description);
    }
    fprintf(stream, "Before an input with several unknown sizes, give %s1,2,3.\n", SHAPE_OPTION);
    exit(status);
}

static void parse_arguments(char** arguments, Tensor* tensors, uint32_t count) {
    uint32_t given = 0;
    for (; *arguments && given < count; arguments++) {
        if (strncmp(*arguments, SHAPE_OPTION, strlen(SHAPE_OPTION)) == 0) {
            tensors[given].shape_option = *arguments + strlen(SHAPE_OPTION);
        } else {
            tensors[given++].path = *arguments;
        }
    }
    if (*arguments || given < count) {
        usage(stderr, USAGE_ERROR);
    }
}

static void require_inputs_kept(const Tensor* tensors, uint32_t input_count, uint32_t count) {
    for (uint32_t input = 0; input < input_count; input++) {
        for (uint32_t output = input_count; output < count; output++) {
            require_different_files(tensors[input].path, tensors[output].path);
        }
    }
}

static Shape shape_of(List dims) {
    Shape shape = {0};
    while (shape.rank < dims.count && shape.rank < MAX_RANK) {
        shape.dims[shape.rank] = dims.items[shape.rank];
        shape.rank++;
    }
    return shape;
}

static Shape parse_shape(const char* text) {
    Shape shape = {0};
    const char* rest = text;
    for (char* end = NULL; !end || *end; rest = end + 1) {
        const unsigned long size = strtoul(rest, &end, 10);
        if (size == 0 || size > INT32_MAX || shape.rank == MAX_RANK || (*end && *end != ',')) {
            fail("%s%s is not a list of sizes, such as 1,2,3", SHAPE_OPTION, text);
        }
        shape.dims[shape.rank++] = (uint32_t)size;
    }
    return shape;
}

// Leaves out the sizes that are unknown, and counts them.
static size_t known_elements(Shape shape, uint32_t* unknown) {
    size_t elements = 1;
    *unknown = 0;
    for (uint32_t i = 0; i < shape.rank; i++) {
        *unknown += shape.dims[i] == 0;
        elements *= shape.dims[i] ? shape.dims[i] : 1;
    }
    return elements;
}

static bool is_scalar(const Operand* operand) {
    const int32_t type = operand->type;
    return type == ANEURALNETWORKS_FLOAT32 || type == ANEURALNETWORKS_FLOAT16 ||
           type == ANEURALNETWORKS_INT32 || type == ANEURALNETWORKS_UINT32 ||
           type == ANEURALNETWORKS_BOOL;
}

// One unknown size follows from the length of the file.
static Shape input_shape(const Tensor* input, const Operand* operand, const Port* port) {
    Shape shape = input->shape_option ? parse_shape(input->shape_option) : shape_of(operand->dims);
    uint32_t unknown;
    known_elements(shape, &unknown);
    if (unknown > 1 || (shape.rank == 0 && !is_scalar(operand))) {
        if (!port->usual_dims.count) {
            fail("%s needs %s before its file", port->description, SHAPE_OPTION);
        }
        shape = shape_of(port->usual_dims);
    }
    const size_t size = input->buffer.size;
    const size_t unit = known_elements(shape, &unknown) * port->element_size;
    if (unknown ? size == 0 || size % unit != 0 : size != unit) {
        fail("%s has %zu bytes, but %s takes %s%zu", input->path, size, port->description,
             unknown ? "a multiple of " : "", unit);
    }
    for (uint32_t i = 0; i < shape.rank; i++) {
        shape.dims[i] = shape.dims[i] ? shape.dims[i] : (uint32_t)(size / unit);
    }
    return shape;
}

static const Operand* input_operand(const Graph* graph, uint32_t i) {
    return &graph->operands[graph->inputs.items[i]];
}

// Returns the graph that suits them. Devices prefer the one whose sizes are fixed.
static Graph* read_inputs(Tensor* inputs) {
    Graph* widest = program.any_size_graph ? program.any_size_graph : program.graph;
    Graph* chosen = program.graph;
    for (uint32_t i = 0; i < widest->inputs.count; i++) {
        const Port* port = &program.inputs[i];
        inputs[i].buffer = read_file(inputs[i].path);
        if (inputs[i].buffer.size == 0 && port->omissible) {
            continue;
        }
        inputs[i].shape = input_shape(&inputs[i], input_operand(widest, i), port);
        to_operand_type(&inputs[i].buffer, port, inputs[i].path);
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

static void save(Tensor* outputs, uint32_t count) {
    Output* files = allocate(count * sizeof(Output)).data;
    for (uint32_t i = 0; i < count; i++) {
        to_file_type(&outputs[i].buffer, &program.outputs[i]);
        files[i] = (Output){outputs[i].path, outputs[i].buffer};
    }
    write_outputs(files, count);
    free(files);
}

int main(int argc, char** argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        usage(stdout, EXIT_SUCCESS);
    }
    // A model that was refused needs no files to show it.
    ANeuralNetworksCompilation* compilation = program.refusal ? compile(program.graph) : NULL;

    const uint32_t input_count = program.graph->inputs.count;
    const uint32_t count = input_count + program.graph->outputs.count;
    const Buffer table = allocate(count * sizeof(Tensor));
    Tensor* tensors = memset(table.data, 0, table.size);
    parse_arguments(argv + 1, tensors, count);
    require_inputs_kept(tensors, input_count, count);
    Graph* graph = read_inputs(tensors);
    compilation = compilation ? compilation : compile(graph);
    while (!execute(compilation, graph, tensors)) {
    }
    if (program.refusal) {
        fprintf(stderr, "run: it succeeded, though the capture recorded %s\n", program.refusal);
    }
    save(tensors + input_count, count - input_count);
    for (uint32_t i = 0; i < count; i++) {
        free(tensors[i].buffer.data);
    }
    free(tensors);
    ANeuralNetworksCompilation_free(compilation);
    release(graph);
    return EXIT_SUCCESS;
}
