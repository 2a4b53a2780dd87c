# find_package(nnapi-py) defines a target for each library: nnapi-py::neuralnetworks, ::android,
# ::log and ::nativewindow. The first brings the others with it.
if(NOT TARGET nnapi-py::neuralnetworks)
    get_filename_component(_nnapi_py_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    foreach(_nnapi_py_name neuralnetworks android log nativewindow)
        add_library(nnapi-py::${_nnapi_py_name} SHARED IMPORTED)
        set_target_properties(nnapi-py::${_nnapi_py_name} PROPERTIES
            IMPORTED_LOCATION "${_nnapi_py_root}/lib/lib${_nnapi_py_name}.so"
            IMPORTED_SONAME lib${_nnapi_py_name}.so
            INTERFACE_INCLUDE_DIRECTORIES "${_nnapi_py_root}/include")
    endforeach()
    set_target_properties(nnapi-py::neuralnetworks PROPERTIES
        INTERFACE_LINK_LIBRARIES "nnapi-py::android;nnapi-py::log;nnapi-py::nativewindow")
    unset(_nnapi_py_name)
    unset(_nnapi_py_root)
endif()
