/* The kernels of one instruction set. */
#pragma once

#include "vector.h"

kernel_function FOR_ISA(copy), FOR_ISA(transpose), FOR_ISA(border);
kernel_function FOR_ISA(gemm), FOR_ISA(winograd), FOR_ISA(depthwise);
kernel_function FOR_ISA(pool), FOR_ISA(resize_bilinear), FOR_ISA(resize_nearest);
kernel_function FOR_ISA(binary), FOR_ISA(unary), FOR_ISA(convert), FOR_ISA(lookup);
kernel_function FOR_ISA(softmax), FOR_ISA(arg_extreme), FOR_ISA(reduce_rows);
