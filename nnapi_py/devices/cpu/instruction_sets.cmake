# The instruction sets, best first. Each is a row here and a header, kernels/isa/NAME.h. The build,
# the detection, the compiler's targets and NNAPI_PY_ISA all follow from this table.
#
#   instruction_set(<name> <processor> [FALLBACK] [FLAGS <flag>...] [WHEN <C condition>...])
#
# A CPU has the set when all the conditions hold. kernels/cpu_features.h has what they call. A
# FALLBACK is a second build of the row above, which goes by that row's name on a CPU that lacks it.

instruction_set(avx512vnni x86_64
    FLAGS -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
    WHEN "X86_HAS(avx512vnni)" "X86_HAS(avx512bw)" "X86_HAS(avx512dq)" "X86_HAS(avx512vl)")
instruction_set(avxvnni x86_64
    FLAGS -mavx2 -mfma -mf16c -mavxvnni
    WHEN "X86_HAS(avx2)" "X86_HAS(fma)" "cpuid(7, 1).eax & bit_AVXVNNI")
if(NNAPI_PY_EVEX)
    instruction_set(avxvnni_evex x86_64 FALLBACK
        FLAGS -mavx2 -mfma -mf16c
        WHEN "X86_HAS(avx512vnni)" "X86_HAS(avx512vl)")
endif()
instruction_set(avx2 x86_64
    FLAGS -mavx2 -mfma -mf16c
    WHEN "X86_HAS(avx2)" "X86_HAS(fma)" "cpuid(1, 0).ecx & bit_F16C")
instruction_set(neoni8mm aarch64
    FLAGS -march=armv8.2-a+dotprod+i8mm
    WHEN "getauxval(AT_HWCAP) & HWCAP_ASIMDDP" "getauxval(AT_HWCAP2) & HWCAP2_I8MM")
instruction_set(neondot aarch64
    FLAGS -march=armv8.2-a+dotprod
    WHEN "getauxval(AT_HWCAP) & HWCAP_ASIMDDP")
instruction_set(neon aarch64)
instruction_set(portable any)

# Only a standalone export is built for this one.
instruction_set(micro none)

# Stand-ins that let the tests run these sets' kernels on a CPU without them. They come last, so
# they are never chosen unless named.
if(NNAPI_PY_EMULATE)
    instruction_set(avx512vnni_emulated x86_64
        FLAGS -O1 -mavx2 -mfma -Wno-psabi
        WHEN "X86_HAS(avx2)" "X86_HAS(fma)")
    instruction_set(avxvnni_emulated x86_64
        FLAGS -O1 -mavx2 -mfma -mf16c
        WHEN "X86_HAS(avx2)" "X86_HAS(fma)")
endif()
