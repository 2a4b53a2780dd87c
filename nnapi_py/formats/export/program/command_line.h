// The command line, `run INPUT.raw... OUTPUT.raw...`, and the tensors that it names.
#ifndef COMMAND_LINE_H
#define COMMAND_LINE_H

#include <stdio.h>

#include "files.h"

enum { MAX_RANK = 16 };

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

Shape shape_of(List dims);
// Leaves out the sizes that are unknown, and counts them.
size_t known_elements(Shape shape, uint32_t* unknown);

void print_usage(Ports ports, FILE* stream);
// Exits if help was all that was asked for.
void answer_help(int argc, char** argv, Ports ports);

// Each of these reports its failure and exits.

// Gives the inputs, and after them the outputs.
Tensor* parse_arguments(char** arguments, Ports ports);
// Returns false if the input is omitted. In `dims`, 0 is an unknown size.
bool read_input(Tensor* input, const Port* port, List dims, bool is_scalar);
void save_outputs(Tensor* outputs, Ports ports);

void free_tensors(Tensor* tensors, Ports ports);

#endif
