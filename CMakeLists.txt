# Builds nnapi_py_native, the package that holds everything compiled. It is apart from nnapi_py so
# that a Python started in the checkout, which imports the sources, still finds it.
cmake_minimum_required(VERSION 3.18...3.30)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS nnapi_py/version.py)
file(STRINGS nnapi_py/version.py version_line REGEX "^VERSION = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(nnapi-py VERSION ${version} LANGUAGES C)

option(NNAPI_PY_WERROR "Treat C warnings as errors" OFF)
option(NNAPI_PY_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)
if(NNAPI_PY_WERROR)
    add_compile_options(-Werror)
endif()
if(NNAPI_PY_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
include(cmake/CffiModule.cmake)
include(cmake/Package.cmake)

add_subdirectory(nnapi_py/capi/ndk)
add_subdirectory(nnapi_py/capi/shim)
add_subdirectory(nnapi_py/devices/cpu)
