// What call.c says of the model. Its state follows its own inputs and outputs.
#ifndef CALL_H
#define CALL_H

#include "command_line.h"

// The `usual_dims` of each are its only shape.
extern const Ports ports;

// Reports a failure and exits.
void call_model(const Tensor* tensors);

#endif
