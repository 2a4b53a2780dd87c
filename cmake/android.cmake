# Takes the place of the NDK's toolchain file, so that an Android project's CMakeLists.txt needs no
# change: cmake -DCMAKE_TOOLCHAIN_FILE=.../android.cmake. The compilers stay the host's.
get_filename_component(_nnapi_py_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# The flags of `nnapi-py config --android`.
set(_nnapi_py_flags
    "-D__ANDROID__ -DANDROID \"-include${_nnapi_py_root}/include/android/ndk_prelude.h\"")

# The NDK has jni.h among its system headers. Here it comes from a JDK, if there is one.
set(_nnapi_py_includes "${_nnapi_py_root}/include")
find_program(NNAPI_PY_JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
if(NNAPI_PY_JAVAC)
    get_filename_component(_nnapi_py_jdk "${NNAPI_PY_JAVAC}" REALPATH)
    get_filename_component(_nnapi_py_jdk "${_nnapi_py_jdk}/../.." ABSOLUTE)
    list(APPEND _nnapi_py_includes "${_nnapi_py_jdk}/include" "${_nnapi_py_jdk}/include/linux")
endif()

foreach(_nnapi_py_language C CXX)
    set(CMAKE_${_nnapi_py_language}_FLAGS_INIT "${_nnapi_py_flags}")
    set(CMAKE_${_nnapi_py_language}_STANDARD_INCLUDE_DIRECTORIES ${_nnapi_py_includes})
endforeach()

# Projects name the libraries both ways: through find_library, and bare.
list(APPEND CMAKE_LIBRARY_PATH "${_nnapi_py_root}/lib")
foreach(_nnapi_py_kind EXE SHARED MODULE)
    set(CMAKE_${_nnapi_py_kind}_LINKER_FLAGS_INIT
        "\"-L${_nnapi_py_root}/lib\" \"-Wl,-rpath,${_nnapi_py_root}/lib\"")
endforeach()
