"""Turns units into steps. Each module here adds the rules for one family of operations."""

import importlib
import pkgutil

from nnapi_py.devices.cpu.lowering.rules import RULES

__all__ = ["RULES"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
