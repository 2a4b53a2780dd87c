/* The kernels as they were compiled for one instruction set. */
#pragma once

#include "kernel.h"
#include "kernel_codes.h" /* generated: enum kernel */

#include "isa.h"

struct kernel_set {
    kernel_function* kernels[KERNEL_COUNT];
};

/* NULL if this build or this CPU lacks the instruction set. */
const struct kernel_set* kernel_set_of(int32_t isa);
