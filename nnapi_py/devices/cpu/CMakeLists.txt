# The files in kernels/ are compiled once, and those in kernels/simd/ once per instruction set.
# Those in kernels/generic/ are compiled as portable, and serve every set.
# Sources, kernels and their parameters are all found where they lie: there is no list of them.
include(CheckCCompilerFlag)
find_package(Threads REQUIRED)

set(NNAPI_PY_ISAS "" CACHE STRING "The instruction sets to build beside portable; empty for all")
option(NNAPI_PY_EMULATE "Also build slow stand-ins for the VNNI instruction sets, for tests" OFF)
option(NNAPI_PY_EVEX "Also build avxvnni in the encoding of AVX-512, for tests" OFF)

set(generated ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB runner_sources CONFIGURE_DEPENDS kernels/*.c)
file(GLOB simd_sources CONFIGURE_DEPENDS kernels/simd/*.c)
file(GLOB generic_sources CONFIGURE_DEPENDS kernels/generic/*.c)
file(GLOB parameter_headers CONFIGURE_DEPENDS kernels/parameters/*.h)

add_library(nnapi_cpu_kernels STATIC ${runner_sources})
target_include_directories(nnapi_cpu_kernels PUBLIC ${generated})
target_link_libraries(nnapi_cpu_kernels PUBLIC Threads::Threads m)

# A kernel is a function FOR_ISA(name) of the type kernel_function. Its code is KERNEL_NAME.
set(kernel_pattern "^void FOR_ISA\\(([a-z0-9_]+)\\)\\(const struct call\\* call, int begin.*")
macro(list_kernels)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    foreach(source ${ARGN})
        file(STRINGS ${source} definitions REGEX "${kernel_pattern}")
        foreach(definition ${definitions})
            string(REGEX REPLACE "${kernel_pattern}" "\\1" kernel "${definition}")
            string(TOUPPER "KERNEL_${kernel}" code)
            string(APPEND kernel_codes "    ${code},\n")
            string(APPEND kernel_rows "KERNEL(${code}, ${kernel})\n")
        endforeach()
    endforeach()
endmacro()
list_kernels(${simd_sources})
string(APPEND kernel_rows "#pragma push_macro(\"ISA\")\n#undef ISA\n#define ISA portable\n")
list_kernels(${generic_sources})
string(APPEND kernel_rows "#pragma pop_macro(\"ISA\")\n")
file(CONFIGURE OUTPUT kernel_codes.h CONTENT "enum kernel {\n${kernel_codes}    KERNEL_COUNT\n};\n")
file(CONFIGURE OUTPUT kernel_rows.h CONTENT "${kernel_rows}")

# GCC's first scheduler hoists loads until a tile's sums spill. Clang would leave the larger UNROLLED
# loops rolled, and warn of those whose count is not constant.
set(flags_GNU -fno-schedule-insns)
set(flags_Clang -mllvm -pragma-unroll-threshold=1000000 -Wno-pass-failed)
set(common_flags -ffp-contract=fast -fno-math-errno)
set(kernel_flags ${common_flags} ${flags_${CMAKE_C_COMPILER_ID}})

function(add_kernels name)
    add_library(nnapi_cpu_${name} OBJECT ${simd_sources})
    target_include_directories(nnapi_cpu_${name} PRIVATE ${generated})
    target_compile_definitions(nnapi_cpu_${name} PRIVATE ISA=${name})
    target_compile_options(nnapi_cpu_${name} PRIVATE ${kernel_flags} ${ARGN})
    target_sources(nnapi_cpu_kernels PRIVATE $<TARGET_OBJECTS:nnapi_cpu_${name}>)
endfunction()

# A row keeps its number in every build, also where it is for another processor, is not wanted, or
# is newer than the compiler.
set(isa_count 0)
macro(instruction_set name processor)
    cmake_parse_arguments(row "FALLBACK" "" "FLAGS;WHEN" ${ARGN})
    list(JOIN row_FLAGS " " flags)
    list(APPEND row_WHEN true)
    list(JOIN row_WHEN ") && (" condition)
    if(NOT row_FALLBACK)
        set(isa_number ${isa_count})
        set(isa_name ${name})
        string(APPEND isa_flags "    \"${name}\": \"${flags}\",\n")
        string(APPEND isa_processors "    \"${name}\": \"${processor}\",\n")
        string(APPEND isa_conditions "    \"${name}\": \"(${condition})\",\n")
        list(APPEND isa_names ${name})
        math(EXPR isa_count "${isa_count} + 1")
    endif()
    set(built FALSE)
    if("${processor}" STREQUAL "any")
        set(built TRUE)
    elseif("${processor}" STREQUAL CMAKE_SYSTEM_PROCESSOR
           AND (NOT NNAPI_PY_ISAS OR isa_name IN_LIST NNAPI_PY_ISAS))
        check_c_compiler_flag("${flags}" COMPILER_HAS_${name})
        set(built ${COMPILER_HAS_${name}})
    endif()
    if(built)
        add_kernels(${name} ${row_FLAGS})
        string(APPEND isa_rows "INSTRUCTION_SET(${isa_number}, ${name}, (${condition}))\n")
    endif()
endmacro()
include(instruction_sets.cmake)
target_sources(nnapi_cpu_portable PRIVATE ${generic_sources})

file(CONFIGURE OUTPUT isa_rows.h CONTENT "${isa_rows}")
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS kernels/*.h)
add_custom_command(
    OUTPUT traits.c
    COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/build_traits.py traits.c
            ${CMAKE_C_COMPILER} "${CMAKE_C_COMPILER_ARG1} " ${isa_names}
    DEPENDS build_traits.py ${kernel_headers}
    VERBATIM)
target_sources(nnapi_cpu_kernels PRIVATE ${generated}/traits.c)
set_source_files_properties(${generated}/traits.c PROPERTIES
    INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

# A standalone export compiles the kernels as this build does.
configure_file(instruction_sets.py.in instruction_sets.py @ONLY)
install(FILES ${generated}/instruction_sets.py DESTINATION nnapi_py_native)

set(declarations ${generated}/kernel_codes.h kernels/steps.h ${parameter_headers} kernels/isa.h
    kernels/plan.h kernels/library.h)
list(TRANSFORM declarations REPLACE "^kernels/" "${CMAKE_CURRENT_SOURCE_DIR}/kernels/")
nnapi_py_add_cffi_module(cpu SCRIPT build_ffi.py ARGUMENTS ${declarations} DEPENDS ${declarations})
target_link_libraries(cpu PRIVATE nnapi_cpu_kernels)
