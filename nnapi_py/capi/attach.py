"""The front library's way in: it calls `attach` before it forwards its first call."""

from nnapi_py_native.capi import ffi, lib


def attach(bridge_address: int) -> int:
    """Load the runtime, and return the address of its table of functions."""
    bridge = ffi.cast("struct nn_bridge*", bridge_address)
    if bridge.checksum != lib.NN_CHECKSUM:
        raise ImportError("libneuralnetworks.so and nnapi_py come from different builds")

    import nnapi_py.capi.functions  # noqa: F401
    from nnapi_py.capi import boundary

    return boundary.connect(bridge)
