#include "refusal.h"

#include <android/NeuralNetworks.h>
#include <stdarg.h>
#include <stdio.h>

bool nn_refuse(struct nn_refusal* refusal, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal->cause, sizeof refusal->cause, format, arguments);
    va_end(arguments);
    refusal->code = ANEURALNETWORKS_OP_FAILED;
    return false;
}

void nn_refuse_as_shut_down(struct nn_refusal* refusal) {
    nn_refuse(refusal, "the runtime has shut down, because the process or its Python is exiting");
    refusal->code = ANEURALNETWORKS_DEAD_OBJECT;
}
