# find_package(nnapi-py) defines the target nnapi-py::neuralnetworks.
if(NOT TARGET nnapi-py::neuralnetworks)
    get_filename_component(_nnapi_py_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(nnapi-py::neuralnetworks SHARED IMPORTED)
    set_target_properties(nnapi-py::neuralnetworks PROPERTIES
        IMPORTED_LOCATION "${_nnapi_py_root}/lib/libneuralnetworks.so"
        IMPORTED_SONAME libneuralnetworks.so
        INTERFACE_INCLUDE_DIRECTORIES "${_nnapi_py_root}/include;${_nnapi_py_root}/include/android")
    unset(_nnapi_py_root)
endif()
