"""Where the libraries, their headers and their build-system files are installed."""

from pathlib import Path

import nnapi_py_native
from nnapi_py.ir.enums import FeatureLevel

_ROOT = Path(nnapi_py_native.__file__).parent
_LIBRARIES = ("neuralnetworks", "android", "log", "nativewindow")


def library_path() -> Path:
    """Return the path of libneuralnetworks.so."""
    return _ROOT / "lib" / "libneuralnetworks.so"


def library_path_for(level: FeatureLevel) -> Path:
    """Return the path of the libneuralnetworks.so that has only this level's functions."""
    whole = library_path()
    return whole if level is FeatureLevel.L8 else _ROOT / f"level{level.number}" / whole.name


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
    """Return the flags that find the headers."""
    return [f"-I{include_dir()}"]


def android_flags() -> list[str]:
    """Return the flags that define, in every source file, what the NDK's compiler defines."""
    return ["-D__ANDROID__", "-DANDROID", f"-include{include_dir() / 'android' / 'ndk_prelude.h'}"]


def link_flags() -> list[str]:
    """Return the flags that link the libraries and let the program find them when it runs."""
    directory = library_path().parent
    return [f"-L{directory}", f"-Wl,-rpath,{directory}", *(f"-l{name}" for name in _LIBRARIES)]
