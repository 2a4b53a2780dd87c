// One execution of a compiled graph.
#ifndef COMPUTE_H
#define COMPUTE_H

#include "command_line.h"
#include "model.h"

bool is_scalar(const Operand* operand);
// Gives each output its buffer and its shape, or reports the failure and exits.
void compute(ANeuralNetworksCompilation* compilation, const Graph* graph, const Tensor* inputs,
             Tensor* outputs);

#endif
