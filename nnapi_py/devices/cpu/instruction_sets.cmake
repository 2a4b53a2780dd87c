# The instruction sets, best first. Each is a row here and a header, kernels/isa/NAME.h. The build,
# the detection, the compiler's targets and NNAPI_PY_ISA all follow from this table.
#
#   instruction_set(<name> <processor> [FLAGS <compiler flag>...] [WHEN <C condition>...])
#
# A CPU has the set when all the conditions hold. kernels/isa.c defines what they may call.

instruction_set(avx512vnni x86_64
    FLAGS -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
    WHEN "X86_HAS(avx512vnni)" "X86_HAS(avx512bw)" "X86_HAS(avx512dq)" "X86_HAS(avx512vl)")
instruction_set(avx2 x86_64
    FLAGS -mavx2 -mfma -mf16c
    WHEN "X86_HAS(avx2)" "X86_HAS(fma)" "cpuid(1, 0).ecx & bit_F16C")
instruction_set(portable any)
