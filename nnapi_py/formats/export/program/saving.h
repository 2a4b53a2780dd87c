// --save=DIR: every tensor of a run, for `nnapi-py compare --against DIR`.
#ifndef SAVING_H
#define SAVING_H

#include "command_line.h"
#include "devices.h"

// Each of these reports its failure and exits.

// It must be new, be empty or hold an earlier run's tensors.
void prepare_directory(const char* directory);
// `tensors` are the inputs and then the outputs of a run. The model is computed a second time.
void save_tensors(const char* directory, const Graph* graph, const Devices* chosen,
                  const Tensor* tensors);

#endif
