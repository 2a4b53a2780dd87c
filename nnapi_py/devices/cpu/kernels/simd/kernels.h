/* What kernels call in one another. */
#pragma once

#include "vector.h"

/* Applies an epilogue, in place, to whole pixels of one block. */
void FOR_ISA(finish_pixels)(const struct epilogue* epilogue, char* pixels, int count);

static inline bool has_work(const struct epilogue* epilogue) {
    return epilogue->function || epilogue->table;
}
