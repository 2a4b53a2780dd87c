"""Android's Neural Networks API on ordinary Linux."""

# Every C program that uses the library imports this module, so its names load on first use.
import importlib
from typing import TYPE_CHECKING

_HOMES = {
    "library_path": "capi.installation",
}
__all__ = ["library_path"]

if TYPE_CHECKING:
    from nnapi_py.capi.installation import library_path
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
