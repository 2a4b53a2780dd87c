/* The kernels of one instruction set. */
#pragma once

#include "vector.h"

kernel_function FOR_ISA(copy), FOR_ISA(transpose), FOR_ISA(border);
kernel_function FOR_ISA(gemm), FOR_ISA(winograd), FOR_ISA(depthwise), FOR_ISA(expansion);
kernel_function FOR_ISA(pool), FOR_ISA(resize_bilinear), FOR_ISA(resize_nearest);
kernel_function FOR_ISA(binary), FOR_ISA(unary), FOR_ISA(convert), FOR_ISA(lookup);
kernel_function FOR_ISA(softmax), FOR_ISA(arg_extreme), FOR_ISA(reduce_rows), FOR_ISA(lstm);

/* Applies an epilogue, in place, to whole pixels of one block. */
void FOR_ISA(finish_pixels)(const struct epilogue* epilogue, char* pixels, int count);

static inline bool has_work(const struct epilogue* epilogue) {
    return epilogue->function || epilogue->table;
}
