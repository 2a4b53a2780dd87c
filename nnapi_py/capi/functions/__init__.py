"""The bodies of the C functions. They turn pointers into objects, and hold no other rule."""

from nnapi_py.capi.functions import compilation, device, event, execution, extension, memory, model

__all__ = ["compilation", "device", "event", "execution", "extension", "memory", "model"]
