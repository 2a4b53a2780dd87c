"""A C project can build against an installation in each of the ways that the docs give."""

import os
import shlex
import shutil
import sys

import pytest

from capi_tests.capi.environments import CHECKOUT, Environment, compile_c, run, succeed
from nnapi_py.capi import installation
from nnapi_py.version import VERSION

PROGRAM = """
#include <android/NeuralNetworks.h>
#include <android/log.h>
#include <android/sharedmem.h>
#include <nnapi_py.h>
#include <stdio.h>
#include "NeuralNetworks.h"

int main(void) {
    if (ASharedMemory_getSize(-1) || AHardwareBuffer_isSupported(NULL)) return 1;
    __android_log_set_minimum_priority(ANDROID_LOG_INFO);
    printf("%s %ld", nnapi_py_version(), (long)ANeuralNetworks_getRuntimeFeatureLevel());
}
"""

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(client {language})
find_package(nnapi-py {version} REQUIRED)
add_executable(client {source})
target_link_libraries(client nnapi-py::neuralnetworks)
"""


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"there is no {tool}")


def assert_works(program):
    result = run(program, cwd="/")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{VERSION} 1000008", "")


def check_flags(flags, directory):
    (directory / "client.c").write_text(PROGRAM)
    assert_works(compile_c(directory / "client", directory / "client.c", *flags))


def check_pkg_config(search_path, directory):
    require("pkg-config")
    env = os.environ | {"PKG_CONFIG_PATH": str(search_path)}
    flags = succeed("pkg-config", "--cflags", "--libs", f"nnapi-py = {VERSION}", env=env)
    check_flags(shlex.split(flags), directory)


def check_cmake(config_dir, directory, language, source):
    require("cmake")
    (directory / source).write_text(PROGRAM)
    project = CMAKE_PROJECT.format(language=language, source=source, version=VERSION)
    (directory / "CMakeLists.txt").write_text(project)
    succeed("cmake", "-S", directory, "-B", directory / "build", f"-Dnnapi-py_DIR={config_dir}")
    succeed("cmake", "--build", directory / "build")
    assert_works(directory / "build" / "client")


def test_flags(tmp_path):
    check_flags(installation.compile_flags() + installation.link_flags(), tmp_path)


def test_pkg_config(tmp_path):
    check_pkg_config(installation.pkgconfig_dir(), tmp_path)


def test_cmake_from_cxx(tmp_path):
    require("c++")
    check_cmake(installation.cmake_dir(), tmp_path, "CXX", "client.cc")


def pip(*arguments):
    succeed(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments)


COUNT_DEVICES = """
import ctypes
library, count = ctypes.CDLL("libneuralnetworks.so"), ctypes.c_uint32()
library.ANeuralNetworks_getDeviceCount(ctypes.byref(count))
print(count.value, hasattr(library, "ANeuralNetworksDevice_wait"))
"""


def check_installation(python, requirement, directory):
    """Install with no extras in a new environment, and use it in every way."""
    environment = Environment.venv(python, directory / "an environment")
    pip("--python", environment.python, "install", requirement)

    command = environment.python.with_name("nnapi-py")
    assert succeed(command, "config", "--library").strip() == str(environment.library)
    check_flags(shlex.split(succeed(command, "config", "--cflags", "--libs")), directory)
    check_pkg_config(environment.package / "lib/pkgconfig", directory)
    check_cmake(environment.package / "lib/cmake/nnapi-py", directory, "C", "client.c")

    captures = directory / "captures"
    result = run(environment.host("state"), "use_both_devices", env={"NNAPI_PY_CAPTURE": captures})
    assert result.returncode == 0, result.stderr
    # These read files that are not Python, which an installation must carry too.
    succeed(command, "export", min(captures.iterdir()), "-o", directory / "exported")
    succeed("make", "-C", directory / "exported")
    alone = directory / "standalone"
    succeed(
        command, "export", min(captures.iterdir()), "-o", alone, "--standalone", "--isa=portable"
    )
    succeed("make", "-C", alone, "CFLAGS=-O0")
    succeed(alone / "run", *sorted(alone.glob("input_*.raw")), alone / "output.raw")
    assert (alone / "output.raw").read_bytes() == (alone / "expected_0.raw").read_bytes()
    phone = ["exec", "--level=3", "--phone=npu", "--", environment.python, "-c", COUNT_DEVICES]
    assert succeed(command, *phone, cwd=directory) == "2 False\n"
    assert list(environment.site.glob("nnapi_py/devices/opencl/kernels/*.cl"))
    assert (environment.site / "nnapi_py/py.typed").exists()

    # In the checkout, Python imports the sources and not the installed copy of them.
    script = "from nnapi_py.native import lib; print(lib.ANeuralNetworks_getRuntimeFeatureLevel())"
    for place in (directory, CHECKOUT):
        assert succeed(environment.python, "-c", script, cwd=place) == "1000008\n"


def build_sdist(directory):
    succeed(sys.executable, "-m", "build", "--sdist", "--outdir", directory, CHECKOUT)
    (sdist,) = directory.glob("*.tar.gz")
    return sdist


@pytest.fixture
def only_portable_kernels(monkeypatch):
    """The others take most of a build's time."""
    monkeypatch.setenv("SKBUILD_CMAKE_DEFINE", "NNAPI_PY_ISAS=portable")


@pytest.mark.installs
def test_repaired_wheel_on_the_systems_python(system, tmp_path, monkeypatch):
    monkeypatch.setenv("SKBUILD_CMAKE_DEFINE", "NNAPI_PY_ISAS=avx2")  # One tuned set, for time.
    # A manylinux image is not a Debian, so CMake finds no multiarch folder there.
    (tmp_path / "not_debian.cmake").write_text('set(CMAKE_LIBRARY_ARCHITECTURE "")')
    setting = f"--config-settings=cmake.define.CMAKE_PROJECT_INCLUDE={tmp_path}/not_debian.cmake"
    pip("wheel", "--no-deps", setting, "--wheel-dir", tmp_path, build_sdist(tmp_path))
    (wheel,) = tmp_path.glob("*.whl")
    succeed(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", tmp_path / "fixed", wheel)
    (repaired,) = (tmp_path / "fixed").glob("*manylinux*.whl")
    check_installation(system.python.resolve(), repaired, tmp_path)


@pytest.mark.installs
def test_sdist(only_portable_kernels, tmp_path):
    check_installation(sys.executable, build_sdist(tmp_path), tmp_path)


@pytest.mark.installs
def test_git_url_on_the_systems_python(only_portable_kernels, system, tmp_path):
    check_installation(system.python.resolve(), f"git+{CHECKOUT.as_uri()}", tmp_path)
