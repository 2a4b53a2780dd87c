/* Finds out which instruction sets the CPU has. isa_rows.h is instruction_sets.cmake, as C. */
#include "kernel_set.h"

#if defined(__x86_64__)
#include <cpuid.h>

#ifndef bit_AVXVNNI
#define bit_AVXVNNI (1 << 4)
#endif

/* Unlike cpuid, this also checks that the operating system saves the registers. */
#define X86_HAS(feature) __builtin_cpu_supports(#feature)

struct cpuid {
    unsigned eax, ebx, ecx, edx;
};

/* For the features whose names some compilers do not know. */
static __attribute__((unused)) struct cpuid cpuid(unsigned leaf, unsigned subleaf) {
    struct cpuid found = {0};
    __get_cpuid_count(leaf, subleaf, &found.eax, &found.ebx, &found.ecx, &found.edx);
    return found;
}
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>

#ifndef HWCAP2_I8MM
#define HWCAP2_I8MM (1 << 13)
#endif
#endif

#define INSTRUCTION_SET(number, name, condition) extern const struct kernel_set kernels_##name;
#include "isa_rows.h"
#undef INSTRUCTION_SET

const struct kernel_set* kernel_set_of(int32_t isa) {
    /* A set is remembered once it is found, since cpuid is slow in a virtual machine. */
#define INSTRUCTION_SET(number, name, condition)                       \
    static _Atomic bool has_##name;                                    \
    if (isa == number && (has_##name || (has_##name = (condition)))) { \
        return &kernels_##name;                                        \
    }
#include "isa_rows.h"
#undef INSTRUCTION_SET
    return NULL;
}

const struct isa_traits* cpu_isa_traits(int32_t isa) {
    const struct kernel_set* set = kernel_set_of(isa);
    return set ? &set->traits : NULL;
}
