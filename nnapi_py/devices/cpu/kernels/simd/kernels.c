/* The table of this instruction set's kernels. The build finds them, and writes kernel_rows.h. */
#include "../kernel_set.h"
#include "vector.h"

#define KERNEL(code, name) kernel_function FOR_ISA(name);
#include "kernel_rows.h"
#undef KERNEL

const struct kernel_set FOR_ISA(kernels) = {{
#define KERNEL(code, name) [code] = FOR_ISA(name),
#include "kernel_rows.h"
}};
