"""The front library's way in: it calls `attach` before it forwards its first call."""

import importlib

from nnapi_py.capi import boundary, guest
from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.settings import FEATURE_LEVEL
from nnapi_py_native.capi import ffi, lib

_attached: dict[int, object] = {}


def attach(bridge_address: int) -> int:
    """Load the runtime, and return the address of its table of functions."""
    bridge = ffi.cast("struct nn_bridge*", bridge_address)
    if bridge.checksum != lib.NN_CHECKSUM:
        raise ImportError("libneuralnetworks.so and nnapi_py come from different builds")
    FEATURE_LEVEL.highest = FeatureLevel[f"L{bridge.highest_level()}"]
    importlib.import_module("nnapi_py.capi.functions")
    boundary.connect(bridge)
    # Several threads may make a first call at once, and setdefault picks one of them.
    if _attached.setdefault(bridge_address, bridge) is bridge:
        guest.install(bridge)
    return int(ffi.cast("uintptr_t", lib.nn_table()))
