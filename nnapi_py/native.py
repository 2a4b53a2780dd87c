"""libneuralnetworks.so for ctypes users: `lib`, the two structs and the ANEURALNETWORKS_* values.

Every function of `lib` has its prototype declared. Handles and data buffers are `c_void_p`.
"""

import ctypes as _ctypes
from typing import Any as _Any

from nnapi_py.capi import installation as _installation
from nnapi_py_native import declarations as _declarations

__all__ = ["lib", *_declarations.__all__]


def _load() -> _ctypes.CDLL:
    library = _ctypes.CDLL(str(_installation.library_path()))
    for name, prototype in _declarations.PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = prototype
    return library


lib = _load()


def __getattr__(name: str) -> _Any:
    if name not in _declarations.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_declarations, name)


def __dir__() -> list[str]:
    return __all__
