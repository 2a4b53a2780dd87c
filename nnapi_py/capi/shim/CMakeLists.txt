# libneuralnetworks.so, and the cffi module to which it forwards.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
set(generators ${PROJECT_SOURCE_DIR}/cmake/generators)
set(abi ${headers} ${generators}/abi.py bridge.h)
set(generated ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
    OUTPUT forward.c table.h support_library_functions.h exports.map function_levels.py
    COMMAND Python::Interpreter -B ${generators}/generate_front.py ${generated}
    DEPENDS ${generators}/generate_front.py ${abi}
    VERBATIM)

execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import os, sys; print(os.path.realpath(sys._base_executable))"
    OUTPUT_VARIABLE build_python OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.abiflags)"
    OUTPUT_VARIABLE abi_flags OUTPUT_STRIP_TRAILING_WHITESPACE)

# Where Debian keeps libpython. A wheel that is built on another distribution must look there too.
set(multiarch ${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT multiarch MATCHES "^[^-]+-linux-")
    set(multiarch ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
endif()

find_package(Threads REQUIRED)
# What finds the installation, and says why it cannot.
add_library(locating OBJECT locate.c refusal.c)
target_include_directories(locating PUBLIC . ${PROJECT_SOURCE_DIR}/include)
# Python's types only: its functions come from dlsym.
target_include_directories(locating SYSTEM PUBLIC ${Python_INCLUDE_DIRS})
target_compile_definitions(locating PUBLIC
    _GNU_SOURCE=1 NNAPI_PY_VERSION="${PROJECT_VERSION}" BUILD_PYTHON="${build_python}"
    ABI_FLAGS="${abi_flags}" MULTIARCH="${multiarch}")

# nnapi_py_add_front_library(<target> <folder> <version script> <source>...)
function(nnapi_py_add_front_library target folder exports)
    add_library(${target} SHARED ${ARGN})
    target_link_libraries(${target} PRIVATE locating ndk_common Threads::Threads ${CMAKE_DL_LIBS})
    # nodelete: Python cannot be started twice, so dlclose must leave the library loaded.
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${generated}/${exports} LINKER:-z,nodelete LINKER:-z,defs)
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME neuralnetworks LIBRARY_OUTPUT_DIRECTORY ${folder} C_VISIBILITY_PRESET default
        LINK_DEPENDS ${generated}/${exports})
    install(TARGETS ${target} DESTINATION nnapi_py_native/${folder})
endfunction()

nnapi_py_add_front_library(neuralnetworks lib exports.map
    ${generated}/forward.c attach.c call.c cpython.c errors.c gate.c interruption.c load.c process.c
    serving.c support_library.c)
target_include_directories(neuralnetworks PRIVATE ${generated})
target_link_libraries(neuralnetworks PRIVATE m)
install(FILES ${generated}/function_levels.py DESTINATION nnapi_py_native)

foreach(level RANGE 1 7)
    add_custom_command(
        OUTPUT level${level}.c level${level}.map
        COMMAND Python::Interpreter -B ${generators}/generate_level.py ${level} level${level}
        DEPENDS ${generators}/generate_level.py ${abi}
        VERBATIM)
    nnapi_py_add_front_library(neuralnetworks_level${level} level${level} level${level}.map
        ${generated}/level${level}.c older_level.c)
    target_compile_definitions(neuralnetworks_level${level} PRIVATE NN_LEVEL=${level})
endforeach()

nnapi_py_add_cffi_module(capi SCRIPT ${generators}/generate_module.py DEPENDS ${abi})
target_include_directories(capi PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_custom_command(
    OUTPUT declarations.py
    COMMAND Python::Interpreter -B ${generators}/generate_ctypes.py declarations.py
    DEPENDS ${generators}/generate_ctypes.py ${abi}
    VERBATIM)
add_custom_target(ctypes_declarations ALL DEPENDS declarations.py)
install(FILES ${generated}/declarations.py DESTINATION nnapi_py_native)
