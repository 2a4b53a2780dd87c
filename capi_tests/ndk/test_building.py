"""NDK code finds what it expects in the headers and the libraries."""

import re
import sys

import pytest

from capi_tests.capi.environments import compile_c, run, succeed
from nnapi_py.capi import installation

PROPERTIES = ["android/api-level.h", "sys/system_properties.h"]
LIBRARIES = {
    "neuralnetworks": PROPERTIES,
    "log": [*PROPERTIES, "android/log.h"],
    "nativewindow": [*PROPERTIES, "android/hardware_buffer.h"],
    "android": [
        *PROPERTIES,
        "android/asset_manager.h",
        "android/asset_manager_jni.h",
        "android/hardware_buffer.h",
        "android/sharedmem.h",
        "android/trace.h",
    ],
}


def declared_functions(header):
    text = (installation.include_dir() / header).read_text()
    names = re.findall(r"^(?!typedef)\w[\w *]* (\w+)\(", text, re.MULTILINE)
    assert names
    return names


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_opens_by_name_and_has_all_that_is_declared(library):
    names = [name for header in LIBRARIES[library] for name in declared_functions(header)]
    script = "import ctypes, sys; [ctypes.CDLL(sys.argv[1])[name] for name in sys.argv[2:]]"
    env = {"LD_LIBRARY_PATH": installation.library_path().parent}
    result = run(sys.executable, "-c", script, f"lib{library}.so", *names, env=env)
    assert (result.returncode, result.stderr) == (0, "")


def test_android_flags_define_what_the_ndk_does(tmp_path):
    source = tmp_path / "hidden.c"
    source.write_text("""
        #define _GNU_SOURCE 1
        #include <string.h>
        #if defined(__ANDROID__) && __ANDROID_API__ >= __NNAPI_FL5_MIN_ANDROID_API__
        static int level(const char* _Nonnull text) __INTRODUCED_IN(29);
        static int level(const char* text) { return *strchrnul(text, 0) + __ANDROID_API_Q__; }
        #endif
        int main(void) { return level(""); }
    """)
    flags = installation.android_flags()
    assert run(compile_c(tmp_path / "hidden", "-U_GNU_SOURCE", *flags, source)).returncode == 29


def test_android_flags_supply_the_float_functions_of_the_ndks_cmath(tmp_path):
    source = tmp_path / "math.cpp"
    source.write_text("#include <cmath>\nint main() { return std::powf(std::fabsf(-3), 2); }\n")
    flags = ["-Wall", "-Wextra", "-Werror", *installation.android_flags()]
    succeed("c++", *flags, source, "-o", tmp_path / "math")
    assert run(tmp_path / "math").returncode == 9


def test_a_programs_own_headers_are_not_hidden(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "log.h").write_text("#define MINE 7\n")
    source = tmp_path / "main.c"
    source.write_text('#include "log.h"\nint main(void) { return MINE; }\n')
    flags = [*installation.compile_flags(), f"-I{tmp_path / 'own'}"]
    assert run(compile_c(tmp_path / "main", *flags, source)).returncode == 7


def test_a_cmake_project_for_the_ndk_builds_unchanged(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(app C)
        find_library(log-lib log)
        add_executable(app app.c)
        target_link_libraries(app android ${log-lib})
    """)
    (tmp_path / "app.c").write_text("""
        #include <android/log.h>
        #include <android/sharedmem.h>
        int main(void) {
            int size = ASharedMemory_getSize(ASharedMemory_create("name", 12));
            __android_log_print(ANDROID_LOG_INFO, "app", "%d", size);
        }
    """)
    toolchain = installation.cmake_dir() / "android.cmake"
    build = tmp_path / "build"
    succeed("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_TOOLCHAIN_FILE={toolchain}")
    succeed("cmake", "--build", build)
    assert run(build / "app").stderr == "I/app: 12\n"
