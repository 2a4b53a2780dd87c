# The runner is compiled once, and the files in kernels/simd once per instruction set.
add_library(nnapi_cpu_kernels STATIC kernels/plan.c kernels/threads.c)
find_package(Threads REQUIRED)
target_link_libraries(nnapi_cpu_kernels PUBLIC Threads::Threads m)

function(add_instruction_set name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;SOURCES")
    set(sources
        binary.c convert.c copy.c depthwise.c expansion.c gemm.c groups.c kernels.c lstm.c pool.c
        resize.c rows.c unary.c winograd.c winograd_outliers.c ${arg_SOURCES})
    list(TRANSFORM sources PREPEND kernels/simd/)
    add_library(nnapi_cpu_${name} OBJECT ${sources})
    string(TOUPPER ${name} upper)
    target_compile_definitions(nnapi_cpu_${name} PRIVATE TARGET_${upper})
    target_compile_options(nnapi_cpu_${name} PRIVATE -ffp-contract=fast -fno-math-errno ${arg_FLAGS})
    target_sources(nnapi_cpu_kernels PRIVATE $<TARGET_OBJECTS:nnapi_cpu_${name}>)
endfunction()

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_instruction_set(avx2 FLAGS -mavx2 -mfma)
    add_instruction_set(avx512vnni
        FLAGS -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
        SOURCES depthwise_vnni.c)
endif()

nnapi_py_add_cffi_module(cpu SCRIPT build_ffi.py DEPENDS kernels/steps.h kernels/plan.h)
target_link_libraries(cpu PRIVATE nnapi_cpu_kernels)
