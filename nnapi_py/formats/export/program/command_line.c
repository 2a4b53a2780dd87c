#include "command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outputs.h"

enum { USAGE_ERROR = 2 };
static const char SHAPE_OPTION[] = "--shape=";

void print_usage(Ports ports, FILE* stream) {
    fprintf(stream, "usage: run INPUT.raw... OUTPUT.raw...\n");
    for (uint32_t i = 0; i < ports.input_count; i++) {
        fprintf(stream, "  %s\n", ports.inputs[i].description);
    }
    for (uint32_t i = 0; i < ports.output_count; i++) {
        fprintf(stream, "  %s\n", ports.outputs[i].description);
    }
    fprintf(stream, "Before an input with several unknown sizes, give %s1,2,3.\n", SHAPE_OPTION);
}

void answer_help(int argc, char** argv, Ports ports) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        print_usage(ports, stdout);
        exit(EXIT_SUCCESS);
    }
}

Tensor* parse_arguments(char** arguments, Ports ports) {
    const uint32_t count = ports.input_count + ports.output_count;
    const Buffer table = allocate(count * sizeof(Tensor));
    Tensor* tensors = memset(table.data, 0, table.size);
    uint32_t given = 0;
    for (; *arguments && given < count; arguments++) {
        if (strncmp(*arguments, SHAPE_OPTION, strlen(SHAPE_OPTION)) == 0) {
            tensors[given].shape_option = *arguments + strlen(SHAPE_OPTION);
        } else if (strncmp(*arguments, "--", 2) == 0) {
            fail("there is no option %s; `run --help` lists them", *arguments);
        } else {
            tensors[given++].path = *arguments;
        }
    }
    if (*arguments || given < count) {
        print_usage(ports, stderr);
        exit(USAGE_ERROR);
    }
    keep_as_private_as("/proc/self/exe");  // It holds the weights.
    for (uint32_t input = 0; input < ports.input_count; input++) {
        keep_as_private_as(tensors[input].path);
        for (uint32_t output = ports.input_count; output < count; output++) {
            require_different_files(tensors[input].path, tensors[output].path);
        }
    }
    return tensors;
}

Shape shape_of(List dims) {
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

size_t known_elements(Shape shape, uint32_t* unknown) {
    size_t elements = 1;
    *unknown = 0;
    for (uint32_t i = 0; i < shape.rank; i++) {
        *unknown += shape.dims[i] == 0;
        elements *= shape.dims[i] ? shape.dims[i] : 1;
    }
    return elements;
}

// One unknown size follows from the length of the file.
static Shape input_shape(const Tensor* input, const Port* port, List dims, bool is_scalar) {
    Shape shape = input->shape_option ? parse_shape(input->shape_option) : shape_of(dims);
    uint32_t unknown;
    known_elements(shape, &unknown);
    if (unknown > 1 || (shape.rank == 0 && !is_scalar)) {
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

bool read_input(Tensor* input, const Port* port, List dims, bool is_scalar) {
    input->buffer = read_file(input->path);
    if (input->buffer.size == 0 && port->omissible) {
        return false;
    }
    input->shape = input_shape(input, port, dims, is_scalar);
    to_operand_type(&input->buffer, port, input->path);
    return true;
}

void save_outputs(Tensor* outputs, Ports ports) {
    Output* files = allocate(ports.output_count * sizeof(Output)).data;
    for (uint32_t i = 0; i < ports.output_count; i++) {
        to_file_type(&outputs[i].buffer, &ports.outputs[i]);
        files[i] = (Output){outputs[i].path, outputs[i].buffer};
    }
    write_outputs(files, ports.output_count);
    free(files);
}

void free_tensors(Tensor* tensors, Ports ports) {
    for (uint32_t i = 0; i < ports.input_count + ports.output_count; i++) {
        free(tensors[i].buffer.data);
    }
    free(tensors);
}
