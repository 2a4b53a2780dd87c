# What a C project needs beside the library: headers, a pkg-config file and CMake files.
include(CMakePackageConfigHelpers)

configure_file(cmake/nnapi-py.pc.in nnapi-py.pc @ONLY)
write_basic_package_version_file(nnapi-py-config-version.cmake COMPATIBILITY SameMajorVersion)
file(GENERATE OUTPUT __init__.py CONTENT "\"\"\"The compiled parts of nnapi_py. Private.\"\"\"\n")

install(FILES ${PROJECT_BINARY_DIR}/__init__.py DESTINATION nnapi_py_native)
install(DIRECTORY include DESTINATION nnapi_py_native)
install(FILES ${PROJECT_BINARY_DIR}/nnapi-py.pc DESTINATION nnapi_py_native/lib/pkgconfig)
install(FILES cmake/android.cmake cmake/nnapi-py-config.cmake
              ${PROJECT_BINARY_DIR}/nnapi-py-config-version.cmake
        DESTINATION nnapi_py_native/lib/cmake/nnapi-py)

# Programs also include NNAPI's headers by their bare names. Putting android/ on the search path
# would do that too, but its log.h and trace.h would then hide a program's own.
foreach(name NeuralNetworks NeuralNetworksEx NeuralNetworksExtensions NeuralNetworksOEM
             NeuralNetworksTypes)
    file(GENERATE OUTPUT bare/${name}.h CONTENT "#include \"android/${name}.h\"\n")
    install(FILES ${PROJECT_BINARY_DIR}/bare/${name}.h DESTINATION nnapi_py_native/include)
endforeach()

if(SKBUILD_STATE STREQUAL "editable")
    file(GENERATE OUTPUT nnapi_py.pth CONTENT "${PROJECT_SOURCE_DIR}\n")
    install(FILES ${PROJECT_BINARY_DIR}/nnapi_py.pth DESTINATION .)
endif()
