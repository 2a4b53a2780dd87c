"""Android's Neural Networks API on ordinary Linux.

The names in `__all__` and the module `nnapi_py.native` are public. Every subpackage is private.
"""

# Every C program that uses the library imports this module, so its names load on first use.
import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Builder",
    "CompiledModel",
    "Fuse",
    "Model",
    "NnapiError",
    "Op",
    "Out",
    "Padding",
    "Port",
    "Result",
    "Type",
    "Value",
    "device_names",
    "library_path",
    "load",
]

_HOMES = {
    "api.building": ("Builder", "Out", "Value"),
    "api.devices": ("device_names",),
    "api.model": ("CompiledModel", "Model", "Port", "load"),
    "capi.installation": ("library_path",),
    "ir.enums": ("Fuse", "Op", "Padding", "Result", "Type"),
    "ir.errors": ("NnapiError",),
}

if TYPE_CHECKING:
    from nnapi_py.api.building import Builder, Out, Value
    from nnapi_py.api.devices import device_names
    from nnapi_py.api.model import CompiledModel, Model, Port, load
    from nnapi_py.capi.installation import library_path
    from nnapi_py.ir.enums import Fuse, Op, Padding, Result, Type
    from nnapi_py.ir.errors import NnapiError
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                value = getattr(importlib.import_module(f"{__name__}.{home}"), name)
                return globals().setdefault(name, value)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
