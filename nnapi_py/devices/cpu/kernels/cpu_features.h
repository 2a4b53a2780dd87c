/* What the conditions in instruction_sets.cmake may call. */
#pragma once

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
