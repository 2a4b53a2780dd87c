"""Where the library, its headers and its build-system files are installed."""

from pathlib import Path

import nnapi_py_native

_ROOT = Path(nnapi_py_native.__file__).parent


def library_path() -> Path:
    """Return the path of libneuralnetworks.so."""
    return _ROOT / "lib" / "libneuralnetworks.so"


def include_dir() -> Path:
    """Return the directory that holds android/NeuralNetworks.h and nnapi_py.h."""
    return _ROOT / "include"


def pkgconfig_dir() -> Path:
    """Return the directory to add to PKG_CONFIG_PATH."""
    return _ROOT / "lib" / "pkgconfig"


def cmake_dir() -> Path:
    """Return the value of nnapi-py_DIR for CMake's find_package."""
    return _ROOT / "lib" / "cmake" / "nnapi-py"


def compile_flags() -> list[str]:
    """Return the flags that find <android/NeuralNetworks.h> and "NeuralNetworks.h"."""
    return [f"-I{include_dir()}", f"-I{include_dir() / 'android'}"]


def link_flags() -> list[str]:
    """Return the flags that link the library and let the program find it when it runs."""
    directory = library_path().parent
    return [f"-L{directory}", f"-Wl,-rpath,{directory}", "-lneuralnetworks"]
