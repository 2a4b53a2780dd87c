# What NNAPI programs use of the NDK beside NNAPI. It is plain C, and never starts Python.

# nnapi_py_add_ndk_objects(<name> <source>...): compiled once, for several libraries.
function(nnapi_py_add_ndk_objects name)
    add_library(${name} OBJECT ${ARGN})
    target_include_directories(${name} PUBLIC ../shim ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${name} PUBLIC _GNU_SOURCE=1)
    set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
endfunction()

# Android has the properties in its C library, so a program expects them whichever library it links.
nnapi_py_add_ndk_objects(ndk_common properties.c ../shim/feature_level.c ../shim/stderr.c)
# Android has AHardwareBuffer in two libraries. It keeps no global state, so the copies can mix.
nnapi_py_add_ndk_objects(ndk_buffers descriptors.c hardware_buffer.c)

function(nnapi_py_add_ndk_library name)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    add_library(${name} SHARED ${ARGN})
    target_link_libraries(${name} PRIVATE ndk_common)
    target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
    set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default LINK_DEPENDS ${exports})
    install(TARGETS ${name} DESTINATION nnapi_py_native/lib)
endfunction()

nnapi_py_add_ndk_library(log log.c)
nnapi_py_add_ndk_library(nativewindow $<TARGET_OBJECTS:ndk_buffers>)
nnapi_py_add_ndk_library(android
    $<TARGET_OBJECTS:ndk_buffers> asset_paths.c assets.c shared_memory.c trace.c)
