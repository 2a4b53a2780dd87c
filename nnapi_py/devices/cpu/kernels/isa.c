/* Finds out which instruction sets the CPU has. isa_rows.h is instruction_sets.cmake, as C. */
#include <stdatomic.h>

#include "cpu_features.h"
#include "kernel_set.h"

#define INSTRUCTION_SET(number, name, condition) extern const struct kernel_set kernels_##name;
#include "isa_rows.h"
#undef INSTRUCTION_SET

const struct kernel_set* kernel_set_of(int32_t isa) {
    /* A set is remembered once it is found, since cpuid is slow in a virtual machine. */
#define INSTRUCTION_SET(number, name, condition)                              \
    static _Atomic bool has_##name;                                           \
    if (isa == number && !atomic_load(&has_##name)) has_##name = (condition); \
    if (isa == number && atomic_load(&has_##name)) return &kernels_##name;
#include "isa_rows.h"
#undef INSTRUCTION_SET
    return NULL;
}

bool cpu_has_isa(int32_t isa) {
    return kernel_set_of(isa);
}
